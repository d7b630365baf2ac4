//! Supervisor mode. The tests play Cluster API, vm-operator, NSX and the token controller.

mod clusters;
mod guests;
mod machines;
mod stored;

use anyhow::{Result, ensure};
use kube::Resource;
use kube_manager_testkit::{Objects, eventually, http_get, metric};
use kube_manager_vsphere_api::{supervisor::VSphereCluster, vm_operator::VirtualMachine};
use serde_json::{Value, json};

use crate::world::{Manager, World};

const UUID: &str = "42000000-0000-0000-0000-00000000abcd";

/// A manager that watches the scenario's namespace alone.
async fn manager(world: &World, flags: &[&str]) -> Result<Manager> {
    // All scenarios see these, so all have the same.
    let zone = |name| json!({"apiVersion": "topology.tanzu.vmware.com/v1alpha1", "kind": "AvailabilityZone", "metadata": {"name": name}});
    world.apply_yaml(&format!("{}\n---\n{}", zone("az-1"), zone("az-2"))).await?;
    world.manager(&[&["--namespace", &world.ns], flags].concat()).await
}

/// Waits until each of these controllers has made a pass and has none to make.
pub(crate) async fn passes(manager: &Manager, controllers: &[&str]) -> Result<()> {
    eventually("the controllers to have run", async || {
        let page = http_get(&format!("http://{}/metrics", manager.diagnostics)).await?;
        for name in controllers {
            let read = |series| metric(page.body(), series, &[("controller", name)]);
            ensure!(
                read("controller_runtime_reconcile_time_seconds_count")? > 0.0,
                "{name} has not"
            );
            ensure!(read("controller_runtime_active_workers")? == 0.0, "{name} is at work");
        }
        Ok(())
    })
    .await
}

async fn add_cluster(world: &World, name: &str) -> Result<()> {
    world.add_cluster::<VSphereCluster>(name, Value::Null).await
}

async fn appears<K: Resource<DynamicType = ()>>(world: &World, name: &str) -> Result<Value> {
    world.until::<K>(&world.key(name), Value::is_object).await
}

/// `Kind/name` for each owner, with `!` after the controller.
fn owners(object: &Value) -> String {
    let owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let told = owners.map(|it| {
        let mark = if it["controller"] == true { "!" } else { "" };
        format!("{}/{}{mark}", it["kind"].as_str().unwrap(), it["name"].as_str().unwrap())
    });
    told.collect::<Vec<_>>().join(" ")
}

fn report(type_: &str, status: &str, reason: &str) -> Value {
    json!({"type": type_, "status": status, "reason": reason, "message": "details", "lastTransitionTime": "2024-01-01T00:00:00Z"})
}

pub(crate) fn machine_spec() -> Value {
    json!({"imageName": "ubuntu", "className": "small", "storageClass": "standard"})
}

pub(crate) async fn run_vm(world: &World, name: &str) -> Result<()> {
    appears::<VirtualMachine>(world, name).await?;
    let status = json!({
        "conditions": [report("VirtualMachineCreated", "True", "True")],
        "powerState": "PoweredOn",
        "network": {"primaryIP4": "192.0.2.4"},
        "biosUUID": UUID,
    });
    world.set_status::<VirtualMachine>(&world.key(name), status).await
}
