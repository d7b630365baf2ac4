//! Crashes, failed tasks, lost VMs and dead servers.

use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use kube_manager_testkit::Signal;
use kube_manager_vsphere_api::{capi::Machine, keys};

use super::*;
use crate::{
    clusters::nowhere,
    world::{Manager, Mode, condition, scenario},
};

async fn kill(manager: Manager) -> Result<()> {
    manager.process.signal(Signal::Kill)?;
    manager.process.wait_exit().await.map(drop)
}

#[test]
#[ignore = "needs go"]
fn a_crash_during_the_clone_leaves_one_vm_and_a_restart_changes_nothing() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let simulator = vcenter(world).await?;
        simulator.set(Switch::HoldClones, true).await?;
        add(world, "saved", json!({})).await?;
        let manager = world.manager(&[]).await?;
        let has_task = |it: &Value| it["status"]["taskRef"].is_string();
        let saved = world.until::<VSphereVM>(&world.key("saved"), has_task).await?;
        assert_eq!(condition(&saved, "Ready"), "Ready: Cloning (I)");

        // vCenter starts this clone, and the manager dies before it learns of the task.
        simulator.set(Switch::HoldCloneResponses, true).await?;
        add(world, "unsaved", json!({})).await?;
        until_called(&simulator, "CloneVM_Task", 2).await?;
        kill(manager).await?;
        assert!(!has_task(&world.read::<VSphereVM>(&world.key("unsaved")).await?));
        simulator.set(Switch::HoldCloneResponses, false).await?;

        // Nor is a task that cannot be read taken for none.
        simulator.set(Switch::RefuseTaskReads, true).await?;
        let manager = world.manager(&[]).await?;
        manager.process.wait_for_log("503 Service Unavailable").await?;
        simulator.set(Switch::RefuseTaskReads, false).await?;
        manager.process.wait_for_log("may be an unrecorded clone").await?;
        let resumed = world.read::<VSphereVM>(&world.key("saved")).await?;
        assert_eq!(resumed["status"]["taskRef"], saved["status"]["taskRef"]);
        simulator.set(Switch::HoldClones, false).await?;
        for name in ["saved", "unsaved"] {
            world.reaches::<VSphereMachine>(&world.key(name), "Ready: True").await?;
        }
        let tasks = json!({"CloneVM_Task": 2, "ReconfigVM_Task": 2, "PowerOnVM_Task": 2});
        assert_eq!(json!(simulator.tasks().await?), tasks);
        world.audit().assert_settles(&world.account).await?;

        let audit = world.audit();
        manager.stop().await?;
        let looks = calls(&simulator, "FindByUuid").await?;
        let manager = world.manager(&["--sync-period=1s"]).await?;
        until_called(&simulator, "FindByUuid", looks + 6).await?;
        manager.stop().await?;
        audit.expect_stopped().assert_no_writes(&world.account).await?;
        assert_eq!(json!(simulator.tasks().await?), tasks);
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn a_lost_vm_is_not_replaced_and_a_failed_task_is_retried_in_its_time() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, key) = (vcenter(world).await?, world.key("m"));
        simulator.fail_next("CloneVM_Task").await?;
        simulator.fail_next("PowerOnVM_Task").await?;
        add(world, "m", json!({})).await?;
        let manager = world.manager(&[]).await?;

        for (method, why) in
            [("CloneVM_Task", "the datastore is full"), ("PowerOnVM_Task", "no host has room")]
        {
            let failed = |it: &Value| legacy(it)[0]["message"] == why;
            let failed = world.until::<VSphereVM>(&key, failed).await?;
            assert_eq!(condition(&failed, "VMProvisioned"), "VMProvisioned: TaskFailure (I)");
            let retry: Timestamp = failed["status"]["retryAfter"].as_str().unwrap().parse()?;
            let since = legacy(&failed)[0]["lastTransitionTime"].as_str().unwrap();
            assert!((30..=60).contains(&retry.duration_since(since.parse()?).as_secs()));

            // Brought forward, so that the test need not wait the minute.
            let soon = Timestamp::from_second(Timestamp::now().as_second() + 3)?;
            assert_eq!(calls(&simulator, method).await?, 1);
            world.set_status::<VSphereVM>(&key, json!({"retryAfter": soon.to_string()})).await?;
            until_called(&simulator, method, 2).await?;
            assert!(Timestamp::now() >= soon);
        }
        let ready = reaches(world, "m", "Ready: True").await?;
        assert_eq!(
            [&ready["status"]["taskRef"], &ready["status"]["retryAfter"]],
            [&Value::Null; 2]
        );

        world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
        // A running manager could power the VM on again between its stop and its removal.
        manager.stop().await?;
        simulator.destroy("m").await?;
        let _manager = world.manager(&[]).await?;
        let lost = "Ready: NotFoundByBIOSUUID (W)";
        assert_ne!(reaches(world, "m", lost).await?["status"]["ready"], true);
        let machine = world.reaches::<VSphereMachine>(&key, lost).await?;
        assert!(reports(&machine, "Ready=False/NotReady") && provisioned(&machine) == true);
        until_called(&simulator, "FindByUuid", calls(&simulator, "FindByUuid").await? + 2).await?;
        assert_eq!(calls(&simulator, "CloneVM_Task").await?, 2);

        world.delete::<VSphereMachine>(&key).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await.map(drop)
    })
}

