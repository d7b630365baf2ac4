//! An object on its way through the build, and JSON helpers that cannot panic.

use std::fmt;

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

pub(crate) const MAX_DEPTH: usize = 64;
/// The most that all objects together may weigh.
const MAX_WEIGHT: usize = 24 << 20;

const CLUSTER_SCOPED: [&str; 14] = [
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "FlowSchema",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

#[derive(Clone, Debug)]
pub(crate) struct Object {
    pub(crate) value: Value,
    /// Patches find an object by the name and namespace that it began with, too.
    pub(crate) first_name: String,
    pub(crate) first_namespace: String,
}

impl Object {
    pub(crate) fn new(value: Value) -> Result<Self> {
        require_identity(&value)?;
        let first = |field| text(&value["metadata"][field]).to_owned();
        Ok(Self { first_name: first("name"), first_namespace: first("namespace"), value })
    }

    pub(crate) fn kind(&self) -> &str {
        text(&self.value["kind"])
    }

    pub(crate) fn name(&self) -> &str {
        text(&self.value["metadata"]["name"])
    }

    pub(crate) fn namespace(&self) -> &str {
        text(&self.value["metadata"]["namespace"])
    }

    pub(crate) fn group_and_version(&self) -> (&str, &str) {
        let api_version = text(&self.value["apiVersion"]);
        api_version.split_once('/').unwrap_or(("", api_version))
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        !CLUSTER_SCOPED.contains(&self.kind())
    }

    pub(crate) fn move_to(&mut self, namespace: &str) {
        if self.is_namespaced() {
            self.set(&["metadata", "namespace"], namespace);
        }
    }

    /// Sets a field, and makes the maps that lead to it.
    pub(crate) fn set(&mut self, path: &[&str], value: impl Into<Value>) {
        *path.iter().fold(&mut self.value, |parent, key| field(parent, key)) = value.into();
    }

    /// Removes a field of the map at a JSON pointer, if both exist.
    pub(crate) fn remove(&mut self, parent: &str, key: &str) {
        if let Some(Value::Object(map)) = self.value.pointer_mut(parent) {
            map.remove(key);
        }
    }

    pub(crate) fn list(&mut self, pointer: &str) -> Option<&mut Vec<Value>> {
        self.value.pointer_mut(pointer)?.as_array_mut()
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.100}/{:.253}", self.kind(), self.name())
    }
}

pub(crate) fn require_identity(value: &Value) -> Result<()> {
    let parts = [&value["apiVersion"], &value["kind"], &value["metadata"]["name"]];
    let is_whole = parts.iter().all(|part| !text(part).is_empty());
    ensure!(is_whole, "an object needs apiVersion, kind and metadata.name");
    Ok(())
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A field of `parent`, which becomes a map if it is none.
pub(crate) fn field<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent.is_object() {
        *parent = Map::new().into();
    }
    &mut parent[key]
}

pub(crate) fn require_room(weight: usize) -> Result<()> {
    ensure!(weight <= MAX_WEIGHT, "the objects would take over {} MiB", MAX_WEIGHT >> 20);
    Ok(())
}
