//! Types of the `database.fits.cloud/v1` API, through which customers order PostgreSQL databases.
//!
//! A [`Postgres`] lives in the control cluster. [`keys`] holds the labels and finalizers
//! that postgreslet puts on it and on the objects that it makes. The crate needs no
//! client and no async runtime.
//!
//! ```
//! use kube_manager_postgreslet_api::{Postgres, PostgresSpec, Size};
//!
//! let spec = PostgresSpec {
//!     partition_id: "east".into(),
//!     project_id: "shop".into(),
//!     version: "16".into(),
//!     size: Some(Size { cpu: "1".into(), memory: "2Gi".into(), ..Default::default() }),
//!     ..Default::default()
//! };
//! let order = serde_json::to_value(Postgres::new("ledger", spec))?;
//! assert_eq!(order["spec"]["partitionID"], "east");
//! # Ok::<(), serde_json::Error>(())
//! ```

pub mod keys;
mod postgres;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use self::postgres::{
    AccessList, Connection, Postgres, PostgresSpec, PostgresStatus, Restore, Size, Socket,
};

/// The CRDs that the control cluster needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crd = kube_manager_schema::conventional(Postgres::crd());
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for root in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        // Not even the spec.
        root.required = None;
    }
    vec![crd]
}
