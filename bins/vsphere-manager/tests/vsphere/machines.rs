//! Govmomi mode's VSphereMachines. The VSphereVM is paused, and the tests play its controller.

use anyhow::Result;
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine},
    govmomi::{
        VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain, VSphereMachine, VSphereVM,
    },
    keys,
};
use serde_json::{Value, json};

use crate::{
    clusters::nowhere,
    world::{Mode, World, provisioned, reports, scenario, verdicts},
};

const UUID: &str = "42000000-0000-0000-0000-00000000abcd";

/// A Cluster whose VSphereCluster the manager leaves to someone else.
async fn add_cluster(world: &World, is_ready: bool) -> Result<()> {
    world
        .add_cluster::<VSphereCluster>("c", json!({"server": nowhere()?, "thumbprint": "AA"}))
        .await?;
    world
        .patch::<VSphereCluster>(
            &world.key("c"),
            json!({"metadata": {"annotations": {keys::MANAGED_BY: ""}}}),
        )
        .await?;
    if is_ready { world.provision("c").await } else { Ok(()) }
}

fn spec() -> Value {
    json!({"template": "t", "network": {"devices": [{"networkName": "own", "dhcp4": true}]}})
}

fn legacy_status(fields: Value) -> Value {
    json!({"deprecated": {"v1beta1": fields}})
}

async fn pause_vm(world: &World, name: &str) -> Result<Value> {
    let key = world.key(name);
    world.until::<VSphereVM>(&key, Value::is_object).await?;
    world
        .patch::<VSphereVM>(&key, json!({"metadata": {"annotations": {keys::PAUSED: ""}}}))
        .await?;
    world.audit().assert_settles(&world.account).await?;
    world.read::<VSphereVM>(&key).await
}

#[test]
fn a_machine_walks_its_reasons_to_a_vm_in_its_zone() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (name, zone) = ("workload-md-0-abcde", &world.ns);
        let (key, mut windows) = (world.key(name), spec());
        (windows["os"], windows["folder"]) = ("Windows".into(), "own".into());
        add_cluster(world, false).await?;
        let machine =
            json!({"spec": {"failureDomain": zone, "bootstrap": {"dataSecretName": null}}});
        world.add_machine::<VSphereMachine>(("c", name), machine, windows).await?;
        let _manager = world.manager(&[]).await?;
        let waits = async |reason: &str| {
            world.reaches::<VSphereMachine>(&key, &format!("Ready: {reason} (I)")).await
        };

        let waiting = waits("WaitingForClusterInfrastructure").await?;
        assert_eq!(waiting["metadata"]["finalizers"], json!([keys::finalizer::MACHINE]));
        world.provision("c").await?;
        waits("WaitingForControlPlaneAvailable").await?;
        let initialised = json!({"type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        world.set_status::<Cluster>(&world.key("c"), json!({"conditions": [initialised]})).await?;
        waits("WaitingForBootstrapData").await?;
        world
            .patch::<Machine>(&key, json!({"spec": {"bootstrap": {"dataSecretName": "data"}}}))
            .await?;
        waits("WaitingForDeploymentZone").await?;
        assert!(
            world.api::<VSphereVM>(&world.ns).list(&Default::default()).await?.items.is_empty()
        );

        let server = nowhere()?;
        let tag = json!({"name": "t", "tagCategory": "c", "type": "Datacenter"});
        let topology =
            json!({"datacenter": "east", "datastore": "fast", "networks": ["first", "second"]});
        world
            .create::<VSphereFailureDomain>(
                zone,
                json!({"spec": {"region": tag, "zone": tag, "topology": topology}}),
            )
            .await?;
        let placed = json!({"server": server, "failureDomain": zone, "placementConstraint": {"resourcePool": "pool"}});
        world.create::<VSphereDeploymentZone>(zone, json!({"spec": placed})).await?;

        let vm = world.until::<VSphereVM>(&world.key("workload-abcde"), Value::is_object).await?;
        let expected = json!({
            "template": "t", "os": "Windows", "thumbprint": "AA", "folder": "own",
            "server": server, "resourcePool": "pool", "datacenter": "east", "datastore": "fast",
            "network": {"devices": [{"networkName": "first", "dhcp4": true}, {"networkName": "second"}]},
            "bootstrapRef": {"name": "data"},
        });
        assert_eq!(vm["spec"], expected);
        assert_eq!(vm["metadata"]["ownerReferences"][0]["uid"], waiting["metadata"]["uid"]);
        assert_eq!(vm["metadata"]["labels"][keys::CLUSTER_NAME], "c");
        Ok(())
    })
}

