//! YAML that users write, and YAML for the programs that we configure.

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::Input;

/// The documents that are not empty. An error quotes no line, since that may hold a secret.
pub(crate) fn documents(text: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        // A label value `on` or a property named `y` is text.
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: 1_000_000,
            max_events: 2_000_000,
            max_depth: 90,
        },
    };
    // Files that were joined keep their byte-order marks, each at the start of a line.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    let mut documents: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
        .map_err(|error| anyhow!("it is not valid YAML: {error}"))?;
    documents.retain(|document| !document.is_null());
    Ok(documents)
}

pub(crate) fn text(value: &Value) -> Input<String> {
    // Folding a long line would add a line feed to a regular expression or a URL.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options)
        .map_err(|error| format!("its configuration cannot be written as YAML: {error}"))
}
