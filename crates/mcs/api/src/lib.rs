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

pub mod hub;
pub mod keys;
pub mod member;

use kube_manager_schema as schema;
