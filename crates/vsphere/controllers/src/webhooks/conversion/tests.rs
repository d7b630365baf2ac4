//! Objects made up from the schemas go down and up again.

use kube::core::ObjectMeta;
use kube_manager_vsphere_api::crds;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Map, Value, json};

use super::rules::{ALL, Rules};

/// A value that fits a schema, with nothing in it that is empty or not canonical.
fn sample(name: &str, schema: &Value, random: &mut fastrand::Rng) -> Option<Value> {
    if let Some(values) = schema["enum"].as_array() {
        return random.choice(values).cloned();
    }
    Some(match schema["type"].as_str() {
        None => random.choice(["0", "1500m", "2G", "4Gi"])?.into(),
        Some("boolean") => random.bool().into(),
        Some("integer") => (schema["minimum"].as_f64().unwrap_or(0.0) as i64
            + random.choice([0, 0, 1, 3601])?)
        .into(),
        Some("string") => format!("s{}", random.u32(..)).into(),
        Some("array") => {
            let mut items = Vec::from_iter(
                (0..random.u8(1..4)).filter_map(|_| sample(name, &schema["items"], random)),
            );
            if name == "failureDomains" {
                items.sort_by_key(|it| it["name"].to_string());
            }
            Some(items).filter(|it| !it.is_empty())?.into()
        }
        _ if schema["additionalProperties"].is_object() => {
            json!({"key": sample("", &schema["additionalProperties"], random)?})
        }
        _ => {
            let mut fields = Map::new();
            for (field, own) in schema["properties"].as_object()? {
                let is_required =
                    schema["required"].as_array().is_some_and(|it| it.contains(&json!(field)))
                        || matches!(
                            (name, &**field),
                            ("requests" | "limits", _) | ("failureDomains", "controlPlane")
                        );
                if is_required || random.u8(..4) > 0 {
                    fields.extend(sample(field, own, random).map(|value| (field.clone(), value)));
                }
            }
            Some(fields).filter(|it| !it.is_empty())?.into()
        }
    })
}

/// As the API server does.
fn prune(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| prune(item, &schema["items"])),
        Value::Object(fields) => fields.retain(|name, field| {
            let own = schema["properties"].get(name).or(schema.get("additionalProperties"));
            own.inspect(|own| prune(field, own)).is_some()
        }),
        _ => {}
    }
}

/// Puts values of other types in some places.
fn garble(value: &mut Value, random: &mut fastrand::Rng) {
    match value {
        _ if random.u8(..8) == 0 => {
            *value =
                random.choice([json!(null), json!(""), json!(-1), json!([1]), json!({})]).unwrap()
        }
        Value::Array(items) => items.iter_mut().for_each(|item| garble(item, random)),
        Value::Object(fields) => fields.values_mut().for_each(|field| garble(field, random)),
        _ => {}
    }
}

static OLD: std::sync::LazyLock<Vec<Value>> = std::sync::LazyLock::new(|| {
    let all = crds::govmomi().into_iter().chain(crds::supervisor());
    all.map(|crd| json!(crd.spec.versions[0])["schema"]["openAPIV3Schema"].take()).collect()
});

fn object(rules: &Rules, random: &mut fastrand::Rng) -> Value {
    sample("", &rules.schema, random).unwrap_or(json!({}))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_round_trip_through_v1beta1_loses_nothing(seed: u64) {
        let random = &mut fastrand::Rng::with_seed(seed);
        for (rules, old) in ALL.iter().zip(&*OLD) {
            let (before, mut metadata) = (object(rules, random), ObjectMeta::default());
            let mut body = before.clone();
            rules.down(&mut metadata, &mut body);
            prune(&mut body, old);
            rules.up(&mut metadata, &mut body).unwrap();
            prop_assert_eq!((body, metadata), (before, ObjectMeta::default()), "{} {}", rules.group, rules.kind);
        }
    }

    #[test]
    fn no_object_panics(seed: u64) {
        let random = &mut fastrand::Rng::with_seed(seed);
        for rules in &*ALL {
            let (mut body, mut metadata) = (object(rules, random), ObjectMeta::default());
            garble(&mut body, random);
            rules.down(&mut metadata, &mut body);
            garble(&mut body, random);
            let _ = rules.up(&mut metadata, &mut body);
        }
    }
}
