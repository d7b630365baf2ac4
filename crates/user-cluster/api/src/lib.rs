//! Types of the APIs that a tenant cluster's manager reads and writes.
//!
//! | Module | Cluster | Kinds |
//! |---|---|---|
//! | [`seed`] | the seed, which hosts the tenant's control plane | `Cluster`, `Addon` |
//! | [`constraints`] | the seed | `Constraint` |
//! | [`machines`] | the user cluster | `Machine` |
//! | [`applications`] | both | `ApplicationDefinition`, `ApplicationInstallation` |
//! | [`kubevirt`] | the infrastructure cluster | `VirtualMachineInstance` |
//!
//! Other programs define most of these kinds. Their types here are views of the fields that
//! the manager uses: edit an object through one, and never replace an object with one.
//! The crate needs no client and no async runtime.
//!
//! ```
//! use kube_manager_user_cluster_api::seed::Cluster;
//!
//! let stored = r#"{"spec": {"pause": true}, "status": {"namespaceName": "cluster-demo"}}"#;
//! assert!(serde_json::from_str::<Cluster>(stored)?.is_paused());
//! # Ok::<(), serde_json::Error>(())
//! ```

/// Structs of which each field may be absent. It then reads as its default, and is not written
/// while it stays so, as with Go's `omitempty`.
macro_rules! omitting_empty {
    ($($(#[$about:meta])* pub struct $name:ident {
        $($(#[$field_about:meta])* pub $field:ident: $type:ty,)*
    })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct $name {$(
            $(#[$field_about])*
            #[serde(skip_serializing_if = "kube_manager_schema::is_default")]
            pub $field: $type,
        )*}
    )*};
}

pub mod applications;
pub mod constraints;
pub mod kubevirt;
pub mod machines;
pub mod seed;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;
use kube_manager_schema as schema;

/// CRDs for the kinds that the platform and KubeVirt install, to try the manager without them.
///
/// Most have open schemas. Never apply them where the real ones are.
pub fn stand_in_crds() -> Vec<CustomResourceDefinition> {
    vec![
        schema::with_status(schema::open_crd::<seed::Cluster>()),
        schema::open_crd::<seed::Addon>(),
        schema::open_crd::<constraints::Constraint>(),
        applications::ApplicationDefinition::crd(),
        schema::open_crd::<kubevirt::VirtualMachineInstance>(),
    ]
}
