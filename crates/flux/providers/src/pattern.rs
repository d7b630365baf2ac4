//! Regular expressions as Go reads them.

use anyhow::{Result, ensure};
use regex::{Regex, RegexBuilder};

const MAX_LENGTH: usize = 16 << 10;
const MAX_COMPILED: usize = 4 << 20;

pub(crate) fn compile(pattern: &str) -> Result<Regex> {
    ensure!(pattern.len() <= MAX_LENGTH, "a pattern may have {MAX_LENGTH} bytes at most");
    Ok(RegexBuilder::new(&translate(pattern)).size_limit(MAX_COMPILED).octal(true).build()?)
}

/// Respells what RE2 and the `regex` crate read differently. In RE2, `\d` and its kin are ASCII,
/// `\Q…\E` quotes, classes have no set operations, and a `{` that opens no count is itself.
fn translate(pattern: &str) -> String {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once(r"\E").unwrap_or((&rest[1..], ""));
                out += &regex::escape(quoted);
                rest = after;
            }
            '\\' => out += &escape(&mut rest).0,
            '[' => class(&mut rest, &mut out),
            '{' if !opens_count(rest) => out += r"\{",
            other => out.push(other),
        }
    }
    out
}

/// What follows a `[`, up to its `]`.
fn class(rest: &mut &str, out: &mut String) {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        *rest = after;
    }
    while let Some((text, is_single)) = member(rest) {
        *out += &text;
        if let Some(after) = rest.strip_prefix('-').filter(|it| is_single && !it.starts_with(']')) {
            *rest = after;
            out.push('-');
            out.extend(member(rest).map(|(text, _)| text));
        }
        if let Some(after) = rest.strip_prefix(']') {
            *rest = after;
            return out.push(']');
        }
    }
}

/// One member of a class, and whether it is a single character.
fn member(rest: &mut &str) -> Option<(String, bool)> {
    if let Some(end) = rest.starts_with("[:").then(|| rest.find(":]")).flatten() {
        let (name, after) = rest.split_at(end + 2);
        *rest = after;
        return Some((name.to_owned(), false));
    }
    Some(match take(rest)? {
        '\\' => escape(rest),
        other => (regex::escape(&other.to_string()), true),
    })
}

/// What follows a backslash, and whether it is a single character.
fn escape(rest: &mut &str) -> (String, bool) {
    let set = |text: &str| (text.to_owned(), false);
    match take(rest) {
        None => set(r"\"),
        Some('d') => set("[0-9]"),
        Some('D') => set("[^0-9]"),
        Some('w') => set("[0-9A-Za-z_]"),
        Some('W') => set("[^0-9A-Za-z_]"),
        Some('s') => set(r"[\t\n\f\r ]"),
        Some('S') => set(r"[^\t\n\f\r ]"),
        Some(letter @ ('b' | 'B')) => set(&format!(r"(?-u:\{letter})")),
        Some(letter @ ('p' | 'P' | 'x')) => {
            let plain = rest.ceil_char_boundary(if letter == 'x' { 2 } else { 1 });
            let braced = rest.starts_with('{').then(|| rest.find('}')).flatten();
            let (name, after) = rest.split_at(braced.map_or(plain, |end| end + 1));
            *rest = after;
            (format!(r"\{letter}{name}"), letter == 'x')
        }
        Some(other) if other.is_ascii_punctuation() => (regex::escape(&other.to_string()), true),
        Some(other) => (format!(r"\{other}"), true),
    }
}

fn opens_count(rest: &str) -> bool {
    let is_number = |it: &str| it.bytes().all(|byte| byte.is_ascii_digit());
    rest.split_once('}').is_some_and(|(count, _)| {
        let (least, most) = count.split_once(',').unwrap_or((count, ""));
        !least.is_empty() && is_number(least) && is_number(most)
    })
}

fn take(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let next = chars.next();
    *rest = chars.as_str();
    next
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        test_runner::{Config, RngSeed},
    };

    use super::*;

    /// Each pattern, a text that Go's `regexp` finds it in, and one that it does not.
    const AS_IN_GO: [(&str, &str, &str); 17] = [
        (r"feat", "my-feature", "fix"),
        (r"^[\w-.]+$", "a-b.c", "é"),
        (r"^\d{2,}$", "12", "١٢"),
        (r"^[^\d/]+$", "ab", "a1"),
        (r"\bfix\b", "éfix", "prefix"),
        (r"^\Qa.b[\E+$", "a.b[[", "axb["),
        (r"^{x}a{,2}$", "{x}a{,2}", "{x}aa"),
        (r"^[[a]+$", "[a", "]"),
        (r"^[]a]+$", "]a", "["),
        (r"^[a&&b]+$", "a&b", "c"),
        (r"^[a-c-e]+$", "b-e", "d"),
        (r"^[+--]+$", "+,-", "a"),
        (r"^[[:alpha:]-]+$", "a-b", "1"),
        (r"\<a\>\/\_", "<a>/_", "a/_"),
        (r"^\p{Greek}[\x41-\x{43}]$", "αB", "αD"),
        (r"(?i)^(?P<kind>FIX)/", "fix/a", "fox/a"),
        (r"^a\s$", "a ", "a\u{a0}"),
    ];

    #[test]
    fn patterns_match_as_in_go() {
        for (pattern, yes, no) in AS_IN_GO {
            let regex = compile(pattern).unwrap();
            assert!(regex.is_match(yes) && !regex.is_match(no), "{pattern}");
        }
    }

    #[test]
    fn broken_and_huge_patterns_are_refused() {
        for pattern in
            ["(", "[a", "[", "[z-a]", r"a\", "(?=a)", "((.{999}){999}){999}", &"a".repeat(20_000)]
        {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_pattern_panics(pattern in r"[\[\]\\^:{},1xpQEdé-]{0,10}") {
            let _ = compile(&pattern);
        }

        #[test]
        fn quoted_text_matches_itself(text in r"[\[\]\\^$.{}(*aé-]{0,10}") {
            let regex = compile(&format!(r"^\Q{text}\E$")).unwrap();
            prop_assert!(regex.is_match(&text));
        }
    }
}
