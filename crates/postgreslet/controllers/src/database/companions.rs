//! What a database's pods mount.

use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager::Desired;
use serde_json::json;

use super::sidecars::Sidecars;
use crate::{Settings, kinds, names, order::Order};

pub(super) fn sidecar_files(order: &Order, sidecars: &Sidecars) -> Desired {
    Desired::of::<ConfigMap>(order.inside(names::SIDECAR_FILES), json!({"data": sidecars.files}))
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
