//! VSphereVMs against the vCenter simulator, each made by a VSphereMachine.

mod crashes;
mod deletion;
mod faults;
mod plans;
mod provisioning;
mod releases;

use std::fs;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube_manager_testkit::{Objects, eventually};
use kube_manager_vsphere_api::{
    capi::{Cluster, IPAddress, IPAddressClaim},
    govmomi::{VSphereCluster, VSphereMachine, VSphereVM},
};
use kube_manager_vsphere_simulator::{PASSWORD, POOL, Simulator, Switch, TEMPLATE, Vm};
use serde_json::{Value, json};

use crate::{
    clusters::{at, write_credentials},
    world::{World, legacy, provisioned, reports},
};

/// A simulator whose guests get addresses, and the Cluster `c` on it.
pub(crate) async fn vcenter(world: &World) -> Result<Simulator> {
    let simulator = Simulator::start().await?;
    simulator.set(Switch::Dhcp, true).await?;
    write_credentials(world, PASSWORD, simulator.server())?;
    world.add_cluster::<VSphereCluster>("c", at(&simulator)).await?;
    world.provision("c").await?;
    Ok(simulator)
}

/// A machine that can be cloned, with `extra` laid over its spec.
pub(crate) fn spec(extra: Value) -> Value {
    let devices = json!([{"networkName": "VM Network", "dhcp4": true}]);
    let mut spec =
        json!({"template": TEMPLATE, "resourcePool": POOL, "network": {"devices": devices}});
    json_patch::merge(&mut spec, &extra);
    spec
}

pub(crate) async fn add(world: &World, name: &str, extra: Value) -> Result<()> {
    world.add_machine::<VSphereMachine>(("c", name), json!({}), spec(extra)).await
}

pub(crate) async fn reaches(world: &World, name: &str, condition: &str) -> Result<Value> {
    world.reaches::<VSphereVM>(&world.key(name), condition).await
}

async fn simulated(simulator: &Simulator, name: &str) -> Result<Vm> {
    simulator.vm(name).await?.with_context(|| format!("there is no VM {name}"))
}

async fn calls(simulator: &Simulator, method: &str) -> Result<usize> {
    Ok(simulator.calls().await?.get(method).copied().unwrap_or(0))
}

pub(crate) async fn until_called(simulator: &Simulator, method: &str, times: usize) -> Result<()> {
    eventually(method, async || {
        let calls = calls(simulator, method).await?;
        ensure!(calls >= times, "{calls} calls of {times}");
        Ok(())
    })
    .await
}

/// Changes nothing that matters, so that the VSphereVM gets a pass.
pub(crate) async fn nudge(world: &World, name: &str) -> Result<()> {
    let key = world.key(name);
    let version = world.read::<VSphereVM>(&key).await?["metadata"]["resourceVersion"].take();
    world.patch::<VSphereVM>(&key, json!({"metadata": {"annotations": {"nudge": version}}})).await
}

fn guestinfo(vm: &Vm, key: &str) -> Result<String> {
    assert_eq!(vm.extra_config[&format!("guestinfo.{key}.encoding")], "base64");
    Ok(String::from_utf8(BASE64_STANDARD.decode(&vm.extra_config[&format!("guestinfo.{key}")])?)?)
}

fn from_pool() -> Value {
    let pool = json!({"apiGroup": "ipam.example.com", "kind": "Pool", "name": "nodes"});
    json!({"network": {"devices": [{"networkName": "VM Network", "addressesFromPools": [pool]}]}})
}

/// Plays an IPAM provider, and gives the claim.
async fn bind(world: &World, name: &str, gateway: &str) -> Result<Value> {
    let key = world.key(name);
    let claim = world.until::<IPAddressClaim>(&key, Value::is_object).await?;
    let spec = json!({
        "address": "192.0.2.7", "prefix": 24, "gateway": gateway,
        "claimRef": {"name": name}, "poolRef": claim["spec"]["poolRef"],
    });
    world.create::<IPAddress>(&key, json!({"spec": spec})).await?;
    world.set_status::<IPAddressClaim>(&key, json!({"addressRef": {"name": name}})).await?;
    Ok(claim)
}
