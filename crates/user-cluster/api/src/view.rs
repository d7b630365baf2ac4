//! Kinds that others define, and CRDs that accept anything for them.

use std::any::TypeId;

use k8s_openapi::{
    ClusterResourceScope,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
        CustomResourceDefinitionVersion, CustomResourceSubresourceStatus, CustomResourceValidation,
        JSONSchemaProps,
    },
};
use kube::{Resource, core::ObjectMeta};

/// Makes a struct with a `metadata` field a `kube::Resource`. Unlike kube's derive it
/// offers no CRD, which would prune the fields that the view leaves out.
macro_rules! view {
    ($kind:ident, $group:literal, $version:literal, $plural:literal, $scope:ident) => {
        impl k8s_openapi::Resource for $kind {
            const API_VERSION: &'static str = concat!($group, "/", $version);
            const GROUP: &'static str = $group;
            const KIND: &'static str = stringify!($kind);
            const VERSION: &'static str = $version;
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = k8s_openapi::$scope;
        }

        impl k8s_openapi::Metadata for $kind {
            type Ty = kube::core::ObjectMeta;

            fn metadata(&self) -> &Self::Ty {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut Self::Ty {
                &mut self.metadata
            }
        }
    };
}
pub(crate) use view;

pub(crate) fn open_crd<K: Resource<DynamicType = (), Scope: 'static>>() -> CustomResourceDefinition
{
    let namespaced = TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>();
    crd(&K::group(&()), &K::version(&()), &K::kind(&()), &K::plural(&()), namespaced)
}

pub(crate) fn crd(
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

pub(crate) fn with_status(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for version in &mut crd.spec.versions {
        version.subresources.get_or_insert_default().status =
            Some(CustomResourceSubresourceStatus(serde_json::json!({})));
    }
    crd
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
