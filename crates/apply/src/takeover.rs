//! Taking an object over from other tools.

use kube_manager_cluster::{
    Cluster,
    internal::{self, unite_fields},
};
use serde_json::{Value, json};

/// Whose fields become ours, and which of their marks go.
///
/// What such a manager added, and our manifest lacks, is removed by the next apply. Other
/// managers keep their fields, as do all on subresources such as `scale`.
///
/// ```
/// use kube_manager_apply::Takeover;
///
/// let undo_manual_edits = Takeover::default()
///     .manager("kubectl*")
///     .annotation("kubectl.kubernetes.io/last-applied-configuration");
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Takeover {
    /// A name, whether it is a prefix, and the operation if only one counts.
    managers: Vec<(String, bool, Option<&'static str>)>,
    /// `labels` or `annotations`, and a key.
    marks: Vec<(&'static str, String)>,
}

impl Takeover {
    /// Takes this manager's fields. A final `*` stands for any ending.
    pub fn manager(self, name: &str) -> Self {
        self.with(name, None)
    }

    /// Takes only those that it set by server-side apply.
    pub fn applied_by(self, name: &str) -> Self {
        self.with(name, Some("Apply"))
    }

    /// Takes only those that it set in any other way.
    pub fn updated_by(self, name: &str) -> Self {
        self.with(name, Some("Update"))
    }

    /// Removes a label, unless the manifest has it.
    pub fn label(mut self, key: &str) -> Self {
        self.marks.push(("labels", key.to_owned()));
        self
    }

    /// Removes an annotation, unless the manifest has it.
    pub fn annotation(mut self, key: &str) -> Self {
        self.marks.push(("annotations", key.to_owned()));
        self
    }

    pub(crate) fn without_marks(&self) -> Self {
        Self { managers: self.managers.clone(), marks: Vec::new() }
    }

    fn with(mut self, name: &str, operation: Option<&'static str>) -> Self {
        let prefix = name.strip_suffix('*');
        self.managers.push((prefix.unwrap_or(name).to_owned(), prefix.is_some(), operation));
        self
    }

    fn takes(&self, cluster: &Cluster, entry: &Value) -> bool {
        let manager = entry["manager"].as_str().unwrap_or_default();
        internal::succeeds(cluster, manager, entry["operation"].as_str().unwrap_or_default())
            || self.managers.iter().any(|(name, is_prefix, operation)| {
                (manager == name || *is_prefix && manager.starts_with(name))
                    && operation.is_none_or(|operation| entry["operation"] == operation)
            })
    }

    /// The merge patch that cleans `live`, if it needs one. It holds only for that version.
    pub(crate) fn patch(&self, cluster: &Cluster, wanted: &Value, live: &Value) -> Option<Value> {
        let (wanted_meta, meta) = (&wanted["metadata"], &live["metadata"]);
        let mut patch = Value::Null;
        for (map, key) in &self.marks {
            if meta[map].get(key).is_some() && wanted_meta[map].get(key).is_none() {
                patch[map][key] = Value::Null;
            }
        }

        let ours = internal::field_manager(cluster);
        let is_ours = |entry: &Value| entry["manager"] == ours && entry["operation"] == "Apply";
        let (merged, mut entries): (Vec<_>, Vec<_>) =
            meta["managedFields"].as_array().into_iter().flatten().partition(|entry| {
                entry["subresource"].as_str().is_none_or(str::is_empty)
                    && (is_ours(entry) || self.takes(cluster, entry))
            });
        if !merged.iter().all(|entry| is_ours(entry)) {
            let mut fields = json!({});
            merged.iter().for_each(|entry| unite_fields(&mut fields, &entry["fieldsV1"]));
            let united = json!({
                "manager": ours,
                "operation": "Apply",
                "apiVersion": wanted["apiVersion"],
                "time": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
                "fieldsType": "FieldsV1",
                "fieldsV1": fields,
            });
            entries.push(&united);
            patch["managedFields"] = json!(entries);
        }

        patch.as_object_mut()?.insert("resourceVersion".into(), meta["resourceVersion"].clone());
        Some(json!({ "metadata": patch }))
    }
}
