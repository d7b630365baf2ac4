//! Writes the total size of the Machines to the Cluster's `status.resourceUsage`.
//!
//! A Machine whose spec does not state its size counts as the capacity of its Node.

mod size;

use anyhow::Result;
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Pause};
use kube_manager_user_cluster_api::machines::Machine;

use self::size::Size;
use crate::{
    digest::{Digest, Pace},
    nodes::Node,
    seed_cluster::SeedCluster,
};

/// Settings of the controller.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    cluster_name: String,
    pause: Option<Pause>,
}

impl Options {
    /// For the seed's Cluster of this name.
    pub fn new(cluster_name: impl Into<String>) -> Self {
        Self { cluster_name: cluster_name.into(), pause: None }
    }

    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let state = State {
        machines: Digest::new(user, Share::of),
        nodes: Digest::new(user, |node: Node| Size::of_capacity(&node.status.capacity)),
        cluster: SeedCluster::new(seed, &options.cluster_name),
        pace: Pace::default(),
    };
    let controller = Controller::single("resource-usage", user)
        .rerun_on(state.machines.changes())
        .rerun_on(state.nodes.changes())
        .rerun_on(state.cluster.changes_of(|cluster| cluster.status.resource_usage))
        .paused_by(options.pause.as_ref())
        .with_state(state);
    manager.add(controller.run_single(reconcile))
}

struct State {
    machines: Digest<Machine, Share>,
    nodes: Digest<Node, Size>,
    cluster: SeedCluster,
    pace: Pace,
}

/// What a Machine adds to the total.
#[derive(PartialEq)]
enum Share {
    Stated(Size),
    OfNode(Option<Key>),
}

impl Share {
    fn of(machine: Machine) -> Self {
        match Size::stated_in(machine.provider_config()) {
            Some(size) => Self::Stated(size),
            None => Self::OfNode(machine.node_name().map(Key::named)),
        }
    }
}

async fn reconcile(cx: Context<State>) -> Result<Action> {
    cx.state().pace.run(report(cx.state())).await
}

async fn report(state: &State) -> Result<()> {
    let total = state.total().await?;
    let written = state.cluster.edit_status(|status| {
        total.write_to(status.resource_usage.get_or_insert_default());
    });
    written.await
}

impl State {
    async fn total(&self) -> Result<Size> {
        let (machines, nodes) = (self.machines.current().await?, self.nodes.current().await?);
        let sizes = machines.values().filter_map(|share| match share {
            Share::Stated(size) => Some(size),
            Share::OfNode(node) => nodes.get(node.as_ref()?),
        });
        // Only an absurd Machine overflows the sum, and it must not freeze it.
        Ok(sizes.fold(Size::default(), |sum, size| sum.checked_add(size).unwrap_or(sum)))
    }
}
