//! Runs the Flatcar update operator while the cluster has a Flatcar node.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::core::{Expression, PartialObjectMeta};
use kube_manager::{Action, Cluster, Context, Controller, Manager, Pause, Source, Watch};

use crate::{
    components::{FLATCAR_LABEL, Settings, flatcar},
    installer::{self, Authorities},
};

type NodeMeta = PartialObjectMeta<Node>;

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the registry of the operator's image, unless it is empty.
    pub overwrite_registry: String,
    /// When nodes may begin to reboot, in the operator's syntax, unless it is empty.
    pub update_window_start: String,
    /// For how long they may, unless it is empty.
    pub update_window_length: String,
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

/// Adds the controller, named `kkp-flatcar-controller`.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let Options { overwrite_registry, update_window_start, update_window_length, pause } = options;
    let settings = Settings {
        overwrite_registry,
        update_window_start,
        update_window_length,
        ..Settings::default()
    };
    let (label, value) = FLATCAR_LABEL;
    let nodes = user.watch().labels(Expression::Equal(label.into(), value.into()));
    let comings_and_goings = Source::from(&nodes).filter(|change| change.generation_changed());

    let controller = Controller::single("kkp-flatcar-controller", user)
        .rerun_on::<NodeMeta>(comings_and_goings)
        .paused_by(&pause);
    let controller = installer::watching(controller, user, &[flatcar(&settings, true)]);
    manager.add(controller.with_state((settings, nodes)).run_single(reconcile))
}

async fn reconcile(cx: Context<(Settings, Watch<NodeMeta>)>) -> Result<Action> {
    let (settings, nodes) = cx.state();
    let staying = |node: NodeMeta| node.metadata.deletion_timestamp.is_none();
    let wanted = nodes.list().await?.readable().any(staying);
    installer::install(&cx, &[flatcar(settings, wanted)], &Authorities::new()).await;
    Ok(Action::await_change())
}
