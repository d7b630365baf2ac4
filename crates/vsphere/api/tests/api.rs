//! The types' CRDs and wire form.
#![cfg(test)]

use kube::ResourceExt;
use kube_manager_vsphere_api::{crds, govmomi, supervisor};
use serde_json::{Value, json};

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn crds_match_upstreams_in_both_versions() {
    let (corpus, mut faults) = (corpus::require(), Vec::new());
    for (mode, crds) in [("govmomi", crds::govmomi()), ("supervisor", crds::supervisor())] {
        let folder = corpus.join("vsphere/crds-1.16").join(mode);
        assert_eq!(folder.read_dir().unwrap().count(), crds.len());
        for ours in crds {
            let file = folder.join(format!("{}_{}.yaml", ours.spec.group, ours.spec.names.plural));
            let mut theirs: Value =
                serde_saphyr::from_str(&std::fs::read_to_string(&file).unwrap()).unwrap();
            // A release adds the conversion, and the warning is words for people.
            let mut spec = json!(ours.spec);
            theirs["spec"]["conversion"] = spec["conversion"].clone();
            for versions in [&mut spec["versions"], &mut theirs["spec"]["versions"]] {
                for version in versions.as_array_mut().unwrap() {
                    version["deprecationWarning"] =
                        version["deprecationWarning"].is_string().into();
                }
            }
            let differences = corpus::crd_differences(&spec, &theirs["spec"]);
            faults.extend(differences.iter().map(|it| format!("{} {it}", ours.name_any())));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn every_crd_has_both_versions_and_their_labels() {
    for crd in crds::govmomi().into_iter().chain(crds::supervisor()) {
        assert_eq!(crd.spec.versions.len(), 2);
        for version in &crd.spec.versions {
            assert_eq!(crd.labels()[&format!("cluster.x-k8s.io/{}", version.name)], version.name);
            assert_eq!(version.storage, version.name == "v1beta2");
            assert!(version.schema.as_ref().unwrap().open_api_v3_schema.is_some());
        }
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
