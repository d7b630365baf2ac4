//! What the server gives a new object, and would refuse if a request for a new one stated it.
//!
//! A dry run gives a Service an address that none can have, and a Job a selector for its uid.

use serde_json::Value;

use super::address::Resource;

/// Values by their JSON pointers.
pub(super) struct Assigned(Vec<(String, Value)>);

impl Assigned {
    /// Takes them out of `goal`, where it still has them as `current` does.
    pub(super) fn take(resource: &Resource, goal: &mut Value, current: &Value) -> Self {
        let spec = &current["spec"];
        let mut places: Vec<(String, &str)> = Vec::new();
        if resource.is("", "services") {
            let ports = spec["ports"].as_array().map_or(0, Vec::len);
            places.extend((0..ports).map(|at| (format!("/spec/ports/{at}"), "nodePort")));
            places.push(("/spec".into(), "healthCheckNodePort"));
            if spec["clusterIP"] != "None" {
                places.extend(["clusterIP", "clusterIPs"].map(|it| ("/spec".into(), it)));
            }
        } else if resource.is("batch", "jobs") && spec["manualSelector"] != true {
            places.push(("/spec".into(), "selector"));
            for labels in ["/metadata/labels", "/spec/template/metadata/labels"] {
                let names = ["controller-uid", "batch.kubernetes.io/controller-uid"];
                places.extend(names.map(|it| (labels.into(), it)));
            }
        }
        let taken = places.into_iter().filter_map(|(parent, name)| {
            let fields = goal.pointer_mut(&parent)?.as_object_mut()?;
            (fields.get(name) == current.pointer(&parent)?.get(name)).then_some(())?;
            Some((format!("{parent}/{}", name.replace('/', "~1")), fields.remove(name)?))
        });
        Self(taken.collect())
    }

    /// Puts them in the place of those that the server has assigned anew.
    pub(super) fn restore(self, object: &mut Value) {
        for (pointer, value) in self.0 {
            if let Some(place) = object.pointer_mut(&pointer) {
                *place = value;
            }
        }
    }
}
