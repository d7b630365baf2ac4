//! The shared schemas, and those of a Service's parts that only these CRDs have.

use kube_manager_schema::internal::QUALIFIED_NAME;
pub(crate) use kube_manager_schema::{
    atomic_conditions, conditions, conventional, int_or_string, resource_list,
};
use schemars::{Schema, SchemaGenerator, json_schema};

/// A Service's `LoadBalancerStatus`.
pub(crate) fn load_balancer_status(_: &mut SchemaGenerator) -> Schema {
    let port = json_schema!({
        "type": "object",
        "required": ["error", "port", "protocol"],
        "properties": {
            "error": {
                "description": "What is wrong with the port, as a CamelCase word.",
                "type": "string",
                "maxLength": 316,
                "pattern": QUALIFIED_NAME,
            },
            "port": { "description": "The port's number.", "type": "integer", "format": "int32" },
            "protocol": { "description": "TCP, UDP or SCTP.", "type": "string", "default": "TCP" },
        },
    });
    json_schema!({
        "type": "object",
        "properties": {
            "ingress": {
                "description": "Where the load balancer takes traffic.",
                "type": "array",
                "x-kubernetes-list-type": "atomic",
                "items": {
                    "type": "object",
                    "properties": {
                        "hostname": { "description": "Its DNS name.", "type": "string" },
                        "ip": { "description": "Its IP address.", "type": "string" },
                        "ipMode": {
                            "description": "VIP if packets reach nodes with that address, else Proxy.",
                            "type": "string",
                        },
                        "ports": {
                            "description": "The state of each port.",
                            "type": "array",
                            "x-kubernetes-list-type": "atomic",
                            "items": port,
                        },
                    },
                },
            },
        },
    })
}

/// A Service's `SessionAffinityConfig`.
pub(crate) fn session_affinity_config(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "properties": {
            "clientIP": {
                "description": "Settings of affinity by client address.",
                "type": "object",
                "properties": {
                    "timeoutSeconds": {
                        "description": "How long an idle client stays with its endpoint.",
                        "type": "integer",
                        "format": "int32",
                    },
                },
            },
        },
    })
}
