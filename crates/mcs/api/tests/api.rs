//! The types' wire form and their CRDs.
#![cfg(test)]

use std::collections::BTreeMap;

use kube_manager_mcs_api::{hub, member};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

fn crds() -> BTreeMap<String, Value> {
    let all = member::crds().into_iter().chain(hub::crds());
    all.map(|crd| (crd.metadata.name.clone().unwrap(), json!(crd))).collect()
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn crds_match_upstream() {
    let corpus = corpus::require();
    let mut ours = crds();
    for file in corpus.join("mcs/crds").read_dir().expect("the corpus has mcs/crds") {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let theirs: Value = serde_saphyr::from_str(&text).unwrap();
        let name = theirs["metadata"]["name"].as_str().unwrap();
        let ours = ours.remove(name).unwrap_or_else(|| panic!("we have no CRD {name}"));
        let differences = corpus::strict_crd_differences(&ours["spec"], &theirs["spec"]);
        assert!(differences.is_empty(), "{name}: {differences:#?}");
    }
    assert!(ours.is_empty(), "the corpus lacks {:?}", ours.keys());
}

#[test]
fn crds_serve_the_known_versions_with_status() {
    let mut served = Vec::new();
    for (name, crd) in crds() {
        for version in crd["spec"]["versions"].as_array().unwrap() {
            assert_eq!(version["subresources"], json!({ "status": {} }), "{name}");
            assert!(!version.to_string().contains("nullable"), "{name}");
            served.push(format!("{name} {} {}", version["name"], version["storage"]));
        }
    }
    let expected = [
        r#"internalmemberclusters.cluster.kubernetes-fleet.io "v1" false"#,
        r#"internalmemberclusters.cluster.kubernetes-fleet.io "v1beta1" true"#,
        r#"internalmemberclusters.fleet.azure.com "v1alpha1" true"#,
        r#"multiclusterservices.networking.fleet.azure.com "v1alpha1" true"#,
        r#"serviceimports.networking.fleet.azure.com "v1alpha1" true"#,
    ];
    assert_eq!(served, expected);
}

#[track_caller]
fn round_trip<K>(mut object: Value) -> K
where
    K: kube::Resource<DynamicType = ()> + Serialize + DeserializeOwned,
{
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"] = json!({ "name": "web" });
    let typed: K = serde_json::from_value(object.clone()).unwrap();
    assert_eq!(json!(typed), object);
    typed
}

#[test]
fn absent_fields_stay_absent() {
    round_trip::<member::MultiClusterService>(json!({ "spec": {} }));
    round_trip::<member::MultiClusterService>(json!({ "spec": {}, "status": {} }));
    round_trip::<member::ServiceImport>(json!({}));
    round_trip::<member::ServiceImport>(json!({ "status": { "ports": [{ "port": 80 }] } }));
}

#[test]
fn an_exported_import_survives() {
    round_trip::<member::ServiceImport>(json!({ "status": {
        "type": "ClusterSetIP",
        "clusters": [{ "cluster": "b" }],
        "sessionAffinityConfig": { "clientIP": { "timeoutSeconds": 5 } },
        "ports": [
            { "name": "a", "protocol": "UDP", "appProtocol": "dns", "port": 53, "targetPort": 5353 },
            { "name": "b", "port": 80, "targetPort": "http" },
        ],
    }}));
}

#[test]
fn unknown_states_and_agents_survive_in_every_version() {
    let object = json!({
        "spec": { "state": "Hibernate", "heartbeatPeriodSeconds": 5 },
        "status": {
            "agentStatus": [{ "type": "NewAgent", "lastReceivedHeartbeat": "2026-01-02T03:04:05Z" }],
            "resourceUsage": { "capacity": { "memory": "1Gi" } },
        },
    });
    round_trip::<hub::v1alpha1::InternalMemberCluster>(object.clone());
    round_trip::<hub::v1beta1::InternalMemberCluster>(object.clone());
    assert_eq!(round_trip::<hub::v1::InternalMemberCluster>(object).spec.state, "Hibernate");
}

#[test]
fn the_heartbeat_has_a_default_and_a_quantity_may_be_a_number() {
    let member: hub::v1beta1::InternalMemberCluster = serde_json::from_value(json!({
        "metadata": {},
        "spec": { "state": "Join" },
        "status": { "resourceUsage": { "capacity": { "cpu": 4 }, "available": { "cpu": 3 } } },
    }))
    .unwrap();
    assert_eq!(member.spec.heartbeat_period_seconds, 60);
    let usage = member.status.unwrap().resource_usage.unwrap();
    assert_eq!((&*usage.totals.capacity["cpu"].0, &*usage.available["cpu"].0), ("4", "3"));
}
