//! Numbers and quoted strings, to and from text.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

const ESCAPES: [(char, char); 8] = [
    ('\x07', 'a'),
    ('\x08', 'b'),
    ('\x0c', 'f'),
    ('\n', 'n'),
    ('\r', 'r'),
    ('\t', 't'),
    ('\x0b', 'v'),
    ('\\', '\\'),
];

/// An integer whose prefix gives its base: `0x1f`, `0b11`, `0o17` or `017`.
pub(crate) fn parse_prefixed_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size =
        i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Some(if text.starts_with('-') { -size } else { size })
}

/// Formats with the verb `e`, `f` or `g`; without a precision, in the fewest digits.
pub(crate) fn format_float(float: f64, verb: char, precision: Option<usize>) -> String {
    if !float.is_finite() {
        return if float.is_nan() {
            "NaN"
        } else if float > 0.0 {
            "+Inf"
        } else {
            "-Inf"
        }
        .into();
    }
    let scientific = |decimals: Option<usize>| {
        let text = decimals.map_or_else(|| format!("{float:e}"), |n| format!("{float:.n$e}"));
        let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        (mantissa.to_owned(), exponent.parse::<i64>().unwrap_or(0))
    };
    let fixed = |n: Option<usize>| n.map_or_else(|| float.to_string(), |n| format!("{float:.n$}"));
    let trim = |text: String| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    match verb {
        'f' => fixed(precision),
        'e' => {
            let (mantissa, exponent) = scientific(precision);
            format!("{mantissa}e{exponent:+03}")
        }
        _ => {
            let digits = precision.map(|digits| digits.max(1));
            let (mantissa, exponent) = scientific(digits.map(|digits| digits - 1));
            if exponent < -4 || exponent >= digits.unwrap_or(6) as i64 {
                format!("{}e{exponent:+03}", trim(mantissa))
            } else {
                trim(fixed(digits.map(|digits| (digits as i64 - 1 - exponent) as usize)))
            }
        }
    }
}

/// Letters, marks, numbers, punctuation, symbols and the ASCII space.
pub(crate) fn is_printable(c: char) -> bool {
    static OTHER: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\pC\pZ]").ok());
    if c.is_ascii() {
        return !c.is_ascii_control();
    }
    OTHER.as_ref().is_some_and(|other| !other.is_match(&*c.encode_utf8(&mut [0; 4])))
}

pub(crate) fn quote(bytes: &[u8], mark: char, ascii_only: bool) -> String {
    let mut out = String::from(mark);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let code = u32::from(c);
            if c == mark || c == '\\' {
                out.extend(['\\', c]);
            } else if is_printable(c) && (c.is_ascii() || !ascii_only) {
                out.push(c);
            } else if let Some(&(_, letter)) = ESCAPES.iter().find(|(raw, _)| *raw == c) {
                out.extend(['\\', letter]);
            } else {
                out += &match code {
                    ..0x80 => format!("\\x{code:02x}"),
                    0x80..0x1_0000 => format!("\\u{code:04x}"),
                    _ => format!("\\U{code:08x}"),
                };
            }
        }
        out.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    out.push(mark);
    out
}

/// Resolves the escapes between the quotes of a literal.
pub(crate) fn unescape(mut text: &str) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    while let Some((plain, rest)) = text.split_once('\\') {
        out.extend(plain.bytes());
        let letter = rest.chars().next()?;
        let (start, end, radix) = match letter {
            'x' => (1, 3, 16),
            'u' => (1, 5, 16),
            'U' => (1, 9, 16),
            '0'..='7' => (0, 3, 8),
            _ => {
                let escape =
                    ESCAPES.iter().find(|(_, known)| *known == letter).map(|(raw, _)| *raw);
                out.push(escape.or(matches!(letter, '"' | '\'').then_some(letter))? as u8);
                text = &rest[1..];
                continue;
            }
        };
        let code = u32::from_str_radix(rest.get(start..end)?, radix).ok()?;
        match letter {
            'u' | 'U' => out.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes()),
            _ => out.push(u8::try_from(code).ok()?),
        }
        text = &rest[end..];
    }
    out.extend(text.bytes());
    Some(out)
}
