//! The script that runs once on a new database.

use std::collections::BTreeMap;

use serde_json::json;

use crate::{kinds::Sort, names, order::Order, wanted::Wanted};

/// The ConfigMap is the record that this was dealt with, so the Job is created first.
pub(super) struct Initdb {
    /// `None` for a database that takes its content from another.
    pub(super) job: Option<Wanted>,
    pub(super) record: Wanted,
}

impl Initdb {
    pub(super) fn new(
        order: &Order,
        image: &str,
        script: Option<&BTreeMap<String, String>>,
    ) -> Self {
        let fresh = !order.is_standby() && order.spec.restore.is_none();
        let placeholder = json!({"initdb.sql": "SELECT 'NOOP';"});
        let data = script.filter(|_| fresh).map_or(placeholder, |script| json!(script));
        Self {
            job: fresh.then(|| job(order, image)),
            record: Wanted::new(
                Sort::ConfigMap,
                order.inside(names::INITDB),
                json!({"data": data}),
            ),
        }
    }
}

fn job(order: &Order, image: &str) -> Wanted {
    let password = json!({"name": names::credentials("postgres", &order.name), "key": "password"});
    let container = json!({
        "name": "psql",
        "image": image,
        "command": [
            "psql", "-h", order.name, "-p", "5432", "-U", "postgres", "-f", "/initdb.d/initdb.sql",
        ],
        "env": [{"name": "PGPASSWORD", "valueFrom": {"secretKeyRef": password}}],
        "volumeMounts": [{"name": "postgres-initdb-volume", "mountPath": "/initdb.d"}],
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 101,
            "runAsGroup": 101,
            "privileged": false,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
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
    Wanted::new(Sort::Job, order.inside(names::INITDB), json!({"spec": spec}))
}
