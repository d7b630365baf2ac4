//! `render`, as the ResourceSet controller calls it.

mod goldens;
mod limits;
mod objects;

use serde_json::{Map, Value, json};

fn inputs(list: Value) -> Vec<Map<String, Value>> {
    serde_json::from_value(list).expect("a list of maps")
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

fn document(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}
