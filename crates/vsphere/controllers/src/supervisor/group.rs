//! Automatic placement: one VirtualMachineGroup for a cluster's workers, and a zone for each pool.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::future;
use kube::{ResourceExt, core::Expression};
use kube_manager::{Action, Context, Controller, Key, Manager, Source};
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine, MachineDeployment},
    keys::{self, DEPLOYMENT_NAME},
    supervisor::VSphereMachine,
    topology::Zone,
    vm_operator::{Member, Members, VirtualMachine, VirtualMachineGroup as Group},
};
use serde_json::{Value, json};

use super::ZONE;
pub use crate::options::Options;
use crate::{
    Provider,
    capi::{self, Typed},
    conditions::{POLL, requeue_after},
    machine::fill,
    naming,
    provider::KEEP,
};

/// The reason of a machine that is not in its group yet.
pub(super) const AWAITED: &str = "WaitingForVirtualMachineGroup";
/// With a MachineDeployment's name, the annotation that has its zone.
const ZONE_OF: &str = "zone.vmware.infrastructure.cluster.x-k8s.io/";
const VM: &str = "VirtualMachine";

/// A machine of a MachineDeployment.
struct Worker {
    vm: String,
    deployment: String,
    is_deleted: bool,
}

/// Mounts the controller `virtualmachinegroup`. It needs the CRD of Zones.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (watched, same) = (&provider.watched, provider.clone());
    let workers = Source::<VSphereMachine>::from(watched)
        .filter(|change| change.differs(|it| (capi::is_deleted(&it), it.metadata.labels)));
    let deployments = Source::<MachineDeployment>::from(watched)
        .filter(|change| change.differs(|it| (capi::is_deleted(&it), it.spec)));
    let controller = Controller::<Cluster>::new(watched)
        .named("virtualmachinegroup")
        .partial_view()
        .workers(options.workers)
        .resync(provider.resync())
        .with_state(provider.clone())
        .only(move |it, _| {
            let is_paused = it.spec.paused || it.annotations().contains_key(keys::PAUSED);
            let is_running = capi::is_initialised(&it.status) && !capi::is_deleted(&it);
            future::ok(is_running && !is_paused && same.is_ours(&it))
        })
        .refers_to::<Group, _>(&provider.watched_of::<Group>(), |it| [it.name_any()])
        .watches(workers, |it| Vec::from_iter(capi::cluster_key(it)))
        .watches(deployments, |it| Vec::from_iter(capi::cluster_key(it)))
        .reads::<Zone>(watched)
        .may::<Group>(&provider.home, KEEP);
    manager.add(controller.run(reconcile))
}

async fn reconcile(cluster: Cluster, cx: Context<Provider>) -> Result<Action> {
    let (provider, key) = (cx.state(), Key::of(&cluster));
    let mut deployments = of_cluster::<MachineDeployment>(provider, &key).await?;
    deployments.retain(|it| !capi::is_deleted(it));
    let mut workers = Vec::new();
    for machine in of_cluster::<VSphereMachine>(provider, &key).await? {
        // One whose name does not render says so itself.
        if let Some(deployment) = machine.labels().get(DEPLOYMENT_NAME).cloned()
            && let Ok(vm) = naming::vm_name(&machine.spec.naming, &machine.name_any())
        {
            workers.push(Worker { vm, deployment, is_deleted: capi::is_deleted(&machine) });
        }
    }
    let zones =
        provider.home.in_namespace(key.namespace().unwrap_or_default()).list::<Zone>().await?;
    let zones = Vec::from_iter(zones.keys().map(|it| it.name().to_owned()));

    let home = provider.home_of::<Group>();
    if home.get::<Group>(&key).await?.is_none() && !is_complete(&deployments, &workers) {
        return Ok(Action::await_change());
    }
    let initial = capi::blank::<Group>(&key);
    let ensured = home.ensure(&initial, |group| {
        capi::adopt(group, &cluster, Some(key.clone()))?;
        let owners = group.owner_references_mut().iter_mut();
        owners.filter(|it| capi::is_a::<Cluster>(it)).for_each(|it| it.controller = Some(true));
        group.labels_mut().insert(keys::CLUSTER_NAME.into(), cluster.name_any());
        plan(group, &deployments, &workers, &zones);
        Ok(())
    });
    ensured.await?;
    Ok(Action::await_change())
}

