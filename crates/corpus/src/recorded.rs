//! What the Go managers wrote: recordings in the folder `recorded`, beside the corpus.
//!
//! A take-over test [replays](crate::stored::Stored::replay) one and starts our binary on it.
//! A second gives ours the inputs alone, and asks for the [`differences`].

use std::fs;

use anyhow::{Context, Result};
use kube_manager_testkit::ControlPlane;
use serde_json::{Value, json};

use crate::stored::{changes, everything, name};

/// A recording, such as `flux/copies.json`. Like [`require`](crate::require), it needs the corpus.
pub fn read(name: &str) -> Result<Value> {
    let path = crate::require().join("../recorded").join(name);
    Ok(serde_json::from_slice(&fs::read(&path).with_context(|| path.display().to_string())?)?)
}

/// The objects in those lists of a recording, without what only their own server could give them.
pub fn objects(recording: &Value, lists: &[&str]) -> Vec<Value> {
    let all = lists.iter().filter_map(|list| recording[list].as_array()).flatten();
    all.cloned().map(unassigned).collect()
}

fn unassigned(mut object: Value) -> Value {
    let mut assigned = vec![("/metadata", "resourceVersion")];
    if object["kind"] == "Service" && object["spec"]["clusterIP"] != "None" {
        assigned.extend([("/spec", "clusterIP"), ("/spec", "clusterIPs")]);
    }
    if object["kind"] == "Job" {
        assigned.push(("/spec", "selector"));
        let labels = ["controller-uid", "batch.kubernetes.io/controller-uid"];
        assigned.extend(labels.map(|label| ("/spec/template/metadata/labels", label)));
    }
    for (parent, field) in assigned {
        object.pointer_mut(parent).and_then(Value::as_object_mut).map(|it| it.remove(field));
    }
    object
}

/// How a cluster's objects differ from the `recorded` ones of their names, a leaf a line, as
/// `Secret shop/key /data/a from "MQ==" to null`. Uids, times and statuses do not count.
pub async fn differences(plane: &ControlPlane, recorded: &[Value]) -> Result<Vec<String>> {
    let comparable = |object: &Value| {
        let mut object = unassigned(object.clone());
        object["status"] = Value::Null;
        let owners = object["metadata"]["ownerReferences"].as_array_mut();
        owners.into_iter().flatten().for_each(|owner| owner["uid"] = Value::Null);
        let kept = ["labels", "annotations", "finalizers", "ownerReferences"];
        let metadata = kept.map(|field| (field, object["metadata"][field].take()));
        object["metadata"] = json!(Value::from_iter(metadata));
        object
    };
    let (live, mut lines) = (everything(plane).await?, Vec::new());
    for theirs in recorded {
        let (name, mut changed) = (name(theirs), Vec::new());
        match live.get(&name) {
            Some(ours) => changes("", &comparable(theirs), &comparable(ours), &mut changed),
            None => changed.push("is missing".into()),
        }
        lines.extend(changed.iter().map(|change| format!("{name} {change}")));
    }
    Ok(lines)
}
