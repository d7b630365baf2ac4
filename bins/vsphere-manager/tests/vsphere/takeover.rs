//! On what release 1.12 of cluster-api-provider-vsphere stored, and on the names that 1.16 found.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use corpus::{recorded, stored::Stored};
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{
    capi::IPAddressClaim,
    govmomi::{VSphereCluster, VSphereMachine, VSphereVM},
};
use kube_manager_vsphere_controllers::vcenter::{CloneSpec, Kind, MoRef, Session, TaskState};
use kube_manager_vsphere_simulator::{POOL, Simulator, TEMPLATE, Vm};
use serde_json::{Value, from_value, json};

use crate::{
    clusters::look_at,
    recorded::{assert_same, changes, comparable, items, play, title},
    supervisor::passes,
    upgrade::{Upgraded, modernise, until_migrated},
    world::{Manager, Mode, RUNTIME, World},
};

const GO: &str = "go-capv";
const FLAGS: [&str; 2] = ["--watch-filter=", "--feature-gates=NodeAntiAffinity=true"];

/// The recording, and a management cluster and a vCenter that are set up as for it.
struct Site {
    world: World,
    vcenter: Simulator,
    objects: Vec<Value>,
    vms: Vec<Vm>,
}

impl Site {
    /// With the objects in one list of a recording, whose first VSphereCluster names its vCenter.
    async fn start(recording: &mut Value, list: &str) -> Result<Self> {
        let (plane, vcenter) = tokio::try_join!(Mode::Govmomi.plane(), Simulator::start())?;
        vcenter.add_rule("vms", "hosts", true).await?;
        vcenter.snapshot("DC0_C0_RP0_VM1").await?;
        vcenter.add_folder("k8s").await?;
        let world = World::on(&plane, &[Mode::Govmomi]).await?;

        let spec = find(items(&recording[list]), "VSphereCluster", "demo")["spec"].clone();
        replace(recording, "capv-system", &world.ns);
        replace(recording, text(&spec["server"]), vcenter.server());
        replace(recording, text(&spec["thumbprint"]), vcenter.thumbprint());
        let mut objects = recorded::objects(recording, &[list]);
        // The manual's step before a switch.
        for secret in objects.iter_mut().filter(|it| it["data"]["password"].is_string()) {
            secret["data"]["servers"] = BASE64_STANDARD.encode(vcenter.server()).into();
        }
        for vm in recording["vms"].as_array_mut().unwrap() {
            vm["host"] = find(&objects, "VSphereVM", text(&vm["name"]))["status"]["host"].clone();
        }
        let vms = from_value(recording["vms"].take())?;

        let domain = &find(&objects, "VSphereFailureDomain", "fd")["spec"];
        for tag in [&domain["region"], &domain["zone"]] {
            let paths = match text(&tag["type"]) {
                "Datacenter" => &["/DC0"][..],
                "ComputeCluster" => &["/DC0/host/DC0_C0"],
                _ => &["/DC0/host/DC0_C0/DC0_C0_H0", "/DC0/host/DC0_C0/DC0_C0_H1"],
            };
            vcenter.add_tag(text(&tag["tagCategory"]), text(&tag["name"]), paths).await?;
        }
        Ok(Self { world, vcenter, objects, vms })
    }

    /// Puts the recorded VMs in vCenter and the recorded objects under the earlier CRDs.
    async fn upgrade(&mut self) -> Result<Upgraded> {
        self.align(&self.restore_vcenter().await?).await?;
        self.world.migrates = true;
        Upgraded::from(&self.world, Mode::Govmomi, Stored::default(), self.objects.clone()).await
    }

