use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::{read, run};
use crate::budget::Budget;
use crate::error::Place;
use crate::functions::GROUPS;
use crate::value::{Origin, Value};
use crate::yaml;

fn soup(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

#[rustfmt::skip]
const YAML: &[&str] = &[
    " ", "\n", "\t", "\r", "a", "0", "1", "e", "x", "_", ".", "-", "+", ":", "#", "?", "'", "\"",
    "\\", "[", "]", "{", "}", ",", "*", "&", "!", "|", ">", "%", "~", "<", "no", "---", "é", "😀",
    "\u{85}", "\u{a0}", "\u{2028}", "\u{feff}", "\0",
];

#[rustfmt::skip]
const WORDS: &[&str] = &[
    " ", " ", "\n", ">><<", " ->> <<- ", "/*", "*/", "if ", "else ", "end", "range ", "with ", "break",
    "define ", "template ", "block ", "$", "$x", ":=", "=", ",", "(", ")", "|", ".", ".a", "inputs",
    "list ", "\"a\"", "\"", "'", "`", "\\", "1", "-", "0x", "é", "nil",
];

#[rustfmt::skip]
const ARGUMENTS: &[&str] = &[
    "0", "1", "-1", "3", "9223372036854775807", "-9223372036854775808", "1e308", "nil", "true", "\"\"",
    "\"é\"", r#""\xff""#, r#""%[1]*.*é%""#, r#""[\\é\\Q""#, r#""//é:%é""#, r#""2006Jané.000""#,
    r#""2562047h""#, "list", "(list 1 nil)", "dict", "inputs", r#"(toDate "2006" "9999")"#,
];

fn json() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        1 => Just(Json::Null),
        1 => any::<bool>().prop_map(Json::from),
        1 => any::<i64>().prop_map(Json::from),
        1 => any::<i32>().prop_map(|n| Json::from(f64::from(n) + 0.25)),
        8 => soup(YAML, 6).prop_map(Json::from),
    ];
    // As in Go, the key `<<` is written plain, and reads as a merge.
    let key = || soup(YAML, 4).prop_filter("merges", |key| key != "<<");
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Json::from),
            btree_map(key(), inner, 0..4).prop_map(|map| map.into_iter().collect()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn written_yaml_reads_back(value in json()) {
        let value = json!({"k": value});
        let item = Value::from_json(&value, Origin::Item, 0).unwrap();
        let text = yaml::write(&item, &Budget::default()).unwrap();
        prop_assert_eq!(read(&text), Ok(value), "{}", text);
    }

    #[test]
    fn any_text_reads_or_is_refused_with_a_line(text in soup(YAML, 12)) {
        if let Err(fault) = read(&text) {
            prop_assert!(matches!(fault.place, Place::OutputLine(1..)), "{fault:?}");
        }
    }

    #[test]
    fn any_template_renders_or_is_refused_with_one_of_its_lines(words in soup(WORDS, 10)) {
        let source = format!("<<{words}>>");
        if let Err(fault) = run(&source, &json!({"a": [1]})) {
            let lines = 1..=source.lines().count();
            prop_assert!(matches!(fault.place, Place::TemplateLine(n) if lines.contains(&n)), "{fault:?}");
        }
    }

    #[test]
    fn a_quoted_string_is_a_constant_for_itself(text in any::<String>()) {
        let input = json!({"text": text});
        let quoted = run("<< quote inputs.text >>", &input).unwrap();
        prop_assert_eq!(run(&format!("<< {quoted} >>"), &input), Ok(text));
    }

    #[test]
    fn any_call_answers_or_names_its_function(
        name in select(GROUPS.into_iter().flatten().map(|f| f.names[0]).collect::<Vec<_>>()),
        arguments in vec(select(ARGUMENTS), 1..4),
    ) {
        if let Err(fault) = run(&format!("<< $_ := {name} {} >>", arguments.join(" ")), &json!({})) {
            prop_assert!(fault.cause.contains(name), "{fault:?}");
        }
    }
}
