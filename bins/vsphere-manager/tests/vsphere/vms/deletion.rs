//! From a running VM to nothing.

use k8s_openapi::{
    api::core::v1::{Node, Secret},
    jiff::Timestamp,
};
use kube_manager_testkit::{ControlPlane, FaultProxy, http_get, metric};
use kube_manager_vsphere_api::capi::Machine;

use super::*;
use crate::world::{Mode, scenario};

async fn delete(world: &World, name: &str) -> Result<()> {
    world.delete::<VSphereMachine>(&world.key(name)).await
}

async fn is_gone(world: &World, simulator: &Simulator, name: &str) -> Result<()> {
    world.until::<VSphereVM>(&world.key(name), Value::is_null).await?;
    ensure!(simulator.vm(name).await?.is_none(), "the VM {name} is left");
    Ok(())
}

#[test]
#[ignore = "needs go"]
fn deletion_takes_the_vm_its_claims_and_its_node_and_a_stop_logs_out() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, workload) = (vcenter(world).await?, ControlPlane::shared().await?);
        let (proxy, admin) = (FaultProxy::start(&workload)?, workload.admin());
        let secret = json!({
            "metadata": {"labels": {kube_manager_vsphere_api::keys::CLUSTER_NAME: "c"}},
            "stringData": {"value": fs::read_to_string(proxy.kubeconfig(&admin)?)?},
        });
        world
            .create::<k8s_openapi::api::core::v1::Secret>(&world.key("c-kubeconfig"), secret)
            .await?;
        let names = ["s16-pooled", "s16-stranded"];
        add(world, names[0], from_pool()).await?;
        add(world, names[1], json!({})).await?;
        let manager = world.manager(&[]).await?;
        bind(world, "s16-pooled-0-0", "192.0.2.1").await?;
        for name in names {
            workload.create::<Node>(name, json!({})).await?;
            reaches(world, name, "Ready: True").await?;
        }
        manager.process.wait_for_log("connected").await?;
        eventually("the connection's series", async || {
            let page = http_get(&format!("http://{}/metrics", manager.diagnostics)).await?;
            let labels = [("cluster_name", "c"), ("cluster_namespace", &*world.ns)];
            ensure!(metric(page.body(), "capi_cluster_cache_connection_up", &labels)? == 1.0);
            Ok(())
        })
        .await?;

        delete(world, names[0]).await?;
        is_gone(world, &simulator, names[0]).await?;
        assert_eq!(workload.read::<Node>(names[0]).await?, Value::Null);
        let claim = world.read::<IPAddressClaim>(&world.key("s16-pooled-0-0")).await?;
        assert!(claim.is_object() && claim["metadata"]["finalizers"].is_null(), "{claim}");

        proxy.black_hole_all();
        delete(world, names[1]).await?;
        is_gone(world, &simulator, names[1]).await?;
        assert!(workload.read::<Node>(names[1]).await?.is_object());
        let tasks = simulator.tasks().await?;
        assert_eq!((tasks["PowerOffVM_Task"], tasks["Destroy_Task"]), (2, 2));

        assert_eq!(simulator.sessions().await?, (1, 1));
        manager.stop().await?;
        assert_eq!(simulator.sessions().await?, (0, 0));
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn an_unrelated_vm_of_a_machines_name_is_neither_adopted_nor_destroyed() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let simulator = vcenter(world).await?;
        let manager = world.manager(&[]).await?;
        add(world, "m", json!({})).await?;
        reaches(world, "m", "Ready: True").await?;
        manager.process.stop().await?;
        // Its objects go without a clean-up, so that the VM is now nobody's.
        let (key, released) = (world.key("m"), json!({"metadata": {"finalizers": null}}));
        world.patch::<VSphereVM>(&key, released.clone()).await?;
        world.patch::<VSphereMachine>(&key, released).await?;
        world.delete::<VSphereVM>(&key).await?;
        world.delete::<VSphereMachine>(&key).await?;
        world.delete::<Machine>(&key).await?;
        world.delete::<Secret>(&world.key("m-bootstrap")).await?;
        let _manager = world.manager(&[]).await?;
        let before = simulated(&simulator, "m").await?;

        add(world, "m", json!({})).await?;
        let refused = reaches(world, "m", "Ready: CloningFailed (W)").await?;
        assert!(
            refused["status"].to_string().contains("was not made for this object"),
            "{refused}"
        );
        delete(world, "m").await?;
        world.until::<VSphereVM>(&world.key("m"), Value::is_null).await?;

        let after = simulated(&simulator, "m").await?;
        assert_eq!((after.on, after.instance_uuid), (true, before.instance_uuid));
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn disks_that_were_attached_later_outlive_the_vm() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        const RETIRED: &str = "DC0_C0_RP0_VM1";
        let simulator = vcenter(world).await?;
        simulator.attach_disk(TEMPLATE, &format!("[LocalDS_0] {TEMPLATE}/second.vmdk"), "").await?;
        let _manager = world.manager(&[]).await?;
        for (name, template) in [("m", TEMPLATE), ("orphan", RETIRED), ("saved", TEMPLATE)] {
            add(world, name, json!({"template": template})).await?;
            reaches(world, name, "Ready: True").await?;
            simulator.attach_disk(name, &format!("[LocalDS_0] {name}/csi.vmdk"), name).await?;
            simulator.attach_disk(name, &format!("[LocalDS_0] {name}-volume.vmdk"), "").await?;
            simulator.attach_disk(name, &format!("[LocalDS_0] {name}/by-hand.vmdk"), "").await?;
        }
        simulator.destroy(RETIRED).await?;
        simulator.snapshot("saved").await?;

        delete(world, "saved").await?;
        let held = reaches(world, "saved", "Ready: DeletionFailed (W)").await?;
        assert!(held["status"].to_string().contains("snapshots may hold"), "{held}");
        for name in ["m", "orphan"] {
            delete(world, name).await?;
            is_gone(world, &simulator, name).await?;
        }
        let own = ["m/m.vmdk", "m/m_1.vmdk", "orphan/orphan.vmdk"];
        assert_eq!(simulator.deleted_disks().await?, own.map(|it| format!("[LocalDS_0] {it}")));
        let event = world.event("m", "DetachingDisks").await?;
        assert!(event["message"].to_string().contains("m/by-hand.vmdk"), "{event}");
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn a_guest_is_asked_once_and_only_try_soft_gives_up() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let simulator = vcenter(world).await?;
        simulator.set(Switch::IgnoreShutdowns, true).await?;
        add(world, "soft", json!({"powerOffMode": "soft"})).await?;
        add(world, "try", json!({"powerOffMode": "trySoft", "guestSoftPowerOffTimeoutSeconds": 2}))
            .await?;
        let _manager = world.manager(&[]).await?;
        for name in ["soft", "try"] {
            reaches(world, name, "Ready: True").await?;
            delete(world, name).await?;
        }
        reaches(world, "soft", "GuestSoftPowerOffSucceeded: GuestSoftPowerOffInProgress (I)")
            .await?;
        is_gone(world, &simulator, "try").await?;
        assert!(simulated(&simulator, "soft").await?.on);

        simulator.power_off("soft").await?;
        // It may be gone by now.
        let _ = nudge(world, "soft").await;
        is_gone(world, &simulator, "soft").await?;
        assert_eq!(calls(&simulator, "ShutdownGuest").await?, 2);
        assert_eq!(calls(&simulator, "PowerOffVM_Task").await?, 1);
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn a_vm_is_destroyed_without_its_machine_and_after_a_crash_during_its_clone() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, key) = (vcenter(world).await?, world.key("m"));
        simulator.set(Switch::HoldClones, true).await?;
        simulator.set(Switch::HoldCloneResponses, true).await?;
        add(world, "m", json!({})).await?;
        let manager = world.manager(&[]).await?;
        until_called(&simulator, "CloneVM_Task", 1).await?;
        drop(manager);

        world.patch::<VSphereMachine>(&key, json!({"metadata": {"finalizers": null}})).await?;
        delete(world, "m").await?;
        world.delete::<VSphereVM>(&key).await?;
        let _manager = world.manager(&[]).await?;
        reaches(world, "m", "Ready: Deleting (I)").await?;
        simulator.set(Switch::HoldClones, false).await?;
        is_gone(world, &simulator, "m").await?;
        assert_eq!(json!(simulator.tasks().await?), json!({"CloneVM_Task": 1, "Destroy_Task": 1}));
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn try_soft_without_a_timeout_gives_the_guest_five_minutes() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, key) = (vcenter(world).await?, world.key("m"));
        simulator.set(Switch::IgnoreShutdowns, true).await?;
        add(world, "m", json!({"powerOffMode": "trySoft"})).await?;
        let _manager = world.manager(&[]).await?;
        reaches(world, "m", "Ready: True").await?;
        delete(world, "m").await?;
        // The clock is the condition's, which is put back so that the test need not wait.
        let pass = async |minutes: i64| {
            let is_asked = |it: &Value| reports(it, "GuestSoftPowerOffSucceeded=False/InProgress");
            let mut all =
                world.until::<VSphereVM>(&key, is_asked).await?["status"]["conditions"].take();
            let then = Timestamp::from_second(Timestamp::now().as_second() - 60 * minutes)?;
            for condition in all.as_array_mut().unwrap() {
                condition["lastTransitionTime"] = then.to_string().into();
            }
            world.set_status::<VSphereVM>(&key, json!({"conditions": all})).await
        };

        pass(2).await?;
        let looks = calls(&simulator, "FindByUuid").await?;
        nudge(world, "m").await?;
        until_called(&simulator, "FindByUuid", looks + 1).await?;
        world.audit().assert_settles(&world.account).await?;
        assert!(simulated(&simulator, "m").await?.on);
        pass(5).await?;
        // It may be gone by now.
        let _ = nudge(world, "m").await;
        is_gone(world, &simulator, "m").await
    })
}
