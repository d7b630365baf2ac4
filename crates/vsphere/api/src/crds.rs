//! The CRDs of both modes, and stand-ins for other projects'.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition as Crd,
};
use kube::ResourceExt;
use kube_manager_schema::{open_crd, typed_crd, with_status};

use crate::{capi, govmomi, keys, supervisor, topology, vm_operator};

/// A name, a path, and whether only `kubectl get -o wide` shows it.
type Column<'a> = (&'a str, &'a str, bool);

const AGE: Column = ("Age", ".metadata.creationTimestamp", false);
const READY: Column = ("Ready", ".status.ready", false);
const PROVIDER_ID: Column = ("ProviderID", ".spec.providerID", false);

/// The CRDs of govmomi mode.
pub fn govmomi() -> Vec<Crd> {
    let cluster_label = format!(".metadata.labels.{}", keys::CLUSTER_NAME.replace('.', r"\."));
    let server = ("Server", ".spec.server", false);
    let endpoint = ("ControlPlaneEndpoint", ".spec.controlPlaneEndpoint[0]", true);
    let owner = ("Machine", r#".metadata.ownerReferences[?(@.kind=="Machine")].name"#, true);
    let machine = [("Cluster", &*cluster_label, false), READY, PROVIDER_ID, owner, AGE];
    vec![
        ours(typed_crd::<govmomi::VSphereCluster>(), &[READY, server, endpoint, AGE]),
        ours(typed_crd::<govmomi::VSphereClusterIdentity>(), &[]),
        ours(typed_crd::<govmomi::VSphereClusterTemplate>(), &[]),
        ours(typed_crd::<govmomi::VSphereDeploymentZone>(), &[]),
        ours(typed_crd::<govmomi::VSphereFailureDomain>(), &[]),
        ours(typed_crd::<govmomi::VSphereMachine>(), &machine),
        ours(typed_crd::<govmomi::VSphereMachineTemplate>(), &[]),
        ours(typed_crd::<govmomi::VSphereVM>(), &[]),
    ]
}

/// The CRDs of supervisor mode.
pub fn supervisor() -> Vec<Crd> {
    let machine =
        [("Zone", ".spec.failureDomain", false), PROVIDER_ID, ("IPAddr", ".status.vmIp", false)];
    let account = [
        ("VSphereCluster", ".spec.ref.name", false),
        ("TargetNamespace", ".spec.targetNamespace", false),
        ("TargetSecretName", ".spec.targetSecretName", false),
        AGE,
    ];
    vec![
        ours(with_status(typed_crd::<supervisor::ProviderServiceAccount>()), &account),
        ours(typed_crd::<supervisor::VSphereCluster>(), &[]),
        ours(typed_crd::<supervisor::VSphereClusterTemplate>(), &[]),
        ours(typed_crd::<supervisor::VSphereMachine>(), &machine),
        ours(typed_crd::<supervisor::VSphereMachineTemplate>(), &[]),
    ]
}

/// Open CRDs for Cluster API's kinds, to try the manager without it.
/// Never apply them where the real ones are.
pub fn cluster_api_stand_ins() -> Vec<Crd> {
    vec![
        with_status(open_crd::<capi::Cluster>()),
        with_status(open_crd::<capi::Machine>()),
        open_crd::<capi::MachineSet>(),
        open_crd::<capi::MachineDeployment>(),
        open_crd::<capi::KubeadmControlPlane>(),
        with_status(open_crd::<capi::IPAddressClaim>()),
        open_crd::<capi::IPAddress>(),
    ]
}

/// Open CRDs for the kinds that a supervisor has of its own: VMs, zones and networks.
/// Never apply them where the real ones are.
pub fn supervisor_stand_ins() -> Vec<Crd> {
    vec![
        with_status(open_crd::<vm_operator::VirtualMachine>()),
        open_crd::<vm_operator::VirtualMachineClass>(),
        with_status(open_crd::<vm_operator::VirtualMachineService>()),
        open_crd::<vm_operator::VirtualMachineSetResourcePolicy>(),
        open_crd::<topology::AvailabilityZone>(),
        open_crd::<topology::Zone>(),
        open_crd::<topology::Network>(),
        with_status(open_crd::<topology::VirtualNetwork>()),
        with_status(open_crd::<topology::SubnetSet>()),
    ]
}

fn ours(mut crd: Crd, columns: &[Column]) -> Crd {
    // Cluster API finds the version for its contract by the first, and clusterctl the
    // provider's objects by the second.
    crd.labels_mut().insert("cluster.x-k8s.io/v1beta1".into(), "v1beta1".into());
    crd.labels_mut().insert("cluster.x-k8s.io/provider".into(), "infrastructure-vsphere".into());
    crd.spec.names.categories = Some(vec!["cluster-api".into()]);
    let columns = columns.iter().map(|&(name, path, wide)| CustomResourceColumnDefinition {
        name: name.into(),
        type_: if name == AGE.0 { "date" } else { "string" }.into(),
        json_path: path.into(),
        priority: wide.then_some(1),
        ..Default::default()
    });
    let columns = Some(columns.collect::<Vec<_>>()).filter(|columns| !columns.is_empty());
    crd.spec.versions.iter_mut().for_each(|it| it.additional_printer_columns = columns.clone());
    crd
}
