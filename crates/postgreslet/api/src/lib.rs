//! Types of the `database.fits.cloud/v1` API, through which customers order PostgreSQL databases.
//!
//! A [`Postgres`] lives in the control cluster. [`keys`] holds the labels and finalizers
//! that postgreslet puts on it and on the objects that it makes. The crate needs no
//! client and no async runtime.

pub mod keys;
mod postgres;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
};
use kube::CustomResourceExt;

pub use self::postgres::{
    AccessList, Connection, Postgres, PostgresSpec, PostgresStatus, Restore, Size, Socket,
};

/// The CRDs that the control cluster needs.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let mut crd = Postgres::crd();
    crd.spec.names.list_kind = Some("PostgresList".into());
    let schemas = crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut());
    for root in schemas.filter_map(|schema| schema.open_api_v3_schema.as_mut()) {
        (root.title, root.required) = (None, None);
        forbid_null(root);
        for (name, type_) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")]
        {
            let field = JSONSchemaProps { type_: Some(type_.into()), ..Default::default() };
            root.properties.get_or_insert_default().insert(name.into(), field);
        }
    }
    vec![crd]
}

/// The server then drops a null, and applies the field's default.
fn forbid_null(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(forbid_null);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        forbid_null(item);
    }
}
