//! The CRDs of the user cluster.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
    CustomResourceDefinitionVersion, CustomResourceSubresourceStatus, CustomResourceSubresources,
    CustomResourceValidation, JSONSchemaProps,
};
use kube::CustomResourceExt;
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager_user_cluster_api::{applications::ApplicationInstallation, machines};
use serde_json::json;

use crate::{Object, Policy, Settings};

pub(crate) const GATEKEEPER_LABEL: (&str, &str) = ("gatekeeper.sh/system", "yes");
pub(crate) const OSM_GROUP: &str = "operatingsystemmanager.k8c.io";

/// Every CRD that the manager may install.
///
/// Those of Gatekeeper and of the operating system manager have open schemas. The manager
/// creates them only where they are absent; never apply them over the real ones.
pub fn crds() -> Vec<CustomResourceDefinition> {
    [machines::crds(), vec![ApplicationInstallation::crd()], osm(), gatekeeper()].concat()
}

/// Keeps a CRD as it is defined here, or by its namesake in the settings.
pub(crate) fn enforced(settings: &Settings, built_in: &CustomResourceDefinition) -> Object {
    object(given(settings, built_in).unwrap_or(built_in))
}

/// Like [`enforced`], but what is defined here only fills a gap.
pub(crate) fn open(settings: &Settings, built_in: &CustomResourceDefinition) -> Object {
    given(settings, built_in).map_or_else(|| object(built_in).with_policy(Policy::Create), object)
}

fn given<'a>(
    settings: &'a Settings,
    built_in: &CustomResourceDefinition,
) -> Option<&'a CustomResourceDefinition> {
    settings.crds.iter().find(|crd| crd.metadata.name == built_in.metadata.name)
}

fn object(crd: &CustomResourceDefinition) -> Object {
    let object = Object::new::<CustomResourceDefinition>("", &crd.name_any())
        .with(json!({"spec": crd.spec}))
        .with(json!({"spec": {
            "conversion": {"strategy": "None", "webhook": null},
            "preserveUnknownFields": null,
        }}));
    let object = crd.labels().iter().fold(object, |it, (key, value)| it.label(key, value));
    crd.annotations().iter().fold(object, |it, (key, value)| it.annotation(key, value))
}

pub(crate) fn osm() -> Vec<CustomResourceDefinition> {
    let kinds = [
        ("OperatingSystemProfile", "operatingsystemprofiles", "osp"),
        ("OperatingSystemConfig", "operatingsystemconfigs", "osc"),
    ];
    let crd = |(kind, plural, short_name): (&str, &str, &str)| {
        let mut crd = open_crd(OSM_GROUP, kind, plural, Shape::Namespaced, &["v1alpha1"]);
        crd.spec.names.short_names = Some(vec![short_name.into()]);
        crd
    };
    kinds.map(crd).into()
}

pub(crate) fn gatekeeper() -> Vec<CustomResourceDefinition> {
    use Shape::{Cluster, ClusterWithStatus, Namespaced};
    const STABLE: &[&str] = &["v1", "v1alpha1", "v1beta1"];
    const ALPHA: &[&str] = &["v1alpha1"];
    const BETA: &[&str] = &["v1beta1"];
    let kinds = [
        ("config", "Config", "configs", Namespaced, ALPHA),
        ("expansion", "ExpansionTemplate", "expansiontemplate", Cluster, ALPHA),
        ("externaldata", "Provider", "providers", Cluster, &["v1beta1", "v1alpha1"]),
        ("mutations", "Assign", "assign", ClusterWithStatus, STABLE),
        ("mutations", "AssignImage", "assignimage", ClusterWithStatus, ALPHA),
        ("mutations", "AssignMetadata", "assignmetadata", ClusterWithStatus, STABLE),
        ("mutations", "ModifySet", "modifyset", ClusterWithStatus, STABLE),
        ("status", "ConstraintPodStatus", "constraintpodstatuses", Namespaced, BETA),
        (
            "status",
            "ConstraintTemplatePodStatus",
            "constrainttemplatepodstatuses",
            Namespaced,
            BETA,
        ),
        ("status", "MutatorPodStatus", "mutatorpodstatuses", Namespaced, BETA),
        ("templates", "ConstraintTemplate", "constrainttemplates", ClusterWithStatus, STABLE),
    ];
    let mut crds = Vec::new();
    for (group, kind, plural, shape, versions) in kinds {
        let mut crd = open_crd(&format!("{group}.gatekeeper.sh"), kind, plural, shape, versions);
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
fn open_crd(
    group: &str,
    kind: &str,
    plural: &str,
    shape: Shape,
    versions: &[&str],
) -> CustomResourceDefinition {
    let anything = JSONSchemaProps {
        type_: Some("object".into()),
        x_kubernetes_preserve_unknown_fields: Some(true),
        ..Default::default()
    };
    let version = |(index, name): (usize, &&str)| CustomResourceDefinitionVersion {
        name: (*name).into(),
        served: true,
        storage: index == 0,
        schema: Some(CustomResourceValidation { open_api_v3_schema: Some(anything.clone()) }),
        subresources: (shape == Shape::ClusterWithStatus).then(|| CustomResourceSubresources {
            status: Some(CustomResourceSubresourceStatus(json!({}))),
            scale: None,
        }),
        ..Default::default()
    };
    let mut versions: Vec<_> = versions.iter().enumerate().map(version).collect();
    versions.sort_by(|a, b| a.name.cmp(&b.name));
    let spec = CustomResourceDefinitionSpec {
        group: group.into(),
        scope: if shape == Shape::Namespaced { "Namespaced" } else { "Cluster" }.into(),
        names: CustomResourceDefinitionNames {
            kind: kind.into(),
            list_kind: Some(format!("{kind}List")),
            plural: plural.into(),
            singular: Some(kind.to_lowercase()),
            ..Default::default()
        },
        versions,
        ..Default::default()
    };
    let metadata = ObjectMeta { name: Some(format!("{plural}.{group}")), ..Default::default() };
    CustomResourceDefinition { metadata, spec, status: None }
}
