//! What an earlier release stored.

use corpus::stored::{Stored, recording, released};
use kube_manager_testkit::{ControlPlane, Process, free_port};
use kube_manager_vsphere_api::supervisor::VSphereMachine;

use super::*;
use crate::world::{Mode, RUNTIME};

#[test]
fn what_a_release_stored_opens_whole() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let plane = ControlPlane::start().await?;
        Mode::Supervisor.install(&plane).await?;
        let world = &World::on(&plane, &[Mode::Supervisor]).await?;
        let stored = Stored::default().with("$NAMESPACE", &world.ns);
        let (mut stored, key) = (stored.cluster("supervisor", &plane).await?, world.key("m"));

        if let Some(release) = recording() {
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

        stored.load().await?;
        let manager = world.manager(&["--leader-elect=true"]).await?;
        passes(&manager, &["vspherecluster", "vspheremachine"]).await?;
        stored.assert_whole(&["Lease /spec"]).await?;

        world
            .set_status::<VirtualMachine>(&key, json!({"network": {"primaryIP4": "192.0.2.9"}}))
            .await?;
        world.until::<VSphereMachine>(&key, |it| it["status"]["vmIp"] == "192.0.2.9").await?;
        world.delete::<VSphereMachine>(&key).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await?;
        assert!(world.read::<VirtualMachine>(&key).await?.is_null());
        world.delete::<VSphereCluster>(&world.key("c")).await?;
        world.until::<VSphereCluster>(&world.key("c"), Value::is_null).await?;
        manager.stop().await
    }))
}
