//! Every call, once.

use std::time::Duration;

use anyhow::{Context, Result};
use kube_manager_vsphere_controllers::vcenter::{
    CloneSpec, Config, ErrorKind, Kind, MoRef, PciDevice, PowerState, Session, TaskState,
};
use kube_manager_vsphere_simulator::{POOL, Simulator, Switch, TEMPLATE};

use crate::connect;

async fn succeeds(session: &Session, task: String) -> Result<()> {
    assert_eq!(session.await_task(&task, Duration::from_secs(60)).await?, TaskState::Succeeded);
    Ok(())
}

#[tokio::test]
#[ignore = "needs go"]
async fn a_vm_is_cloned_changed_run_and_destroyed() -> Result<()> {
    const UUID: &str = "6f0c7a52-0000-4000-8000-000000000001";
    let (simulator, session, dc) = connect().await?;
    simulator.snapshot(TEMPLATE).await?;
    let template = session.vm(&session.find(&dc, Kind::Vm, TEMPLATE).await?).await?;
    assert_eq!(template.snapshots[0].path, "base");

    let mut spec = CloneSpec {
        name: "one".into(),
        folder: session.find(&dc, Kind::Folder, "").await?,
        pool: session.find(&dc, Kind::ResourcePool, POOL).await?,
        datastore: session.find(&dc, Kind::Datastore, "").await?,
        snapshot: template.current_snapshot.clone(),
        disks: template.disks.clone(),
        config: Config::default(),
    };
    let config = &mut spec.config;
    config.instance_uuid = Some(UUID.into());
    (config.cpus, config.cores_per_socket, config.memory_mib) = (Some(4), Some(2), Some(512));
    (config.enable_disk_uuids, config.lock_memory, config.remove_vapp_config) = (true, true, true);
    config.resize_disks = vec![(template.disks[0].clone(), 20 << 20)];
    config.remove_nics = template.nics.clone();
    for (name, mac) in [("VM Network", "00:50:56:00:00:01"), ("DC0_DVPG0", ""), ("DC0_NSX0", "")] {
        config.add_nics.push((session.network(&dc, name).await?, mac.into()));
    }
    config.extra_config.insert("guestinfo.text".into(), "<a> & b".into());

    simulator.set(Switch::HoldClones, true).await?;
    let task = session.clone_vm(&template.id, &spec).await?;
    assert_eq!(session.task(&task).await?, TaskState::Running);
    assert_eq!(session.running_on(&template.id).await?, [&*task]);
    assert_eq!(session.still_running(&["task-0".into(), task.clone()]).await?, [&*task]);
    simulator.set(Switch::HoldClones, false).await?;
    succeeds(&session, task).await?;
    assert_eq!(session.task("task-0").await?, TaskState::Forgotten);

    let id = session.vm_by_uuid(&dc, UUID, true).await?.context("no clone")?;
    let policy = session.storage_policy("vSAN Default Storage Policy").await?;
    let (vm_needs_it, disks) =
        session.without_policy(&policy, &id, &session.vm(&id).await?.disks).await?;
    assert_eq!((vm_needs_it, disks.len()), (true, 1));
    let mut config = Config { policy: Some(policy.clone()), ..Config::default() };
    config.disk_policies = vec![(disks[0].clone(), policy)];
    let dynamic = PciDevice::Dynamic { vendor: 4318, device: 7864, label: "left".into() };
    config.add_pci_devices = vec![PciDevice::Vgpu("grid".into()), dynamic];
    succeeds(&session, session.reconfigure(&id, &config).await?).await?;
    succeeds(&session, session.upgrade(&id, "vmx-17").await?).await?;
    succeeds(&session, session.power_on(&id).await?).await?;
    simulator.give_addresses("one", &["10.0.0.5"]).await?;

    let vm = session.vm(&id).await?;
    assert_eq!((vm.power, &*vm.hardware_version), (PowerState::On, "vmx-17"));
    assert_eq!((vm.nics.len(), &*vm.nics[0].mac), (3, "00:50:56:00:00:01"));
    assert_eq!((vm.disks[0].capacity_kib, vm.can_shut_down), (20 << 20, true));
    assert_eq!(vm.pci_devices, config.add_pci_devices);
    assert_eq!(vm.extra_config["guestinfo.text"], "<a> & b");
    assert_eq!(session.guest_nics(std::slice::from_ref(&id)).await?[&id][0].ip_addrs, ["10.0.0.5"]);
    assert_eq!(session.vm_by_uuid(&dc, &vm.bios_uuid, false).await?.as_ref(), Some(&id));

    let refused = session.clone().guarded(|_| false).power_off(&id).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Stopped);
    session.shut_down(&id).await?;
    succeeds(&session, session.power_off(&id).await?).await?;
    succeeds(&session, session.destroy(&id).await?).await?;
    assert!(session.vm(&id).await.is_err_and(|error| error.is_not_found()));
    Ok(())
}

