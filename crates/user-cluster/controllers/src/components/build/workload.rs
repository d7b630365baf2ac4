use std::collections::BTreeMap;

use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment},
        core::v1::ResourceRequirements,
    },
    apimachinery::pkg::api::resource::Quantity,
};
use kube::{ResourceExt, core::DynamicObject};
use kube_manager::Amount;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Container, Labels, label_map};
use crate::components::Object;

/// Where the vertical autoscaler records what it recommends for a workload's containers.
const VPA_ANNOTATION: &str = "updated-by-vpa";

/// A Deployment or a DaemonSet. It selects by the label `app` with its name.
#[must_use]
pub(crate) struct Workload {
    object: Object,
    selector: Value,
}

impl Workload {
    pub(crate) fn deployment(namespace: &str, name: &str, replicas: i32) -> Self {
        Self::new(Object::new::<Deployment>(namespace, name))
            .spec(json!({"replicas": replicas}))
            .rolling(json!({"maxUnavailable": 0, "maxSurge": 1}))
    }

    pub(crate) fn daemon_set(namespace: &str, name: &str) -> Self {
        Self::new(Object::new::<DaemonSet>(namespace, name))
    }

    fn new(object: Object) -> Self {
        let selector = json!({"app": object.key.name()});
        Self { object, selector }
            .spec(json!({"revisionHistoryLimit": 2}))
            .pod(json!({"securityContext": {"seccompProfile": {"type": "RuntimeDefault"}}}))
    }

    pub(crate) fn build(self) -> Object {
        self.object.with(json!({"spec": {
            "selector": {"matchLabels": self.selector},
            "template": {"metadata": {"labels": self.selector}},
        }}))
    }

    /// The labels of its Pods, in place of `app`.
    pub(crate) fn selecting(self, labels: Labels<'_>) -> Self {
        Self { selector: label_map(labels), ..self }
    }

    pub(crate) fn spec(self, fields: Value) -> Self {
        Self { object: self.object.with(json!({"spec": fields})), ..self }
    }

    pub(crate) fn pod_annotations(self, annotations: Value) -> Self {
        self.spec(json!({"template": {"metadata": {"annotations": annotations}}}))
    }

    /// Lets the cluster autoscaler evict its Pods though they have this scratch volume.
    pub(crate) fn evictable(self, volume: &str) -> Self {
        self.pod_annotations(
            json!({"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": volume}),
        )
    }

    pub(crate) fn pod(self, fields: Value) -> Self {
        self.spec(json!({"template": {"spec": fields}}))
    }

    pub(crate) fn account(self, name: &str) -> Self {
        self.pod(json!({"serviceAccountName": name}))
    }

    pub(crate) fn critical(self) -> Self {
        self.pod(json!({"priorityClassName": "system-cluster-critical"}))
    }

    /// Keeps the Pods of a Deployment apart by a label of their nodes, and replaces them one at a
    /// time. With a weight that is only preferred.
    pub(crate) fn spread(self, label: &str, weight: Option<u32>) -> Self {
        let pods = json!({"matchLabels": {"app": self.object.key.name()}});
        let term = json!({"labelSelector": pods, "topologyKey": label});
        let affinity = match weight {
            Some(weight) => json!({"preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": weight, "podAffinityTerm": term},
            ]}),
            None => json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]}),
        };
        self.pod(json!({"affinity": {"podAntiAffinity": affinity}}))
            .rolling(json!({"maxUnavailable": 1, "maxSurge": "25%"}))
    }

    pub(crate) fn rolling(self, limits: Value) -> Self {
        let is_deployment = self.object.kind.name() == "Deployment";
        let field = if is_deployment { "strategy" } else { "updateStrategy" };
        self.spec(json!({field: {"type": "RollingUpdate", "rollingUpdate": limits}}))
    }

    /// Tolerates every taint.
    pub(crate) fn everywhere(self) -> Self {
        self.pod(json!({"tolerations": [
            {"effect": "NoSchedule", "operator": "Exists"},
            {"effect": "NoExecute", "operator": "Exists"},
        ]}))
    }

    pub(crate) fn container(mut self, container: Container) -> Self {
        let Container { name, fields, resource_override } = container;
        self.object.resource_overrides.extend(resource_override.map(|it| (name, it)));
        self.pod(json!({"containers": [fields]}))
    }

    pub(crate) fn init_container(self, container: Container) -> Self {
        self.pod(json!({"initContainers": [container.fields]}))
    }

    pub(crate) fn volume(self, name: &str, mut source: Value) -> Self {
        source["name"] = name.into();
        self.pod(json!({"volumes": [source]}))
    }

    pub(crate) fn scratch_volume(self, name: &str) -> Self {
        self.volume(name, json!({"emptyDir": {}}))
    }

    pub(crate) fn config_map_volume(self, name: &str, config_map: &str) -> Self {
        self.volume(name, json!({"configMap": {"name": config_map}}))
    }

    pub(crate) fn secret_volume(self, name: &str, secret: &str) -> Self {
        self.volume(name, json!({"secret": {"secretName": secret}}))
    }

    pub(crate) fn host_volume(self, name: &str, path: &str) -> Self {
        self.volume(name, json!({"hostPath": {"path": path}}))
    }

    /// The key of the Cluster's `status.extendedHealth` that follows it.
    pub(crate) fn reports_health(mut self, field: &'static str) -> Self {
        self.object.health_field = Some(field);
        self
    }
}

/// Fits a workload's wanted fields to the one that exists.
pub(crate) fn adopt_workload(
    wanted: &mut Value,
    live: &DynamicObject,
    overrides: &BTreeMap<String, ResourceRequirements>,
) {
    let spec = &mut wanted["spec"];
    // A selector cannot change, so neither can the labels that it asks about.
    if let Some(selector) = live.data["spec"].get("selector") {
        spec["selector"] = selector.clone();
        if let Value::Object(labels) = &mut spec["template"]["metadata"]["labels"] {
            let terms = selector["matchExpressions"].as_array().map_or(&[][..], Vec::as_slice);
            labels.retain(|key, _| {
                selector["matchLabels"].get(key).is_none()
                    && terms.iter().all(|term| term["key"] != **key)
            });
        }
    }

    #[derive(Deserialize)]
    struct Recommendation {
        name: String,
        requires: Option<ResourceRequirements>,
    }
    let annotation = live.annotations().get(VPA_ANNOTATION);
    let recommendations: Vec<Recommendation> =
        annotation.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    for container in spec["template"]["spec"]["containers"].as_array_mut().into_iter().flatten() {
        let name = container["name"].as_str().unwrap_or_default().to_owned();
        let recommended = recommendations.iter().find(|it| it.name == name);
        if let Some(resources) = recommended.and_then(|it| it.requires.as_ref()) {
            container["resources"] = json!({});
            resize(container, resources);
        }
        overrides.get(&name).into_iter().for_each(|resources| resize(container, resources));
    }
}

fn resize(container: &mut Value, resources: &ResourceRequirements) {
    // `0.5` would differ for ever from the `500m` that the server makes of it.
    let canonical = |quantity: &Quantity| {
        Amount::try_from(quantity).map_or_else(|_| quantity.0.clone(), |it| it.to_string())
    };
    for (field, amounts) in [("requests", &resources.requests), ("limits", &resources.limits)] {
        let Some(amounts) = amounts else { continue };
        container["resources"][field] = match amounts.is_empty() {
            true => Value::Null,
            false => amounts.iter().map(|(name, it)| (name, canonical(it))).collect(),
        };
    }
}
