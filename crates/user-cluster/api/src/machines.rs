//! The machines of a user cluster, in `cluster.k8s.io/v1alpha1`.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceSubresourceScale,
};
use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use kube_manager_schema::{self as schema, view};

/// Annotation that lists, with commas, who must prepare a Machine before it is provisioned.
pub const INITIALIZERS: &str = "machine-controller.kubermatic.io/initializers";
/// Annotation that is true once a Machine's kubelet uses the external cloud provider.
pub const EXTERNAL_CLOUD_PROVIDER: &str =
    "v1.kubelet-flags.machine-controller.kubermatic.io/ExternalCloudProvider";

/// A server that backs a Node. Its CRD has no schema, so its content may be any JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Machine {
    /// Its name, labels and so on.
    pub metadata: ObjectMeta,
    /// What to provision.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub spec: Value,
    /// What came of it.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub status: Value,
}

view!(Machine, "cluster.k8s.io", "v1alpha1", "machines", NamespaceResourceScope);

impl Machine {
    /// `spec.providerSpec.value`, or null.
    pub fn provider_config(&self) -> &Value {
        &self.spec["providerSpec"]["value"]
    }

    /// The Node that it has become.
    pub fn node_name(&self) -> Option<&str> {
        self.status["nodeRef"]["name"].as_str()
    }
}

/// The CRDs of Machine, MachineSet and MachineDeployment.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let owner = column("MachineDeployment", "string", ".metadata.ownerReferences[0].name");
    let sets = group_crd("MachineSet", "ms", Some(owner));
    vec![machine_crd(), sets, group_crd("MachineDeployment", "md", None)]
}

/// The CRD of [`Machine`].
pub fn machine_crd() -> CustomResourceDefinition {
    let columns = vec![
        column("Provider", "string", ".spec.providerSpec.value.cloudProvider"),
        column("OS", "string", ".spec.providerSpec.value.operatingSystem"),
        column("Node", "string", ".status.nodeRef.name"),
        column("Kubelet", "string", ".spec.versions.kubelet"),
        column("Address", "string", ".status.addresses[0].address"),
    ];
    crd("Machine", "ma", columns)
}

/// A kind that keeps a number of Machines after a template.
fn group_crd(
    kind: &str,
    short_name: &str,
    owner: Option<CustomResourceColumnDefinition>,
) -> CustomResourceDefinition {
    let mut columns = vec![
        column("Replicas", "integer", ".spec.replicas"),
        column("Available-Replicas", "integer", ".status.availableReplicas"),
        column("Provider", "string", ".spec.template.spec.providerSpec.value.cloudProvider"),
        column("OS", "string", ".spec.template.spec.providerSpec.value.operatingSystem"),
    ];
    columns.extend(owner);
    columns.push(column("Kubelet", "string", ".spec.template.spec.versions.kubelet"));
    let mut crd = schema::with_status(crd(kind, short_name, columns));
    crd.spec.versions[0].subresources.get_or_insert_default().scale =
        Some(CustomResourceSubresourceScale {
            spec_replicas_path: ".spec.replicas".into(),
            status_replicas_path: ".status.replicas".into(),
            label_selector_path: None,
        });
    crd
}

fn crd(
    kind: &str,
    short_name: &str,
    mut columns: Vec<CustomResourceColumnDefinition>,
) -> CustomResourceDefinition {
    let plural = format!("{}s", kind.to_lowercase());
    let mut crd =
        schema::internal::open_crd_named("cluster.k8s.io", "v1alpha1", kind, &plural, true);
    // The API server refuses a group under k8s.io without it.
    let approval = ("api-approved.kubernetes.io".into(), "unapproved, legacy API".into());
    crd.metadata.annotations = Some([approval].into());
    crd.spec.names.short_names = Some(vec![short_name.into()]);
    let mut deleted = column("Deleted", "date", ".metadata.deletionTimestamp");
    deleted.priority = Some(1);
    columns.extend([column("Age", "date", ".metadata.creationTimestamp"), deleted]);
    crd.spec.versions[0].additional_printer_columns = Some(columns);
    crd
}

fn column(name: &str, type_: &str, path: &str) -> CustomResourceColumnDefinition {
    let (name, type_, json_path) = (name.into(), type_.into(), path.into());
    CustomResourceColumnDefinition { name, type_, json_path, ..Default::default() }
}
