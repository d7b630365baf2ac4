//! The layout in which items are templated. Templates depend on every choice made here:
//! `<< inputs.n >>` gives a number only because it is written without quotes.

use std::cmp::Ordering;

use super::scalar::{self, Plain};
use crate::budget::{Budget, Text};
use crate::error::Result;
use crate::go::{json, strconv};
use crate::value::{Entries, Value};

/// A longer key is introduced by `?`.
const MAX_SIMPLE_KEY: usize = 128;

/// Go breaks a string at its first space past this column.
const WIDTH: usize = 80;

/// For an item, in which a fold would break a string inside an action.
pub(crate) fn write(value: &Value, budget: &Budget) -> Result<String> {
    lay_out(value, budget, false)
}

/// For `toYaml`, whose text may be hashed or stored, and so must be Go's to the byte.
pub(crate) fn write_folded(value: &Value, budget: &Budget) -> Result<String> {
    lay_out(value, budget, true)
}

fn lay_out(value: &Value, budget: &Budget, folds: bool) -> Result<String> {
    let mut writer = Writer { out: Text::new(budget), folds };
    writer.node(value, 0, 0)?;
    Ok(writer.out.finish())
}

struct Writer<'a> {
    out: Text<'a>,
    folds: bool,
}

impl Writer<'_> {
    /// Begins where the cursor is and ends with a line break. Further lines get `indent`.
    fn node(&mut self, value: &Value, indent: usize, depth: usize) -> Result<()> {
        self.out.budget.visit(depth)?;
        let line = match value {
            Value::List(list) if !list.items.is_empty() => {
                return self.list(&list.items, indent, depth);
            }
            Value::Map(map) if value.is_true() => {
                return self.map(&map.entries.borrow(), indent, depth);
            }
            Value::Str(text) => return self.string(text, indent),
            Value::Bytes(bytes) => return self.string(&String::from_utf8_lossy(bytes), indent),
            Value::Time(time) => return self.string(&time.rfc3339(), indent),
            Value::List(list) if !list.nil => "[]".into(),
            Value::Map(_) => "{}".into(),
            Value::Nil | Value::List(_) => "null".into(),
            Value::Bool(flag) => flag.to_string(),
            Value::Int(int, _) => int.to_string(),
            // Go writes JSON first, which makes integers of whole numbers.
            Value::Float(float) => match scalar::resolve(&json::number(*float)?) {
                Plain::Int(int) => int.to_string(),
                _ => strconv::format_float(*float, 'g', None),
            },
        };
        self.out.push(&(line + "\n"))
    }

    fn list(&mut self, items: &[Value], indent: usize, depth: usize) -> Result<()> {
        for (index, item) in items.iter().enumerate() {
            self.out.repeat(" ", if index > 0 { indent } else { 0 })?;
            self.out.push("- ")?;
            self.node(item, indent + 2, depth + 1)?;
        }
        Ok(())
    }

    fn map(&mut self, entries: &Entries, indent: usize, depth: usize) -> Result<()> {
        self.out.budget.bytes(entries.keys().map(|key| 32 + 8 * key.len()).sum())?;
        let mut entries: Vec<_> = entries.iter().collect();
        merge_sort(&mut entries, &|a, b| natural_order(a.0, b.0).is_lt());
        for (index, (key, value)) in entries.into_iter().enumerate() {
            self.out.repeat(" ", if index > 0 { indent } else { 0 })?;
            let mut inner = indent + 2;
            if key.len() > MAX_SIMPLE_KEY || key.contains(is_break) {
                self.out.push("? ")?;
                self.string(key, inner)?;
                self.out.repeat(" ", indent)?;
                self.out.push(": ")?;
            } else {
                self.out.push(&one_line(key))?;
                if matches!(value, Value::List(_) | Value::Map(_)) && value.is_true() {
                    inner = if matches!(value, Value::List(_)) { indent } else { inner };
                    self.out.push(":\n")?;
                    self.out.repeat(" ", inner)?;
                } else {
                    self.out.push(": ")?;
                }
            }
            self.node(value, inner, depth + 1)?;
        }
        Ok(())
    }

    fn string(&mut self, text: &str, indent: usize) -> Result<()> {
        let block = text.contains('\n')
            && !text.ends_with(' ')
            && !text.contains(" \n")
            && text.chars().all(|c| c == '\n' || is_printable(c));
        if !block {
            return self.scalar(&one_line(text), indent.max(2));
        }
        self.out.push(if text.starts_with([' ', '\n']) { "|2" } else { "|" })?;
        self.out.push(match text.strip_suffix('\n') {
            None => "-\n",
            Some(body) if body.is_empty() || body.ends_with('\n') => "+\n",
            Some(_) => "\n",
        })?;
        for line in text.split_terminator('\n') {
            self.out.repeat(" ", if line.is_empty() { 0 } else { indent.max(2) })?;
            self.out.push(line)?;
            self.out.push("\n")?;
        }
        Ok(())
    }

    /// `text` has its quotes, if it needs any.
    fn scalar(&mut self, text: &str, indent: usize) -> Result<()> {
        let quotes = usize::from(text.starts_with(['"', '\'']));
        let (mut column, mut written) = (self.out.column(), 0);
        for (at, c) in text.char_indices().filter(|_| self.folds) {
            let may_break = c == ' '
                && column > WIDTH
                && at > quotes
                && at + 1 + quotes < text.len()
                && !text[..at].ends_with(' ');
            let before_space = may_break && text[at + 1..].starts_with(' ');
            // Only double quotes have an escape that keeps a space at the start of a line.
            if !may_break || before_space && !text.starts_with('"') {
                column += 1;
                continue;
            }
            self.out.push(&text[written..at])?;
            self.out.push("\n")?;
            self.out.repeat(" ", indent)?;
            self.out.repeat("\\", before_space.into())?;
            (column, written) = (indent + usize::from(before_space), at + 1);
        }
        self.out.push(&text[written..])?;
        self.out.push("\n")
    }
}

