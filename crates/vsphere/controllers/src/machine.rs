//! What the VSphereMachine controllers of both modes do alike.

use std::{net::Ipv6Addr, time::Duration};

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Controller, Index, Key};
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine},
    conditions::Severity::{Info, Warning},
    keys::{self, finalizer},
};

use crate::{
    Provider,
    capi::{self, Typed},
    commit::{Assessed, commit, conclude},
    strict::{self, Own},
};

pub(crate) const PROVISIONED: &str = "VMProvisioned";
const AGAIN: Action = Action::requeue(Duration::from_secs(10));

/// A mode's VSphereMachine.
pub(crate) trait Mode: Assessed + Own {
    /// The mode's VSphereCluster.
    type Infrastructure: Own;
    /// The object that stands for the VM.
    type Vm: Typed;
    /// Whether a machine waits for the Cluster's `infrastructureReady`.
    const NEEDS_INFRASTRUCTURE: bool;

    /// The name of the VM object.
    fn vm_name(&self, machine: &Machine) -> Result<String>;

    /// Whether it has failed for good, after taking that from the VM where the mode does.
    fn has_failed(&mut self, vm: Option<&Self::Vm>) -> bool;

    /// Ensures the VM object and reports on it. Once that is ready it gives the ESXi host,
    /// which may be empty; until then it says why in [`PROVISIONED`].
    fn provision(
        &mut self,
        site: &Site<'_, Self>,
    ) -> impl Future<Output = Result<Option<String>>> + Send;

    /// Reports on a deletion: the VM that is still going, none, or the failure to delete it.
    fn retire(&mut self, vm: Result<Option<&Self::Vm>, &anyhow::Error>);
}

/// The objects around a machine that has its bootstrap data.
pub(crate) struct Site<'a, M: Mode> {
    pub(crate) provider: &'a Provider,
    pub(crate) cluster: Cluster,
    pub(crate) infrastructure: M::Infrastructure,
    pub(crate) machine: Machine,
    /// The VM object that it already owns.
    pub(crate) vm: Option<M::Vm>,
}

pub(crate) struct State<M: Mode> {
    provider: Provider,
    /// By their VSphereMachine's `namespace/name`.
    vms: Index<M::Vm>,
}

/// The controller with the triggers that both modes have. Run it with [`reconcile`].
pub(crate) fn controller<M: Mode>(provider: &Provider, workers: usize) -> Controller<M, State<M>> {
    let (watched, machines) = (&provider.watched, capi::by_cluster::<M>(provider));
    let owned = |vm: &M::Vm| capi::owners::<M>(vm).into_iter().map(|key| key.to_string());
    let state = State { provider: provider.clone(), vms: watched.watch().index(owned) };
    provider
        .controller::<M>(workers)
        .with_state(state)
        .watches::<Machine>(watched, |machine| {
            Vec::from_iter(capi::referenced::<M>(machine, &machine.spec.infrastructure_ref))
        })
        .watches(capi::cluster_steps(provider), move |cluster| {
            machines.known_keys(&Key::of(cluster).to_string())
        })
        .watches::<M::Vm>(watched, capi::owners::<M>)
        .reads::<M::Infrastructure>(watched)
}

pub(crate) async fn reconcile<M: Mode>(object: M, cx: Context<State<M>>) -> Result<Action> {
    let (provider, home) = (&cx.state().provider, &cx.state().provider.home);
    let machine = capi::owner::<Machine>(home, &object).await?;
    let cluster = match (capi::cluster_key(&object), &machine) {
        (None, Some(machine)) => capi::cluster_of(home, machine).await?,
        _ => capi::cluster_of(home, &object).await?,
    };
    if provider.leaves_alone(&object, cluster.as_ref()) {
        return Ok(Action::await_change());
    }
    if object.meta().deletion_timestamp.is_some() {
        return delete(object, machine, cx.state()).await;
    }
    let Some(machine) = machine else { return Ok(Action::await_change()) };
    let Some(cluster) = cluster else { return Ok(AGAIN) };
    let key = capi::referenced::<M::Infrastructure>(&cluster, &cluster.spec.infrastructure_ref);
    let Some(key) = key else { return Ok(AGAIN) };
    let Some(infrastructure) = strict::get(home, key).await? else { return Ok(AGAIN) };

    let adopted = home.edit(&object, |object| {
        // Older providers made the cluster an owner, which would keep the machine alive.
        object.owner_references_mut().retain(|owner| !capi::is_a::<M::Infrastructure>(owner));
        if !object.finalizers().iter().any(|it| it == finalizer::MACHINE) {
            object.finalizers_mut().push(finalizer::MACHINE.into());
        }
    });
    let before = adopted.await?.into_inner();
    let vm = cx.state().vms.list(&Key::of(&before).to_string()).await?.all()?.into_iter().next();
    let (mut after, site) =
        (before.clone(), Site { provider, cluster, infrastructure, machine, vm });
    let outcome = advance(&mut after, &site).await;
    conclude(home, (&before, &after), outcome).await
}

