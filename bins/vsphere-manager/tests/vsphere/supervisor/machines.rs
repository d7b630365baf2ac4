//! Supervisor mode's machines and templates.

use anyhow::Result;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{
    capi::Machine,
    keys,
    supervisor::{VSphereCluster, VSphereMachine, VSphereMachineTemplate},
    vm_operator::{VirtualMachine, VirtualMachineClass},
};
use serde_json::{Value, json};

use super::{UUID, add_cluster, appears, machine_spec, manager, owners, report, run_vm};
use crate::world::{Manager, Mode, World, provisioned, scenario};

async fn ready_cluster(world: &World) -> Result<Manager> {
    let manager = manager(world, &[]).await?;
    add_cluster(world, "c").await?;
    world.reaches::<VSphereCluster>(&world.key("c"), "Ready: True").await?;
    Ok(manager)
}

fn spec_with(more: &Value) -> Value {
    let mut spec = machine_spec();
    json_patch::merge(&mut spec, more);
    spec
}

#[test]
fn a_machine_walks_the_table_and_outlives_its_vm() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, _manager) = (world.key("m"), ready_cluster(world).await?);
        let volumes = json!([{"name": "etcd", "capacity": {"storage": "4Gi"}}, {"name": "log", "capacity": {"storage": "1Gi"}, "storageClass": "slow"}]);
        let spec = spec_with(
            &json!({"volumes": volumes, "minHardwareVersion": "vmx-17", "powerOffMode": "trySoft"}),
        );
        world
            .add_machine::<VSphereMachine>(
                ("c", "m"),
                json!({"spec": {"failureDomain": "az-2"}}),
                spec,
            )
            .await?;
        let vm = appears::<VirtualMachine>(world, "m").await?;
        let expected = json!({
        "imageName": "ubuntu", "className": "small", "storageClass": "standard", "minHardwareVersion": 17,
        "reserved": {"resourcePolicyName": "c"}, "powerState": "PoweredOn", "powerOffMode": "TrySoft",
        "bootstrap": {"cloudInit": {"rawCloudConfig": {"name": "m-bootstrap", "key": "user-data"}}},
                });
        for (field, value) in expected.as_object().unwrap() {
            assert_eq!(&vm["spec"][field], value, "{field}");
        }
        let claims = |spec: &Value| {
            let volumes = spec["volumes"].as_array().unwrap().iter();
            Value::from_iter(volumes.map(|it| {
                json!([
                    it["name"],
                    it["persistentVolumeClaim"]["claimName"],
                    it["persistentVolumeClaim"]["readOnly"]
                ])
            }))
        };
        assert_eq!(
            claims(&vm["spec"]),
            json!([["m-etcd", "m-etcd", null], ["m-log", "m-log", null]])
        );
        let labels = json!({
            "capv.vmware.com/cluster.name": "c", "capv.vmware.com/cluster.role": "node",
            "capw.vmware.com/cluster.name": "c", "capw.vmware.com/cluster.role": "node",
            keys::CLUSTER_NAME: "c", keys::DEPLOYMENT_NAME: "", "topology.kubernetes.io/zone": "az-2",
        });
        assert_eq!((&vm["metadata"]["labels"], &*owners(&vm)), (&labels, "VSphereMachine/m!"));
        let annotations = json!({"vsphere-tag": "WorkerVmVmAATag", "vsphere-cluster-module-group": "c-workers-0"});
        assert_eq!(vm["metadata"]["annotations"], annotations);
        for (name, size, class) in [("m-etcd", "4Gi", "standard"), ("m-log", "1Gi", "slow")] {
            let claim = world.read::<PersistentVolumeClaim>(&world.key(name)).await?;
            let (spec, annotations) = (&claim["spec"], &claim["metadata"]["annotations"]);
            assert_eq!(
                json!([
                    spec["accessModes"],
                    spec["resources"]["requests"]["storage"],
                    spec["storageClassName"],
                    owners(&claim)
                ]),
                json!([["ReadWriteOnce"], size, class, "VSphereMachine/m"])
            );
            assert_eq!(
                annotations["csi.vsphere.volume-requested-topology"],
                r#"[{"topology.kubernetes.io/zone":"az-2"}]"#
            );
        }

        let unmet = [
            report("VirtualMachineStorageReady", "False", "NoQuota"),
            report("VirtualMachineImageReady", "False", "NoImage"),
        ];
        let mut machine = Value::Null;
        for (status, word, reason) in [
            (json!({}), "Pending", "VMProvisionStarted (I)"),
            (json!({"conditions": unmet}), "Pending", "NoImage (E)"),
            (
                json!({"conditions": [report("VirtualMachineCreated", "True", "True")]}),
                "Created",
                "PoweringOn (I)",
            ),
            (json!({"powerState": "PoweredOn"}), "PoweredOn", "WaitingForNetworkAddress (I)"),
            (
                json!({"network": {"primaryIP6": "2001:db8::4"}}),
                "PoweredOn",
                "WaitingForBIOSUUID (I)",
            ),
            (
                json!({"network": {"primaryIP4": "192.0.2.4"}, "biosUUID": UUID, "nodeName": "esx-1", "zone": "az-2"}),
                "Ready",
                "True",
            ),
        ] {
            world.set_status::<VirtualMachine>(&key, status).await?;
            machine = world.reaches::<VSphereMachine>(&key, &format!("Ready: {reason}")).await?;
            assert_eq!(machine["status"]["phase"], word);
        }
        let (spec, status) = (&machine["spec"], &machine["status"]);
        assert_eq!(
            json!([
                provisioned(&machine),
                status["addresses"][0]["address"],
                status["biosUUID"],
                spec["providerID"],
                status["failureDomain"]
            ]),
            json!([true, "192.0.2.4", UUID, format!("vsphere://{UUID}"), "az-2"])
        );
        assert_eq!(
            world.read::<Machine>(&key).await?["metadata"]["labels"][keys::ESXI_HOST],
            "esx-1"
        );

        // What others have set stays, also in a list that the manager adds to.
        let kept = json!({"name": "m-log", "persistentVolumeClaim": {"claimName": "m-log", "readOnly": true}});
        let theirs = json!({"imageName": "vmi-1", "powerState": "PoweredOff", "volumes": [kept], "network": {"hostName": "h"}});
        world
            .patch::<VirtualMachine>(
                &key,
                json!({"metadata": {"finalizers": ["example.com/slow"]}, "spec": theirs}),
            )
            .await?;
        let spec = world
            .until::<VirtualMachine>(&key, |it| it["spec"]["powerState"] == "PoweredOn")
            .await?["spec"]
            .take();
        assert_eq!(
            json!([spec["imageName"], spec["network"], claims(&spec)]),
            json!(["vmi-1", {"hostName": "h"}, [["m-log", "m-log", true], ["m-etcd", "m-etcd", null]]])
        );

        world.delete::<VSphereMachine>(&key).await?;
        let going = world.reaches::<VSphereMachine>(&key, "Ready: Deleting (I)").await?;
        assert_eq!(going["status"]["phase"], "Deleting");
        assert!(
            world.read::<VirtualMachine>(&key).await?["metadata"]["deletionTimestamp"].is_string()
        );
        world.patch::<VirtualMachine>(&key, json!({"metadata": {"finalizers": null}})).await?;
        world.until::<VSphereMachine>(&key, Value::is_null).await.map(drop)
    })
}