#[test]
fn an_unreachable_vcenter_is_reported_unless_the_vm_is_not_ours_to_touch() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let server = nowhere()?;
        write_credentials(world, PASSWORD, &server)?;
        let vm = json!({"spec": spec(json!({"server": server}))});
        let with = |metadata: Value| json!({"metadata": metadata, "spec": vm["spec"]});
        world.create::<Cluster>(&world.key("c"), json!({"spec": {"paused": true}})).await?;
        let filtered = world.create::<VSphereVM>(&world.key("filtered"), vm.clone()).await?;
        for (name, metadata) in [
            ("paused", json!({"annotations": {keys::PAUSED: ""}})),
            ("held", json!({"labels": {keys::CLUSTER_NAME: "c"}})),
        ] {
            world.add::<VSphereVM>(&world.key(name), with(metadata)).await?;
        }
        world.add::<VSphereVM>(&world.key("m"), vm.clone()).await?;
        let _manager = world.manager(&[]).await?;

        let failed = reaches(world, "m", "VCenterAvailable: VCenterUnreachable (E)").await?;
        assert_eq!(condition(&failed, "Ready"), "Ready: VCenterUnreachable (E)");
        world.audit().assert_settles(&world.account).await?;
        assert_eq!(world.read::<VSphereVM>(&world.key("filtered")).await?, filtered);
        for name in ["paused", "held"] {
            let held = world.read::<VSphereVM>(&world.key(name)).await?;
            assert_eq!(held["metadata"]["finalizers"], json!([keys::finalizer::VM]));
            assert!(reports(&held, "Paused=True/Paused") && legacy(&held).is_null(), "{held}");
        }
        // Nothing was asked of vCenter, so a wrong server does not hold it.
        world.delete::<VSphereVM>(&world.key("m")).await?;
        world.until::<VSphereVM>(&world.key("m"), Value::is_null).await?;
        world.patch::<Cluster>(&world.key("c"), json!({"spec": {"paused": false}})).await?;
        reaches(world, "held", "Ready: VCenterUnreachable (E)").await.map(drop)
    })
}

#[test]
#[ignore = "needs go"]
fn a_hanging_vcenter_holds_only_its_own_workers() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (well, hanging) = (vcenter(world).await?, Simulator::start().await?);
        write_credentials(world, PASSWORD, &[well.server(), hanging.server()].join(","))?;
        hanging.set(Switch::HoldCloneResponses, true).await?;
        world.add_cluster::<VSphereCluster>("h", at(&hanging)).await?;
        world.provision("h").await?;
        for name in ["a", "b", "c"] {
            world.add_machine::<VSphereMachine>(("h", name), json!({}), spec(json!({}))).await?;
        }
        let _manager = world.manager(&["--vspherevm-concurrency=1"]).await?;
        until_called(&hanging, "CloneVM_Task", 1).await?;

        add(world, "m", json!({})).await?;
        reaches(world, "m", "Ready: True").await?;
        // One at a time, the others would have had their turn first.
        assert!(calls(&hanging, "CloneVM_Task").await? < 3);
        hanging.set(Switch::HoldCloneResponses, false).await?;
        until_called(&hanging, "PowerOnVM_Task", 3).await
    })
}