    /// Has one manager migrate and report, and a second find nothing to do.
    async fn take_over(&self, upgraded: &Upgraded) -> Result<Manager> {
        const MOVED: [&str; 2] = [
            // The conversion drops it, and the schema requires it.
            "VSphereCluster demo /spec/clusterModules/0/controlPlane",
            // Upstream's CRD of identities has no conversion, which would have moved the old conditions.
            "VSphereClusterIdentity shared /status/deprecated",
        ];
        let (world, changes) = (&self.world, self.changes().await?);
        let plan = world.plan(&FLAGS).await?;
        assert_eq!(plan.skipped(), [""; 0]);
        let first = self.manager().await?;
        until_migrated(world, Mode::Govmomi).await?;
        upgraded.assert_kept(world, &MOVED).await?;
        let migrated = "the migration's write changes only the version in which it is stored";
        plan.assert_made(&[("vspheremachinetemplates demo/t: written, and not", migrated)]).await?;
        first.stop().await?;

        let (audit, looks) = (world.audit(), self.vcenter.calls().await?["FindByUuid"]);
        let second = self.manager().await?;
        let kinds = ["cluster", "clusteridentity", "deploymentzone", "machine", "vm"];
        passes(&second, &kinds.map(|it| format!("vsphere{it}")).each_ref().map(|it| &**it)).await?;
        crate::vms::until_called(&self.vcenter, "FindByUuid", looks + self.vms.len()).await?;
        audit.assert_no_writes(&world.account).await?;
        assert_eq!(self.changes().await?, changes);
        Ok(second)
    }

    async fn manager(&self) -> Result<Manager> {
        self.world.manager(&FLAGS).await
    }

    /// Has a guest report the address that it had.
    async fn boot(&self, name: &str) -> Result<()> {
        let address = text(&find(&self.objects, "VSphereVM", name)["status"]["addresses"][0]);
        self.vcenter.give_addresses(name, &[address]).await
    }

    /// Puts what this vCenter has chosen in the place of what the recorded one chose.
    async fn align(&mut self, module: &str) -> Result<()> {
        let recorded =
            find(&self.objects, "VSphereCluster", "demo")["spec"]["clusterModules"].clone();
        for object in &mut self.objects {
            replace(object, text(&recorded[0]["moduleUUID"]), module);
        }
        for old in &self.vms {
            let new = self.vcenter.vm(&old.name).await?.context("a VM is missing")?;
            let chosen =
                [(&old.id, &new.id), (&old.bios_uuid, &new.bios_uuid), (&old.host, &new.host)];
            for object in self.objects.iter_mut().filter(|it| it["metadata"]["name"] == *old.name) {
                for (old, new) in chosen.into_iter().chain(old.macs.iter().zip(&new.macs)) {
                    replace(object, old, new);
                }
            }
        }
        Ok(())
    }

    /// Makes the recorded VMs, their module and their group. Gives the module.
    async fn restore_vcenter(&self) -> Result<String> {
        let session = &look_at(&self.vcenter).await?;
        let dc = &session.datacenter("DC0").await?;
        let cluster = session.find(dc, Kind::ComputeCluster, "DC0_C0").await?;
        let template = session.vm(&session.find(dc, Kind::Vm, TEMPLATE).await?).await?;
        let module = session.create_module(&cluster).await?;
        for vm in &self.vms {
            let mut clone = CloneSpec { name: vm.name.clone(), ..CloneSpec::default() };
            let folder = &find(&self.objects, "VSphereVM", &vm.name)["spec"]["folder"];
            clone.folder = session.find(dc, Kind::Folder, folder.as_str().unwrap_or("")).await?;
            clone.pool = session.find(dc, Kind::ResourcePool, POOL).await?;
            clone.datastore = session.find(dc, Kind::Datastore, "").await?;
            let config = &mut clone.config;
            config.instance_uuid = Some(vm.instance_uuid.clone());
            (config.cpus, config.cores_per_socket) = (Some(vm.cpus), Some(vm.cores_per_socket));
            (config.memory_mib, config.extra_config) =
                (Some(vm.memory_mib), vm.extra_config.clone());
            config.resize_disks = vec![(template.disks[0].clone(), vm.disks_gib[0] << 20)];
            config.remove_nics = template.nics.clone();
            for (network, mac) in vm.networks.iter().zip(&vm.macs) {
                config.add_nics.push((session.network(dc, network).await?, mac.clone()));
            }
            finish(session, session.clone_vm(&template.id, &clone).await?).await?;
            let id = session.child(&clone.folder, &vm.name).await?.context("no clone")?;
            if vm.version != template.hardware_version {
                finish(session, session.upgrade(&id, &vm.version).await?).await?;
            }
            finish(session, session.power_on(&id).await?).await?;
            self.boot(&vm.name).await?;
            session.join_module(&module, &id).await?;
            if vm.name == "zoned" {
                finish(session, session.set_vm_group(&cluster, "vms", &[id]).await?).await?;
            }
        }
        Ok(module)
    }

