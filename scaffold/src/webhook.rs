//! Refuses a Widget that makes no sense.

use anyhow::Result;
use kube_manager::{Admission, FieldErrors};

use crate::Widget;

/// Runs when a Widget is created or changed.
pub async fn validate(object: Widget, request: Admission) -> Result<()> {
    let mut errors = FieldErrors::default();
    if object.spec.message.trim().is_empty() {
        errors.add("spec.message", "must not be blank");
    }
    errors.deny(&request)
}