async fn of_cluster<K: Typed>(provider: &Provider, cluster: &Key) -> Result<Vec<K>> {
    let here = provider.home.in_namespace(cluster.namespace().unwrap_or_default());
    let ours = Expression::Equal(keys::CLUSTER_NAME.into(), cluster.name().into());
    Ok(here.list_matching::<K>(ours).await?.all()?)
}

/// A group is placed once and as a whole, so it is made only when all its first workers are there.
fn is_complete(deployments: &[MachineDeployment], workers: &[Worker]) -> bool {
    let wanted: i64 = deployments.iter().map(|it| it.spec.replicas).sum();
    let is_deployed =
        |it: &&Worker| deployments.iter().any(|pool| pool.name_any() == it.deployment);
    let workers = Vec::from_iter(workers.iter().filter(is_deployed));
    wanted > 0 && workers.len() as i64 >= wanted && !workers.iter().any(|it| it.is_deleted)
}

fn members(group: &Group) -> BTreeSet<String> {
    group.spec.boot_order.iter().flat_map(|it| &it.members).map(|it| it.name.clone()).collect()
}

/// Gives a group its zones and its members. `zones` are those of the namespace.
fn plan(
    group: &mut Group,
    deployments: &[MachineDeployment],
    workers: &[Worker],
    zones: &[String],
) {
    let (known, is_new) = (members(group), group.uid().is_none());
    let chosen = deployments.iter().filter_map(|deployment| {
        let (name, given) = (deployment.name_any(), &deployment.spec.template.spec.failure_domain);
        let is_its = |vm: &String| workers.iter().any(|it| it.vm == *vm && it.deployment == name);
        let only = zones.first().filter(|_| zones.len() == 1 && !known.iter().any(is_its));
        let annotation = format!("{ZONE_OF}{name}");
        let zone = (Some(given).filter(|it| !it.is_empty()).map(String::as_str))
            .or(group.annotations().get(&annotation).map(String::as_str))
            .or(group.status.members.iter().filter(|it| is_its(&it.name)).find_map(placed))
            .or(only.map(String::as_str))?;
        Some((annotation, zone.to_owned()))
    });
    let chosen = BTreeMap::from_iter(chosen);
    let joins = |it: &&Worker| {
        is_new
            || known.contains(&it.vm)
            || chosen.contains_key(&format!("{ZONE_OF}{}", it.deployment))
    };
    let names = workers.iter().filter(|it| !it.is_deleted).filter(joins).map(|it| it.vm.clone());
    let member = |name| Member { kind: VM.into(), name, ..Default::default() };
    let members = BTreeSet::from_iter(names).into_iter().map(member).collect();
    group.spec.boot_order = vec![Members { members }];
    group.annotations_mut().retain(|name, _| !name.starts_with(ZONE_OF));
    group.annotations_mut().extend(chosen);
}

/// The zone that vm-operator has found for a member.
fn placed(member: &Member) -> Option<&str> {
    let ready =
        member.conditions.get("PlacementReady").filter(|it| it.is_true() && member.kind == VM)?;
    let earlier = if ready.reason == "AlreadyPlaced" { ready.message() } else { "" };
    [&*member.placement.zone_id, earlier].into_iter().find(|it| !it.is_empty())
}

/// What its group means for a worker's VM.
pub(super) struct Placement {
    group: String,
    zone: Option<String>,
    affinity: Value,
}

impl Placement {
    pub(super) fn apply(&self, vm: &mut VirtualMachine) {
        vm.labels_mut().extend(self.zone.clone().map(|zone| (ZONE.into(), zone)));
        fill(&mut vm.spec.group_name, &self.group);
        if vm.uid().is_none() {
            vm.spec.affinity.clone_from(&self.affinity);
        }
    }
}

