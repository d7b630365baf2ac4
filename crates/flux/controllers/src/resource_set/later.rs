//! Annotations by which a rendered object asks for a feature of a later flux-operator.

use anyhow::{Result, bail};
use serde_json::Value;

/// To apply such an object regardless would strip its checksum, or leave a failed Job in place.
const UNSUPPORTED: [&str; 2] =
    ["fluxcd.controlplane.io/checksumFrom", "fluxcd.controlplane.io/recreateOnFailure"];

pub(super) fn refuse(objects: &[Value]) -> Result<()> {
    for object in objects {
        if let Some(annotation) = find(object) {
            let [kind, name] =
                [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap_or(""));
            bail!(
                "{kind} {name} has the annotation {annotation}, which this release does not support"
            );
        }
    }
    Ok(())
}

/// At any depth, as in a Pod template.
fn find(value: &Value) -> Option<&'static str> {
    let annotations = &value["metadata"]["annotations"];
    let own = UNSUPPORTED.into_iter().find(|name| annotations.get(name).is_some());
    own.or_else(|| match value {
        Value::Object(fields) => fields.values().find_map(find),
        Value::Array(items) => items.iter().find_map(find),
        _ => None,
    })
}