async fn advance<M: Mode>(object: &mut M, site: &Site<'_, M>) -> Result<Action> {
    if object.has_failed(site.vm.as_ref()) {
        return Ok(Action::await_change());
    }
    if let Some(reason) = awaited::<M>(&site.cluster, &site.machine) {
        object.conditions_mut().fail(PROVISIONED, reason, Info, "");
        return Ok(AGAIN);
    }
    let Some(host) = object.provision(site).await? else { return Ok(AGAIN) };
    if let Some(label) = host_label(&host) {
        let labelled = site.provider.home.edit(&site.machine, |machine| {
            machine.labels_mut().insert(keys::ESXI_HOST.into(), label.clone());
        });
        labelled.await?;
    }
    object.conditions_mut().pass(PROVISIONED);
    Ok(Action::await_change())
}

fn awaited<M: Mode>(cluster: &Cluster, machine: &Machine) -> Option<&'static str> {
    if M::NEEDS_INFRASTRUCTURE && !cluster.status.infrastructure_ready {
        Some("WaitingForClusterInfrastructure")
    } else if !machine.spec.bootstrap.data_secret_name.is_empty() {
        None
    } else if capi::is_control_plane(machine) || capi::is_initialised(&cluster.status) {
        Some("WaitingForBootstrapData")
    } else {
        Some("WaitingForControlPlaneAvailable")
    }
}

async fn delete<M: Mode>(before: M, machine: Option<Machine>, state: &State<M>) -> Result<Action> {
    if !before.finalizers().iter().any(|it| it == finalizer::MACHINE) {
        return Ok(Action::await_change());
    }
    let (home, mut after) = (&state.provider.home, before.clone());
    let remaining = delete_vms(&before, machine, state).await;
    match &remaining {
        Ok(_) => after.conditions_mut().fail(PROVISIONED, "Deleting", Info, ""),
        Err(error) => after.conditions_mut().fail(
            PROVISIONED,
            "DeletionFailed",
            Warning,
            format!("{error:#}"),
        ),
    }
    after.retire(remaining.as_ref().map(Option::as_ref));
    if !matches!(remaining, Ok(None)) {
        return conclude(home, (&before, &after), remaining.map(|_| AGAIN)).await;
    }
    commit(home, &before, &after).await?;
    home.remove_finalizer(&before, finalizer::MACHINE).await?;
    Ok(Action::await_change())
}

/// Gives a VM object that is still there.
async fn delete_vms<M: Mode>(
    object: &M,
    machine: Option<Machine>,
    state: &State<M>,
) -> Result<Option<M::Vm>> {
    let home = &state.provider.home;
    let mut vms = state.vms.list(&Key::of(object).to_string()).await?.all()?;
    // One that has lost its owners, as in a restore, is known by its name.
    if let Some(machine) = machine
        && let Ok(name) = object.vm_name(&machine)
        && kube_manager::names::is_dns_subdomain(&name)
    {
        let named = home.get::<M::Vm>(capi::beside(object, &name)).await?;
        vms.extend(
            named.filter(|vm| capi::owners::<M>(vm).is_empty() && is_of_cluster(vm, &machine)),
        );
    }
    let mut remaining = None;
    for vm in vms {
        home.delete(&vm).await?;
        remaining = remaining.or(home.get(Key::of(&vm)).await?);
    }
    Ok(remaining)
}

/// Whether a VM object has a Machine's cluster label, without which its name proves nothing.
pub(crate) fn is_of_cluster(vm: &impl Typed, machine: &Machine) -> bool {
    capi::cluster_key(vm).is_some_and(|it| Some(it) == capi::cluster_key(machine))
}

/// An ESXi host's name or address as a label's value, if it can be one.
fn host_label(host: &str) -> Option<String> {
    let address = host.split('%').next().unwrap_or_default();
    let mut label = match address.parse::<Ipv6Addr>() {
        Ok(_) => format!("{}.ipv6-literal", address.replace(':', "-")),
        Err(_) => host.to_owned(),
    };
    while label.len() > 63 {
        label.truncate(label.rfind('.').unwrap_or(label.floor_char_boundary(63)));
    }
    let label = label.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    let is_valid = label.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    (is_valid && !label.is_empty()).then(|| label.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_becomes_a_label_that_a_server_accepts() {
        let (long, longer) = ("a".repeat(55), "b".repeat(70));
        for (host, label) in [
            ("esx-1.example.com", Some("esx-1.example.com")),
            ("192.0.2.1", Some("192.0.2.1")),
            ("fe80::1%eth0", Some("fe80--1.ipv6-literal")),
            ("::1", Some("1.ipv6-literal")),
            (&format!("{long}.rack1.example.com"), Some(&format!("{long}.rack1"))),
            (&format!("{longer}.com"), Some(&longer[..63])),
            ("", None),
            ("no such host", None),
        ] {
            assert_eq!(host_label(host).as_deref(), label, "{host}");
        }
    }
}
