//! CRDs of a release that is newer than the managers.

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_manager_testkit::ControlPlane;
use serde_json::{Value, json};

/// Installs `ours` so that their specs take any field and any enum value, as a later release's may.
/// Where the corpus is at hand, the real ones at `upstream` in it then take their place.
pub async fn install_newer_crds(
    plane: &ControlPlane,
    ours: impl IntoIterator<Item = CustomResourceDefinition>,
    upstream: Option<&str>,
) -> Result<()> {
    let opened = ours.into_iter().map(|crd| {
        let mut crd = json!(crd);
        for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
            version
                .pointer_mut("/schema/openAPIV3Schema/properties/spec")
                .into_iter()
                .for_each(open);
        }
        serde_json::from_value(crd)
    });
    plane.install_crds(opened.collect::<Result<Vec<_>, _>>()?).await?;
    match crate::path().zip(upstream) {
        Some((corpus, upstream)) => plane.install_crds_from(corpus.join(upstream)).await,
        None => Ok(()),
    }
}

fn open(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("enum");
    schema.remove("x-kubernetes-validations");
    schema.get_mut("items").into_iter().for_each(open);
    if let Some(Value::Object(fields)) = schema.get_mut("properties") {
        fields.values_mut().for_each(open);
        schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
}
