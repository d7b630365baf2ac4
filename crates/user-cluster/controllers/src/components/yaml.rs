//! YAML that users write, and YAML for the programs that we configure.

use kube_manager::internal::input::Yaml;
use serde_json::Value;

use crate::components::Input;

/// In these a label value `on` or a property named `y` is text.
pub(crate) const USERS: Yaml =
    Yaml { strict_booleans: true, max_nodes: 1_000_000, max_depth: 90, ..Yaml::KUBECTL };

pub(crate) fn text(value: &Value) -> Input<String> {
    // Folding a long line would add a line feed to a regular expression or a URL.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options)
        .map_err(|error| format!("its configuration cannot be written as YAML: {error}"))
}