#[test]
fn a_machine_reports_its_vm_never_gets_a_second_and_takes_it_along() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let key = world.key("m");
        add_cluster(world, true).await?;
        world.add_machine::<VSphereMachine>(("c", "m"), json!({}), spec()).await?;
        let _manager = world.manager(&[]).await?;
        assert_eq!(pause_vm(world, "m").await?["spec"]["os"], "Linux");

        let cloning = json!({"type": "Ready", "status": "False", "severity": "Info", "reason": "Cloning", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        world
            .set_status::<VSphereVM>(&key, legacy_status(json!({"conditions": [cloning]})))
            .await?;
        world.reaches::<VSphereMachine>(&key, "VMProvisioned: Cloning (I)").await?;

        world.patch::<VSphereVM>(&key, json!({"spec": {"biosUUID": UUID}})).await?;
        let network = json!([{"macAddr": "00:50:56:00:00:01", "ipAddrs": ["192.0.2.7"]}]);
        let status = json!({"ready": true, "host": "fe80::1%eth0", "addresses": ["192.0.2.7"], "network": network});
        world.set_status::<VSphereVM>(&key, status).await?;
        let machine = world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
        assert_eq!(machine["spec"]["providerID"], format!("vsphere://{UUID}"));
        let addresses = json!([{"type": "ExternalIP", "address": "192.0.2.7"}, {"type": "InternalDNS", "address": "m"}]);
        let status = &machine["status"];
        assert_eq!(
            json!([provisioned(&machine), status["addresses"], status["network"]]),
            json!([true, addresses, network])
        );
        assert_eq!(
            world.read::<Machine>(&key).await?["metadata"]["labels"][keys::ESXI_HOST],
            "fe80--1.ipv6-literal"
        );

        let off = json!({"type": "VMProvisioned", "status": "False", "severity": "Warning", "reason": "PoweringOnFailed", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        world.set_status::<VSphereVM>(&key, legacy_status(json!({"conditions": [off]}))).await?;
        let stopped = world.reaches::<VSphereMachine>(&key, "Ready: PoweringOnFailed (W)").await?;
        assert_eq!(provisioned(&stopped), true);

        let old = world.read::<VSphereVM>(&key).await?;
        world.delete::<VSphereVM>(&key).await?;
        world.patch::<VSphereVM>(&key, json!({"metadata": {"finalizers": null}})).await?;
        let is_new = |vm: &Value| vm.is_object() && vm["metadata"]["uid"] != old["metadata"]["uid"];
        assert_eq!(world.until::<VSphereVM>(&key, is_new).await?["spec"]["biosUUID"], UUID);

        pause_vm(world, "m").await?;
        world
            .patch::<VSphereVM>(&key, json!({"metadata": {"finalizers": ["example.com/slow"]}}))
            .await?;
        world.set_status::<VSphereVM>(&key, json!({"deprecated": null})).await?;
        world.delete::<Cluster>(&world.key("c")).await?;
        world.delete::<Machine>(&key).await?;
        world.delete::<VSphereMachine>(&key).await?;
        world.reaches::<VSphereMachine>(&key, "VMProvisioned: Deleting (I)").await?;
        assert!(world.read::<VSphereVM>(&key).await?["metadata"]["deletionTimestamp"].is_string());
        world.patch::<VSphereVM>(&key, json!({"metadata": {"finalizers": null}})).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await.map(drop)
    })
}

#[test]
fn a_vm_object_that_only_has_the_machines_name_is_left_alone() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let key = world.key("m");
        add_cluster(world, true).await?;
        let _manager = world.manager(&[]).await?;
        world.create::<VSphereVM>(&key, json!({"spec": spec()})).await?;
        let theirs = world.read::<VSphereVM>(&key).await?;
        world.add_machine::<VSphereMachine>(("c", "m"), json!({}), spec()).await?;
        let held = world.reaches::<VSphereMachine>(&key, "Ready: VMCreationFailed (W)").await?;
        assert!(held["status"].to_string().contains("is left alone"), "{held}");

        world.delete::<VSphereMachine>(&key).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await?;
        assert_eq!(world.read::<VSphereVM>(&key).await?, theirs);
        Ok(())
    })
}