/// Waits until the group lists a worker's VM, unless that `exists` already.
pub(super) async fn placement(
    provider: &Provider,
    machine: &Machine,
    vm: &String,
    exists: bool,
) -> Result<Option<Placement>> {
    let key = capi::beside(machine, &machine.spec.cluster_name);
    if !provider.auto_placement || capi::is_control_plane(machine) {
        return Ok(None);
    }
    let group = provider.home_of::<Group>().get::<Group>(&key).await?;
    let Some(group) = group.filter(|it| members(it).contains(vm)) else {
        let why = format!("VirtualMachineGroup {key} does not list {vm} yet");
        return if exists { Ok(None) } else { Err(requeue_after(POLL, why)) };
    };
    let own = machine.labels().get(DEPLOYMENT_NAME).cloned().unwrap_or_default();
    let deployments = of_cluster::<MachineDeployment>(provider, &key).await?;
    let others = deployments.iter().filter(|it| it.spec.template.spec.failure_domain.is_empty());
    let others = BTreeSet::from_iter(others.map(ResourceExt::name_any).filter(|it| *it != own));

    let term = |selector: &Value, key| json!({"labelSelector": selector, "topologyKey": key});
    let alike = json!({"matchLabels": {DEPLOYMENT_NAME: own}});
    let unlike =
        json!({"matchExpressions": [{"key": DEPLOYMENT_NAME, "operator": "In", "values": others}]});
    let mut apart = vec![term(&alike, "kubernetes.io/hostname")];
    apart.extend((!others.is_empty()).then(|| term(&unlike, ZONE)));
    let affinity = json!({
        "vmAffinity": {"requiredDuringSchedulingPreferredDuringExecution": [term(&alike, ZONE)]},
        "vmAntiAffinity": {"preferredDuringSchedulingPreferredDuringExecution": apart},
    });
    let zone = group.annotations().get(&format!("{ZONE_OF}{own}")).cloned();
    Ok(Some(Placement { group: group.name_any(), zone, affinity }))
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    fn pool(name: &str, replicas: i64, zone: &str) -> MachineDeployment {
        let spec = json!({"replicas": replicas, "template": {"spec": {"failureDomain": zone}}});
        from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
    }

    /// `a1` is of the pool `a`, and `a1!` is being deleted.
    fn workers(names: &str) -> Vec<Worker> {
        let worker = |it: &str| Worker {
            vm: it[..2].into(),
            deployment: it[..1].into(),
            is_deleted: it.ends_with('!'),
        };
        names.split_whitespace().map(worker).collect()
    }

    #[test]
    fn a_group_is_made_once_all_its_first_workers_are_there() {
        for (replicas, names, expected) in [
            (0, "", false),
            (2, "a1", false),
            (2, "a1 x1", false),
            (2, "a1 a2 a3!", false),
            (2, "a1 a2 x1!", true),
        ] {
            assert_eq!(
                is_complete(&[pool("a", replicas, "")], &workers(names)),
                expected,
                "{names}"
            );
        }
    }

    #[test]
    fn a_pool_keeps_its_zone_and_a_later_worker_waits_for_one() {
        let ready = |name, reason, zone| {
            let conditions = json!([{"type": "PlacementReady", "status": "True", "reason": reason, "message": "earlier"}]);
            json!({"kind": VM, "name": name, "conditions": conditions, "placement": {"zoneID": zone}})
        };
        let listed = ["a1", "b1", "c1", "d1", "e1"].map(|name| json!({"name": name}));
        let annotations =
            Value::from_iter(["a", "b", "gone"].map(|it| (format!("{ZONE_OF}{it}"), "kept")));
        let mut group: Group = from_value(json!({
            "metadata": {"uid": "u", "annotations": annotations},
            "spec": {"bootOrder": [{"members": listed}]},
            "status": {"members": [ready("b1", "", "no"), ready("c1", "", "found"), ready("d1", "AlreadyPlaced", "")]},
        }))
        .unwrap();
        let pools = ["a", "b", "c", "d", "e", "f"]
            .map(|it| pool(it, 1, if it == "a" { "given" } else { "" }));
        plan(&mut group, &pools, &workers("f1 a1! a2 b1 c1 d1 e1 e2"), &["only".into()]);

        let zones = Vec::from_iter(group.annotations().values());
        assert_eq!(zones, ["given", "kept", "found", "earlier", "only"]);
        assert_eq!(Vec::from_iter(members(&group)), ["a2", "b1", "c1", "d1", "e1", "f1"]);
    }
}
