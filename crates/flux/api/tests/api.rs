//! The types' CRDs and wire form.
#![cfg(test)]

use kube_manager_flux_api::{
    FluxInstance, FluxReport, ResourceSet, ResourceSetInputProvider, crds, provider::ProviderType,
};
use serde_json::{Value, json};

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn crds_match_upstream() {
    let corpus = corpus::require();
    for ours in crds() {
        let file = format!("flux/crds-0.58/fluxcd.controlplane.io_{}.yaml", ours.spec.names.plural);
        let text = std::fs::read_to_string(corpus.join(&file)).unwrap();
        let theirs: Value = serde_saphyr::from_str(&text).unwrap();

        // Upstream also accepts an object without a spec.
        let expected = [r#"adds .versions[0].schema.openAPIV3Schema.required = "spec""#];
        assert_eq!(corpus::crd_differences(&json!(ours.spec), &theirs["spec"]), expected, "{file}");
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

#[test]
fn an_object_without_a_spec_reads_as_an_empty_one() {
    fn read<K: serde::de::DeserializeOwned>() -> K {
        serde_json::from_value(json!({"metadata": {"name": "flux"}})).unwrap()
    }
    assert_eq!(read::<ResourceSet>().spec, Default::default());
    assert_eq!(read::<FluxInstance>().spec, Default::default());
    assert_eq!(read::<FluxReport>().spec, Default::default());
    let provider = read::<ResourceSetInputProvider>();
    assert_eq!(provider.spec.type_, ProviderType::Unspecified);
    assert_eq!(provider, serde_json::from_value(json!(provider)).unwrap());

    let incomplete = serde_json::from_value::<FluxInstance>(json!({"metadata": {}, "spec": {}}));
    assert_eq!(incomplete.unwrap_err().to_string(), "missing field `distribution`");
}
