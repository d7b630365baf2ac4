//! For this project's other crates. It may change in any release.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
    CustomResourceDefinitionVersion, CustomResourceValidation, JSONSchemaProps,
};
use kube::core::ObjectMeta;
use schemars::Schema;

/// The pattern of a name with an optional DNS prefix.
pub const QUALIFIED_NAME: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";

/// Limits a string to between 1 and that many characters, or a list to that many items. A second
/// limit is that of each item. A list without a type of its own is atomic.
pub fn length(limits: &[u32]) -> impl FnMut(&mut Schema) {
    move |schema| {
        let [limit, below @ ..] = limits else { return };
        if let Some(items) = schema.get_mut("items") {
            items.try_into().into_iter().for_each(length(below));
            schema.insert("maxItems".into(), (*limit).into());
            schema.ensure_object().entry("x-kubernetes-list-type").or_insert("atomic".into());
        } else {
            schema.ensure_object().entry("minLength").or_insert(1.into());
            schema.insert("maxLength".into(), (*limit).into());
        }
    }
}

/// An [`open_crd`](crate::open_crd) for a kind that has no type.
pub fn open_crd_named(
    group: &str,
    version: &str,
    kind: &str,
    plural: &str,
    namespaced: bool,
) -> CustomResourceDefinition {
    let anything = JSONSchemaProps {
        type_: Some("object".into()),
        x_kubernetes_preserve_unknown_fields: Some(true),
        ..Default::default()
    };
    let spec = CustomResourceDefinitionSpec {
        group: group.into(),
        scope: if namespaced { "Namespaced" } else { "Cluster" }.into(),
        names: CustomResourceDefinitionNames {
            kind: kind.into(),
            list_kind: Some(format!("{kind}List")),
            plural: plural.into(),
            singular: Some(kind.to_lowercase()),
            ..Default::default()
        },
        versions: vec![CustomResourceDefinitionVersion {
            name: version.into(),
            served: true,
            storage: true,
            schema: Some(CustomResourceValidation { open_api_v3_schema: Some(anything) }),
            ..Default::default()
        }],
        ..Default::default()
    };
    let metadata = ObjectMeta { name: Some(format!("{plural}.{group}")), ..Default::default() };
    CustomResourceDefinition { metadata, spec, status: None }
}
