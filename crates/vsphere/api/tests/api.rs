//! The types' CRDs and wire form.
#![cfg(test)]

use kube::ResourceExt;
use kube_manager_vsphere_api::{crds, govmomi, supervisor};
use serde_json::{Value, json};

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn crds_match_upstreams_served_version() {
    let corpus = corpus::require();
    for (mode, crds) in [("govmomi", crds::govmomi()), ("supervisor", crds::supervisor())] {
        let folder = corpus.join("vsphere/crds").join(mode);
        assert_eq!(folder.read_dir().unwrap().count(), crds.len());
        for ours in crds {
            let file = folder.join(format!("{}_{}.yaml", ours.spec.group, ours.spec.names.plural));
            let mut theirs: Value =
                serde_saphyr::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
            theirs["spec"]["versions"].as_array_mut().unwrap().retain(|it| it["served"] == true);
            let differences = corpus::crd_differences(&json!(ours.spec), &theirs["spec"]);
            assert!(differences.is_empty(), "{}: {differences:#?}", file.display());
        }
    }
}

#[test]
fn every_crd_has_the_contracts_label() {
    for crd in crds::govmomi().into_iter().chain(crds::supervisor()) {
        assert_eq!(crd.labels()["cluster.x-k8s.io/v1beta1"], "v1beta1");
        assert!(crd.spec.versions[0].schema.as_ref().unwrap().open_api_v3_schema.is_some());
    }
}

#[test]
fn an_absent_field_reads_as_its_zero_value() {
    let bare = json!({"metadata": {"name": "bare"}});
    let cluster: supervisor::VSphereCluster = serde_json::from_value(bare.clone()).unwrap();
    assert_eq!(json!(cluster), bare);

    let spec = json!({"template": "t", "numCPUs": 2, "network": {"devices": []}, "powerOffMode": "trySoft"});
    let machine: govmomi::VSphereMachine = serde_json::from_value(json!({"spec": spec})).unwrap();
    assert_eq!((machine.spec.vm.num_cpus, machine.spec.vm.memory_mib), (2, 0));
    assert_eq!(json!(machine.spec), spec);
}
