//! The types against the API that they stand for.

use kube_manager_postgreslet_api::{Postgres, crds};
use serde_json::{Value, json};

#[test]
fn every_field_survives_a_round_trip() {
    let whole = json!({
        "apiVersion": "database.fits.cloud/v1", "kind": "Postgres", "metadata": {"name": "a"},
        "spec": {
            "partitionID": "p", "tenant": "t", "projectID": "x", "description": "d",
            "version": "16", "numberOfInstances": 2, "maintenance": ["Sun:21:00-22:00"],
            "size": {"cpu": "1", "memory": "1Gi", "sharedBuffer": "64Mi", "storageSize": "2Gi", "memoryfactor": 300},
            "disableLoadBalancers": false, "storageClass": "",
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
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn the_crd_validates_like_the_upstream_one() {
    let corpus = corpus::require();
    let file = corpus.join("postgreslet/crds-0.27/postgres.database.fits.cloud.yaml");
    let theirs: Value = serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let differences = corpus::strict_crd_differences(&json!(crds()[0].spec), &theirs["spec"]);
    assert!(differences.is_empty(), "{differences:#?}");
}
