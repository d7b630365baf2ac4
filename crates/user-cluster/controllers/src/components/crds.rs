//! The CRDs of the user cluster.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, CustomResourceDefinitionVersion as Version,
};
use kube::ResourceExt;
use kube_manager_schema::{internal::open_crd_named, with_status};
use kube_manager_user_cluster_api::{applications::installation_crd, machines};
use serde_json::{Value, json};

use crate::components::{Object, Options, Policy, osm_schemas};

pub(crate) const GATEKEEPER_LABEL: (&str, &str) = ("gatekeeper.sh/system", "yes");
pub(crate) const OSM_GROUP: &str = "operatingsystemmanager.k8c.io";

/// Every CRD that the manager may install.
///
/// Gatekeeper's have open schemas. The manager creates them only where they are absent; never
/// apply them over the real ones.
pub fn crds() -> Vec<Crd> {
    [machines::crds(), vec![installation_crd()], osm(), gatekeeper()].concat()
}

/// A CRD as it is defined here, with this policy, unless the settings have one of its name to keep.
pub(crate) fn object(options: &Options, built_in: &Crd, policy: Policy) -> Object {
    let given = options.crds.iter().find(|crd| crd.metadata.name == built_in.metadata.name);
    let (crd, policy) = given.map_or((built_in, policy), |crd| (crd, Policy::Keep));
    Object::new::<Crd>("", &crd.name_any())
        .with_policy(policy)
        .with(json!({"spec": crd.spec}))
        .with(json!({"spec": {
            "conversion": {"strategy": "None", "webhook": null},
            "preserveUnknownFields": null,
        }}))
        .map(|it| it.labels(crd.labels()).annotations(crd.annotations()))
}

pub(crate) fn osm() -> Vec<Crd> {
    let crd = |kind: &str, short_name: &str, schema: Value| {
        let mut crd = open_crd(OSM_GROUP, kind, "s", Shape::Namespaced, &["v1alpha1"]);
        crd.spec.names.short_names = Some(vec![short_name.into()]);
        crd.spec.versions[0].schema =
            serde_json::from_value(json!({"openAPIV3Schema": schema})).ok();
        crd
    };
    vec![
        crd("OperatingSystemProfile", "osp", osm_schemas::profile()),
        crd("OperatingSystemConfig", "osc", osm_schemas::rendered()),
    ]
}

pub(crate) fn gatekeeper() -> Vec<Crd> {
    use Shape::{Cluster, ClusterWithStatus, Namespaced};
    const STABLE: &[&str] = &["v1", "v1alpha1", "v1beta1"];
    const ALPHA: &[&str] = &["v1alpha1"];
    const BETA: &[&str] = &["v1beta1"];
    // The group, the kind, the ending of its plural, its shape and its versions.
    let kinds = [
        ("config", "Config", "s", Namespaced, ALPHA),
        ("expansion", "ExpansionTemplate", "", Cluster, ALPHA),
        ("externaldata", "Provider", "s", Cluster, &["v1beta1", "v1alpha1"]),
        ("mutations", "Assign", "", ClusterWithStatus, STABLE),
        ("mutations", "AssignImage", "", ClusterWithStatus, ALPHA),
        ("mutations", "AssignMetadata", "", ClusterWithStatus, STABLE),
        ("mutations", "ModifySet", "", ClusterWithStatus, STABLE),
        ("status", "ConstraintPodStatus", "es", Namespaced, BETA),
        ("status", "ConstraintTemplatePodStatus", "es", Namespaced, BETA),
        ("status", "MutatorPodStatus", "es", Namespaced, BETA),
        ("templates", "ConstraintTemplate", "s", ClusterWithStatus, STABLE),
    ];
    let mut crds = Vec::new();
    for (group, kind, ending, shape, versions) in kinds {
        let mut crd = open_crd(&format!("{group}.gatekeeper.sh"), kind, ending, shape, versions);
        crd.labels_mut().insert(GATEKEEPER_LABEL.0.into(), GATEKEEPER_LABEL.1.into());
        if kind == "Provider" {
            crd.spec.versions[0].deprecated = Some(true);
        }
        crds.push(crd);
    }
    crds
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Namespaced,
    Cluster,
    ClusterWithStatus,
}

/// The first version is the one that is stored.
fn open_crd(group: &str, kind: &str, ending: &str, shape: Shape, versions: &[&str]) -> Crd {
    let plural = kind.to_lowercase() + ending;
    let mut crd = open_crd_named(group, "", kind, &plural, shape == Shape::Namespaced);
    let open = crd.spec.versions.remove(0);
    for (index, name) in versions.iter().enumerate() {
        let (name, storage) = ((*name).into(), index == 0);
        crd.spec.versions.push(Version { name, storage, ..open.clone() });
    }
    crd.spec.versions.sort_by(|a, b| a.name.cmp(&b.name));
    if shape == Shape::ClusterWithStatus { with_status(crd) } else { crd }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs KUBE_MANAGER_CORPUS"]
    fn the_operating_system_managers_crds_match_upstream() {
        for crd in osm() {
            let file =
                format!("user-cluster/crds-2.31/user/{OSM_GROUP}_{}.yaml", crd.spec.names.plural);
            let text = std::fs::read_to_string(corpus::require().join(file)).unwrap();
            let theirs: Value = serde_saphyr::from_str(&text).unwrap();
            assert_eq!(corpus::crd_differences(&json!(crd.spec), &theirs["spec"]), [""; 0]);
        }
    }
}
