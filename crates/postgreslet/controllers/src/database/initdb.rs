//! The script that runs once on a new database.

use anyhow::Result;
use k8s_openapi::api::{batch::v1::Job, core::v1::ConfigMap};
use kube_manager::{Cluster, Desired, ErrorKind};
use serde_json::json;

use crate::{manifests::confined, names, order::Order};

/// The ConfigMap is the record that this was dealt with, so the Job is created first.
/// A database that takes its content from another gets no Job.
pub(super) async fn run_once(
    service: &Cluster,
    order: &Order,
    image: &str,
    script: Option<ConfigMap>,
) -> Result<()> {
    let key = order.inside(names::INITDB);
    if service.get::<ConfigMap>(&key).await?.is_some() {
        return Ok(());
    }
    let mut data = json!({"initdb.sql": "SELECT 'NOOP';"});
    if !order.is_standby() && order.spec.restore.is_none() {
        // `keep_once` reads first, and the RBAC lets us only create Jobs.
        let job = job(order, image);
        match service.of_kind(job.kind.clone()).create(&job.object()).await {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        data = script.map_or(data, |script| json!(script.data.unwrap_or_default()));
    }
    service.keep_once(&Desired::of::<ConfigMap>(key, json!({"data": data}))).await?;
    Ok(())
}

fn job(order: &Order, image: &str) -> Desired {
    let password = json!({"name": names::credentials("postgres", &order.name), "key": "password"});
    let container = json!({
        "name": "psql",
        "image": image,
        "command": [
            "psql", "-h", order.name, "-p", "5432", "-U", "postgres", "-f", "/initdb.d/initdb.sql",
        ],
        "env": [{"name": "PGPASSWORD", "valueFrom": {"secretKeyRef": password}}],
        "volumeMounts": [{"name": "postgres-initdb-volume", "mountPath": "/initdb.d"}],
        "securityContext": confined(101),
    });
    let spec = json!({
        "backoffLimit": 99,
        "ttlSecondsAfterFinished": 180,
        "template": {"spec": {
            "restartPolicy": "Never",
            "containers": [container],
            "volumes": [{"name": "postgres-initdb-volume", "configMap": {"name": names::INITDB}}],
        }},
    });
    Desired::of::<Job>(order.inside(names::INITDB), json!({"spec": spec}))
}