#[tokio::test]
#[ignore = "needs go"]
async fn groups_policies_and_modules() -> Result<()> {
    let (simulator, session, dc) = connect().await?;
    let cluster = session.find(&dc, Kind::ComputeCluster, "DC0_C0").await?;
    let vms = [session.find(&dc, Kind::Vm, TEMPLATE).await?];
    simulator.add_rule("vms", "hosts", false).await?;
    succeeds(&session, session.set_vm_group(&cluster, "vms", &vms).await?).await?;
    let groups = session.groups(&cluster).await?;
    assert_eq!((&groups.vms["vms"][..], groups.hosts["hosts"].len()), (&vms[..], 2));
    let rule = &groups.rules[0];
    assert_eq!((&*rule.vm_group, &*rule.host_group, rule.enabled), ("vms", "hosts", false));

    let policy = session.storage_policy("vSAN Default Storage Policy").await?;
    let datastores = session.usable_datastores(&cluster).await?;
    assert_eq!(session.compatible_datastores(&policy, &datastores).await?.len(), 1);
    assert!(session.storage_policy("gold").await.unwrap_err().is_not_found());

    let module = session.create_module(&cluster).await?;
    for _ in 0..2 {
        session.join_module(&module, &vms[0]).await?;
    }
    assert_eq!(session.module_members(&module).await?, vms);
    assert!(session.join_module(&module, &MoRef::new("VirtualMachine", "vm-0")).await.is_err());
    session.leave_module(&module, &vms[0]).await?;
    assert_eq!(session.module_members(&module).await?, []);
    for _ in 0..2 {
        session.delete_module(&module).await?;
    }
    session.leave_module(&module, &vms[0]).await?;
    assert!(session.module_members(&module).await.unwrap_err().is_not_found());
    Ok(())
}

#[tokio::test]
#[ignore = "needs go"]
async fn a_tag_is_found_within_its_category() -> Result<()> {
    let (simulator, session, dc) = connect().await?;
    let east = simulator.add_tag("region", "east", &[]).await?;
    simulator.add_tag("zone", "west", &[]).await?;
    let region = session.category("region").await?.context("no category")?;
    let zone = session.category("zone").await?.context("no category")?;
    assert_eq!(session.category("rack").await?, None);

    assert_eq!(session.tag(&region, "east").await?.as_ref(), Some(&east));
    assert_eq!(session.tag(&zone, "east").await?, None);
    assert!(session.attached_tags(dc.id()).await?.is_empty());
    session.attach_tag(&east, dc.id()).await?;
    assert_eq!(session.attached_tags(dc.id()).await?, [east]);
    Ok(())
}

/// The other tests pin the order of each request only as long as this holds.
#[tokio::test]
#[ignore = "needs go"]
async fn the_simulator_refuses_a_request_that_departs_from_the_schema() -> Result<()> {
    let simulator = Simulator::start().await?;
    let http = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true);
    let http = http.user_agent("k8s-capv-useragent").build()?;
    let (name, password) = ("<userName>a</userName>", "<password>b</password>");
    for (fields, refused) in [
        ([name, password, ""], false),
        ([password, name, ""], true),
        ([name, "", ""], true),
        ([name, password, "<other>c</other>"], true),
    ] {
        let this = r#"<_this type="SessionManager">SessionManager</_this>"#;
        let call = format!(r#"<Login xmlns="urn:vim25">{this}{}</Login>"#, fields.concat());
        let namespace = "http://schemas.xmlsoap.org/soap/envelope/";
        let body = format!(r#"<Envelope xmlns="{namespace}"><Body>{call}</Body></Envelope>"#);
        let response = http.post(format!("https://{}/sdk", simulator.server())).body(body).send();
        let response = response.await?.text().await?;
        assert_eq!(response.contains("breaks the schema"), refused, "{fields:?}: {response}");
    }
    Ok(())
}