#[test]
#[ignore = "needs go"]
fn a_bad_spec_is_named_and_another_objects_vm_is_not_taken() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let simulator = vcenter(world).await?;
        let cases = [
            ("template", json!({"template": "<none>"}), "there is no VM \"<none>\""),
            ("folder", json!({"folder": "none"}), "there is no folder \"none\""),
            ("pool", json!({"resourcePool": null}), "2 objects match the resource pool"),
            ("disk", json!({"diskGiB": 1}), "cannot shrink"),
            ("more", json!({"additionalDisksGiB": [5]}), "additionalDisksGiB[0] resizes a disk"),
            ("snapshot", json!({"snapshot": "none"}), "the template has no snapshot \"none\""),
        ];
        for (name, extra, _) in &cases {
            add(world, name, extra.clone()).await?;
        }
        add(world, "m", json!({})).await?;
        let admin = json!({"spec": {"bootstrap": {"dataSecretName": "c-kubeconfig"}}});
        world.add_machine::<VSphereMachine>(("c", "admin"), admin, spec(json!({}))).await?;
        let _manager = world.manager(&[]).await?;
        for (name, _, why) in cases.into_iter().chain([("admin", json!({}), "is a kubeconfig")]) {
            let failed = reaches(world, name, "Ready: CloningFailed (W)").await?;
            let message = legacy(&failed)[0]["message"].as_str().unwrap();
            assert!(message.contains(why), "{message}");
        }
        reaches(world, "m", "Ready: True").await?;

        let other = World::on(world, &[Mode::Govmomi]).await?;
        fs::copy(
            world.files.path().join("credentials.yaml"),
            other.files.path().join("credentials.yaml"),
        )?;
        other.add_cluster::<VSphereCluster>("c", at(&simulator)).await?;
        other.provision("c").await?;
        add(&other, "m", json!({})).await?;
        let id = async |name| {
            let uuid = simulated(&simulator, name).await?.bios_uuid;
            anyhow::Ok(json!({"providerID": format!("vsphere://{}", uuid)}))
        };
        add(&other, "claimant", id(TEMPLATE).await?).await?;
        let _other_manager = other.manager(&[]).await?;
        let remove = async |name| {
            let refused = reaches(&other, name, "Ready: CloningFailed (W)").await?;
            assert!(refused["status"].to_string().contains("kube-manager.owner="), "{refused}");
            other.delete::<VSphereMachine>(&other.key(name)).await?;
            other.until::<VSphereMachine>(&other.key(name), Value::is_null).await
        };
        remove("claimant").await?;
        remove("m").await?;
        // With both its name and its BIOS UUID, while the object that it was made for is there.
        other.delete::<Machine>(&other.key("m")).await?;
        other.delete::<Secret>(&other.key("m-bootstrap")).await?;
        add(&other, "m", id("m").await?).await?;
        remove("m").await?;
        assert!(simulated(&simulator, TEMPLATE).await?.on);
        assert!(simulated(&simulator, "m").await?.on);
        assert_eq!(calls(&simulator, "CloneVM_Task").await?, 1);
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn a_moved_vm_is_found_again_and_vcenter_can_hand_one_over() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        // The simulator gives VMs of one name one BIOS UUID, so no other scenario may use this.
        let (simulator, key) = (vcenter(world).await?, world.key("moved"));
        add(world, "moved", json!({})).await?;
        let owner = json!({"customVMXKeys": {"kube-manager.owner": world.key("heir")}});
        add(world, "given", owner).await?;
        let manager = world.manager(&[]).await?;
        let before = reaches(world, "moved", "Ready: True").await?;
        let given = world.reaches::<VSphereMachine>(&world.key("given"), "Ready: True").await?;
        world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
        manager.stop().await?;

        world.patch::<VSphereVM>(&key, json!({"metadata": {"finalizers": null}})).await?;
        world.delete::<VSphereVM>(&key).await?;
        let pause = json!({"metadata": {"annotations": {keys::PAUSED: ""}}});
        world.patch::<VSphereVM>(&world.key("given"), pause).await?;
        add(world, "heir", json!({"providerID": given["spec"]["providerID"]})).await?;
        let _manager = world.manager(&[]).await?;
        let after = reaches(world, "moved", "Ready: True").await?;
        assert_ne!(after["metadata"]["uid"], before["metadata"]["uid"]);
        assert_eq!(after["status"]["vmRef"], before["status"]["vmRef"]);
        reaches(world, "heir", "Ready: True").await?;
        assert_eq!(calls(&simulator, "CloneVM_Task").await?, 2);
        Ok(())
    })
}
