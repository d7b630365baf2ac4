//! What an unquoted scalar means: Go's reading of YAML 1.1.

use std::sync::LazyLock;

use regex_automata::meta::Regex;

use crate::go::strconv;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Plain {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text,
}

pub(super) fn resolve(text: &str) -> Plain {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Plain::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Plain::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Plain::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Plain::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Plain::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Plain::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') => float(text),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let digits = text.replace('_', "");
            let int = strconv::parse_prefixed_int(&digits).filter(|int| *int >= i64::MIN.into());
            int.map_or_else(|| float(&digits), Plain::Int)
        }
        _ => Plain::Text,
    }
}

fn float(text: &str) -> Plain {
    text.parse().ok().filter(|float: &f64| float.is_finite()).map_or(Plain::Text, Plain::Float)
}

/// Whether some YAML 1.1 reader would take the unquoted text for anything but a string.
/// Go's leaves timestamps and numbers in base 60 as text, but quotes them for the others.
pub(super) fn is_ambiguous(text: &str) -> bool {
    static SHAPES: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
        let base_60 = r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$";
        let clock = r"([01]?[0-9]|2[0-3])(:[0-5]?[0-9]){2}([.,][0-9]+)?";
        let date = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}";
        let timestamp = format!("^{date}( +{clock}|[Tt]{clock}(Z|[-+][0-9]{{2}}:[0-9]{{2}}))?$");
        Some([Regex::new(base_60).ok()?, Regex::new(&timestamp).ok()?])
    });
    let is_day = || {
        let mut numbers =
            text.split(['-', ' ', 'T', 't']).map_while(|part| part.parse::<i16>().ok());
        jiff::civil::Date::new(numbers.next()?, numbers.next()? as i8, numbers.next()? as i8).ok()
    };
    resolve(text) != Plain::Text
        || text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-')
            && SHAPES.as_ref().is_some_and(|[base_60, timestamp]| {
                base_60.is_match(text) || (timestamp.is_match(text) && is_day().is_some())
            })
}
