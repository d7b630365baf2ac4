//! What the VSphereMachine controllers of both modes do alike.

use std::net::Ipv6Addr;

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Controller, Index, Key, NotReady, names::is_label_value};
use kube_manager_vsphere_api::{
    capi::{Cluster, Machine},
    conditions::Severity::{Info, Warning},
    keys::{self, finalizer},
};

use crate::{
    Provider,
    capi::{self, Typed},
    conditions::{DELETING, POLL, PROVISIONED, Reported, Reporting, requeue_after},
    strict::Own,
};

/// A mode's VSphereMachine.
pub(crate) trait Mode: Reported {
    /// The mode's VSphereCluster.
    type Infrastructure: Own;
    /// The object that stands for the VM.
    type Vm: Typed;
    /// Whether a machine waits for the Cluster's `infrastructureProvisioned`.
    const NEEDS_INFRASTRUCTURE: bool;

    /// The name of the VM object.
    fn vm_name(&self, machine: &Machine) -> Result<String>;

    /// Ensures the VM object and reports on it. Once that is ready it gives the ESXi host,
    /// which may be empty; until then it says why in [`PROVISIONED`].
    fn provision(
        &mut self,
        _: &Scope<'_, Self>,
    ) -> impl Future<Output = Result<Option<String>>> + Send;

    /// Reports on a deletion: the VM that is still going, none, or the failure to delete it.
    fn report_deletion(&mut self, vm: Result<Option<&Self::Vm>, &anyhow::Error>);
}

/// The objects around a machine that has its bootstrap data.
pub(crate) struct Scope<'a, M: Mode> {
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
    let (watched, vms) = (&provider.watched, provider.by_owner::<M, M::Vm>());
    provider
        .reporting::<M>(workers, |_| true)
        .with_state(State { provider: provider.clone(), vms })
        .refers_to::<Machine, _>(watched, capi::owners::<Machine>)
        .refers_to(provider.cluster_steps(), capi::cluster_keys)
        .co_owns::<M::Vm>(&provider.watched_of::<M::Vm>())
        .reads::<M::Infrastructure>(watched)
        .may::<Machine>(&provider.home, &["patch"])
        // Changing its owners takes `delete`.
        .may::<M>(&provider.home, &["delete"])
        .finalizer(finalizer::MACHINE, delete)
}

pub(crate) async fn reconcile<M: Mode>(object: M, cx: Context<State<M>>) -> Result<Action> {
    let (provider, home) = (&cx.state().provider, &cx.state().provider.home);
    let machine = capi::owner::<Machine>(home, &object).await?;
    let machine = machine.ok_or_else(|| NotReady::waiting("its Machine does not exist"))?;
    let mut object = cx.draft(object);
    provider.unless_paused(&mut *object).await?;
    let key = capi::cluster_key(&*object).or_else(|| capi::cluster_key(&machine));
    let cluster = capi::get::<Cluster>(home, key).await?;
    let cluster = cluster.ok_or_else(|| requeue_after(POLL, "its Cluster does not exist"))?;
    let missing = || requeue_after(POLL, "its VSphereCluster does not exist");
    let key = capi::referenced::<M::Infrastructure>(&cluster, &cluster.spec.infrastructure_ref);
    let infrastructure = M::Infrastructure::strict().get(home, key.ok_or_else(missing)?).await?;
    let infrastructure = infrastructure.ok_or_else(missing)?;
    let vm = cx.state().vms.list(&cx.key().to_string()).await?.all()?.into_iter().next();

    // Older providers made the cluster an owner, which would keep the machine alive.
    object.owner_references_mut().retain(|owner| !capi::is_a::<M::Infrastructure>(owner));
    if let Some(reason) = awaited::<M>(&cluster, &machine) {
        object.conditions().fail(PROVISIONED, reason, Info, "");
        return Err(requeue_after(POLL, reason));
    }
    let scope = Scope { provider, cluster, infrastructure, machine, vm };
    let host = object.provision(&scope).await?;
    let host = host.ok_or_else(|| requeue_after(POLL, "its VM is not ready"))?;
    if let Some(label) = host_label(&host) {
        let label =
            |it: &mut Machine| _ = it.labels_mut().insert(keys::ESXI_HOST.into(), label.clone());
        home.edit(&scope.machine, label).await?;
    }
    object.conditions().pass(PROVISIONED);
    Ok(Action::await_change())
}

fn awaited<M: Mode>(cluster: &Cluster, machine: &Machine) -> Option<&'static str> {
    if M::NEEDS_INFRASTRUCTURE && !cluster.status.initialization.infrastructure_provisioned {
        Some("WaitingForClusterInfrastructure")
    } else if !machine.spec.bootstrap.data_secret_name.is_empty() {
        None
    } else if capi::is_control_plane(machine) || capi::is_initialised(&cluster.status) {
        Some("WaitingForBootstrapData")
    } else {
        Some("WaitingForControlPlaneAvailable")
    }
}

async fn delete<M: Mode>(object: M, cx: Context<State<M>>) -> Result<()> {
    let mut object = cx.draft(object);
    cx.state().provider.unless_paused(&mut *object).await?;
    let remaining = delete_vms(&*object, cx.state()).await;
    object.conditions().fail(PROVISIONED, DELETING, Info, "");
    object.report_deletion(remaining.as_ref().map(Option::as_ref));
    if object.conditions().fail_on(PROVISIONED, "DeletionFailed", Warning, remaining)?.is_some() {
        return Err(requeue_after(POLL, "its VM is being deleted"));
    }
    // A clean-up that succeeds gets no report.
    let generation = object.meta().generation;
    object.summarise(generation);
    Ok(())
}

/// Gives a VM object that is still there.
async fn delete_vms<M: Mode>(object: &M, state: &State<M>) -> Result<Option<M::Vm>> {
    let (home, of_vms) = (&state.provider.home, &state.provider.home_of::<M::Vm>());
    let mut vms = state.vms.list(&Key::of(object).to_string()).await?.all()?;
    // One that has lost its owners, as in a restore, is known by its name.
    if let Some(machine) = capi::owner::<Machine>(home, object).await?
        && let Ok(name) = object.vm_name(&machine)
    {
        let named = capi::get::<M::Vm>(of_vms, Some(capi::beside(object, &name))).await?;
        vms.extend(
            named.filter(|vm| capi::owners::<M>(vm).is_empty() && is_of_cluster(vm, &machine)),
        );
    }
    let mut remaining = None;
    for vm in vms {
        of_vms.delete(&vm).await?;
        remaining = remaining.or(of_vms.get(Key::of(&vm)).await?);
    }
    Ok(remaining)
}

/// Whether a VM object has a Machine's cluster label, without which its name proves nothing.
pub(crate) fn is_of_cluster(vm: &impl Typed, machine: &Machine) -> bool {
    capi::cluster_key(vm).is_some_and(|it| Some(it) == capi::cluster_key(machine))
}

/// Gives a field a value, unless it has one.
pub(crate) fn fill(field: &mut String, value: &str) {
    if field.is_empty() {
        value.clone_into(field);
    }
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
    (is_label_value(label) && !label.is_empty()).then(|| label.to_owned())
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