fn one_line(text: &str) -> String {
    if scalar::is_ambiguous(text) || !text.chars().all(is_printable) {
        return double_quoted(text);
    }
    let needs_quotes = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #");
    if needs_quotes { format!("'{}'", text.replace('\'', "''")) } else { text.to_owned() }
}

fn double_quoted(text: &str) -> String {
    const RAW: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    const LETTERS: &str = "0abtnvfre\"\\NLP";
    let mut out = String::from('"');
    for c in text.chars() {
        if is_printable(c) && c != '"' && c != '\\' {
            out.push(c);
        } else if let Some((_, letter)) =
            RAW.chars().zip(LETTERS.chars()).find(|(raw, _)| *raw == c)
        {
            out.extend(['\\', letter]);
        } else {
            out += &match u32::from(c) {
                code @ ..0x100 => format!("\\x{code:02X}"),
                code @ 0x100..0x1_0000 => format!("\\u{code:04X}"),
                code => format!("\\U{code:08X}"),
            };
        }
    }
    out + "\""
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}' && !is_break(c)
}

/// Go's order of keys: runs of digits count as numbers, and letters come last.
fn natural_order(a: &str, b: &str) -> Ordering {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len().cmp(&b.len());
    };
    if x.is_alphabetic() || y.is_alphabetic() {
        return (x.is_alphabetic(), x).cmp(&(y.is_alphabetic(), y));
    }
    let mut before = a[..at].bytes().rev().take_while(u8::is_ascii_digit);
    let zeros_count = (x == '0' || y == '0') && before.any(|digit| digit != b'0');
    let number = |text: &str| {
        let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((i64::from(zeros_count), 0_usize), |(value, length), digit| {
            (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
        })
    };
    (number(a), x).cmp(&(number(b), y))
}

/// Go's order is not transitive (`a1b < a2 < a10 < a1b`), and `slice::sort_by` may panic on that.
fn merge_sort<T: Copy>(items: &mut [T], less: &impl Fn(T, T) -> bool) {
    if items.len() < 2 {
        return;
    }
    let (left, right) = items.split_at_mut(items.len() / 2);
    merge_sort(left, less);
    merge_sort(right, less);
    let (mut left, mut right) = (left.iter().copied().peekable(), right.iter().copied().peekable());
    let merged = std::iter::from_fn(|| match (left.peek(), right.peek()) {
        (Some(&a), Some(&b)) if less(b, a) => right.next(),
        _ => left.next().or_else(|| right.next()),
    });
    let merged: Vec<T> = merged.collect();
    items.copy_from_slice(&merged);
}
