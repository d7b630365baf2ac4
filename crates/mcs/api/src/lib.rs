//! Types of the multi-cluster service and member cluster APIs.
//!
//! | Module | Cluster | Kinds |
//! |---|---|---|
//! | [`member`] | each member of a fleet | `MultiClusterService`, `ServiceImport` |
//! | [`hub`] | the fleet's hub | `InternalMemberCluster`, in three versions |
//!
//! [`keys`] holds the labels, annotations and the finalizer. The crate needs no
//! client and no async runtime.
//!
//! Other agents write these objects too, so values that they may extend (states,
//! agent types, protocols) are strings with constants, and any value decodes.
//!
//! ```
//! use kube_manager_mcs_api::member::{MultiClusterService, MultiClusterServiceSpec, ServiceImportRef};
//!
//! let mut spec = MultiClusterServiceSpec::default();
//! spec.service_import = Some(ServiceImportRef { name: "web".into(), ..Default::default() });
//!
//! let mcs = serde_json::to_value(MultiClusterService::new("web", spec))?;
//! assert_eq!(mcs["spec"]["serviceImport"]["name"], "web");
//! # Ok::<(), serde_json::Error>(())
//! ```

pub mod hub;
pub mod keys;
pub mod member;
mod schema;
