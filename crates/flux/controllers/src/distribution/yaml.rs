//! Reads YAML within limits, and as kustomize does.

use anyhow::{Result, anyhow};
use kube_manager::internal::input::Yaml;
use serde_json::Value;

use crate::distribution::object::MAX_DEPTH;

/// For a JSON patch, in which `yes`, `on` and their kin are booleans.
pub(crate) const V1_1: Yaml =
    Yaml { max_nodes: 40_000, max_text: 2 << 20, max_depth: MAX_DEPTH, ..Yaml::KUBECTL };
/// For everything else.
pub(crate) const V1_2: Yaml = Yaml { strict_booleans: true, ..V1_1 };

/// The documents that are not empty.
pub(crate) fn documents(text: &str, dialect: Yaml) -> Result<Vec<Value>> {
    dialect.documents(text).map_err(|error| anyhow!("invalid YAML: {error}"))
}
