//! Fields of a later provider, in the kinds that are not govmomi's machines.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use kube_manager_testkit::{ControlPlane, Objects};
use kube_manager_vsphere_api::{
    capi::MachineDeployment, crds, govmomi, supervisor, vm_operator::VirtualMachine,
};
use kube_manager_vsphere_simulator::{PASSWORD, Simulator};
use serde_json::{Value, json};

use crate::{
    clusters::{add_template, at, login, pool_of},
    supervisor::{machine_spec, run_vm},
    vms::spec,
    world::{Mode, RUNTIME, World, at_version, provisioned, reports},
};

const STALLED: &str = "Ready: UnknownField (E)";

/// Gives an object a field, and then whether it still counts as ready.
async fn stall<K: Resource<DynamicType = ()>>(
    world: &World,
    key: &str,
    field: &str,
) -> Result<bool> {
    world.reaches::<K>(key, "Ready: True").await?;
    world.patch::<K>(key, json!({"spec": {field: {"new": true}}})).await?;
    let stalled = world.reaches::<K>(key, STALLED).await?;
    assert!(stalled["status"].to_string().contains(&format!("spec.{field}")), "{stalled}");
    assert!(
        ["Ready", "Available"]
            .iter()
            .any(|it| reports(&stalled, &format!("{it}=False/UnknownField")))
    );
    Ok(is_ready(&stalled))
}

fn is_ready(object: &Value) -> bool {
    object["status"]["ready"] == true || provisioned(object) == true
}

/// Installs CRDs that take any field, with nothing to convert.
pub(crate) async fn install_newer(
    plane: &ControlPlane,
    ours: Vec<CustomResourceDefinition>,
) -> Result<()> {
    let ours =
        ours.iter().map(|it| serde_json::from_value(at_version(json!(it), "v1beta2")).unwrap());
    corpus::install_newer_crds(plane, ours, None).await
}

async fn recover<K: Resource<DynamicType = ()>>(
    world: &World,
    key: &str,
    field: &str,
) -> Result<()> {
    world.patch::<K>(key, json!({"spec": {field: null}})).await?;
    assert!(is_ready(&world.reaches::<K>(key, "Ready: True").await?));
    Ok(())
}

#[test]
#[ignore = "needs go"]
fn nothing_is_made_from_what_is_not_understood() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let plane = ControlPlane::start().await?;
        plane
            .install_crds([crds::cluster_api_stand_ins(), crds::supervisor_stand_ins()].concat())
            .await?;
        install_newer(&plane, [crds::govmomi(), crds::supervisor()].concat()).await?;
        let world = &World::on(&plane, &[Mode::Govmomi, Mode::Supervisor]).await?;
        let _manager =
            world.manager(&["--allow-both-modes", "--feature-gates=NodeAntiAffinity=true"]).await?;
        Box::pin(identities_and_templates(world)).await?;
        Box::pin(supervisor_kinds(world)).await
    }))
}

async fn identities_and_templates(world: &World) -> Result<()> {
    use govmomi::{VSphereCluster, VSphereClusterIdentity as Identity};
    let (vcenter, key) = (Simulator::start().await?, world.key("c"));
    let login = json!({"stringData": login(PASSWORD, vcenter.server())});
    world.create::<Secret>(&world.key("login"), login).await?;
    let identity = json!({"secretName": "login", "allowedNamespaces": {"selector": {}}});
    world.add::<Identity>("shared", json!({"spec": identity})).await?;
    for (name, extra) in [("placed", json!({"computePolicy": "gpu"})), ("plain", json!({}))] {
        let mut machine = spec(extra);
        machine["server"] = vcenter.server().into();
        let template = add_template(world, name, machine).await?;
        world.create::<MachineDeployment>(&world.key(name), pool_of(&template)).await?;
    }
    let mut cluster = at(&vcenter);
    cluster["identityRef"] = json!({"kind": "VSphereClusterIdentity", "name": "shared"});
    world.add_cluster::<VSphereCluster>("c", cluster).await?;

    let failed = "ClusterModulesAvailable: ClusterModuleSetupFailed (W)";
    let cluster = world.reaches::<VSphereCluster>(&key, failed).await?;
    assert!(
        cluster["status"].to_string().contains("spec.template.spec.computePolicy"),
        "{cluster}"
    );
    let modules = cluster["spec"]["clusterModules"].as_array().unwrap();
    assert_eq!(Vec::from_iter(modules.iter().map(|it| &it["targetObjectName"])), ["plain"]);

    // To Cluster API, a cluster or a machine stays provisioned.
    assert!(stall::<VSphereCluster>(world, &key, "proxy").await?);
    recover::<VSphereCluster>(world, &key, "proxy").await?;
    assert!(!stall::<Identity>(world, "shared", "allowedServers").await?);
    let cut_off = world.reaches::<VSphereCluster>(&key, "Ready: VCenterUnreachable (E)").await?;
    assert!(cut_off["status"].to_string().contains("spec.allowedServers"), "{cut_off}");
    recover::<Identity>(world, "shared", "allowedServers").await?;

    stall::<Identity>(world, "shared", "keepSecret").await?;
    world.delete::<Identity>("shared").await?;
    world.until::<Identity>("shared", Value::is_null).await?;
    let secret = world.read::<Secret>(&world.key("login")).await?;
    assert!(secret.is_object() && secret["metadata"]["deletionTimestamp"].is_null(), "{secret}");
    Ok(())
}

async fn supervisor_kinds(world: &World) -> Result<()> {
    use supervisor::{
        ProviderServiceAccount, VSphereCluster, VSphereMachine, VSphereMachineTemplate,
    };
    let (cluster, machine) = (world.key("s"), world.key("m"));
    let add = async |name| {
        world.add_machine::<VSphereMachine>(("s", name), json!({}), machine_spec()).await
    };
    world
        .add_cluster::<VSphereCluster>(
            "s",
            json!({"controlPlaneEndpoint": {"host": "192.0.2.9", "port": 6443}}),
        )
        .await?;
    add("m").await?;
    run_vm(world, "m").await?;

    assert!(stall::<VSphereMachine>(world, &machine, "proxy").await?);
    world.delete::<VSphereMachine>(&machine).await?;
    world.until::<VSphereMachine>(&machine, Value::is_null).await?;
    assert!(world.read::<VirtualMachine>(&machine).await?.is_object());

    assert!(stall::<VSphereCluster>(world, &cluster, "proxy").await?);
    add("late").await?;
    let mut template = json!({"spec": {"template": {"spec": machine_spec()}}});
    template["spec"]["template"]["spec"]["gpus"] = 1.into();
    world.add::<VSphereMachineTemplate>(&world.key("t"), template).await?;
    world.event("t", "UnknownField").await?;
    world.audit().assert_settles(&world.account).await?;
    assert!(world.read::<VirtualMachine>(&world.key("late")).await?.is_null());
    recover::<VSphereCluster>(world, &cluster, "proxy").await?;
    world.until::<VirtualMachine>(&world.key("late"), Value::is_object).await?;

    // The management cluster stands in for the guest.
    let account = json!({"ref": {"name": "s"}, "rules": [], "targetNamespace": "a", "targetSecretName": "b", "expiry": "1h"});
    world.create::<ProviderServiceAccount>(&world.key("csi"), json!({"spec": account})).await?;
    world.publish_kubeconfig("s", &world.admin()).await?;
    assert!(
        world.event("csi", "UnknownField").await?["message"].to_string().contains("spec.expiry")
    );
    assert!(world.read::<ServiceAccount>(&world.key("csi")).await?.is_null());
    Ok(())
}