    /// The calls so far that change something.
    async fn changes(&self) -> Result<BTreeMap<String, usize>> {
        let reads = ["Retrieve", "Find", "Log", "GET ", "/cis/session", "action=list-"];
        let mut calls = self.vcenter.calls().await?;
        calls.retain(|name, _| !reads.iter().any(|read| name.contains(read)));
        Ok(calls)
    }
}

async fn finish(session: &Session, task: String) -> Result<()> {
    let state = session.await_task(&task, Duration::from_secs(60)).await?;
    ensure!(state == TaskState::Succeeded, "{state:?}");
    Ok(())
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub(crate) fn replace(value: &mut Value, old: &str, new: &str) {
    *value = serde_json::from_str(&value.to_string().replace(old, new)).unwrap();
}

fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
}

pub(crate) fn metadata(vm: &Vm) -> Result<Value> {
    Ok(serde_saphyr::from_slice(&BASE64_STANDARD.decode(&vm.extra_config["guestinfo.metadata"])?)?)
}

#[test]
#[ignore = "needs go and KUBE_MANAGER_CORPUS"]
fn an_upgrade_as_recorded_migrates_each_crd_and_changes_no_vm() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let mut run = recorded::read("vsphere-1.16/upgrade.json")?;
        let vms = items(&run["storedBefore"]).iter().filter(|it| it["kind"] == "VSphereVM").map(|it| {
            let (name, status) = (text(&it["metadata"]["name"]), &it["status"]);
            let metadata = BASE64_STANDARD.encode(text(&run["guestMetadataBefore"][name]));
            json!({
                "name": name, "id": text(&status["vmRef"]).split(':').next_back(), "on": true,
                "instance_uuid": it["metadata"]["uid"], "bios_uuid": it["spec"]["biosUUID"],
                "cpus": 2, "cores_per_socket": 2, "memory_mib": 2048, "version": "vmx-13",
                "extra_config": {"guestinfo.metadata": metadata, "guestinfo.metadata.encoding": "base64"},
                "networks": ["VM Network"], "macs": [status["network"][0]["macAddr"]],
                "disks_gib": [10], "pci_devices": 0, "disk_move_type": "",
            })
        });
        run["vms"] = vms.collect();
        let mut site = Site::start(&mut run, "storedBefore").await?;
        let upgraded = site.upgrade().await?;
        play(&site.world, items(&run["inputs"])).await?;
        let _manager = site.take_over(&upgraded).await?;

        // The Go manager cannot write the identity's status, and gets no further with it.
const OURS: [&str; 3] = ["VSphereClusterIdentity shared /status/conditions", "VSphereClusterIdentity shared /status/deprecated", "Secret shared /metadata/ownerReferences/0/apiVersion"];
        assert_same(&site.world, items(&run["objects"]), &crate::recorded::CHOSEN, &OURS).await
    }))
}

#[test]
#[ignore = "needs go and KUBE_MANAGER_CORPUS"]
fn a_take_over_from_v1beta1_only_adds_conditions_and_changes_no_vm() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let mut site = Site::start(&mut recorded::read("vsphere-1.12.json")?, "objects").await?;
        let upgraded = site.upgrade().await?;
        let _manager = site.take_over(&upgraded).await?;
        let (world, vcenter) = (&site.world, &site.vcenter);

        // A change still reaches the guests whose metadata ours would have written otherwise.
        for name in ["routes", "pooled-nogw"] {
            let mut network =
                find(&site.objects, "VSphereMachine", name)["spec"]["network"].clone();
            network["devices"][0]["mtu"] = 1400.into();
            let change = json!({"spec": {"network": network}});
            world.patch::<VSphereMachine>(&format!("demo/{name}"), change).await?;
            kube_manager_testkit::eventually("the new metadata", async || {
                let has = metadata(&vcenter.vm(name).await?.unwrap())?;
                ensure!(has["network"]["ethernets"]["id0"]["mtu"] == 1400, "it is {has}");
                Ok(())
            })
            .await?;
        }
        Ok(())
    }))
}

