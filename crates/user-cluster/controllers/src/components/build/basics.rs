use k8s_openapi::api::{
    core::v1::{ConfigMap, Namespace, Secret, Service, ServiceAccount},
    policy::v1::PodDisruptionBudget,
};
use serde_json::{Value, json};

use super::{CLUSTER, Certificate, Labels, label_map};
use crate::components::{Object, Policy};

/// The Pod Security labels of a namespace whose Pods need the host.
pub(crate) const PRIVILEGED: Labels<'_> = &[
    ("pod-security.kubernetes.io/enforce", "privileged"),
    ("pod-security.kubernetes.io/audit", "baseline"),
    ("pod-security.kubernetes.io/warn", "privileged"),
];
/// Those of any other.
pub(crate) const BASELINE: Labels<'_> = &[
    ("pod-security.kubernetes.io/enforce", "baseline"),
    ("pod-security.kubernetes.io/audit", "baseline"),
    ("pod-security.kubernetes.io/warn", "baseline"),
];

pub(crate) fn bare_namespace(name: &str) -> Object {
    Object::new::<Namespace>(CLUSTER, name)
}

/// A namespace with its Pod Security labels, in which Pods get no token unless they name an account.
pub(crate) fn secured(namespace: Object, security: Labels<'_>) -> [Object; 2] {
    let account = service_account(namespace.key.name(), "default")
        .with(json!({"automountServiceAccountToken": false}))
        .with_policy(Policy::Amend);
    [namespace.labels(security), account]
}

pub(crate) fn service_account(namespace: &str, name: &str) -> Object {
    Object::new::<ServiceAccount>(namespace, name)
}

pub(crate) fn config_map(namespace: &str, name: &str) -> Object {
    Object::new::<ConfigMap>(namespace, name)
}

pub(crate) fn secret(namespace: &str, name: &str) -> Object {
    Object::new::<Secret>(namespace, name)
}

pub(crate) fn certificate_secret(namespace: &str, name: &str, certificate: Certificate) -> Object {
    let mut secret = secret(namespace, name);
    secret.certificate = Some(certificate);
    secret
}

pub(crate) fn service(namespace: &str, name: &str, pods: Labels<'_>, ports: Value) -> Object {
    Object::new::<Service>(namespace, name).with(json!({"spec": {
        "type": "ClusterIP",
        "externalName": null,
        "selector": label_map(pods),
        "ports": ports,
    }}))
}

/// Fields that give a Service an address of each family.
pub(crate) fn ip_families(dual_stack: bool) -> Value {
    if dual_stack { json!({"spec": {"ipFamilyPolicy": "PreferDualStack"}}) } else { json!({}) }
}

/// Keeps one of the Pods running through a drain. Without labels it selects no Pod.
pub(crate) fn disruption_budget(namespace: &str, name: &str, pods: Labels<'_>) -> Object {
    Object::new::<PodDisruptionBudget>(namespace, name).with(json!({"spec": {
        "minAvailable": 1,
        "maxUnavailable": null,
        "selector": (!pods.is_empty()).then(|| json!({"matchLabels": label_map(pods)})),
    }}))
}

/// Labels each object with `app`.
pub(crate) fn of_app(
    app: &str,
    objects: impl IntoIterator<Item = Object>,
) -> impl Iterator<Item = Object> {
    objects.into_iter().map(move |object| object.app(app))
}
