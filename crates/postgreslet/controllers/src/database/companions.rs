//! What a database's pods mount, and what monitors them.

use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube_manager::{Desired, Kind};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use super::sidecars::Sidecars;
use crate::{Settings, kinds, names, order::Order};

pub(super) fn sidecar_files(order: &Order, sidecars: &Sidecars) -> Desired {
    Desired::of::<ConfigMap>(order.inside(names::SIDECAR_FILES), json!({"data": sidecars.files}))
}

/// The Service in front of the metrics exporter, and its ServiceMonitor.
pub(super) fn exporter(order: &Order, sidecars: &Sidecars) -> [Desired; 2] {
    let service = json!({
        "type": "ClusterIP",
        "selector": {"application": "spilo"},
        "ports": [{
            "name": "metrics", "protocol": "TCP",
            "port": sidecars.exporter_port, "targetPort": sidecars.exporter_target_port,
        }],
    });
    let monitor = json!({
        "endpoints": [{"port": "metrics"}],
        "namespaceSelector": {"matchNames": [order.namespace]},
        "selector": {"matchLabels": {"app": names::EXPORTER}},
    });
    let object = |kind, spec: Value| {
        Desired::new(kind, order.inside(names::EXPORTER), json!({"spec": spec}))
            .exact(&["/spec/selector"])
            .labels([("app", names::EXPORTER)])
            .annotations([
                (keys::TENANT_LABEL, order.spec.tenant.as_str()),
                (keys::PROJECT_LABEL, &order.spec.project_id),
            ])
    };
    [
        object(Kind::of::<Service>(), service),
        object(kinds::service_monitor(), monitor).labels([("release", "prometheus")]),
    ]
}

pub(super) fn certificate(order: &Order, settings: &Settings) -> Option<Desired> {
    let issuer = settings.tls_cluster_issuer.as_ref()?;
    let common_name = settings.tls_sub_domain.as_ref().map_or(order.name.clone(), |domain| {
        format!("{}.{domain}", names::alphanumeric(order.key.name(), 12))
    });
    let spec = json!({
        "commonName": common_name,
        "secretName": names::TLS_SECRET,
        "issuerRef": {"group": "cert-manager.io", "kind": "ClusterIssuer", "name": issuer},
    });
    Some(Desired::new(kinds::certificate(), order.inside(&order.name), json!({"spec": spec})))
}