/// Takes out the fields that a `fieldsV1` names.
fn strip(object: &mut Value, owned: &Value) {
    let Some(fields) = object.as_object_mut() else { return };
    for (name, below) in owned.as_object().unwrap() {
        let Some(name) = name.strip_prefix("f:") else { continue };
        match below.get(".").is_some() || *below == json!({}) {
            true => drop(fields.remove(name)),
            false => fields.get_mut(name).into_iter().for_each(|field| strip(field, below)),
        }
    }
}

/// What the Go manager was given of an object, unless it made that.
fn input(mut object: Value) -> Option<Value> {
    let entries = object["metadata"].as_object_mut()?.remove("managedFields")?;
    for entry in entries.as_array()?.iter().filter(|it| it["manager"] == GO) {
        strip(&mut object, &entry["fieldsV1"]);
    }
    (object["spec"].is_object() || object["data"].is_object()).then_some(object)
}

/// As a client of `v1beta1` knew it.
fn as_before(mut object: Value) -> Value {
    object["metadata"]["annotations"].take();
    object["status"].as_object_mut().map(|it| it.remove("v1beta2"));
    let owners = object["metadata"]["ownerReferences"].as_array_mut();
    owners.into_iter().flatten().for_each(|owner| owner["apiVersion"] = Value::Null);
    comparable(object)
}

#[test]
#[ignore = "needs go and KUBE_MANAGER_CORPUS"]
fn inputs_written_as_v1beta1_give_the_same_objects_and_vms() -> Result<()> {
    RUNTIME.block_on(Box::pin(async {
        let mut site = Site::start(&mut recorded::read("vsphere-1.12.json")?, "objects").await?;
        let _webhooks = site.world.install(Mode::Govmomi, &[]).await?;
        let (world, claim) = (&site.world, "demo/pooled-nogw-0-0");
        let inputs = site.objects.iter().cloned().filter_map(input).map(modernise).collect();
        Stored::default().cluster("govmomi", world).await?.replay([inputs]).await?;
        let _manager = site.manager().await?;

        world.until::<IPAddressClaim>(claim, Value::is_object).await?;
        let bound = find(&site.objects, "IPAddressClaim", "pooled-nogw-0-0")["status"].clone();
        world.set_status::<IPAddressClaim>(claim, bound).await?;
        for Vm { name, .. } in &site.vms {
            let key = format!("demo/{name}");
            world.reaches::<VSphereVM>(&key, "Ready: WaitingForIPAllocation (I)").await?;
            site.boot(name).await?;
            world.reaches::<VSphereMachine>(&key, "Ready: True").await?;
        }
        world.audit().assert_settles(&world.account).await?;

        let cluster = world.read::<VSphereCluster>("demo/demo").await?;
        site.align(text(&cluster["spec"]["clusterModules"][0]["moduleUUID"])).await?;
        let world = &site.world;
        let mut found = Vec::new();
        for theirs in site.objects.iter().cloned().map(modernise) {
            let ours = as_before(world.latest(&theirs).await?);
            found.extend(changes(&title(&theirs), &as_before(theirs), &ours));
        }
        // As with 1.16, whose CRD of identities has no conversion.
        assert_eq!(
            found,
            [
                "VSphereClusterIdentity shared /status/conditions",
                "VSphereMachineTemplate t /spec/template/metadata"
            ]
        );

        for theirs in &site.vms {
            let ours = site.vcenter.vm(&theirs.name).await?.unwrap();
            let hardware = |vm: &Vm| {
                let mut extra = vm.extra_config.clone();
                extra.remove("guestinfo.metadata");
                // Without `numCoresPerSocket`, 1.12 put all of them in one socket.
                let cores = (vm.name == "big").then_some(vm.cores_per_socket);
                let sizes = json!([vm.cpus, cores, vm.memory_mib, vm.disks_gib]);
                json!([sizes, vm.on, vm.version, vm.networks, vm.disk_move_type, extra])
            };
            assert_eq!(hardware(&ours), hardware(theirs), "{}", ours.name);

            let mut expected = metadata(theirs)?;
            theirs
                .macs
                .iter()
                .zip(&ours.macs)
                .for_each(|(old, new)| replace(&mut expected, old, new));
            let network = &mut expected["network"];
            // Netplan knows routes only on a card.
            if let Some(routes) = network.as_object_mut().unwrap().remove("routes") {
                let cards = network["ethernets"].as_object_mut().unwrap().values_mut();
                cards.for_each(|card| card["routes"] = routes.clone());
            }
            // A pool that has no gateway leaves the device its own.
            if ours.name == "pooled-nogw" {
                network["ethernets"]["id0"]["gateway4"] = "192.0.2.254".into();
            }
            assert_eq!(metadata(&ours)?, expected);
        }
        let session = look_at(&site.vcenter).await?;
        let cluster =
            session.find(&session.datacenter("").await?, Kind::ComputeCluster, "*").await?;
        let zoned = MoRef::new("VirtualMachine", &site.vcenter.vm("zoned").await?.unwrap().id);
        assert_eq!(site.vcenter.inventory().await?["/DC0/vm/k8s/zoned"], zoned.to_string());
        assert_eq!(session.groups(&cluster).await?.vms["vms"], [zoned]);
        Ok(())
    }))
}

