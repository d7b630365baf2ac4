//! One value under one verb of Go's `fmt`.

use data_encoding::{HEXLOWER, HEXUPPER};

use super::strconv::{format_float, quote};
use crate::budget::{Budget, Text};
use crate::error::Result;
use crate::value::Value;

const MAX_FLOAT_PRECISION: usize = 1_000;

#[derive(Clone, Copy, Default)]
pub(super) struct Spec {
    pub(super) verb: char,
    pub(super) width: usize,
    pub(super) precision: Option<usize>,
    pub(super) plus: bool,
    pub(super) minus: bool,
    pub(super) sharp: bool,
    pub(super) space: bool,
    pub(super) zero: bool,
}

/// `%v`.
pub(crate) fn value(out: &mut Text<'_>, value: &Value) -> Result<()> {
    Spec { verb: 'v', ..Spec::default() }.write(out, value, 0)
}

pub(crate) fn to_string(item: &Value, budget: &Budget) -> Result<String> {
    sprint(std::slice::from_ref(item), budget)
}

/// `fmt.Sprint`: a space goes between operands when neither is a string.
pub(crate) fn sprint(items: &[Value], budget: &Budget) -> Result<String> {
    let mut out = Text::new(budget);
    for (index, item) in items.iter().enumerate() {
        if index > 0 && item.as_bytes().is_none() && items[index - 1].as_bytes().is_none() {
            out.push(" ")?;
        }
        value(&mut out, item)?;
    }
    Ok(out.finish())
}

impl Spec {
    pub(super) fn write(self, out: &mut Text<'_>, value: &Value, depth: usize) -> Result<()> {
        out.budget.visit(depth)?;
        if self.verb == 'v' && self.sharp {
            return Err("%#v is not supported; use toJson".into());
        }
        match (value, self.verb) {
            (_, 'T') => self.pad(out, value.type_name()),
            (Value::Nil, _) if depth > 0 => out.push("<nil>"),
            (Value::Nil, 'v') => self.pad(out, "<nil>"),
            (Value::Nil, verb) => out.push(&format!("%!{verb}(<nil>)")),
            (Value::Bool(flag), 'v' | 't') => self.pad(out, &flag.to_string()),
            (Value::Int(int, _), 'v' | 'd' | 'b' | 'o' | 'O' | 'x' | 'X' | 'c' | 'q' | 'U') => {
                self.int(out, *int)
            }
            (Value::Float(float), 'v' | 'e' | 'E' | 'f' | 'F' | 'g' | 'G') => {
                self.float(out, *float)
            }
            (Value::Str(_) | Value::Bytes(_), 'v' | 's' | 'q' | 'x' | 'X') => {
                self.string(out, value.as_bytes().unwrap_or_default())
            }
            (Value::Time(time), 'v' | 's' | 'q') => self.string(out, time.to_string().as_bytes()),
            (Value::List(list), _) => {
                out.push("[")?;
                for (index, item) in list.items.iter().enumerate() {
                    out.push(if index > 0 { " " } else { "" })?;
                    self.write(out, item, depth + 1)?;
                }
                out.push("]")
            }
            (Value::Map(map), _) => {
                out.push("map[")?;
                for (index, (key, item)) in map.entries.borrow().iter().enumerate() {
                    out.push(if index > 0 { " " } else { "" })?;
                    self.write(out, &Value::Str(key.clone()), depth + 1)?;
                    out.push(":")?;
                    self.write(out, item, depth + 1)?;
                }
                out.push("]")
            }
            (_, verb) => {
                out.push(&format!("%!{verb}({}=", value.type_name()))?;
                Self { verb: 'v', sharp: false, ..self }.write(out, value, depth)?;
                out.push(")")
            }
        }
    }

    fn string(self, out: &mut Text<'_>, mut bytes: &[u8]) -> Result<()> {
        if let 'x' | 'X' = self.verb {
            let bytes = &bytes[..self.precision.unwrap_or(usize::MAX).min(bytes.len())];
            let hex =
                if self.verb == 'x' { HEXLOWER.encode(bytes) } else { HEXUPPER.encode(bytes) };
            return self.pad(out, &hex);
        }
        out.budget.bytes(bytes.len())?;
        if let Some(precision) = self.precision {
            let mut starts = (0..bytes.len()).filter(|&index| bytes[index] & 0xc0 != 0x80);
            bytes = &bytes[..starts.nth(precision).unwrap_or(bytes.len())];
        }
        match self.verb {
            'q' => self.pad(out, &quote(bytes, '"', self.plus)),
            _ => self.pad(out, &String::from_utf8_lossy(bytes)),
        }
    }

    fn int(self, out: &mut Text<'_>, int: i64) -> Result<()> {
        let size = int.unsigned_abs();
        let c =
            || u32::try_from(int).ok().and_then(char::from_u32).unwrap_or('\u{fffd}').to_string();
        let (prefix, digits) = match self.verb {
            'c' => return self.pad(out, &c()),
            'q' => return self.pad(out, &quote(c().as_bytes(), '\'', self.plus)),
            'U' => return self.pad(out, &format!("U+{int:04X}")),
            'b' => ("0b", format!("{size:b}")),
            'o' => (if size == 0 { "" } else { "0" }, format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let prefix = if self.sharp || self.verb == 'O' { prefix } else { "" };
        let sign = self.sign(int < 0);
        let filled =
            if self.zero && !self.minus { self.width.saturating_sub(sign.len()) } else { 0 };
        let zeros = "0".repeat(self.precision.unwrap_or(filled).saturating_sub(digits.len()));
        Self { zero: false, ..self }.pad(out, &format!("{sign}{prefix}{zeros}{digits}"))
    }

    fn float(self, out: &mut Text<'_>, float: f64) -> Result<()> {
        if self.precision > Some(MAX_FLOAT_PRECISION) {
            return Err(format!("a precision is larger than {MAX_FLOAT_PRECISION}"));
        }
        let mut text = match self.verb.to_ascii_lowercase() {
            verb @ ('e' | 'f') => format_float(float, verb, self.precision.or(Some(6))),
            _ => format_float(float, 'g', self.precision),
        };
        // Exact digits take long division.
        out.budget.steps(self.precision.unwrap_or(0).max(text.len()) / 8)?;
        if !float.is_finite() {
            return Self { zero: false, ..self }.pad(out, &text);
        }
        if self.verb.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        let (sign, digits) = (self.sign(text.starts_with('-')), text.trim_start_matches('-'));
        if self.zero && !self.minus {
            out.push(sign)?;
            return Self { width: self.width.saturating_sub(sign.len()), ..self }.pad(out, digits);
        }
        self.pad(out, &format!("{sign}{digits}"))
    }

    fn sign(self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.plus && self.verb != 'v' => "+",
            false if self.space => " ",
            false => "",
        }
    }

    fn pad(self, out: &mut Text<'_>, text: &str) -> Result<()> {
        if self.width == 0 {
            return out.push(text);
        }
        let gap = self.width.saturating_sub(text.chars().count());
        if self.minus {
            out.push(text)?;
            return out.repeat(" ", gap);
        }
        out.repeat(if self.zero { "0" } else { " " }, gap)?;
        out.push(text)
    }
}
