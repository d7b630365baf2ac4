use crate::registry::{Range, Version};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[test]
fn ranges_match_as_in_go() {
    let mut lines = include_str!("ranges.txt").lines().filter(|line| !line.starts_with('#'));
    let versions: Vec<Version> =
        lines.next().unwrap().split(' ').map(|it| it.parse().unwrap()).collect();
    let (mut rows, mut wrong) = (0, Vec::new());
    for line in lines {
        let (expected, text) = line.strip_suffix(']').unwrap().split_once('[').unwrap();
        let marks: String = match text.parse::<Range>() {
            Ok(range) => {
                versions.iter().map(|it| if range.matches(it) { '+' } else { '.' }).collect()
            }
            Err(_) => "error".into(),
        };
        rows += 1;
        if marks != expected.trim() {
            wrong.push(format!("{line}\n{marks} from us"));
        }
    }
    assert!(rows > 200 && wrong.is_empty(), "of {rows} rows:\n{}", wrong.join("\n"));
}

#[test]
fn selection_is_highest_first_and_keeps_ties() {
    let tags =
        ["1.9.0", "v1.10.0+b", "latest", "1.10", "1.10.0+z", "2.0.0", "1.11.0-rc.1", "1.10.0"];
    let range: Range = "1.x".parse().unwrap();
    assert_eq!(range.select(tags, |it| it), ["v1.10.0+b", "1.10.0+z", "1.10.0", "1.9.0"]);
}

#[test]
fn huge_ranges_are_refused() {
    super::assert_fails("1 ".repeat(300).parse::<Range>(), "512 bytes");
    super::assert_fails(["1"; 33].join("||").parse::<Range>(), "32 alternatives");
}

fn version() -> impl Strategy<Value = Version> {
    (0..3u64, 0..3u64, 0..3u64).prop_map(|(major, minor, patch)| Version::new(major, minor, patch))
}

fn holds(range: &str, version: &Version) -> bool {
    range.parse::<Range>().unwrap().matches(version)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_text_panics(text in "[0-9vxX*.+ ,|<>=!~^é\u{a0}-]{0,12}", version in version()) {
        if let Ok(range) = text.parse::<Range>() {
            prop_assert_eq!(range.matches(&version), holds(text.trim(), &version));
        }
    }

    #[test]
    fn a_version_is_below_within_or_above(bound in r"[0-2](\.[0-2]){0,2}", version in version()) {
        let [below, within, above] = ["<", "=", ">"].map(|sign| holds(&format!("{sign}{bound}"), &version));
        prop_assert_eq!([below, within, above].iter().filter(|it| **it).count(), 1);
        prop_assert_eq!(holds(&format!("<={bound}"), &version), !above);
        prop_assert_eq!(holds(&format!(">={bound}"), &version), !below);
        prop_assert_eq!(holds(&format!("!={bound}"), &version), !within);
    }

    #[test]
    fn commas_are_and_and_bars_are_or(
        a in r"[<>~^=][0-2](\.[0-2x]){0,2}",
        b in r"[<>~^=][0-2](\.[0-2x]){0,2}",
        version in version(),
    ) {
        let (in_a, in_b) = (holds(&a, &version), holds(&b, &version));
        prop_assert_eq!(holds(&format!("{a}, {b}"), &version), in_a && in_b);
        prop_assert_eq!(holds(&format!("{a} || {b}"), &version), in_a || in_b);
    }
}
