//! Keeps a virtual machine in vCenter for each VSphereVM.
//!
//! A `Pass` takes one step that needs a vCenter task, saves the task's id and ends; the
//! `wake::Waker` runs the next when the task does. `plan`, `network` and `metadata`
//! decide without I/O.

mod claims;
mod clone;
mod delete;
mod metadata;
mod network;
mod pass;
mod placement;
mod plan;
mod provision;
mod state;
mod wake;

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::ResourceExt;
use kube_manager::{Action, Context, Key, Manager, Source};
use kube_manager_vsphere_api::{
    capi::{Cluster, IPAddressClaim, Machine, MachineSet},
    conditions::Severity,
    govmomi::{
        VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain, VSphereMachine, VSphereVM,
    },
    keys::finalizer,
};

use self::{pass::Pass, state::State};
use super::credentials::{VCenters, is_stop};
use crate::{capi, commit, options::options, strict};

const VCENTER: &str = "VCenterAvailable";

options! {
    /// How many VMs are reconciled at once at each vCenter, so that one that hangs delays no other.
    workers, node_anti_affinity: bool
}

impl Options {
    /// Whether VMs join the cluster modules that the cluster controller makes. By default they do not.
    pub fn node_anti_affinity(mut self, enabled: bool) -> Self {
        self.node_anti_affinity = enabled;
        self
    }
}

/// Mounts the controller `vspherevm`.
pub fn add(manager: Manager, vcenters: &VCenters, options: Options) -> Manager {
    let provider = &vcenters.provider;
    let watched = &provider.watched;
    let (state, wakes) =
        State::new(provider, vcenters, options.workers, options.node_anti_affinity);
    let (all, by_cluster) = (watched.watch::<VSphereVM>(), capi::by_cluster::<VSphereVM>(provider));
    let in_cluster = move |cluster: &Key| by_cluster.known_keys(&cluster.to_string());
    let of_cluster = in_cluster.clone();
    let of_infrastructure = in_cluster.clone();
    let infrastructure = Source::from(watched).filter(|change| {
        change.differs(|VSphereCluster { spec, status, .. }| {
            (spec, status.conditions.is_true(VCENTER))
        })
    });
    let connections = provider.pool.changes().flat_map(move |name| {
        let cluster = name.split_once('/').map(|(namespace, name)| Key::new(namespace, name));
        stream::iter(cluster.as_ref().map(&in_cluster).unwrap_or_default())
    });
    let mut controller = provider
        .controller::<VSphereVM>(options.workers)
        .backoff(Duration::from_millis(100), Duration::from_secs(120))
        .watches(capi::cluster_steps(provider), move |cluster| of_cluster(&Key::of(cluster)))
        .watches::<VSphereCluster>(infrastructure, move |it| {
            capi::owners::<Cluster>(it).iter().flat_map(&of_infrastructure).collect::<Vec<_>>()
        })
        .watches::<IPAddressClaim>(watched, capi::owners::<VSphereVM>)
        .reads::<VSphereMachine>(watched)
        .reads::<Machine>(watched)
        .reads::<VSphereDeploymentZone>(watched)
        .reads::<VSphereFailureDomain>(watched)
        .triggered_by(wakes)
        .triggered_by(connections)
        .triggered_by(vcenters.on_file_change(move || all.known_keys()));
    if options.node_anti_affinity {
        controller = controller.reads::<MachineSet>(watched);
    }
    let controller = controller.with_state(state).on_gone(async |_, cx: Context<State>| {
        cx.state().forget(cx.key());
        Ok(Action::await_change())
    });
    manager.uses_pool(&provider.pool).add(controller.run(reconcile))
}

