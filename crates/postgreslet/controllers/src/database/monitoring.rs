//! What lets Prometheus watch a database. An object that must not exist has no fields.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
use kube_manager::{Desired, Kind, Overlay};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use super::{backup::Backup, sidecars::Sidecars};
use crate::{
    Settings, kinds,
    manifests::confined,
    names::{self, EXPORTER, WALG_EXPORTER},
    order::{Order, POSTGRES_PORT},
    patroni,
};

const APP: &str = "app.kubernetes.io/name";
const RELEASE: [(&str, &str); 1] = [("release", "prometheus")];

/// The Service in front of the sidecar that exports metrics, and its ServiceMonitor.
pub(super) fn exporter(order: &Order, settings: &Settings, sidecars: &Sidecars) -> [Desired; 2] {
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
        "selector": {"matchLabels": {"app": EXPORTER}},
        "targetLabels": [
            format!("postgres_partition_id={}", settings.partition()),
            format!("is_primary={}", !order.is_standby()),
        ],
    });
    [
        annotated(order, Kind::of::<Service>(), EXPORTER, service),
        annotated(order, kinds::service_monitor(), EXPORTER, monitor).labels(RELEASE),
    ]
    .map(|it| it.labels([("app", EXPORTER)]))
}

pub(super) fn patroni_monitor(order: &Order) -> Desired {
    let spec = json!({
        "namespaceSelector": {"matchNames": [order.namespace]},
        "podMetricsEndpoints": [{"portNumber": patroni::PORT, "targetPort": patroni::PORT}],
        "selector": {"matchLabels": {"application": "spilo"}},
    });
    (annotated(order, kinds::pod_monitor(), names::PATRONI, spec).labels(RELEASE))
        .labels([("app", EXPORTER)])
}

/// The Deployment that reports on a database's backups, and its PodMonitor.
pub(super) fn walg_exporter(
    order: &Order,
    settings: &Settings,
    backup: Option<&Backup>,
) -> [Desired; 2] {
    let key = order.inside(WALG_EXPORTER);
    let Some(backup) = backup.filter(|_| settings.enable_walg_exporter) else {
        let kinds = [Kind::of::<Deployment>(), kinds::pod_monitor()];
        return kinds.map(|kind| Desired::new(kind, key.clone(), Value::Null));
    };
    let mut labels = order.id_labels();
    labels.extend([(keys::PARTITION_LABEL, settings.partition()), (APP, WALG_EXPORTER)]);
    let password =
        json!({"name": names::credentials("monitoring", &order.name), "key": "password"});
    let container = json!({
        "name": WALG_EXPORTER,
        "image": settings.walg_exporter_image,
        "command": ["wal-g-prometheus-exporter"],
        "ports": [{"name": WALG_EXPORTER, "containerPort": 9351, "protocol": "TCP"}],
        "envFrom": [{"configMapRef": {"name": names::POD_CONFIG}}, {"secretRef": {"name": names::POD_SECRET}}],
        "env": [
            {"name": "PGHOST", "value": order.name},
            {"name": "PGPORT", "value": POSTGRES_PORT.to_string()},
            {"name": "PGDATABASE", "value": "postgres"},
            {"name": "PGUSER", "value": "monitoring"},
            {"name": "PGPASSWORD", "valueFrom": {"secretKeyRef": password}},
            {"name": "WALG_S3_PREFIX", "value": format!("s3://{}/{}", backup.bucket, order.name)},
        ],
        "resources": {"limits": {
            "cpu": settings.walg_exporter_cpu_limit, "memory": settings.walg_exporter_memory_limit,
        }},
        "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "securityContext": confined(65534),
    });
    let deployment = json!({"spec": {
        "replicas": 1,
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"name": WALG_EXPORTER, "namespace": order.namespace, "labels": labels},
            "spec": {"containers": [container], "volumes": [{"name": "tmp", "emptyDir": {}}]},
        },
    }});
    let monitor = json!({
        "namespaceSelector": {},
        "podMetricsEndpoints": [{"port": WALG_EXPORTER}],
        "selector": {"matchLabels": {APP: WALG_EXPORTER}},
    });
    [
        Desired::of::<Deployment>(key, deployment),
        annotated(order, kinds::pod_monitor(), WALG_EXPORTER, monitor),
    ]
    .map(|it| it.labels(labels.clone()))
}

fn annotated(order: &Order, kind: Kind, name: &str, spec: Value) -> Desired {
    Desired::new(kind, order.inside(name), json!({"spec": spec}))
        // A CRD of PodMonitors that is older than `portNumber` prunes it.
        .overlay(Overlay::new().exact(&["selector"]).omitted(|name, _| name == "portNumber"))
        .annotations([
            (keys::TENANT_LABEL, order.spec.tenant.as_str()),
            (keys::PROJECT_LABEL, &order.spec.project_id),
        ])
}
