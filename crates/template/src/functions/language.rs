//! The functions of `text/template` itself, and those for choices, types and data formats.

use std::cmp::Ordering;

use super::{Call, Function, function as f, url};
use crate::error::Result;
use crate::go::json::{self, Style};
use crate::go::{print, printf, strconv};
use crate::value::{Element, IntType, Value};
use crate::yaml;

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["inputs"], "", |c| Ok(c.input.clone())),
    // An earlier argument that decides never gets here.
    f(&["and"], "aa*", last),
    f(&["or"], "aa*", last),
    f(&["not", "empty"], "a", |c| Ok(Value::Bool(!c.args[0].is_true()))),
    f(&["eq"], "aaa*", |c| {
        for other in &c.args[1..] {
            if equal(&c.args[0], other)? {
                return Ok(Value::Bool(true));
            }
        }
        Ok(Value::Bool(false))
    }),
    f(&["ne"], "aa", |c| Ok(Value::Bool(!equal(&c.args[0], &c.args[1])?))),
    f(&["lt"], "aa", |c| Ok(Value::Bool(order(c)?.is_lt()))),
    f(&["le"], "aa", |c| Ok(Value::Bool(order(c)?.is_le()))),
    f(&["gt"], "aa", |c| Ok(Value::Bool(order(c)?.is_gt()))),
    f(&["ge"], "aa", |c| Ok(Value::Bool(order(c)?.is_ge()))),
    f(&["len"], "a", len),
    f(&["index"], "aa*", |c| c.args[1..].iter().try_fold(c.args[0].clone(), index)),
    f(&["print"], "a*", |c| c.text(print::sprint(&c.args, c.budget)?)),
    f(&["printf"], "sa*", |c| c.text(printf::sprintf(&c.str(0), &c.args[1..], c.budget)?)),
    f(&["println"], "a*", |c| {
        let words = c.args.iter().map(|arg| print::to_string(arg, c.budget));
        c.text(words.collect::<Result<Vec<_>>>()?.join(" ") + "\n")
    }),
    f(&["call"], "aa*", |c| {
        Err(format!("a value of type {} is no function", c.args[0].type_name()))
    }),
    f(&["html"], "a*", |c| c.text(html(&to_escape(c)?))),
    f(&["js"], "a*", |c| c.text(js(&to_escape(c)?))),
    f(&["urlquery"], "a*", |c| {
        c.text(url::escape(to_escape(c)?.as_bytes(), " ").replace(' ', "+"))
    }),
    f(&["default"], "aa*", |c| {
        Ok(c.args.get(1).filter(|v| v.is_true()).unwrap_or(&c.args[0]).clone())
    }),
    f(&["coalesce"], "a*", |c| {
        Ok(c.args.iter().find(|v| v.is_true()).cloned().unwrap_or_default())
    }),
    f(&["all"], "a*", |c| Ok(Value::Bool(c.args.iter().all(Value::is_true)))),
    f(&["any"], "a*", |c| Ok(Value::Bool(c.args.iter().any(Value::is_true)))),
    f(&["ternary"], "aab", |c| Ok(c.args[usize::from(!c.args[2].is_true())].clone())),
    f(&["fail"], "s", |c| Err(c.str(0).into())),
    f(&["typeOf"], "a", |c| c.text(c.args[0].type_name())),
    f(&["typeIs", "typeIsLike"], "sa", |c| Ok(Value::Bool(c.str(0) == c.args[1].type_name()))),
    f(&["kindOf"], "a", |c| c.text(c.args[0].kind())),
    f(&["kindIs"], "sa", |c| Ok(Value::Bool(c.str(0) == c.args[1].kind()))),
    f(&["deepEqual"], "aa", |c| c.args[0].deep_equal(&c.args[1], c.budget, 0).map(Value::Bool)),
    f(&["fromJson"], "s", |c| Ok(json::read(&c.str(0), c.budget).unwrap_or_default())),
    f(&["mustFromJson"], "s", |c| json::read(&c.str(0), c.budget)),
    f(&["toJson"], "a", |c| to_json(c, Style::Compact).or_else(|_| c.text(""))),
    f(&["mustToJson"], "a", |c| to_json(c, Style::Compact)),
    f(&["toPrettyJson"], "a", |c| to_json(c, Style::Pretty).or_else(|_| c.text(""))),
    f(&["mustToPrettyJson"], "a", |c| to_json(c, Style::Pretty)),
    f(&["toRawJson", "mustToRawJson"], "a", |c| to_json(c, Style::Raw)),
    f(&["toYaml"], "a", |c| c.text(yaml::write_folded(&c.args[0], c.budget).unwrap_or_default())),
    f(&["mustToYaml"], "a", |c| c.text(yaml::write_folded(&c.args[0], c.budget)?)),
];

