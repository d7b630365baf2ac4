//! What an earlier release stored, and what a later one may ask for.

use corpus::stored::{Stored, recording, released};
use kube_manager_testkit::{ControlPlane, Process, free_port};
use kube_manager_vsphere_api::{
    crds,
    govmomi::{VSphereDeploymentZone, VSphereFailureDomain},
};

use super::*;
use crate::{
    clusters::nowhere,
    stalls::install_newer,
    upgrade::{Upgraded, fixture},
    world::{Mode, RUNTIME},
};

#[test]
#[ignore = "needs go"]
fn what_a_release_stored_opens_whole() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let (plane, _webhooks) = &World::start(Mode::Govmomi).await?;
        let first = &World::on(plane, &[Mode::Govmomi]).await?;
        let flags = ["--leader-elect=true".into(), format!("--webhook-port={}", free_port()?)];

        // A fixture cannot hold the VM. So one is cloned in each run, and stands for the recorded one.
        let stored = Stored::default().cluster("govmomi", first).await?;
        let (simulator, mut command) = (vcenter(first).await?, first.command());
        command.args(flags);
        let mut command = recording().map(|it| released(&it, &command)).unwrap_or(command);
        let manager = Process::spawn(&mut command)?;
        add(first, "m", json!({})).await?;
        first.reaches::<VSphereMachine>(&first.key("m"), "Ready: True").await?;
        first.reaches::<VSphereCluster>(&first.key("c"), "Ready: True").await?;
        manager.stop().await?;
        let vm = first.read::<VSphereVM>(&first.key("m")).await?;
        let facts = |stored: Stored, world: &World| {
            let text = |pointer| vm.pointer(pointer).and_then(Value::as_str).unwrap();
            (stored.with("$NAMESPACE", &world.ns).with("$SERVER", simulator.server()))
                .with("$THUMBPRINT", simulator.thumbprint())
                .with("$BIOS_UUID", text("/spec/biosUUID"))
                .with("$VM", text("/status/vmRef"))
                .with("$HOST", text("/status/host"))
                .with("$MAC", text("/status/network/0/macAddr"))
                .with("$ADDRESS", text("/status/addresses/0"))
        };
        if recording().is_some() {
            return facts(stored, first).record().await;
        }

        let world = &World::on(&Mode::Govmomi.plane().await?, &[Mode::Govmomi]).await?;
        write_credentials(world, PASSWORD, simulator.server())?;
        let stored = facts(Stored::default(), world);
        let upgraded =
            Upgraded::from(world, Mode::Govmomi, stored, fixture(world, Mode::Govmomi)?).await?;
        let manager = world.manager(&["--leader-elect=true"]).await?;
        // The recording met no webhook.
        upgraded.assert_kept(world, &["VSphereVM m /spec/os"]).await?;
        assert_eq!(calls(&simulator, "CloneVM_Task").await?, 1);

        let key = world.key("m");
        world.patch::<VSphereMachine>(&key, json!({"spec": {"powerOffMode": "trySoft"}})).await?;
        world.until::<VSphereVM>(&key, |it| it["spec"]["powerOffMode"] == "trySoft").await?;
        world.delete::<VSphereMachine>(&key).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await?;
        assert!(simulator.vm("m").await?.is_none());
        world.delete::<VSphereCluster>(&world.key("c")).await?;
        world.until::<VSphereCluster>(&world.key("c"), Value::is_null).await?;
        manager.stop().await
    }))
}

#[test]
fn a_machine_with_a_field_that_we_cannot_give_it_gets_no_vm() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let plane = ControlPlane::start().await?;
        plane.install_crds(crds::cluster_api_stand_ins()).await?;
        install_newer(&plane, crds::govmomi()).await?;
        let world = &World::on(&plane, &[Mode::Govmomi]).await?;
        world.add_cluster::<VSphereCluster>("c", json!({"server": nowhere()?})).await?;
        world.provision("c").await?;
        world.add_cluster::<VSphereCluster>("paused", json!({"server": nowhere()?})).await?;
        world.patch::<Cluster>(&world.key("paused"), json!({"spec": {"paused": true}})).await?;
        let encrypted = json!({"vTPM": true});
        world
            .add_machine::<VSphereMachine>(("paused", "idle"), json!({}), spec(encrypted.clone()))
            .await?;
        let manager = world.manager(&[]).await?;

        let disks = json!({"dataDisks": [{"name": "data", "sizeGiB": 5, "shared": true}]});
        for (name, extra, field) in [("disks", disks, "dataDisks"), ("key", encrypted, "vTPM")] {
            let key = world.key(name);
            add(world, name, extra.clone()).await?;
            world.reaches::<VSphereMachine>(&key, "Ready: UnknownField (E)").await?;
            let event = world.event(name, "UnknownField").await?;
            assert!(event["message"].to_string().contains(&format!("spec.{field}")), "{event}");
            assert!(world.read::<VSphereVM>(&key).await?.is_null());

            world.patch::<VSphereMachine>(&key, json!({"spec": {field: null}})).await?;
            world.until::<VSphereVM>(&key, Value::is_object).await?;
            let recovered = world.read::<VSphereMachine>(&key).await?;
            assert!(!recovered["status"].to_string().contains("UnknownField"), "{recovered}");
        }

        let tag = json!({"name": "t", "tagCategory": "c", "type": "Datacenter"});
        let topology = json!({"datacenter": "east", "stretched": true});
        let domain = json!({"spec": {"region": tag, "zone": tag, "topology": topology}});
        world.add::<VSphereFailureDomain>("east", domain).await?;
        let zone = json!({"server": nowhere()?, "failureDomain": "east"});
        world.add::<VSphereDeploymentZone>("east", json!({"spec": zone})).await?;
        world
            .reaches::<VSphereDeploymentZone>("east", "Ready: FailureDomainNotUnderstood (E)")
            .await?;
        let placed = json!({"spec": {"failureDomain": "east"}});
        world.add_machine::<VSphereMachine>(("c", "zoned"), placed, spec(json!({}))).await?;
        let key = world.key("zoned");
        let waiting =
            world.reaches::<VSphereMachine>(&key, "Ready: WaitingForDeploymentZone (I)").await?;
        assert!(waiting["status"].to_string().contains("spec.topology.stretched"));
        assert!(world.read::<VSphereVM>(&key).await?.is_null());
        let idle = world.read::<VSphereMachine>(&world.key("idle")).await?;
        assert!(!idle["status"].to_string().contains("UnknownField"), "{idle}");
        manager.stop().await
    }))
}
