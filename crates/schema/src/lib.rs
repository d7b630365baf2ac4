//! Schemas for Kubernetes' shared types, with the validation that controller-gen
//! gives them and k8s-openapi does not.
//!
//! Use a function as `#[schemars(schema_with = "...")]`, on a field with
//! `#[serde(default, skip_serializing_if = ...)]` if it is optional.
//!
//! [`conventional`] finishes a CRD from kube's derive. [`view!`] makes a kind of a plain struct,
//! for which [`typed_crd`] and [`open_crd`] give CRDs.
//!
//! ```
//! use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
//!
//! #[derive(schemars::JsonSchema)]
//! struct WidgetStatus {
//!     #[schemars(schema_with = "kube_manager_schema::conditions")]
//!     conditions: Vec<Condition>,
//! }
//!
//! let schema = schemars::schema_for!(WidgetStatus);
//! assert_eq!(schema.as_value()["properties"]["conditions"]["x-kubernetes-list-type"], "map");
//! ```

#[doc(hidden)]
pub mod internal;
mod views;
mod wire;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use schemars::{Schema, SchemaGenerator, json_schema};

use self::internal::QUALIFIED_NAME;
pub use self::views::{is_default, open_crd, typed_crd, with_status};

const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// Standard conditions, merged by `type`.
pub fn conditions(generator: &mut SchemaGenerator) -> Schema {
    let mut list = atomic_conditions(generator);
    list.insert("x-kubernetes-list-type".into(), "map".into());
    list.insert("x-kubernetes-list-map-keys".into(), ["type"].into());
    list
}

/// Standard conditions in a list that is replaced whole.
pub fn atomic_conditions(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": {
            "description": "One aspect of the object's state.",
            "type": "object",
            "required": ["lastTransitionTime", "message", "reason", "status", "type"],
            "properties": {
                "lastTransitionTime": {
                    "description": "When the status last changed.",
                    "type": "string",
                    "format": "date-time",
                },
                "message": {
                    "description": "Details for people. May be empty.",
                    "type": "string",
                    "maxLength": 32768,
                },
                "observedGeneration": {
                    "description": "The generation of the object that this was worked out from.",
                    "type": "integer",
                    "format": "int64",
                    "minimum": 0,
                },
                "reason": {
                    "description": "The cause of the status, as a CamelCase word for programs.",
                    "type": "string",
                    "minLength": 1,
                    "maxLength": 1024,
                    "pattern": "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$",
                },
                "status": {
                    "description": "Whether the condition holds.",
                    "type": "string",
                    "enum": ["True", "False", "Unknown"],
                },
                "type": {
                    "description": "Which aspect this is about.",
                    "type": "string",
                    "maxLength": 316,
                    "pattern": QUALIFIED_NAME,
                },
            },
        },
    })
}

/// A `LabelSelector`.
pub fn label_selector(_: &mut SchemaGenerator) -> Schema {
    let requirement = json_schema!({
        "type": "object",
        "required": ["key", "operator"],
        "properties": {
            "key": { "description": "The label.", "type": "string" },
            "operator": { "description": "In, NotIn, Exists or DoesNotExist.", "type": "string" },
            "values": {
                "description": "What In and NotIn compare with.",
                "type": "array",
                "x-kubernetes-list-type": "atomic",
                "items": { "type": "string" },
            },
        },
    });
    json_schema!({
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        "properties": {
            "matchExpressions": {
                "description": "Requirements that must all hold.",
                "type": "array",
                "x-kubernetes-list-type": "atomic",
                "items": requirement,
            },
            "matchLabels": {
                "description": "Labels that must all have these values.",
                "type": "object",
                "additionalProperties": { "type": "string" },
            },
        },
    })
}

/// An `IntOrString`.
pub fn int_or_string(_: &mut SchemaGenerator) -> Schema {
    // kube's derive would strip the types from an `anyOf`, so `conventional` adds it.
    json_schema!({ "x-kubernetes-int-or-string": true })
}

/// A `Quantity`.
pub fn quantity(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = int_or_string(generator);
    schema.insert("pattern".into(), QUANTITY.into());
    schema
}

/// A map from resource names to quantities.
pub fn resource_list(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "additionalProperties": quantity(generator) })
}

/// Gives a CRD from kube's derive the conventions of one from controller-gen.
///
/// Above all, no field is nullable: the server then drops an explicit `null`
/// instead of storing it, and applies the default.
pub fn conventional(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    let names = &mut crd.spec.names;
    names.list_kind = Some(format!("{}List", names.kind));
    for version in &mut crd.spec.versions {
        version.additional_printer_columns.take_if(|columns| columns.is_empty());
        let root = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut());
        let Some(root) = root else { continue };
        root.title = None;
        adjust(root);
        for (name, type_) in [("apiVersion", "string"), ("kind", "string"), ("metadata", "object")]
        {
            root.properties.get_or_insert_default().insert(name.into(), of_type(type_));
        }
    }
    crd
}

fn adjust(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    if schema.x_kubernetes_int_or_string == Some(true) {
        schema.any_of = Some(vec![of_type("integer"), of_type("string")]);
    }
    schema.properties.iter_mut().flat_map(|fields| fields.values_mut()).for_each(adjust);
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        adjust(item);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        adjust(value);
    }
}

fn of_type(type_: &str) -> JSONSchemaProps {
    JSONSchemaProps { type_: Some(type_.into()), ..Default::default() }
}