#[test]
#[ignore = "needs go and KUBE_MANAGER_CORPUS"]
fn each_recorded_name_finds_the_same_object() -> Result<()> {
    /// The Go provider finds nothing for these, or for `twice` also a folder of hosts.
    const ONLY_OURS: [&str; 6] =
        ["host/DC0_C0/Resources", "k8s/prod", "k8s/prod/a", "./k8s", "DC0/vm/k8s", "twice"];
    RUNTIME.block_on(Box::pin(async {
        let names = recorded::read("vsphere-1.16/govmomi.json")?["names"].take();
        let (vcenter, theirs) =
            (Simulator::start().await?, names["inventory"].as_object().unwrap());
        let present = vcenter.inventory().await?;
        let mut missing = Vec::from_iter(theirs.iter().filter(|it| !present.contains_key(it.0)));
        missing.sort_by_key(|(path, _)| *path);
        for (path, id) in missing {
            match path.strip_prefix("/DC0/network/seg (").and_then(|it| it.strip_suffix(')')) {
                Some(segment @ "/infra/segments/seg-a") => {
                    vcenter
                        .add_segment("seg", segment, "7d1c2f0e-1111-4222-8333-944455556666")
                        .await?
                }
                Some(segment) => vcenter.add_segment("seg", segment, "").await?,
                None => vcenter.add(text(id).split_once(':').unwrap().0, path).await?,
            }
        }
        let (ours, session) = (vcenter.inventory().await?, look_at(&vcenter).await?);
        let dc = session.datacenter("DC0").await?;

        // A template's UUID is no name: the provisioning test covers it.
        let cases = names["cases"].as_array().unwrap().iter();
        for case in cases.filter(|it| it["value"] != names["templateInstanceUUID"]) {
            let value = text(&case["value"]);
            let same = theirs.iter().find_map(|(path, id)| {
                let (kind, id) = text(id).split_once(':')?;
                let new = ours[path].split_once(':')?.1;
                [id, &format!("{kind}:{id}")].contains(&value).then(|| value.replace(id, new))
            });
            let name = same.as_deref().unwrap_or(value);
            let found = match text(&case["field"]) {
                "datacenter" => session.datacenter(name).await.map(|it| it.id().clone()),
                "networkName" => session.find(&dc, Kind::Network, name).await,
                "resourcePool" => session.find(&dc, Kind::ResourcePool, name).await,
                "folder" => session.find(&dc, Kind::Folder, name).await,
                "datastore" => session.find(&dc, Kind::Datastore, name).await,
                _ => session.find(&dc, Kind::Vm, name).await,
            };
            match case["resolves"].as_str() {
                Some(path) => {
                    assert_eq!(found.context(case.clone())?.to_string(), ours[path], "{case}")
                }
                None => assert_eq!(found.is_ok(), ONLY_OURS.contains(&value), "{case}"),
            }
        }
        Ok(())
    }))
}