#[test]
fn a_vms_failure_is_copied_and_stops_nothing() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let key = world.key("m");
        add_cluster(world, true).await?;
        world.add_machine::<VSphereMachine>(("c", "m"), json!({}), spec()).await?;
        let _manager = world.manager(&[]).await?;
        pause_vm(world, "m").await?;

        world
            .set_status::<VSphereVM>(
                &key,
                legacy_status(json!({"failureReason": "CreateError", "failureMessage": "why"})),
            )
            .await?;
        world
            .until::<VSphereMachine>(&key, |it| {
                it["status"]["deprecated"]["v1beta1"]["failureMessage"] == "why"
            })
            .await?;
        world.patch::<VSphereMachine>(&key, json!({"spec": {"powerOffMode": "soft"}})).await?;
        world.until::<VSphereVM>(&key, |it| it["spec"]["powerOffMode"] == "soft").await.map(drop)
    })
}

#[test]
fn paused_and_ownerless_machines_get_a_finalizer_and_foreign_ones_nothing() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        add_cluster(world, false).await?;
        for name in ["annotated", "foreign", "ownerless", "plain"] {
            world.add_machine::<VSphereMachine>(("c", name), json!({}), spec()).await?;
        }
        for (name, metadata) in [
            ("annotated", json!({"annotations": {keys::PAUSED: ""}})),
            ("foreign", json!({"labels": {keys::WATCH_FILTER: "another"}})),
            ("ownerless", json!({"ownerReferences": null})),
        ] {
            world.patch::<VSphereMachine>(&world.key(name), json!({"metadata": metadata})).await?;
        }
        world.patch::<Cluster>(&world.key("c"), json!({"spec": {"paused": true}})).await?;
        let audit = world.audit();
        let _manager = world.manager(&[]).await?;
        world
            .until::<VSphereMachine>(&world.key("plain"), |it| reports(it, "Paused=True/Paused"))
            .await?;
        audit.assert_settles(&world.account).await?;
        for name in ["annotated", "plain", "ownerless"] {
            let held = world.read::<VSphereMachine>(&world.key(name)).await?;
            assert_eq!(held["metadata"]["finalizers"], json!([keys::finalizer::MACHINE]));
            let expected = Vec::from_iter((name != "ownerless").then_some("Paused=True/Paused"));
            assert_eq!(verdicts(&held["status"]["conditions"]), expected);
            assert!(held["status"]["deprecated"].is_null(), "{held}");
        }
        assert!(!audit.writes(&world.account).await?.iter().any(|it| it.name == "foreign"));
        let audit = world.audit();

        world.patch::<Cluster>(&world.key("c"), json!({"spec": {"paused": false}})).await?;
        world
            .reaches::<VSphereMachine>(
                &world.key("plain"),
                "Ready: WaitingForClusterInfrastructure (I)",
            )
            .await?;
        world.audit().assert_settles(&world.account).await?;
        let writes = audit.writes(&world.account).await?;
        assert!(writes.iter().all(|it| it.name == "plain"), "{writes:?}");

        world.delete::<VSphereMachine>(&world.key("ownerless")).await?;
        world.until::<VSphereMachine>(&world.key("ownerless"), Value::is_null).await.map(drop)
    })
}
