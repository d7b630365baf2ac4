//! What a plan's writes to one object come to.

use kube_manager_cluster::internal::plan::Planned;
use serde::Serialize;
use serde_json::Value;

use super::secrets::Veil;

/// In the order of the summary: what hurts comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Action {
    Delete,
    Recreate,
    Update,
    Create,
    /// It is changed or created, and then put back or deleted.
    Transient,
    Status,
    /// Only its `managedFields` change.
    FieldManagers,
}

impl Action {
    pub(super) fn is_change(self) -> bool {
        self < Self::Status
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Change {
    pub(super) action: Action,
    pub(super) cluster: String,
    pub(super) api_version: String,
    pub(super) kind: String,
    pub(super) resource: String,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) changes_pod_template: bool,
    /// Whether the API server defaulted and validated `after`.
    pub(super) checked: bool,
    pub(super) before: Value,
    pub(super) after: Value,
}

impl Change {
    pub(super) fn new(planned: &Planned, veil: &mut Veil) -> Self {
        let [old, new] =
            [&planned.before, &planned.after].map(|it| it.as_deref().unwrap_or(&Value::Null));
        let is_deleted = |it: &Value| !it["metadata"]["deletionTimestamp"].is_null();
        let (mut before, mut after) = (shown(old), shown(new));
        let action = match (old.is_null(), new.is_null()) {
            (true, true) => Action::Transient,
            (true, false) => Action::Create,
            (false, true) => Action::Delete,
            _ if old["metadata"]["uid"] != new["metadata"]["uid"] => Action::Recreate,
            _ if is_deleted(new) && !is_deleted(old) => Action::Delete,
            _ if without_status(&before) != without_status(&after) => Action::Update,
            _ if planned.is_beyond_status => Action::Transient,
            _ if before != after => Action::Status,
            _ => Action::FieldManagers,
        };
        let is_another = |path: &&str| {
            let has_pods = new.pointer(&format!("{path}/spec/containers")).is_some();
            has_pods && old.pointer(path) != new.pointer(path)
        };
        let templates = ["/spec/template", "/spec/jobTemplate/spec/template"];
        let changes_pod_template = action == Action::Update && templates.iter().any(is_another);
        veil.object(&mut before);
        veil.object(&mut after);
        let text =
            |path| planned.last.pointer(path).and_then(Value::as_str).unwrap_or("").to_owned();
        Self {
            action,
            cluster: planned.cluster.to_string(),
            api_version: text("/apiVersion"),
            kind: text("/kind"),
            resource: planned.resource.clone(),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
            changes_pod_template,
            checked: planned.is_checked,
            before,
            after,
        }
    }

    pub(super) fn title(&self) -> String {
        let Self { kind, namespace, name, cluster, .. } = self;
        let slash = if namespace.is_empty() { "" } else { "/" };
        format!("{kind} {namespace}{slash}{name} in cluster {cluster}")
    }

    /// A unified diff of the YAML, without the status.
    pub(super) fn diff(&self) -> String {
        let [old, new] = [&self.before, &self.after].map(|object| match without_status(object) {
            Value::Null => String::new(),
            object => serde_saphyr::to_string(&object).unwrap_or_else(|_| format!("{object:#}\n")),
        });
        let mut diff = similar::TextDiff::configure();
        let diff = diff.timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
        let note = if self.checked { "" } else { " (not defaulted or validated)" };
        let title = self.title();
        diff.unified_diff().header(&title, &format!("{title}{note}")).to_string()
    }
}

/// Without what the server keeps for itself.
fn shown(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        let own = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];
        metadata.retain(|name, _| !own.contains(&&**name));
    }
    object
}

fn without_status(object: &Value) -> Value {
    let mut object = object.clone();
    object.as_object_mut().map(|it| it.remove("status"));
    object
}
