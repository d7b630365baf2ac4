use std::collections::BTreeMap;

use proptest::prelude::*;
use serde::{Deserialize, de::DeserializeSeed};
use serde_json::{Value, json};

use super::*;
use crate::testing::{any_json, seeded};

fn pack(value: &Value) -> Packed {
    Packer::default().pack(value).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn values_survive_packing_and_repacking(values in prop::collection::vec(any_json(), 1..40)) {
        let (mut first, mut second) = (Packer::sharing(), Packer::sharing());
        // Again and again, so that strings become words, and then the maps and sequences around them.
        let often = || values.iter().cycle().take(5 * values.len());
        let packed: Vec<_> = often().map(|value| first.pack(value).unwrap()).collect();
        for (value, packed) in often().zip(&packed) {
            prop_assert_eq!(&packed.decode::<Value>().unwrap(), value);
            prop_assert_eq!(&second.repack(packed).unwrap().decode::<Value>().unwrap(), value);
        }
    }

    #[test]
    fn a_field_is_found_behind_any_value(before in any_json(), wanted in any_json()) {
        let packed = pack(&json!({"a": before, "b": {"c": wanted}}));
        prop_assert_eq!(packed.field::<Value>(&["b", "c"]), Some(wanted));
        prop_assert_eq!(packed.field::<Value>(&["b", "d"]), None);
    }
}

#[test]
fn thousands_of_words_keep_their_numbers() {
    let words: Value = (0..5000).map(|n| format!("word {n}")).collect();
    let mut packer = Packer::sharing();
    let last = (0..60).map(|_| packer.pack(&words).unwrap()).last().unwrap();
    assert!(last.tape.len() < 20_000, "most strings should be words by now");
    assert_eq!(last.decode::<Value>().unwrap(), words);
}

#[test]
fn strings_of_one_object_stay_out_of_the_dictionary() {
    let mut packer = Packer::sharing();
    for n in 0..100 {
        packer.pack(&json!([format!("uid {n}"), format!("uid {n}")])).unwrap();
    }
    assert_eq!(packer.dictionary_bytes(), 0);
}

#[test]
fn a_string_is_held_once_in_an_object_even_after_a_field_is_left_out() {
    let (mut packer, long) = (Packer::sharing(), "long".repeat(50));
    let text =
        format!(r#"{{"a": "{long}", "dropped": null, "b": ["dropped", {{"c": "{long}"}}]}}"#);
    let seed = ObjectSeed { packer: &mut packer, api_version: "v1", kind: "K", drops_nulls: true };
    let (packed, _) = seed.deserialize(&mut serde_json::Deserializer::from_str(&text)).unwrap();
    assert!(packed.tape.len() < 2 * long.len());
    assert_eq!(packed.field::<Value>(&["b"]), Some(json!(["dropped", {"c": long}])));
}

#[test]
fn types_decode_as_they_do_from_json() {
    #[derive(Debug, PartialEq, Deserialize)]
    enum Choice {
        Plain,
        One(u8),
        Many { a: i64 },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Number(f64),
        Text(String),
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Everything {
        choices: Vec<Choice>,
        either: (Either, Either),
        numbered: BTreeMap<u16, Option<bool>>,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    let value = json!({
        "choices": ["Plain", {"One": 1}, {"Many": {"a": -5, "unknown": [1, {}]}}],
        "either": [0.5, "x"],
        "numbered": {"80": true, "443": null},
        "other": {"k": [u64::MAX, i64::MIN]},
    });
    let expected: Everything = serde_json::from_value(value.clone()).unwrap();
    assert_eq!(pack(&value).decode::<Everything>().unwrap(), expected);
}

#[test]
fn an_error_gives_the_path_and_not_the_value() {
    let packed = pack(&json!({"spec": {"ports": [1, "hunter2"]}}));
    let error = packed.decode::<BTreeMap<String, BTreeMap<String, Vec<u16>>>>().unwrap_err();
    assert_eq!(error.to_string(), "spec.ports.1: expected u16, found a string");
}

fn pack_object(text: &str) -> (Packed, Option<String>) {
    let seed = ObjectSeed {
        packer: &mut Packer::default(),
        api_version: "v1",
        kind: "Pod",
        drops_nulls: false,
    };
    let (packed, managed) =
        seed.deserialize(&mut serde_json::Deserializer::from_str(text)).unwrap();
    (packed, managed.map(|raw| raw.get().to_owned()))
}

#[test]
fn an_object_gets_its_kind_and_loses_its_managed_fields() {
    let (packed, managed) = pack_object(
        r#"{"kind":"Other","metadata":{"managedFields":[1],"name":"a"},"spec":{"kind":"kept"}}"#,
    );
    assert_eq!(managed.as_deref(), Some("[1]"));
    assert_eq!(
        packed.decode::<Value>().unwrap(),
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"kind": "kept"}})
    );
}

#[test]
fn a_bottomless_object_keeps_its_name_and_does_not_decode() {
    let deep = format!("{}{}", "[".repeat(10_000), "]".repeat(10_000));
    let (packed, _) = pack_object(&format!(r#"{{"data":{deep},"metadata":{{"name":"a"}}}}"#));
    assert_eq!(packed.field::<&str>(&["metadata", "name"]), Some("a"));
    assert!(packed.decode::<Value>().unwrap_err().to_string().contains("100 levels"));
}
