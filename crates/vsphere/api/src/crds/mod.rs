//! The CRDs of both modes, and stand-ins for other projects'.

mod v1beta1;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube_manager_schema::{open_crd, typed_crd, with_status};
use serde_json::{Value, json};

use crate::{capi, govmomi, supervisor, topology, vm_operator};

/// A name, a path, and a priority, above zero if only `kubectl get -o wide` shows it.
type Column = (&'static str, &'static str, i32);

const AGE: Column = ("Age", ".metadata.creationTimestamp", 0);
const CLUSTER: Column = ("Cluster", r".metadata.labels['cluster\.x-k8s\.io/cluster-name']", 0);
const ENDPOINT: Column = ("ControlPlane Endpoint", ".spec.controlPlaneEndpoint.host", 0);
const PAUSED: Column = ("Paused", r#".status.conditions[?(@.type=="Paused")].status"#, 10);
const PROVISIONED: Column = ("Provisioned", ".status.initialization.provisioned", 0);
const PROVIDER_ID: Column = ("Provider ID", ".spec.providerID", 10);
const CLASS: Column =
    ("ClusterClass", r#".metadata.ownerReferences[?(@.kind=="ClusterClass")].name"#, 0);
const OWNER: Column = ("Cluster", r#".metadata.ownerReferences[?(@.kind=="Cluster")].name"#, 0);
const OLD_READY: Column = ("Ready", ".status.ready", 0);
const OLD_PROVIDER_ID: Column = ("ProviderID", ".spec.providerID", 0);

/// The CRDs of govmomi mode.
pub fn govmomi() -> Vec<Crd> {
    let server = ("Server", ".spec.server", 0);
    let cluster = [CLUSTER, server, ENDPOINT, PAUSED, PROVISIONED, AGE];
    let old_cluster = [OLD_READY, server, ("ControlPlaneEndpoint", ENDPOINT.1, 1), AGE];
    let template = ("Template", ".spec.template", 10);
    let machine = [CLUSTER, PROVIDER_ID, template, PAUSED, PROVISIONED, AGE];
    let old_machine = [
        ("Cluster", r".metadata.labels.cluster\.x-k8s\.io/cluster-name", 0),
        OLD_READY,
        OLD_PROVIDER_ID,
        ("Machine", r#".metadata.ownerReferences[?(@.kind=="Machine")].name"#, 1),
        AGE,
    ];
    vec![
        ours(typed_crd::<govmomi::VSphereCluster>(), &cluster, &old_cluster),
        ours(typed_crd::<govmomi::VSphereClusterIdentity>(), &[], &[]),
        ours(typed_crd::<govmomi::VSphereClusterTemplate>(), &[CLASS, AGE], &[]),
        ours(typed_crd::<govmomi::VSphereDeploymentZone>(), &[], &[]),
        ours(typed_crd::<govmomi::VSphereFailureDomain>(), &[], &[]),
        ours(typed_crd::<govmomi::VSphereMachine>(), &machine, &old_machine),
        ours(typed_crd::<govmomi::VSphereMachineTemplate>(), &[CLASS, OWNER, AGE], &[]),
        ours(typed_crd::<govmomi::VSphereVM>(), &[], &[]),
    ]
}

/// The CRDs of supervisor mode.
pub fn supervisor() -> Vec<Crd> {
    let cluster = [CLUSTER, ENDPOINT, PAUSED, PROVISIONED, AGE];
    let machine = [
        CLUSTER,
        ("Class", ".spec.className", 0),
        PROVIDER_ID,
        ("Failure domain", ".status.failureDomain", 0),
        ("IP", r#".status.addresses[?(@.type=="InternalIP")].address"#, 10),
        ("Image", ".spec.imageName", 10),
        PAUSED,
        PROVISIONED,
        ("Phase", ".status.phase", 0),
        AGE,
    ];
    let old_machine =
        [("Zone", ".spec.failureDomain", 0), OLD_PROVIDER_ID, ("IPAddr", ".status.vmIp", 0)];
    let account = [
        ("VSphereCluster", ".spec.ref.name", 0),
        ("TargetNamespace", ".spec.targetNamespace", 0),
        ("TargetSecretName", ".spec.targetSecretName", 0),
        AGE,
    ];
    let mut accounts = with_status(typed_crd::<supervisor::ProviderServiceAccount>());
    for version in &mut accounts.spec.versions {
        let warning = "ProviderServiceAccount is deprecated, and a later release may drop it";
        (version.deprecated, version.deprecation_warning) = (Some(true), Some(warning.into()));
    }
    vec![
        ours(accounts, &account, &account),
        ours(typed_crd::<supervisor::VSphereCluster>(), &cluster, &[]),
        ours(typed_crd::<supervisor::VSphereClusterTemplate>(), &[CLASS, AGE], &[]),
        ours(typed_crd::<supervisor::VSphereMachine>(), &machine, &old_machine),
        ours(typed_crd::<supervisor::VSphereMachineTemplate>(), &[CLASS, OWNER, AGE], &[]),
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
        with_status(open_crd::<vm_operator::VirtualMachineGroup>()),
        with_status(open_crd::<vm_operator::ClusterVirtualMachineImage>()),
        open_crd::<topology::AvailabilityZone>(),
        open_crd::<topology::Zone>(),
        open_crd::<topology::Network>(),
        with_status(open_crd::<topology::VirtualNetwork>()),
        with_status(open_crd::<topology::SubnetSet>()),
    ]
}

/// Adds `v1beta1`, the way to the webhook that converts it, and each version's columns.
fn ours(typed: Crd, columns: &[Column], old_columns: &[Column]) -> Crd {
    let (mut crd, kind) = (json!(typed), &*typed.spec.names.kind);
    let is_supervisor = typed.spec.group.starts_with("vmware.");
    // Cluster API finds the version for its contract by the first two, and clusterctl the
    // provider's objects by the third.
    crd["metadata"]["labels"] = json!({
        "cluster.x-k8s.io/v1beta1": "v1beta1",
        "cluster.x-k8s.io/v1beta2": "v1beta2",
        "cluster.x-k8s.io/provider": "infrastructure-vsphere",
    });
    crd["metadata"]["annotations"] =
        json!({"cert-manager.io/inject-ca-from": "capv-system/capv-serving-cert"});
    let service =
        json!({"namespace": "capv-system", "name": "capv-webhook-service", "path": "/convert"});
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": service}});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    crd["spec"]["names"]["categories"] = json!(["cluster-api"]);

    let mut new = crd["spec"]["versions"][0].take();
    let legacy = "/schema/openAPIV3Schema/properties/status/properties/deprecated/properties/v1beta1/properties";
    if let Some(Value::Object(fields)) = new.pointer_mut(legacy) {
        if !matches!(kind, "VSphereMachine" | "VSphereVM") {
            fields.retain(|name, _| name == "conditions");
        } else if is_supervisor {
            v1beta1::loosen(&mut fields["failureMessage"]);
        }
    }
    let mut old = new.clone();
    (old["name"], old["storage"], old["deprecated"]) =
        (json!("v1beta1"), json!(false), json!(true));
    v1beta1::derive(&mut old["schema"]["openAPIV3Schema"], kind, is_supervisor);
    for (version, columns) in [(&mut new, columns), (&mut old, old_columns)] {
        let columns = columns.iter().map(|&(name, path, priority)| {
            let (type_, priority) =
                (if name == AGE.0 { "date" } else { "string" }, (priority > 0).then_some(priority));
            json!({"name": name, "type": type_, "jsonPath": path, "priority": priority})
        });
        let columns = Some(Vec::from_iter(columns)).filter(|it| !it.is_empty());
        version["additionalPrinterColumns"] = json!(columns);
    }
    crd["spec"]["versions"] = json!([old, new]);
    // A failure would leave `v1beta1` out, which a test notices.
    serde_json::from_value(crd).unwrap_or(typed)
}
