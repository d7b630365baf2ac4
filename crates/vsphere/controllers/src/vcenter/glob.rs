//! Patterns for one part of an inventory path: `*`, `?`, `[a-c]`, `[^a]`, and `\` to escape.

use glob::Pattern;

/// Whether the text can match anything but itself.
pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '\\'])
}

/// A name also matches itself, so `[prod] vms` needs no escapes.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || is_pattern(pattern) && compile(pattern).is_some_and(|it| it.matches(name))
}

/// The crate negates with `!`, escapes with brackets, and has a meaning of its own for `**`.
fn compile(pattern: &str) -> Option<Pattern> {
    let (mut text, mut chars) = (String::new(), pattern.chars().peekable());
    while let Some(next) = chars.next() {
        match next {
            '\\' => text += &Pattern::escape(&chars.next()?.to_string()),
            '[' if chars.next_if_eq(&'^').is_some() => text += "[!",
            '*' if text.ends_with('*') => {}
            other => text.push(other),
        }
    }
    Pattern::new(&text).ok()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn patterns_match_whole_names() {
        for (pattern, yes, no) in [
            ("DC*", "DC0", "aDC"),
            ("*_C?", "DC0_C_C1", "DC0_C"),
            ("h[0-3x]", "h2", "h4"),
            ("h[^0-3]", "h4", "h2"),
            (r"a\*", "a*", "ab"),
            ("[prod] vms", "[prod] vms", "prod vms"),
            ("a[", "a[", "ab"),
        ] {
            assert!(matches(pattern, yes) && !matches(pattern, no), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_escaped_name_matches_inside_stars(name in r"[ab*?\[\]^\\é-]{0,8}", other in r"[ab*?\[\]^\\-]{0,8}") {
            let escaped: String = name.chars().flat_map(|it| ['\\', it]).collect();
            let (pattern, around) = (format!("*{escaped}*"), format!("{other}{name}{other}"));
            prop_assert!(matches(&pattern, &around));
            matches(&other, &name);
        }
    }
}
