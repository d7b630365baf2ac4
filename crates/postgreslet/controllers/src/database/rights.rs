//! The calls of the controller `postgres` that its watches do not show, under any settings.

use k8s_openapi::api::{
    apps::v1::Deployment,
    batch::v1::Job,
    core::v1::{ConfigMap, Namespace, Secret, Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding},
};
use kube::api::DynamicObject;
use kube_manager::{Controller, Kind};
use kube_manager_postgreslet_api::Postgres;

use super::State;
use crate::{caches::Postgresql, installation::Installation, kinds};

const KEEP: &[&str] = &["get", "list", "watch", "create", "patch"];

pub(super) fn add(controller: Controller<Postgres>, state: &State) -> Controller<Postgres> {
    let Installation { control, service, caches, .. } = &*state.installation;
    let all = |kind: Kind| service.of_kind(kind).watch::<DynamicObject>();
    let mut controller = controller
        .may::<Postgres>(control, &["patch"])
        .may::<Secret>(control, &["delete"])
        .may(&caches.firewall_rules, &["create", "patch", "delete"])
        .may::<Job>(service, &["create"])
        // It writes the operators' roles, whose rights it does not hold itself. Kubernetes cannot
        // limit `create` or its `escalate` by name.
        .may::<ClusterRole>(service, &["get", "list", "watch", "create", "escalate"])
        .may::<ClusterRoleBinding>(service, &["get", "list", "watch", "create"]);
    for item in &state.operator.blueprint.items {
        let verbs: &[&str] = match item.kind.name() {
            "ClusterRole" => &["patch", "bind"],
            "ClusterRoleBinding" => &["patch"],
            _ => continue,
        };
        controller =
            controller.may(all(item.kind.clone()).field("metadata.name", item.key.name()), verbs);
    }
    // These go with their namespace.
    for kind in [Kind::of::<Secret>(), kinds::service_monitor(), kinds::certificate()] {
        controller = controller.may(all(kind), KEEP);
    }
    for kind in [
        Kind::of::<Namespace>(),
        Kind::of::<ConfigMap>(),
        Kind::of::<ServiceAccount>(),
        Kind::of::<Service>(),
        Kind::of::<Deployment>(),
        Kind::of::<NetworkPolicy>(),
        Kind::of::<Postgresql>(),
        kinds::pod_monitor(),
    ] {
        controller = controller.may(all(kind), &[KEEP, &["delete"]].concat());
    }
    controller
}
