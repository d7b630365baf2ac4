//! What the unit tests share.

use kube_manager_postgreslet_api::Postgres;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::{Settings, order::Order};

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(5432), failure_persistence: None, ..Config::default() }
}

pub(crate) fn settings(variables: &[(&str, &str)]) -> Settings {
    Settings::from_variables(&[&[("PARTITION_ID", "east")], variables].concat()).unwrap()
}

/// A valid order, with these fields of its spec replaced.
pub(crate) fn postgres(changes: Value) -> Postgres {
    let mut spec = json!({
        "partitionID": "east", "tenant": "Acme", "projectID": "shop", "version": "16",
        "size": {"cpu": "1", "memory": "1Gi"},
    });
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let metadata = json!({"name": "db-1", "namespace": "orders", "uid": "u1"});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

pub(crate) fn order(changes: Value) -> Order {
    Order::parse(&postgres(changes), "pgacme-db1".into()).unwrap()
}

pub(crate) fn standby() -> Value {
    json!({"connection": {"postgresID": "peer", "ip": "192.0.2.9", "port": 7, "secretName": "s"}})
}
