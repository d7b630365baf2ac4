//! The views of foreign kinds, and the Machine CRDs.
#![cfg(test)]

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_manager_user_cluster_api::{machines, seed::Cluster};
use serde_json::json;

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn the_machine_crds_match_upstream() {
    let corpus = corpus::require();
    for crd in machines::crds() {
        let file = format!("user-cluster/crds/user/cluster.k8s.io_{}.yaml", crd.spec.names.plural);
        let text = std::fs::read_to_string(corpus.join(file)).unwrap();
        assert_eq!(crd, serde_saphyr::from_str::<CustomResourceDefinition>(&text).unwrap());
    }
}

#[test]
fn a_cluster_is_paused_by_its_spec_or_for_want_of_a_namespace() {
    for (cluster, paused) in [
        (json!({}), true),
        (json!({"status": {"namespaceName": ""}}), true),
        (json!({"status": {"namespaceName": "a"}}), false),
        (json!({"spec": {"pause": true}, "status": {"namespaceName": "a"}}), true),
    ] {
        assert_eq!(serde_json::from_value::<Cluster>(cluster).unwrap().is_paused(), paused);
    }
}

#[test]
fn absent_parts_of_a_cluster_are_not_written() {
    let cluster = json!({"metadata": {"name": "a"}, "status": {"resourceUsage": {"cpu": "2"}}});
    assert_eq!(json!(serde_json::from_value::<Cluster>(cluster.clone()).unwrap()), cluster);
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn the_installations_crd_matches_upstream() {
    let file = "user-cluster/crds-2.31/user/apps.kubermatic.k8c.io_applicationinstallations.yaml";
    let text = std::fs::read_to_string(corpus::require().join(file)).unwrap();
    let theirs: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
    let ours = json!(kube_manager_user_cluster_api::applications::installation_crd());
    assert_eq!(corpus::crd_differences(&ours["spec"], &theirs["spec"]), [""; 0]);
}
