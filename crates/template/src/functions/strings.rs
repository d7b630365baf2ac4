//! Text, hashes and encodings. Positions and lengths count bytes, as in Go.

use std::collections::BTreeSet;
use std::rc::Rc;

use data_encoding::{BASE32, BASE64, Encoding, HEXLOWER};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::{Call, Function, function as f};
use crate::error::Result;
use crate::go::{print, strconv};
use crate::value::{Element, Value};

const MAX_SLUG: usize = 63;

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["hello"], "", |c| c.text("Hello!")),
    f(&["slugify"], "s", |c| c.text(slugify(&c.str(0)))),
    f(&["trunc"], "is", |c| {
        let (count, bytes) = (c.int(0), c.bytes(1));
        let kept = count.unsigned_abs().min(bytes.len() as u64) as usize;
        Ok(Value::from_bytes(if count < 0 { &bytes[bytes.len() - kept..] } else { &bytes[..kept] }))
    }),
    f(&["substr"], "iis", |c| {
        let (end, bytes) = (c.limit(1), c.bytes(2));
        let part = if c.int(0) < 0 {
            bytes.get(..end)
        } else {
            bytes.get(c.limit(0)..end.min(bytes.len()))
        };
        Ok(Value::from_bytes(part.ok_or("the bounds are out of range")?))
    }),
    f(&["trim"], "s", |c| c.text(c.str(0).trim())),
    f(&["trimAll", "trimall"], "ss", |c| {
        let cut: BTreeSet<char> = c.str(0).chars().collect();
        c.text(c.str(1).trim_matches(|letter| cut.contains(&letter)))
    }),
    f(&["trimPrefix"], "ss", |c| {
        Ok(Value::from_bytes(c.bytes(1).strip_prefix(c.bytes(0)).unwrap_or(c.bytes(1))))
    }),
    f(&["trimSuffix"], "ss", |c| {
        Ok(Value::from_bytes(c.bytes(1).strip_suffix(c.bytes(0)).unwrap_or(c.bytes(1))))
    }),
    f(&["upper"], "s", |c| c.text(c.str(0).chars().map(upper).collect::<String>())),
    f(&["lower"], "s", |c| {
        c.text(c.str(0).chars().filter_map(|c| c.to_lowercase().next()).collect::<String>())
    }),
    f(&["title"], "s", |c| c.text(title(&c.str(0)))),
    f(&["repeat"], "is", |c| {
        let mut out = c.buffer();
        out.repeat(&c.str(1), count(c)?)?;
        c.text(out.finish())
    }),
    f(&["contains"], "ss", |c| Ok(Value::Bool(c.str(1).contains(&*c.str(0))))),
    f(&["hasPrefix"], "ss", |c| Ok(Value::Bool(c.bytes(1).starts_with(c.bytes(0))))),
    f(&["hasSuffix"], "ss", |c| Ok(Value::Bool(c.bytes(1).ends_with(c.bytes(0))))),
    f(&["quote"], "a*", |c| join(c, &c.args, " ", |word| strconv::quote(word, '"', false))),
    f(&["squote"], "a*", |c| join(c, &c.args, " ", |word| format!("'{}'", plain(word)))),
    f(&["cat"], "a*", |c| join(c, &c.args, " ", plain)),
    f(&["join"], "sa", |c| join(c, items(&c.args[1]), &c.str(0), plain)),
    f(&["indent"], "is", |c| indent(c, "")),
    f(&["nindent"], "is", |c| indent(c, "\n")),
    f(&["replace"], "sss", |c| {
        let (old, new, text) = (c.str(0), c.str(1), c.str(2));
        let mut out = c.buffer();
        for (index, piece) in text.split(&*old).enumerate() {
            out.push(if index > 0 { &new } else { "" })?;
            out.push(piece)?;
        }
        c.text(out.finish())
    }),
    f(&["plural"], "ssi", |c| Ok(c.args[usize::from(c.int(2) != 1)].clone())),
    f(&["toString"], "a", |c| to_string(c, &c.args[0])),
    f(&["toStrings"], "a", |c| c.list(Element::String, to_strings(c, items(&c.args[0]))?)),
    f(&["sortAlpha"], "a", |c| {
        let mut words = match &c.args[0] {
            Value::List(list) => to_strings(c, &list.items)?,
            other => vec![to_string(c, other)?],
        };
        words.sort_by(|a, b| a.as_bytes().cmp(&b.as_bytes()));
        c.list(Element::String, words)
    }),
    f(&["splitList"], "ss", |c| c.strings(split(&c.str(1), &c.str(0), usize::MAX))),
    f(&["split"], "ss", |c| numbered(c, split(&c.str(1), &c.str(0), usize::MAX))),
    f(&["splitn"], "sis", |c| numbered(c, split(&c.str(2), &c.str(0), c.limit(1)))),
    f(&["sha1sum"], "s", |c| c.text(HEXLOWER.encode(&Sha1::digest(c.bytes(0))))),
    f(&["sha256sum"], "s", |c| c.text(HEXLOWER.encode(&Sha256::digest(c.bytes(0))))),
    f(&["adler32sum"], "s", |c| c.text(adler2::adler32_slice(c.bytes(0)).to_string())),
    f(&["b64enc"], "s", |c| c.text(BASE64.encode(c.bytes(0)))),
    f(&["b32enc"], "s", |c| c.text(BASE32.encode(c.bytes(0)))),
    f(&["b64dec"], "s", |c| decode(c, &BASE64, "base64")),
    f(&["b32dec"], "s", |c| decode(c, &BASE32, "base32")),
];

