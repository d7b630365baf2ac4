//! JSON as `encoding/json` writes and reads it.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::budget::{Budget, MAP_BYTES, Text};
use crate::error::Result;
use crate::value::{Element, Entries, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Compact,
    Pretty,
    /// Compact, with `<`, `>` and `&` as they are.
    Raw,
}

pub(crate) fn write(value: &Value, style: Style, budget: &Budget) -> Result<String> {
    let mut out = Text::new(budget);
    style.value(&mut out, value, 0)?;
    Ok(out.finish())
}

pub(crate) fn number(float: f64) -> Result<String> {
    if !float.is_finite() {
        return Err("an infinite or undefined number has no JSON form".into());
    }
    Ok(match float.abs() {
        1e21.. => format!("{float:e}").replace('e', "e+"),
        size if size != 0.0 && size < 1e-6 => format!("{float:e}"),
        _ => float.to_string(),
    })
}

impl Style {
    fn value(self, out: &mut Text<'_>, value: &Value, depth: usize) -> Result<()> {
        out.budget.visit(depth)?;
        match value {
            Value::Nil => out.push("null"),
            Value::Bool(flag) => out.push(&flag.to_string()),
            Value::Int(int, _) => out.push(&int.to_string()),
            Value::Float(float) => out.push(&number(*float)?),
            Value::Str(text) => self.string(out, text),
            Value::Bytes(bytes) => self.string(out, &String::from_utf8_lossy(bytes)),
            Value::Time(time) => self.string(out, &time.rfc3339()),
            Value::List(list) if list.nil => out.push("null"),
            Value::List(list) => self.members(
                out,
                ["[", "]"],
                &mut list.items.iter().map(|item| (None, item)),
                depth,
            ),
            Value::Map(map) => {
                let entries = map.entries.borrow();
                let mut members = entries.iter().map(|(key, item)| (Some(&**key), item));
                self.members(out, ["{", "}"], &mut members, depth)
            }
        }
    }

    fn members(
        self,
        out: &mut Text<'_>,
        [open, close]: [&str; 2],
        members: &mut dyn Iterator<Item = (Option<&str>, &Value)>,
        depth: usize,
    ) -> Result<()> {
        out.push(open)?;
        let mut empty = true;
        for (key, item) in members {
            out.push(if empty { "" } else { "," })?;
            empty = false;
            self.new_line(out, depth + 1)?;
            if let Some(key) = key {
                self.string(out, key)?;
                out.push(if self == Self::Pretty { ": " } else { ":" })?;
            }
            self.value(out, item, depth + 1)?;
        }
        if !empty {
            self.new_line(out, depth)?;
        }
        out.push(close)
    }

    fn new_line(self, out: &mut Text<'_>, depth: usize) -> Result<()> {
        if self == Self::Pretty {
            out.push("\n")?;
            out.repeat("  ", depth)?;
        }
        Ok(())
    }

    fn string(self, out: &mut Text<'_>, text: &str) -> Result<()> {
        let mut quoted = serde_json::to_string(text).map_err(|error| error.to_string())?;
        let html = if self == Self::Raw { "" } else { "<>&" };
        for c in html.chars().chain(['\u{2028}', '\u{2029}']) {
            if quoted.contains(c) {
                quoted = quoted.replace(c, &format!("\\u{:04x}", u32::from(c)));
            }
        }
        out.push(&quoted)
    }
}

/// Every number becomes a float. Values are paid for as they are read.
pub(crate) fn read(text: &str, budget: &Budget) -> Result<Value> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = Reader { budget, depth: 0 }.deserialize(&mut json);
    value.and_then(|value| json.end().map(|()| value)).map_err(|error| error.to_string())
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    budget: &'a Budget,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        let paid = self.budget.visit(self.depth).and_then(|()| self.budget.bytes(96));
        paid.map_err(de::Error::custom)?;
        json.deserialize_any(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, int: i64) -> Result<Value, E> {
        Ok(Value::Float(int as f64))
    }

    fn visit_u64<E>(self, int: u64) -> Result<Value, E> {
        Ok(Value::Float(int as f64))
    }

    fn visit_f64<E>(self, float: f64) -> Result<Value, E> {
        Ok(Value::Float(float))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::list(Element::Any, items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        self.budget.bytes(MAP_BYTES).map_err(de::Error::custom)?;
        let mut entries = Entries::new();
        while let Some(key) = map.next_key::<String>()? {
            entries.insert(key.into(), map.next_value_seed(self)?);
        }
        Ok(Value::map(Element::Any, entries))
    }
}
