//! Kinds as plain structs, and CRDs for them.

use std::any::TypeId;

use k8s_openapi::{
    ClusterResourceScope,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceDefinition, CustomResourceSubresourceStatus, CustomResourceValidation,
    },
};
use kube::{Resource, core::schema::StructuralSchemaRewriter};
use schemars::{JsonSchema, generate::SchemaSettings};

use crate::internal::open_crd_named;

/// Makes a struct with a `metadata` field a `kube::Resource`. Unlike kube's derive it
/// offers no CRD, which would prune the fields that the view leaves out, and its spec may be absent.
/// The calling crate must depend on `kube` and `k8s-openapi`.
///
/// ```
/// struct Widget {
///     metadata: kube::core::ObjectMeta,
/// }
/// kube_manager_schema::view!(Widget, "example.com", "v1", "widgets", NamespaceResourceScope);
/// assert_eq!(kube_manager_schema::open_crd::<Widget>().spec.scope, "Namespaced");
/// ```
#[macro_export]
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

/// A CRD with the schema of a [`view!`] that has every field of its kind.
///
/// A field is required unless it has `skip_serializing_if`. Leave `metadata` out with
/// `#[schemars(skip)]`. A `status` field gets the subresource.
pub fn typed_crd<K>() -> CustomResourceDefinition
where
    K: Resource<DynamicType = (), Scope: 'static> + JsonSchema,
{
    let settings = SchemaSettings::openapi3().for_serialize().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let generator = settings.with_transform(StructuralSchemaRewriter).into_generator();
    let schema = generator.into_root_schema_for::<K>().to_value();
    let has_status = schema["properties"].get("status").is_some();
    let mut crd = open_crd::<K>();
    for version in &mut crd.spec.versions {
        // A schema that is none leaves the CRD without one, which a server refuses.
        let open_api_v3_schema = serde_json::from_value(schema.clone()).ok();
        version.schema = Some(CustomResourceValidation { open_api_v3_schema });
    }
    crate::conventional(if has_status { with_status(crd) } else { crd })
}

/// A CRD that accepts anything for a kind, to stand in for another project's in tests.
pub fn open_crd<K: Resource<DynamicType = (), Scope: 'static>>() -> CustomResourceDefinition {
    let namespaced = TypeId::of::<K::Scope>() != TypeId::of::<ClusterResourceScope>();
    open_crd_named(&K::group(&()), &K::version(&()), &K::kind(&()), &K::plural(&()), namespaced)
}

/// Gives every version the status subresource.
pub fn with_status(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for version in &mut crd.spec.versions {
        version.subresources.get_or_insert_default().status =
            Some(CustomResourceSubresourceStatus(serde_json::json!({})));
    }
    crd
}

/// For `skip_serializing_if`, where Go has `omitempty`.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