pub(super) fn to_string(call: &Call<'_>, value: &Value) -> Result<Value> {
    match value.as_bytes() {
        Some(bytes) => call.budget.bytes(bytes.len()).map(|()| value.clone()),
        None => call.text(print::to_string(value, call.budget)?),
    }
}

fn to_strings(call: &Call<'_>, values: &[Value]) -> Result<Vec<Value>> {
    call.budget.steps(values.len())?;
    values.iter().filter(|value| !value.is_nil()).map(|value| to_string(call, value)).collect()
}

/// Anything but a list counts as a list of one.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::List(list) => &list.items,
        other => std::slice::from_ref(other),
    }
}

fn plain(word: &[u8]) -> String {
    String::from_utf8_lossy(word).into_owned()
}

fn join(
    call: &Call<'_>,
    values: &[Value],
    separator: &str,
    dress: fn(&[u8]) -> String,
) -> Result<Value> {
    let mut out = call.buffer();
    for (index, word) in to_strings(call, values)?.iter().enumerate() {
        out.push(if index > 0 { separator } else { "" })?;
        out.push(&dress(word.as_bytes().unwrap_or_default()))?;
    }
    call.text(out.finish())
}

fn count(call: &Call<'_>) -> Result<usize> {
    usize::try_from(call.int(0)).map_err(|_| "the count is negative".into())
}

fn indent(call: &Call<'_>, start: &str) -> Result<Value> {
    let mut out = call.buffer();
    for (index, line) in call.str(1).split('\n').enumerate() {
        out.push(if index > 0 { "\n" } else { start })?;
        out.repeat(" ", count(call)?)?;
        out.push(line)?;
    }
    call.text(out.finish())
}

/// An empty separator splits between characters.
fn split<'a>(text: &'a str, separator: &'a str, limit: usize) -> impl Iterator<Item = &'a str> {
    let by_character = separator.is_empty();
    let limit = limit.saturating_add(by_character.into());
    text.splitn(limit, separator)
        .skip(by_character.into())
        .filter(move |part| !(by_character && part.is_empty()))
}

fn numbered<'a>(call: &Call<'_>, parts: impl Iterator<Item = &'a str>) -> Result<Value> {
    let pairs = parts.enumerate().map(|(index, part)| (Rc::from(format!("_{index}")), part.into()));
    call.map(Element::String, pairs)
}

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut upper = c.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}

fn title(text: &str) -> String {
    let separates =
        |c: char| c.is_whitespace() || (c.is_ascii() && !c.is_alphanumeric() && c != '_');
    let previous = [' '].into_iter().chain(text.chars());
    text.chars()
        .zip(previous)
        .map(|(c, previous)| if separates(previous) { upper(c) } else { c })
        .collect()
}

/// As in sprig, bad input gives the complaint as the result.
fn decode(call: &Call<'_>, encoding: &Encoding, name: &str) -> Result<Value> {
    call.budget.steps(50)?;
    let mut lenient = encoding.specification();
    lenient.check_trailing_bits = false;
    let lenient = lenient.encoding().map_err(|error| error.to_string())?;
    let text = call.str(0).replace(['\r', '\n'], "");
    match lenient.decode(text.as_bytes()) {
        Ok(bytes) => Ok(Value::from_bytes(&bytes)),
        Err(error) => {
            let symbols = encoding.specification().symbols + "=";
            let position = text.find(|c| !symbols.contains(c)).unwrap_or(error.position);
            call.text(format!("illegal {name} data at input byte {position}"))
        }
    }
}

fn slugify(text: &str) -> String {
    let mut slug = String::new();
    for c in text.trim().chars().flat_map(|c| transliterate(c).chars()) {
        if c.is_ascii_alphanumeric() || c == '_' {
            slug.push(c.to_ascii_lowercase());
        } else if !slug.ends_with('-') {
            slug.push('-');
        }
    }
    let slug = slug.trim_matches(['-', '_']);
    let end = if slug.len() > MAX_SLUG {
        slug[..=MAX_SLUG].rfind('-').unwrap_or(MAX_SLUG)
    } else {
        slug.len()
    };
    slug[..end].to_owned()
}

/// Slugs name objects, so a different letter would replace one. Of the crates for this,
/// `unidecode` has the tables closest to Go's; these are the differences that text may meet.
fn transliterate(c: char) -> &'static str {
    match c {
        '&' => "and",
        '@' => "at",
        '"' | '\'' | '’' | '™' => "",
        '‒' | '–' | '—' | '―' | 'Ъ' | 'ъ' => "-",
        '€' => "eu",
        'Є' => "ie",
        'し' | 'シ' => "shi",
        'ち' | 'チ' => "chi",
        'っ' | 'つ' | 'ッ' | 'ツ' => "tsu",
        '\u{800}'..='\u{8ff}' | '\u{1900}'..='\u{1dff}' | '\u{2900}'..='\u{2dff}' => "",
        '\u{3400}'..='\u{4cff}' | '\u{a500}'..='\u{abff}' | '\u{fffd}'.. => "",
        _ => unidecode::unidecode_char(c),
    }
}
