//! From a machine to a running VM.

use kube_manager_vsphere_api::{
    capi::{IPAddressClaim, KubeadmControlPlane, Machine},
    govmomi::{VSphereDeploymentZone, VSphereFailureDomain, VSphereMachineTemplate},
    keys,
};
use kube_manager_vsphere_controllers::vcenter::{Kind, MoRef};

use super::*;
use crate::world::{Mode, condition, owned_by, reference, scenario};

#[test]
#[ignore = "needs go"]
fn a_machine_becomes_a_running_vm_as_a_full_or_a_linked_clone() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let simulator = vcenter(world).await?;
        simulator.set(Switch::Dhcp, false).await?;
        simulator.snapshot(TEMPLATE).await?;
        let devices = json!([
            {"networkName": "VM Network", "dhcp4": true, "macAddr": "00:50:56:00:00:01"},
            {"networkName": "DC0_DVPG0", "skipIPAllocation": true},
        ]);
        let full = json!({
            "cloneMode": "fullClone", "numCPUs": 4, "numCoresPerSocket": 2, "memoryMiB": 4096,
            "diskGiB": 25, "hardwareVersion": "vmx-17", "customVMXKeys": {"guestinfo.team": "<a&b>"},
            "pciDevices": [{"vGPUProfile": "grid"}], "network": {"devices": devices},
            "storagePolicyName": "vSAN Default Storage Policy",
        });
        add(world, "full", full).await?;
        let by_uuid = simulated(&simulator, TEMPLATE).await?.instance_uuid;
        add(world, "linked", json!({"template": by_uuid})).await?;
        add(world, "grown", json!({"diskGiB": 12})).await?;
        let manager = world.manager(&[]).await?;

        for name in ["full", "linked", "grown"] {
            let waiting = reaches(world, name, "VMProvisioned: WaitingForIPAllocation (I)").await?;
            assert_ne!(waiting["status"]["ready"], true);
            simulator.give_addresses(name, &["fe80::1", "192.0.2.7"]).await?;
        }
        let key = world.key("full");
        let machine = world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
        let (object, vm) =
            (world.read::<VSphereVM>(&key).await?, simulated(&simulator, "full").await?);
        assert_eq!(machine["spec"]["providerID"], format!("vsphere://{}", vm.bios_uuid));
        assert_eq!(
            machine["status"]["addresses"][0],
            json!({"type": "ExternalIP", "address": "192.0.2.7"})
        );
        let labels = world.read::<Machine>(&key).await?["metadata"]["labels"].take();
        assert!(labels[keys::ESXI_HOST].as_str().unwrap().starts_with("DC0_C0_H"), "{labels}");
        assert_eq!(object["metadata"]["finalizers"], json!([keys::finalizer::VM]));
        assert_eq!(object["metadata"]["uid"], vm.instance_uuid);
        assert_eq!(object["status"]["vmRef"], format!("VirtualMachine:{}", vm.id));
        assert_eq!(object["status"]["cloneMode"], "fullClone");
        assert_eq!(condition(&object, "IPAddressClaimed"), "IPAddressClaimed: absent");
        assert_eq!((vm.on, vm.cpus, vm.cores_per_socket, vm.memory_mib), (true, 4, 2, 4096));
        assert_eq!((&vm.disks_gib[..], &*vm.version, vm.pci_devices), (&[25][..], "vmx-17", 1));
        assert_eq!(vm.disk_move_type, "moveAllDiskBackingsAndConsolidate");
        assert_eq!(
            (vm.macs.len(), &*vm.macs[0], &*vm.networks[0]),
            (2, "00:50:56:00:00:01", "VM Network")
        );
        assert_eq!(vm.extra_config["guestinfo.team"], "<a&b>");
        assert_eq!(guestinfo(&vm, "userdata")?, "#cloud-config\n");
        let metadata: Value = serde_saphyr::from_str(&guestinfo(&vm, "metadata")?)?;
        assert_eq!(metadata["local-hostname"], "full");
        assert_eq!(metadata["network"]["ethernets"]["id1"]["match"]["macaddress"], vm.macs[1]);

        let object = reaches(world, "linked", "Ready: True").await?;
        let vm = simulated(&simulator, "linked").await?;
        assert_eq!(object["status"]["cloneMode"], "linkedClone");
        assert!(object["status"]["snapshot"].as_str().unwrap().starts_with("snapshot-"));
        assert_eq!(
            (vm.cpus, vm.memory_mib, &*vm.disk_move_type),
            (2, 2048, "createNewChildDiskBacking")
        );
        // A linked disk cannot grow.
        assert_eq!(
            reaches(world, "grown", "Ready: True").await?["status"]["cloneMode"],
            "fullClone"
        );
        assert_eq!(simulated(&simulator, "grown").await?.disks_gib, [12]);
        let tasks = json!({"CloneVM_Task": 3, "UpgradeVM_Task": 1, "ReconfigVM_Task": 5, "PowerOnVM_Task": 3});
        assert_eq!(json!(simulator.tasks().await?), tasks);
        assert!(!manager.process.log().contains(PASSWORD));
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn a_claim_holds_the_vm_off_until_it_has_a_good_address() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let simulator = vcenter(world).await?;
        add(world, "m", from_pool()).await?;
        add(world, "bare", json!({"network": {"devices": [{"networkName": "VM Network"}]}}))
            .await?;
        let _manager = world.manager(&[]).await?;
        let object = reaches(world, "m", "VMProvisioned: WaitingForIPAddress (I)").await?;
        assert_eq!(
            condition(&object, "IPAddressClaimed"),
            "IPAddressClaimed: WaitingForIPAddress (I)"
        );

        let claim = bind(world, "m-0-0", "2001:db8::1").await?;
        assert_eq!(claim["metadata"]["ownerReferences"], owned_by(&object));
        assert_eq!(claim["metadata"]["finalizers"], json!([keys::finalizer::CLAIM]));
        assert_eq!(claim["metadata"]["labels"][keys::CLUSTER_NAME], "c");
        reaches(world, "m", "VMProvisioned: IPAddressInvalid (E)").await?;
        assert!(!simulated(&simulator, "m").await?.on);

        world
            .patch::<IPAddress>(&world.key("m-0-0"), json!({"spec": {"gateway": "192.0.2.1"}}))
            .await?;
        reaches(world, "m", "Ready: True").await?;
        let metadata = guestinfo(&simulated(&simulator, "m").await?, "metadata")?;
        let card = &serde_saphyr::from_str::<Value>(&metadata)?["network"]["ethernets"]["id0"];
        assert_eq!(card["addresses"], json!(["192.0.2.7/24"]));
        assert_eq!(card["gateway4"], "192.0.2.1");

        reaches(world, "bare", "Ready: WaitingForStaticIPAllocation (I)").await?;
        assert!(simulator.vm("bare").await?.is_none());

        let pool = json!({"apiGroup": "ipam.example.com", "kind": "Pool", "name": "theirs"});
        let key = world.key("late-0-0");
        world.create::<IPAddressClaim>(&key, json!({"spec": {"poolRef": pool}})).await?;
        let theirs = world.read::<IPAddressClaim>(&key).await?;
        add(world, "late", from_pool()).await?;
        reaches(world, "late", "IPAddressClaimed: IPAddressClaimNotFound (E)").await?;
        assert_eq!(world.read::<IPAddressClaim>(&key).await?, theirs);
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn vms_join_their_group_and_module_and_get_their_tags() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, zone) = (vcenter(world).await?, &world.ns);
        simulator.add_rule("vms", "hosts", true).await?;
        let session = crate::clusters::look_at(&simulator).await?;
        let tag = simulator.add_tag("team", "a", &[]).await?;

        let domain = json!({"name": "t", "tagCategory": "c", "type": "Datacenter"});
        let hosts = json!({"vmGroupName": "vms", "hostGroupName": "hosts"});
        let topology = json!({"datacenter": "DC0", "computeCluster": "DC0_C0", "hosts": hosts});
        let domain = json!({"spec": {"region": domain, "zone": domain, "topology": topology}});
        world.create::<VSphereFailureDomain>(zone, domain).await?;
        let placed = json!({"server": simulator.server(), "failureDomain": zone});
        world.create::<VSphereDeploymentZone>(zone, json!({"spec": placed})).await?;

        let template = spec(json!({"server": simulator.server()}));
        let template = json!({"spec": {"template": {"spec": template}}});
        world.create::<VSphereMachineTemplate>(&world.key("t"), template).await?;
        let plane = json!({
            "metadata": {"labels": {keys::CLUSTER_NAME: "c"}},
            "spec": {"version": "v1.31.0", "machineTemplate": {"spec": {"infrastructureRef": reference::<VSphereMachineTemplate>("t")}}},
        });
        let plane = world.create::<KubeadmControlPlane>(&world.key("cp"), plane).await?;
        let names = ["a", "b", "c", "d"];
        for name in names {
            let owners = if name == "d" { json!([]) } else { owned_by(&plane) };
            let machine =
                json!({"metadata": {"ownerReferences": owners}, "spec": {"failureDomain": zone}});
            world
                .add_machine::<VSphereMachine>(("c", name), machine, spec(json!({"tagIDs": [tag]})))
                .await?;
        }
        add(world, "untaggable", json!({"tagIDs": ["urn:none"]})).await?;
        let _manager = world.manager(&["--feature-gates=NodeAntiAffinity=true"]).await?;

        let (mut vms, mut modules) = (Vec::new(), Vec::new());
        for name in names {
            let key = world.key(name);
            let placed = |it: &Value| name == "d" || it["status"]["moduleUUID"].is_string();
            let object = world
                .until::<VSphereVM>(&key, |it| it["status"]["ready"] == true && placed(it))
                .await?;
            let vm = MoRef::new("VirtualMachine", &simulated(&simulator, name).await?.id);
            assert_eq!(session.attached_tags(&vm).await?, [&*tag]);
            modules.extend(object["status"]["moduleUUID"].as_str().map(String::from));
            vms.push(vm);
        }
        let cluster =
            session.find(&session.datacenter("").await?, Kind::ComputeCluster, "DC0_C0").await?;
        let group = &session.groups(&cluster).await?.vms["vms"];
        assert!(group.len() == 4 && vms.iter().all(|vm| group.contains(vm)), "{group:?}");
        assert_eq!((modules.len(), session.module_members(&modules[0]).await?.len()), (3, 3));
        let untagged = reaches(world, "untaggable", "Ready: TagsAttachmentFailed (E)").await?;
        assert!(untagged["spec"]["biosUUID"].is_string());

        world.delete::<VSphereMachine>(&world.key("a")).await?;
        world.until::<VSphereVM>(&world.key("a"), Value::is_null).await?;
        assert!(!session.module_members(&modules[0]).await?.contains(&vms[0]));
        Ok(())
    })
}

