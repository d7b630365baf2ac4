//! The types' CRDs and wire form.
#![cfg(test)]

use kube_manager_flux_api::{FluxInstance, ResourceSet, ResourceSetInputProvider, crds};
use kube_manager_testkit::corpus;
use serde_json::{Value, json};

/// Every leaf as `path = value`, without our own words and in a form free of needless order.
fn facts(path: &str, value: &Value) -> Vec<String> {
    let is_ours = |key: &str, value: &Value| match key {
        "description" | "message" => value.is_string(),
        "format" => value == "int64",
        // Upstream accepts an object without a spec.
        "required" => *value == json!(["spec"]),
        "categories" | "shortNames" => *value == json!([]),
        _ => false,
    };
    match value {
        Value::Object(map) if !map.is_empty() => map
            .iter()
            .filter(|(key, value)| !is_ours(key, value))
            .flat_map(|(key, value)| facts(&format!("{path}.{key}"), value))
            .collect(),
        Value::Array(items) if path.ends_with(".required") => {
            items.iter().flat_map(|item| facts(path, item)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            let items = items.iter().enumerate();
            items.flat_map(|(index, item)| facts(&format!("{path}[{index}]"), item)).collect()
        }
        Value::Number(number) => vec![format!("{path} = {}", number.as_f64().unwrap())],
        other => vec![format!("{path} = {other}")],
    }
}

#[test]
fn crds_match_upstream() {
    let Some(corpus) = corpus::or_skip("crds_match_upstream") else { return };
    for ours in crds() {
        let file = format!("flux/crds/fluxcd.controlplane.io_{}.yaml", ours.spec.names.plural);
        let text = std::fs::read_to_string(corpus.join(&file)).unwrap();
        let theirs: Value = serde_saphyr::from_str(&text).unwrap();

        let (ours, theirs) = (facts("", &json!(ours.spec)), facts("", &theirs["spec"]));
        let missing: Vec<_> = theirs.iter().filter(|fact| !ours.contains(fact)).collect();
        let extra: Vec<_> = ours.iter().filter(|fact| !theirs.contains(fact)).collect();
        assert!(
            missing.is_empty() && extra.is_empty(),
            "{file} lacks {missing:#?}, adds {extra:#?}"
        );
    }
}

#[test]
fn absent_fields_stay_absent() {
    fn check<
        K: kube::Resource<DynamicType = ()> + serde::Serialize + serde::de::DeserializeOwned,
    >(
        spec: Value,
        status: Value,
    ) {
        let object = json!({
            "apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": {"name": "flux"},
            "spec": spec, "status": status,
        });
        assert_eq!(json!(serde_json::from_value::<K>(object.clone()).unwrap()), object);
    }
    check::<ResourceSet>(json!({}), json!({"inventory": {"entries": []}}));
    check::<FluxInstance>(json!({"distribution": {"version": "2.x", "registry": "r"}}), json!({}));
    check::<ResourceSetInputProvider>(
        json!({"type": "OCIArtifactTag", "defaultValues": {"list": [1, {"a": null}]}}),
        json!({"nextSchedule": {"cron": "@daily", "when": "2026-01-02T00:00:00Z"}}),
    );
}