/// The language's own `slice`, which also takes a string.
pub(crate) static SLICE: Function = f(&["slice"], "aa*", |c| {
    let range = |length: usize| {
        let bound = |position: usize, otherwise: usize| match c.args.get(position) {
            None => Ok(otherwise),
            Some(Value::Int(..)) => Ok(c.limit(position)),
            Some(other) => Err(format!("cannot slice at a {}", other.type_name())),
        };
        let (start, end) = (bound(1, 0)?, bound(2, length)?);
        let fits = start <= end && end <= length && c.args.len() <= 3;
        fits.then_some(start..end).ok_or_else(|| "the bounds are out of range".to_owned())
    };
    match (&c.args[0], c.args[0].as_bytes()) {
        (_, Some(bytes)) => Ok(Value::from_bytes(&bytes[range(bytes.len())?])),
        (Value::List(list), _) => {
            c.list(list.element, list.items[range(list.items.len())?].iter().cloned())
        }
        (other, _) => Err(format!("cannot slice {}", other.type_name())),
    }
});

fn last(call: &Call<'_>) -> Result<Value> {
    Ok(call.args.last().cloned().unwrap_or_default())
}

fn to_json(call: &Call<'_>, style: Style) -> Result<Value> {
    call.text(json::write(&call.args[0], style, call.budget)?)
}

fn equal(left: &Value, right: &Value) -> Result<bool> {
    match (left, right) {
        (Value::Nil, other) | (other, Value::Nil) => Ok(other.is_nil()),
        (Value::Bool(a), Value::Bool(b)) => Ok(a == b),
        (Value::Time(a), Value::Time(b)) => Ok(a == b),
        _ => Ok(compare(left, right)? == Some(Ordering::Equal)),
    }
}

/// Go derives `gt` from `le`, so NaN is greater than everything.
fn order(call: &Call<'_>) -> Result<Ordering> {
    Ok(compare(&call.args[0], &call.args[1])?.unwrap_or(Ordering::Greater))
}

fn compare(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    match (left, right) {
        (Value::Int(a, _), Value::Int(b, _)) => Ok(a.partial_cmp(b)),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(b)),
        _ if let (Some(a), Some(b)) = (left.as_bytes(), right.as_bytes()) => Ok(a.partial_cmp(b)),
        _ => Err(format!("cannot compare {} with {}", left.type_name(), right.type_name())),
    }
}

fn len(call: &Call<'_>) -> Result<Value> {
    let length = match &call.args[0] {
        Value::List(list) => list.items.len(),
        Value::Map(map) => map.entries.borrow().len(),
        other => {
            other.as_bytes().ok_or_else(|| format!("{} has no length", other.type_name()))?.len()
        }
    };
    Ok(Value::int(length as i64))
}

fn index(value: Value, key: &Value) -> Result<Value> {
    let position = |int: i64| usize::try_from(int).unwrap_or(usize::MAX);
    let found = match (&value, key) {
        (Value::Map(map), Value::Str(key)) => {
            let zero = || if map.element == Element::String { "".into() } else { Value::Nil };
            Some(map.entries.borrow().get(key).cloned().unwrap_or_else(zero))
        }
        (Value::List(list), Value::Int(int, _)) => list.items.get(position(*int)).cloned(),
        (_, Value::Int(int, _)) if let Some(bytes) = value.as_bytes() => {
            bytes.get(position(*int)).map(|&byte| Value::Int(byte.into(), IntType::Byte))
        }
        _ => return Err(format!("cannot index {} with {}", value.type_name(), key.type_name())),
    };
    found.ok_or_else(|| "the index is out of range".into())
}

fn to_escape(call: &Call<'_>) -> Result<String> {
    let args =
        call.args.iter().map(|arg| if arg.is_nil() { "<no value>".into() } else { arg.clone() });
    print::sprint(&args.collect::<Vec<_>>(), call.budget)
}

fn html(text: &str) -> String {
    let entities = [
        ('&', "&amp;"),
        ('"', "&#34;"),
        ('\'', "&#39;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('\0', "\u{fffd}"),
    ];
    entities.into_iter().fold(text.to_owned(), |text, (c, entity)| text.replace(c, entity))
}

fn js(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        if matches!(c, '\\' | '\'' | '"') {
            out.extend(['\\', c]);
        } else if matches!(c, '<' | '>' | '&' | '=') || !(c == '\x7f' || strconv::is_printable(c)) {
            out += &format!("\\u{:04X}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}
