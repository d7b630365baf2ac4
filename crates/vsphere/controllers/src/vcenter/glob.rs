//! Patterns for one part of an inventory path: `*`, `?`, `[a-c]`, `[^a]`, and `\` to escape.

/// Whether the text can match anything but itself.
pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '\\'])
}

/// A name also matches itself, so `[prod] vms` needs no escapes.
pub(crate) fn matches(pattern: &str, name: &str) -> bool {
    if pattern == name {
        return true;
    }
    let [pattern, name] = [pattern, name].map(|text| text.chars().collect::<Vec<_>>());
    let (mut rest, mut left) = (&pattern[..], &name[..]);
    // Only the latest star ever needs to take more.
    let mut star = None;
    loop {
        if let ['*', after @ ..] = rest {
            (rest, star) = (after, Some((after, left)));
        } else if left.is_empty() {
            return rest.is_empty();
        } else if let Some(after) = take(rest, left[0]) {
            (rest, left) = (after, &left[1..]);
        } else if let Some((after, [_, later @ ..])) = star {
            (rest, left, star) = (after, later, Some((after, later)));
        } else {
            return false;
        }
    }
}

/// The pattern after its first item, if that matches the character.
fn take(pattern: &[char], next: char) -> Option<&[char]> {
    match pattern {
        [] => None,
        ['?', rest @ ..] => Some(rest),
        ['[', rest @ ..] => {
            let (negated, mut rest) =
                rest.strip_prefix(&['^']).map_or((false, rest), |it| (true, it));
            let mut found = false;
            loop {
                let (low, high);
                (low, high, rest) = match rest {
                    [] => return None,
                    [']', rest @ ..] => return (found != negated).then_some(rest),
                    ['\\', one, rest @ ..] => (one, one, rest),
                    [low, '-', high, rest @ ..] if *high != ']' => (low, high, rest),
                    [one, rest @ ..] => (one, one, rest),
                };
                found |= (low..=high).contains(&&next);
            }
        }
        ['\\', one, rest @ ..] | [one, rest @ ..] => (*one == next).then_some(rest),
    }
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
