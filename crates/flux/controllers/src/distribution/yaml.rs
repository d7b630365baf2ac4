//! Reads YAML within limits.

use anyhow::{Result, anyhow};
use kube_manager::internal::input::Yaml;
use serde_json::Value;

use crate::distribution::object::MAX_DEPTH;

/// Whether `yes`, `on` and their kin are booleans. kustomize reads a JSON patch by YAML 1.1,
/// and everything else by 1.2.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Yaml11,
    Yaml12,
}

/// The documents that are not empty.
pub(crate) fn documents(text: &str, dialect: Dialect) -> Result<Vec<Value>> {
    let strict_booleans = dialect == Dialect::Yaml12;
    let limits =
        Yaml { max_nodes: 40_000, max_text: 2 << 20, max_depth: MAX_DEPTH, ..Yaml::KUBECTL };
    Yaml { strict_booleans, ..limits }
        .documents(text)
        .map_err(|error| anyhow!("invalid YAML: {error}"))
}
