//! Writes the total size of the Machines to the Cluster's `status.resourceUsage`.
//!
//! A Machine whose spec does not state its size counts as the capacity of its Node. So does one
//! whose size cannot be read, which also gets a Warning.

mod size;

use anyhow::Result;
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Source, terminal};
use kube_manager_user_cluster_api::machines::Machine;

use self::size::Size;
pub use crate::seed_cluster::Options;
use crate::{
    digest::{Digest, paced},
    nodes::Node,
    seed_cluster::SeedCluster,
};

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let machines = Digest::new(user, Share::of);
    let nodes = Digest::new(user, |node: Node| Size::of_capacity(&node.status.capacity));
    let cluster = SeedCluster::new(seed, &options.cluster_name);
    let controller = Controller::single("resource-usage", user)
        .rerun_on(machines.changes())
        .rerun_on(nodes.changes())
        .rerun_on(cluster.changes_of(|cluster| cluster.status.resource_usage))
        .may(&cluster.watch, &["patch status"])
        .paused_by(&options.pause)
        .with_state((machines, nodes, cluster));
    let unreadable = Source::<Machine>::from(user).filter(|change| {
        let flaw =
            |it: Machine| Size::stated_in(it.provider_config()).err().map(|it| it.to_string());
        change.after().and_then(flaw).is_some() && change.differs(flaw)
    });
    let checker = Controller::new(unreadable)
        .named("machine-size")
        .warns("InvalidSize")
        .paused_by(&options.pause);
    manager.add(controller.run_single(paced(report))).add(checker.run(check))
}

async fn check(machine: Machine, _: Context) -> Result<Action> {
    Size::stated_in(machine.provider_config()).map_err(terminal)?;
    Ok(Action::await_change())
}

type State = (Digest<Machine, Share>, Digest<Node, Size>, SeedCluster);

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

async fn report(cx: Context<State>) -> Result<()> {
    let (machines, nodes, cluster) = cx.state();
    let (machines, nodes) = (machines.current().await?, nodes.current().await?);
    let sizes = machines.values().filter_map(|share| match share {
        Share::Stated(size) => Some(size),
        Share::OfNode(node) => nodes.get(node.as_ref()?),
    });
    // Only an absurd Machine overflows the sum, and it must not freeze it.
    let total = sizes.fold(Size::default(), |sum, size| sum.checked_add(size).unwrap_or(sum));
    cluster.edit_status(|it| total.write_to(it.resource_usage.get_or_insert_default())).await
}