#[test]
#[ignore = "needs go"]
fn data_disks_come_and_go_with_the_vm_and_no_vm_is_made_without_its_key() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let (simulator, key) = (vcenter(world).await?, world.key("m"));
        let disks = json!([{"name": "a", "sizeGiB": 1}, {"name": "b", "sizeGiB": 2}]);
        add(world, "m", json!({"dataDisks": disks})).await?;
        add(world, "keyless", json!({"cryptoKeyID": "absent"})).await?;
        add(world, "lawless", json!({"cryptoProfile": "absent"})).await?;
        let _manager = world.manager(&[]).await?;
        reaches(world, "m", "Ready: True").await?;
        assert_eq!(simulated(&simulator, "m").await?.disks_gib, [10, 1, 2]);
        for name in ["keyless", "lawless"] {
            reaches(world, name, "Ready: CloningFailed (W)").await?;
        }
        assert_eq!(calls(&simulator, "CloneVM_Task").await?, 1);

        simulator.attach_disk("m", "[LocalDS_0] m/by-hand.vmdk", "").await?;
        world.delete::<VSphereMachine>(&key).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await?;
        let own = ["m", "m_1", "m_2"].map(|it| format!("[LocalDS_0] m/{it}.vmdk"));
        assert_eq!(simulator.deleted_disks().await?, own);
        Ok(())
    })
}
