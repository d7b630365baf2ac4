//! Refuses a Site that cannot be served.

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Admission, FieldErrors, names::is_dns_label};

use crate::Site;

/// Runs when a Site is created or changed.
pub async fn validate(site: Site, request: Admission, max_replicas: u16) -> Result<()> {
    let mut errors = FieldErrors::default();
    let name = site.name_any();
    if !is_dns_label(&name) || !name.starts_with(char::is_alphabetic) {
        errors.add("metadata.name", "must suit a Service: a letter first, no dot, at most 63 long");
    }
    // What passed under a higher limit stays valid, or its finalizer could not be removed.
    let granted = request.old::<Site>()?.and_then(|old| old.spec.replicas);
    if site.spec.replicas > granted.max(Some(max_replicas)) {
        errors.add("spec.replicas", format!("may be at most {max_replicas}"));
    }
    errors.deny(&request)
}
