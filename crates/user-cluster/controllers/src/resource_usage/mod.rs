//! Writes the total size of the Machines to the Cluster's `status.resourceUsage`.
//!
//! A Machine whose spec does not state its size counts as the capacity of its Node. So does one
//! whose size cannot be read, which also gets a Warning.

mod size;

use anyhow::Result;
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Pause, Source, terminal};
use kube_manager_user_cluster_api::machines::Machine;

use self::size::Size;
use crate::{digest::Digest, nodes::Node, seed_cluster::SeedCluster};

/// Settings of the controller.
#[derive(Clone, Debug)]
pub struct Options {
    /// The name of the seed's Cluster.
    pub cluster_name: String,
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let state = State {
        machines: Digest::new(user, Share::of),
        nodes: Digest::new(user, |node: Node| Size::of_capacity(&node.status.capacity)),
        cluster: SeedCluster::new(seed, &options.cluster_name),
    };
    let controller = Controller::single("resource-usage", user)
        .rerun_on(state.machines.changes())
        .rerun_on(state.nodes.changes())
        .rerun_on(state.cluster.changes_of(|cluster| cluster.status.resource_usage))
        .paused_by(&options.pause)
        .with_state(state);
    let unreadable = Source::<Machine>::from(user).filter(|change| {
        let flaw =
            |it: Machine| Size::stated_in(it.provider_config()).err().map(|it| it.to_string());
        change.after().and_then(flaw).is_some() && change.differs(flaw)
    });
    let checker = Controller::new(unreadable)
        .named("machine-size")
        .warns("InvalidSize")
        .paused_by(&options.pause);
    manager
        .add(
            controller.run_single(async |cx| cx.state().cluster.pace.run(report(cx.state())).await),
        )
        .add(checker.run(check))
}

async fn check(machine: Machine, _: Context) -> Result<Action> {
    Size::stated_in(machine.provider_config()).map_err(terminal)?;
    Ok(Action::await_change())
}

struct State {
    machines: Digest<Machine, Share>,
    nodes: Digest<Node, Size>,
    cluster: SeedCluster,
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

async fn report(State { machines, nodes, cluster }: &State) -> Result<()> {
    let (machines, nodes) = (machines.current().await?, nodes.current().await?);
    let sizes = machines.values().filter_map(|share| match share {
        Share::Stated(size) => Some(size),
        Share::OfNode(node) => nodes.get(node.as_ref()?),
    });
    // Only an absurd Machine overflows the sum, and it must not freeze it.
    let total = sizes.fold(Size::default(), |sum, size| sum.checked_add(size).unwrap_or(sum));
    cluster.edit_status(|it| total.write_to(it.resource_usage.get_or_insert_default())).await
}
