//! Regular expressions as Go reads them.

use crate::error::Result;

const SPECIAL: &str = r"\.+*?()|[]{}^$";

/// As Go's `regexp.QuoteMeta`.
pub(crate) fn quote(text: &str) -> String {
    text.chars().flat_map(|c| SPECIAL.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A character that stands for itself, in a class too.
fn literal(c: char) -> String {
    if "&~-".contains(c) { format!(r"\{c}") } else { quote(c.encode_utf8(&mut [0; 4])) }
}

/// Respells what RE2 and the `regex` crate read differently. In RE2, `\d` and its kin are ASCII,
/// `\Q…\E` quotes, classes have no set operations, and a `{` that opens no count is itself.
///
/// Compile the result with octal escapes on. An error is an escape that RE2 lacks.
pub fn translate(pattern: &str) -> std::result::Result<String, String> {
    let (mut out, mut rest) = (String::new(), pattern);
    while let Some(next) = take(&mut rest) {
        match next {
            '\\' if rest.starts_with('Q') => {
                let (quoted, after) = rest[1..].split_once(r"\E").unwrap_or((&rest[1..], ""));
                out += &quote(quoted);
                rest = after;
            }
            '\\' => out += &escape(&mut rest)?.0,
            '[' => class(&mut rest, &mut out)?,
            '{' if !opens_count(rest) => out += r"\{",
            other => out.push(other),
        }
    }
    Ok(out)
}

/// What follows a `[`, up to its `]`.
fn class(rest: &mut &str, out: &mut String) -> Result<()> {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        *rest = after;
    }
    while let Some((text, is_single)) = member(rest)? {
        *out += &text;
        if let Some(after) = rest.strip_prefix('-').filter(|it| is_single && !it.starts_with(']')) {
            *rest = after;
            out.push('-');
            out.extend(member(rest)?.map(|(text, _)| text));
        }
        if let Some(after) = rest.strip_prefix(']') {
            *rest = after;
            out.push(']');
            break;
        }
    }
    Ok(())
}

/// One member of a class, and whether it is a single character.
fn member(rest: &mut &str) -> Result<Option<(String, bool)>> {
    if let Some(end) = rest.starts_with("[:").then(|| rest.find(":]")).flatten() {
        let (name, after) = rest.split_at(end + 2);
        *rest = after;
        return Ok(Some((name.to_owned(), false)));
    }
    match take(rest) {
        Some('\\') => escape(rest).map(Some),
        other => Ok(other.map(|other| (literal(other), true))),
    }
}

/// What follows a backslash, and whether it is a single character.
fn escape(rest: &mut &str) -> Result<(String, bool)> {
    let set = |text: &str| (text.to_owned(), false);
    let invalid = |cause| Err(format!("invalid regular expression: {cause}"));
    Ok(match take(rest) {
        None => return invalid("it ends in a backslash"),
        Some('u' | 'U' | '8' | '9') => return invalid("unknown escape"),
        Some('1'..='7') if !rest.starts_with(|c: char| c.is_digit(8)) => {
            return invalid("there are no back-references");
        }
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
        Some(other) if other.is_ascii_punctuation() => (literal(other), true),
        Some(other) => (format!(r"\{other}"), true),
    })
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

    use regex_automata::{meta::Regex, util::syntax};

    fn compile(pattern: &str) -> Result<Regex, String> {
        let (syntax, pattern) = (syntax::Config::new().octal(true), super::translate(pattern)?);
        Regex::builder().syntax(syntax).build(&pattern).map_err(|error| error.to_string())
    }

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
    fn broken_patterns_are_refused() {
        for pattern in ["(", "[a", "[", "[z-a]", r"a\", "(?=a)", r"(a)\1", r"\u0041"] {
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
