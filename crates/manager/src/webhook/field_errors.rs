//! A denial that lists every field at fault.

use std::fmt;

use anyhow::Result;
use kube::core::Status;
use serde_json::json;

use super::Admission;

/// What is wrong with an object, field by field. kubectl shows each on a line.
///
/// ```
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # use kube_manager::{Admission, FieldErrors};
/// async fn validate(map: ConfigMap, request: Admission) -> anyhow::Result<()> {
///     let mut errors = FieldErrors::default();
///     for (key, value) in map.data.iter().flatten().filter(|(_, value)| value.is_empty()) {
///         errors.add(format!("data[{key}]"), "must not be empty");
///     }
///     errors.deny(&request)
/// }
/// ```
#[derive(Clone, Debug, Default)]
#[doc(alias = "ErrorList")]
pub struct FieldErrors(Vec<(String, String)>);

impl FieldErrors {
    /// Notes a fault of the field at a path such as `spec.ports[0].name`.
    pub fn add(&mut self, field: impl Into<String>, message: impl fmt::Display) {
        self.0.push((field.into(), message.to_string()));
    }

    /// Ends a handler.
    ///
    /// # Errors
    ///
    /// If any fault was noted. That denies the request with code 422, as the API server's own checks do.
    pub fn deny(self, request: &Admission) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let (name, (group, kind)) = (request.name(), request.group_and_kind());
        let lines = Vec::from_iter(self.0.iter().map(|(field, text)| format!("{field}: {text}")));
        let causes = Vec::from_iter(self.0.iter().map(
            |(field, text)| json!({"reason": "FieldValueInvalid", "field": field, "message": text}),
        ));
        let status: Status = serde_json::from_value(json!({
            "status": "Failure", "code": 422, "reason": "Invalid",
            "message": format!("{kind} {name:?} is invalid: {}", lines.join("; ")),
            "details": {"name": name, "group": group, "kind": kind, "causes": causes},
        }))?;
        Err(status.into())
    }
}
