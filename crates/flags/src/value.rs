//! Go's spellings of booleans and integers, and the error of every value type.

use std::fmt;

/// Why a text is not a value of the wanted type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidValue(String);

impl InvalidValue {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for InvalidValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidValue {}

/// Reads a boolean as Go's `strconv.ParseBool` does.
///
/// # Errors
///
/// For anything but `1 t T true TRUE True` and `0 f F false FALSE False`.
pub fn parse_bool(text: &str) -> Result<bool, InvalidValue> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err(InvalidValue::new("expected true or false")),
    }
}

/// Drops what an editor or a shell leaves around a value: white space and a byte order mark.
///
/// ```
/// assert_eq!(kube_manager_flags::tidy("\u{feff}east\r\n"), "east");
/// ```
pub fn tidy(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Reads an integer as Go source spells it: `0x1f`, `0o17`, `017`, `0b11`, `1_000`.
pub(crate) fn parse_integer(text: &str) -> Result<i128, InvalidValue> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let well_formed = !digits.is_empty()
        && digits.chars().all(|c| c == '_' || c.is_digit(radix))
        && !unsigned.split('_').any(str::is_empty);
    if !well_formed {
        return Err(InvalidValue::new(match radix {
            8 => "expected a whole number; a leading 0 means octal",
            _ => "expected a whole number",
        }));
    }
    let size = i128::from_str_radix(&digits.replace('_', ""), radix)
        .map_err(|_| InvalidValue::new("the number is out of range"))?;
    Ok(if text.starts_with('-') { -size } else { size })
}
