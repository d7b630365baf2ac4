//! Runs the Flatcar update operator while the cluster has a Flatcar node.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::core::{Expression, PartialObjectMeta};
use kube_manager::{Action, Cluster, Context, Controller, Manager, Source, Watch};

pub use crate::components::Options;
use crate::{
    components::{FLATCAR_LABEL, flatcar},
    installer,
};

type NodeMeta = PartialObjectMeta<Node>;

/// Adds the controller, named `kkp-flatcar-controller`. It needs none of the required options.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let (label, value) = FLATCAR_LABEL;
    let nodes = user.watch().labels(Expression::Equal(label.into(), value.into()));
    let comings_and_goings = Source::from(&nodes).filter(|change| change.generation_changed());

    let controller = Controller::single("kkp-flatcar-controller", user)
        .rerun_on::<NodeMeta>(comings_and_goings)
        .paused_by(&options.pause);
    let controller = installer::watching(controller, user, &[flatcar(&options, true)]);
    manager.add(controller.with_state((options, nodes)).run_single(reconcile))
}

async fn reconcile(cx: Context<(Options, Watch<NodeMeta>)>) -> Result<Action> {
    let (options, nodes) = cx.state();
    let staying = |node: NodeMeta| node.metadata.deletion_timestamp.is_none();
    let wanted = nodes.list().await?.readable().any(staying);
    installer::install(&cx, &[flatcar(options, wanted)]).await;
    Ok(Action::await_change())
}
