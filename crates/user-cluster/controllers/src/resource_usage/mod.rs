//! Writes the total size of the Machines to the Cluster's `status.resourceUsage`.
//!
//! A Machine whose spec does not state its size counts as the capacity of its Node. So does one
//! whose size cannot be read, which also gets a Warning.

mod size;

use anyhow::Result;
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Pause, Source, terminal};
use kube_manager_user_cluster_api::machines::Machine;

use self::size::Size;
use crate::{
    digest::{Digest, Pace},
    nodes::Node,
    seed_cluster::SeedCluster,
    warning::OrWarn,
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
    let unreadable = Source::<Machine>::from(user).filter(|change| {
        let flaw =
            |it: Machine| Size::stated_in(it.provider_config()).err().map(|it| it.to_string());
        change.after().and_then(flaw).is_some() && change.differs(flaw)
    });
    let checker =
        Controller::new(unreadable).named("machine-size").paused_by(options.pause.as_ref());
    manager.add(controller.run_single(reconcile)).add(checker.run(check))
}

async fn check(machine: Machine, cx: Context) -> Result<Action> {
    let size = Size::stated_in(machine.provider_config());
    size.or_warn(cx.cluster(), &machine, "InvalidSize").map_err(terminal)?;
    Ok(Action::await_change())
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
            Ok(Some(size)) => Self::Stated(size),
            Ok(None) | Err(_) => Self::OfNode(machine.node_name().map(Key::named)),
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
