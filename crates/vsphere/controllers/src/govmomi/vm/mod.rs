//! Keeps a virtual machine in vCenter for each VSphereVM.
//!
//! A reconcile takes one step that needs a vCenter task, saves the task's id and ends; the
//! `wake::Waker` runs the next when the task does. `plan`, `network` and `metadata`
//! decide without I/O.

mod claims;
mod clone;
mod delete;
mod metadata;
mod network;
mod placement;
mod plan;
mod provision;
mod scope;
mod state;
mod wake;

use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Draft, Manager, NotReady, Source};
use kube_manager_vsphere_api::{
    capi::{Cluster, IPAddress, IPAddressClaim, Machine, MachineSet},
    conditions::Severity,
    govmomi::{
        VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain, VSphereMachine, VSphereVM,
    },
    keys::finalizer,
};

use self::{
    scope::Scope,
    state::{Lane, State},
};
pub use super::cluster::Options;
use super::credentials::VCenters;
use crate::{
    capi,
    conditions::{Reported, Reporting, UNREACHABLE, VCENTER, is_stop},
    strict::Own,
};

/// Mounts the controller `vspherevm`.
pub fn add(manager: Manager, vcenters: &VCenters, options: Options) -> Manager {
    let (provider, watched) = (&vcenters.provider, &vcenters.provider.watched);
    let (waker, wakes) = wake::Waker::new();
    let by_cluster = provider.by_cluster::<VSphereVM>();
    let infrastructure = Source::<VSphereCluster>::from(watched).filter(|change| {
        change.differs(|it| (it.status.conditions.is_true(VCENTER.type_), it.spec))
    });
    let mut controller = provider
        .reporting::<VSphereVM>(options.workers, |_| true)
        .with_state(State::new(vcenters, waker, &options))
        .backoff(Duration::from_millis(100), Duration::from_secs(120))
        .refers_to(provider.cluster_steps(), capi::cluster_keys)
        .watches(infrastructure, move |it| {
            let clusters = capi::owners::<Cluster>(it);
            clusters.iter().flat_map(|key| by_cluster.known_keys(&key.to_string())).collect()
        })
        .co_owns::<IPAddressClaim>(watched)
        .may::<IPAddress>(&provider.home, &["get"])
        .reads::<VSphereMachine>(watched)
        .reads::<Machine>(watched)
        .reads::<VSphereDeploymentZone>(watched)
        .reads::<VSphereFailureDomain>(watched)
        .triggered_by(wakes)
        .triggered_by(provider.connections::<VSphereVM>())
        .triggered_by(vcenters.file_changes::<VSphereVM>())
        .finalizer(finalizer::VM, async |vm, cx| reconcile(vm, cx).await.map(drop))
        .on_gone(async |_, cx: Context<State>| {
            cx.state().forget(cx.key());
            Ok(Action::await_change())
        });
    if options.node_anti_affinity {
        controller = controller.reads::<MachineSet>(watched);
    }
    manager.uses_pool(&provider.pool).add(controller.run(reconcile))
}

/// For a deleted object, it succeeds only once the VM is gone.
async fn reconcile(queued: VSphereVM, cx: Context<State>) -> Result<Action> {
    // Its vCenter's turns take the place of the workers, which one dead server could all hold.
    cx.release_worker();
    let (state, lane) = (cx.state(), cx.state().lane(&queued.spec.vm.server));
    let turn = tokio::select! {
        turn = lane.turns.acquire() => turn?,
        () = cx.stopping() => return Err(NotReady::waiting("the manager is stopping").into()),
    };
    // It may have waited long. A newer spec is for the reconcile that it has triggered, which
    // first checks for unknown fields.
    let version = |vm: &VSphereVM| (vm.uid(), vm.metadata.generation);
    let latest = state.provider.home.get::<VSphereVM>(cx.key()).await?;
    let latest = latest.filter(|it| version(it) == version(&queued) && state.provider.is_ours(it));
    let mut vm = Box::new(cx.draft(latest.ok_or_else(|| NotReady::waiting("it has changed"))?));
    state.provider.unless_paused(&mut **vm).await?;
    // Boxed, so that those that wait are small.
    let result = Box::pin(reconcile_in_vcenter(&mut vm, &lane, &cx)).await;
    // Within the turn, so that a fleet's writes do not fill the API client's queue. If it fails,
    // it is tried again, and reported, when the reconcile ends.
    let _ = Box::pin(save(&mut vm)).await;
    drop(turn);
    match result {
        Err(error) if is_stop(&error) => return Err(NotReady::waiting(error).into()),
        Ok(()) if capi::is_deleted(&**vm) => Box::pin(delete::release(state, &vm)).await?,
        result => result?,
    }
    Ok(Action::await_change())
}

async fn save(vm: &mut Draft<VSphereVM>) -> Result<()> {
    let generation = vm.metadata.generation;
    vm.summarise(generation);
    Ok(vm.save().await?)
}

async fn reconcile_in_vcenter(
    vm: &mut Draft<VSphereVM>,
    lane: &Lane,
    cx: &Context<State>,
) -> Result<()> {
    let (state, home, deleted) = (cx.state(), &cx.state().provider.home, capi::is_deleted(&**vm));
    let cluster = capi::get::<Cluster>(home, capi::cluster_key(&**vm)).await?;
    let key =
        cluster.and_then(|it| capi::referenced::<VSphereCluster>(&it, &it.spec.infrastructure_ref));
    let infrastructure = match key {
        Some(key) if !deleted => VSphereCluster::strict().get(home, key).await?,
        // A deletion takes only its credentials from the cluster, and must not stick.
        key => capi::get(home, key).await?,
    };
    let connected = async {
        let (spec, cluster) = (&vm.spec.vm, infrastructure.as_ref());
        let account = state.account(cluster).await?;
        // Its machine hands the cluster's down, but not to a VM that is being deleted.
        let inherited = cluster.filter(|_| spec.thumbprint.is_empty());
        let thumbprint = inherited.map_or(&spec.thumbprint, |it| &it.spec.thumbprint);
        let session =
            state.vcenters.session((&spec.server, thumbprint), &account, cx.leadership()).await?;
        anyhow::Ok((session.datacenter(&spec.datacenter).await?, session))
    };
    let connected = connected.await;
    // Nothing was ever asked of vCenter, so a wrong server or password must not hold it.
    if deleted
        && connected.is_err()
        && vm.spec.bios_uuid.is_empty()
        && vm.status.clone_mode.is_empty()
    {
        return Ok(());
    }
    let conditions = &mut vm.status.conditions;
    let (datacenter, session) =
        conditions.fail_on(VCENTER, UNREACHABLE, Severity::Error, connected)?;
    conditions.pass(VCENTER);

    let mut scope = Scope { state, lane, session, datacenter, infrastructure, vm };
    if deleted { scope.delete().await } else { scope.provision().await }
}
