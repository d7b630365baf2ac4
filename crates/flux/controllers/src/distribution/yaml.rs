//! Reads YAML within limits.

use anyhow::{Result, anyhow};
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
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        strict_booleans: dialect == Dialect::Yaml12,
        // A snippet could quote a secret.
        with_snippet: false,
        // What an alias repeats counts again.
        budget: serde_saphyr::budget! {
            max_nodes: 40_000,
            max_depth: MAX_DEPTH,
            enforce_alias_anchor_ratio: false,
            max_total_scalar_bytes: 2 << 20,
            max_recorded_anchor_events: 40_000,
            max_recorded_anchor_bytes: 2 << 20,
        },
    };
    // Files that were joined keep their byte-order marks, each at the start of a line.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
        .map_err(|error| anyhow!("invalid YAML: {error}"))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}