#[test]
fn a_machine_never_gets_a_second_vm_or_anothers() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, _manager) = (world.key("web-1"), ready_cluster(world).await?);
        let naming = |template| json!({"naming": {"template": template}});
        let spec = spec_with(&naming("vm-{{ trunc 3 .machine.name }}"));
        world.add_machine::<VSphereMachine>(("c", "web-1"), json!({}), spec.clone()).await?;
        run_vm(world, "vm-web").await?;
        world.reaches::<VSphereMachine>(&key, "Ready: True").await?;

        let mut renamed = naming("renamed");
        renamed["powerOffMode"] = "soft".into();
        world.patch::<VSphereMachine>(&key, json!({"spec": renamed})).await?;
        world
            .until::<VirtualMachine>(&world.key("vm-web"), |it| {
                it["spec"]["powerOffMode"] == "Soft"
            })
            .await?;

        let unrelated = json!({"spec": {"imageName": "db", "className": "large"}});
        let unrelated = world.create::<VirtualMachine>(&world.key("db"), unrelated).await?;
        for (name, machine, spec, cause) in [
            ("db", json!({}), machine_spec(), "was not made for this machine"),
            ("web-2", json!({}), spec, "VSphereMachine web-1 controls it"),
            ("unnamed", json!({}), spec_with(&naming("{{ .name }}")), "spec.naming.template"),
            (
                "old",
                json!({}),
                spec_with(&json!({"minHardwareVersion": "new"})),
                "spec.minHardwareVersion",
            ),
            (
                "admin",
                json!({"spec": {"bootstrap": {"dataSecretName": "c-kubeconfig"}}}),
                machine_spec(),
                "is a kubeconfig",
            ),
            ("unversioned", json!({"spec": {"version": null}}), machine_spec(), "spec.version"),
        ] {
            world.add_machine::<VSphereMachine>(("c", name), machine, spec).await?;
            let failed = world
                .reaches::<VSphereMachine>(&world.key(name), "Ready: VMCreationFailed (W)")
                .await?;
            assert!(failed["status"].to_string().contains(cause), "{failed}");
            world.delete::<VSphereMachine>(&world.key(name)).await?;
            world.until::<VSphereMachine>(&world.key(name), Value::is_null).await?;
        }

        assert_eq!(world.read::<VirtualMachine>(&world.key("db")).await?, unrelated);
        world.delete::<VirtualMachine>(&world.key("db")).await?;

        world.delete::<VirtualMachine>(&world.key("vm-web")).await?;
        let lost = world.reaches::<VSphereMachine>(&key, "Ready: NotFoundByBIOSUUID (E)").await?;
        assert_eq!(lost["status"]["phase"], "NotFound");
        assert_eq!(
            world.api::<VirtualMachine>(&world.ns).list(&Default::default()).await?.items,
            []
        );
        Ok(())
    })
}

#[test]
fn a_template_has_the_capacity_of_its_class() -> Result<()> {
    scenario(Mode::Supervisor, async |world| {
        let (key, class, _manager) =
            (world.key("t"), world.key("small"), manager(world, &[]).await?);
        world
            .add::<VSphereMachineTemplate>(
                &key,
                json!({"spec": {"template": {"spec": machine_spec()}}}),
            )
            .await?;
        world.create::<VirtualMachineClass>(&class, json!({})).await?;
        for (hardware, capacity) in [
            (json!({"cpus": 2, "memory": "0Gi"}), json!({"cpu": "2"})),
            (json!({"cpus": 4, "memory": "8Gi"}), json!({"cpu": "4", "memory": "8Gi"})),
            (json!({"memory": 1024}), json!({"cpu": "4", "memory": "1024"})),
        ] {
            world
                .patch::<VirtualMachineClass>(&class, json!({"spec": {"hardware": hardware}}))
                .await?;
            world
                .until::<VSphereMachineTemplate>(&key, |it| it["status"]["capacity"] == capacity)
                .await?;
        }
        Ok(())
    })
}