async fn reconcile(vm: VSphereVM, cx: Context<State>) -> Result<Action> {
    // Its vCenter's turns take the place of the workers, which one dead server could all hold.
    cx.release_worker();
    let lane = cx.state().lane(&vm.spec.vm.server);
    let turn = tokio::select! {
        turn = lane.turns.acquire() => turn?,
        () = cx.stopping() => return Ok(Action::await_change()),
    };
    // Boxed, so that those that wait are small.
    let outcome = Box::pin(visit(&cx, &lane, &vm)).await;
    drop(turn);
    match outcome {
        Ok(Visited::Next(action)) => Ok(action),
        Ok(Visited::Destroyed(vm)) => Box::pin(delete::release(cx.state(), &vm)).await,
        Err(error) if is_stop(&error) => Ok(Action::await_change()),
        Err(error) => Err(error),
    }
}

enum Visited {
    Next(Action),
    /// What is left needs no vCenter.
    Destroyed(Box<VSphereVM>),
}

async fn visit(cx: &Context<State>, lane: &state::Lane, queued: &VSphereVM) -> Result<Visited> {
    let (state, idle) = (cx.state(), Visited::Next(Action::await_change()));
    let (provider, home) = (&state.provider, &state.provider.home);
    // It may have waited long for its turn.
    let Some(stored) = home.get::<VSphereVM>(cx.key().clone()).await? else { return Ok(idle) };
    // A newer spec is for the run that it has triggered, which first checks that we understand it.
    if (&stored.metadata.uid, stored.metadata.generation)
        != (&queued.metadata.uid, queued.metadata.generation)
    {
        return Ok(idle);
    }
    let cluster = capi::cluster_of(home, &stored).await?;
    let deleted = stored.metadata.deletion_timestamp.is_some();
    let ours = stored.finalizers().iter().any(|it| it == finalizer::VM);
    if provider.leaves_alone(&stored, cluster.as_ref()) || deleted && !ours {
        return Ok(idle);
    }
    let infrastructure = match &cluster {
        Some(cluster) => capi::infrastructure::<VSphereCluster>(home, cluster).await?,
        None => None,
    };
    // A deletion takes only its credentials from the cluster, and must not stick.
    if let Some(infrastructure) = infrastructure.as_ref().filter(|_| !deleted) {
        strict::get::<VSphereCluster>(home, Key::of(infrastructure)).await?;
    }

    let mut vm = stored.clone();
    let connected = async {
        let (spec, mut cluster) = (&vm.spec.vm, infrastructure.clone());
        if cluster.is_none() {
            // Its own is gone. The file's credentials go wherever another cluster sends them.
            let others = state.vcenters.clusters_on(&spec.server).await?;
            cluster = others.into_iter().find(|it| it.spec.identity_ref.is_none());
        }
        let account = state.account(cluster.as_ref()).await?;
        // Its machine hands the cluster's down, but not to a VM that is being deleted.
        let inherited = cluster.as_ref().filter(|_| spec.thumbprint.is_empty());
        let server =
            (&*spec.server, &**inherited.map_or(&spec.thumbprint, |it| &it.spec.thumbprint));
        let session = state.vcenters.session(server, &account, cx.leadership()).await?;
        anyhow::Ok((session.datacenter(&spec.datacenter).await?, session))
    };
    let (datacenter, session) = match connected.await {
        Ok(connected) => connected,
        Err(error) if is_stop(&error) => return Err(error),
        Err(error) => {
            let why = format!("{error:#}");
            vm.status.conditions.fail(VCENTER, "VCenterUnreachable", Severity::Error, why);
            return commit::conclude(home, (&stored, &vm), Err(error)).await;
        }
    };
    vm.status.conditions.pass(VCENTER);

    let mut pass = Pass { state, lane, session, datacenter, infrastructure, stored, vm };
    let halted = if deleted { pass.delete().await } else { pass.provision().await };
    let outcome = match halted {
        Ok(()) if deleted => return Ok(Visited::Destroyed(pass.vm.into())),
        Ok(()) => Ok(idle),
        Err(pass::Halt::Wait(action)) => Ok(Visited::Next(action)),
        Err(pass::Halt::Failed(error)) => Err(error),
    };
    commit::conclude(home, (&pass.stored, &pass.vm), outcome).await
}
