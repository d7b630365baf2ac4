//! The types against the API that they stand for.

use std::{io::Write, path::Path};

use kube_manager_postgreslet_api::{Postgres, crds};
use serde_json::{Value, json};

#[test]
fn every_field_survives_a_round_trip() {
    let whole = json!({
        "apiVersion": "database.fits.cloud/v1", "kind": "Postgres", "metadata": {"name": "a"},
        "spec": {
            "partitionID": "p", "tenant": "t", "projectID": "x", "description": "d",
            "version": "16", "numberOfInstances": 2, "maintenance": ["Sun:21:00-22:00"],
            "size": {"cpu": "1", "memory": "1Gi", "sharedBuffer": "64Mi", "storageSize": "2Gi"},
            "accessList": {"sourceRanges": ["192.0.2.0/24"]}, "auditLogs": false,
            "postgresParams": {"a": "b"}, "backupSecretRef": "s",
            "restore": {"postgresID": "b", "timestamp": "2024-10-01T08:30:00+02:00"},
            "connection": {
                "postgresID": "c", "ip": "192.0.2.1", "port": 1_i64 << 40, "secretName": "n",
                "localSideIsPrimary": true, "synchronous": true,
            },
            "dedicatedLoadBalancerIP": "192.0.2.2", "dedicatedLoadBalancerPort": 6432,
        },
        "status": {
            "description": "Running", "childName": "n", "socket": {"port": 32000},
            "additionalSockets": [{"ip": "192.0.2.2", "port": 6432}],
        },
    });
    assert_eq!(json!(serde_json::from_value::<Postgres>(whole.clone()).unwrap()), whole);
}

#[test]
fn the_crd_validates_like_the_upstream_one() {
    fn without_prose(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|name, value| name != "description" || !value.is_string());
            fields.retain(|_, value| *value != json!([]));
        }
        value.as_object_mut().into_iter().flat_map(|it| it.values_mut()).for_each(without_prose);
        value.as_array_mut().into_iter().flatten().for_each(without_prose);
        if let Some(number) = value.as_f64() {
            *value = json!(number);
        }
    }
    let Some(corpus) = std::env::var_os("KUBE_MANAGER_CORPUS").filter(|dir| !dir.is_empty()) else {
        let notice = "SKIPPED the comparison with upstream's CRD: KUBE_MANAGER_CORPUS is not set";
        return writeln!(std::io::stderr(), "{notice}").unwrap();
    };
    let file = Path::new(&corpus).join("postgreslet/crds/postgres.database.fits.cloud.yaml");
    let mut theirs: Value =
        serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let mut ours = json!(crds()[0]);
    without_prose(&mut theirs);
    without_prose(&mut ours);
    assert_eq!(ours["spec"], theirs["spec"]);
}
