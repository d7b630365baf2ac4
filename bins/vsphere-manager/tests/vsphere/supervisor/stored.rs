//! What an earlier release stored.

use corpus::stored::{Stored, recording, released};
use kube_manager_testkit::{Process, free_port};
use kube_manager_vsphere_api::supervisor::VSphereMachine;

use super::*;
use crate::{
    upgrade::{Upgraded, fixture},
    world::{Mode, RUNTIME},
};

#[test]
fn what_a_release_stored_opens_whole() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let world = &World::on(&Mode::Supervisor.plane().await?, &[Mode::Supervisor]).await?;
        let (stored, key) = (Stored::default().with("$NAMESPACE", &world.ns), world.key("m"));

        if let Some(release) = recording() {
            let _webhooks = world.install(Mode::Supervisor, &["--watch-filter=none"]).await?;
            let stored = stored.cluster("supervisor", world).await?;
            let mut command = released(&release, &world.command());
            let manager = Process::spawn(
                command.args(["--leader-elect=true", &format!("--webhook-port={}", free_port()?)]),
            )?;
            add_cluster(world, "c").await?;
            world.reaches::<VSphereCluster>(&world.key("c"), "Ready: True").await?;
            let mut spec = machine_spec();
            spec["volumes"] = json!([{"name": "etcd", "capacity": {"storage": "4Gi"}}]);
            world.add_machine::<VSphereMachine>(("c", "m"), json!({}), spec).await?;
            run_vm(world, "m").await?;
            world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
            manager.stop().await?;
            return stored.record().await;
        }

        let objects = fixture(world, Mode::Supervisor)?;
        let upgraded = Upgraded::from(world, Mode::Supervisor, stored, objects).await?;
        let manager = world.manager(&["--leader-elect=true"]).await?;
        let gained = [
            "VSphereMachine m /status/addresses",
            "VirtualMachine m /metadata/labels/cluster.x-k8s.io~1deployment-name",
        ];
        upgraded.assert_kept(world, &gained).await?;

        world
            .set_status::<VirtualMachine>(&key, json!({"network": {"primaryIP4": "192.0.2.9"}}))
            .await?;
        world
            .until::<VSphereMachine>(&key, |it| {
                it["status"]["addresses"][0]["address"] == "192.0.2.9"
            })
            .await?;
        world.delete::<VSphereMachine>(&key).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await?;
        assert!(world.read::<VirtualMachine>(&key).await?.is_null());
        world.delete::<VSphereCluster>(&world.key("c")).await?;
        world.until::<VSphereCluster>(&world.key("c"), Value::is_null).await?;
        manager.stop().await
    }))
}
