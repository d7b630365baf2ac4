//! URLs as Go's `net/url` splits and joins them: unlike a browser, it normalises nothing.

use super::{Call, Function, collections, function as f};
use crate::error::Result;
use crate::value::{Element, Value};

pub(super) const FUNCTIONS: &[Function] =
    &[f(&["urlParse"], "s", parse), f(&["urlJoin"], "m", join)];

const IN_HOST: &str = "!$&'()*+,;=:[]<>\"";

fn parse(call: &Call<'_>) -> Result<Value> {
    let url = call.str(0);
    let (url, fragment) = url.split_once('#').unwrap_or((&url, ""));
    if url.contains(|c: char| c.is_ascii_control()) {
        return Err("the URL holds a control character".into());
    }
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let is_scheme = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, rest) =
        url.split_once(':').filter(|(head, _)| is_scheme(head)).unwrap_or(("", url));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) if !scheme.is_empty() || !rest.starts_with('/') => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", authority, path)
        }
        _ if !scheme.is_empty() && !rest.starts_with('/') => (rest, "", ""),
        _ if colon_in_first_segment(rest) => return Err("the URL has no valid scheme".into()),
        _ => ("", "", rest),
    };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (hostname, port) =
        host.rsplit_once(':').filter(|_| !host.ends_with(']')).unwrap_or((host, ""));
    let in_host = |c: char| !c.is_ascii() || is_unreserved(c) || c == '%' || IN_HOST.contains(c);
    if !port.chars().all(|c| c.is_ascii_digit()) || !host.chars().all(in_host) {
        return Err("the URL has an invalid host or port".into());
    }
    let parts = [
        ("scheme", scheme.to_ascii_lowercase().as_str().into()),
        ("userinfo", call.text(userinfo(user)?)?),
        ("host", Value::from_bytes(&unescape(host)?)),
        ("hostname", Value::from_bytes(&unescape(hostname.trim_matches(['[', ']']))?)),
        ("path", Value::from_bytes(&unescape(path)?)),
        ("query", query.into()),
        ("opaque", opaque.into()),
        ("fragment", Value::from_bytes(&unescape(fragment)?)),
    ];
    call.map(Element::Any, parts.into_iter().map(|(key, value)| (key.into(), value)))
}

fn join(call: &Call<'_>) -> Result<Value> {
    let part = |key: &str| match collections::get(&call.args[0], key) {
        None => Ok(String::new()),
        Some(Value::Str(text)) => call.budget.bytes(text.len()).map(|()| text.to_string()),
        Some(other) => Err(format!("{key} must be string, not {}", other.type_name())),
    };
    let (scheme, user, host, opaque) =
        (part("scheme")?, part("userinfo")?, part("host")?, part("opaque")?);
    let path = escape(part("path")?.as_bytes(), "$&+,/:;=@");
    let mut url = if scheme.is_empty() { scheme } else { scheme + ":" };
    if !opaque.is_empty() {
        url += &opaque;
    } else {
        if !host.is_empty() || !user.is_empty() || (!url.is_empty() && !path.is_empty()) {
            url += "//";
        }
        if !user.is_empty() {
            url += &(userinfo(&user)? + "@");
        }
        url += &escape(host.as_bytes(), IN_HOST);
        if !host.is_empty() && !path.is_empty() && !path.starts_with('/') {
            url += "/";
        } else if url.is_empty() && colon_in_first_segment(&path) {
            url += "./";
        }
        url += &path;
    }
    let fragment = escape(part("fragment")?.as_bytes(), "$&+,/:;=?@!()*");
    for (mark, text) in [("?", part("query")?), ("#", fragment)] {
        if !text.is_empty() {
            url.extend([mark, &text]);
        }
    }
    call.text(url)
}

fn colon_in_first_segment(path: &str) -> bool {
    path.split('/').next().is_some_and(|segment| segment.contains(':'))
}

fn userinfo(text: &str) -> Result<String> {
    let parts = text.splitn(2, ':').map(|part| Ok(escape(&unescape(part)?, "$&+,;=")));
    Ok(parts.collect::<Result<Vec<_>>>()?.join(":"))
}

fn is_unreserved(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.' | '~')
}

pub(super) fn escape(bytes: &[u8], kept: &str) -> String {
    let mut out = String::new();
    for &byte in bytes {
        match char::from(byte) {
            c if is_unreserved(c) || kept.contains(c) => out.push(c),
            _ => out += &format!("%{byte:02X}"),
        }
    }
    out
}

fn unescape(text: &str) -> Result<Vec<u8>> {
    let mut pieces = text.split('%');
    let mut out = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let byte = piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        out.push(byte.ok_or("the URL has an invalid escape")?);
        out.extend(&piece.as_bytes()[2..]);
    }
    Ok(out)
}
