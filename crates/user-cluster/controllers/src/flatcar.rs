//! Runs the Flatcar update operator while the cluster has a Flatcar node.

use anyhow::Result;
use k8s_openapi::api::core::v1::Node;
use kube::core::{Expression, PartialObjectMeta};
use kube_manager::{Action, Cluster, Context, Controller, Manager, Pause, Source, Watch};
use kube_manager_user_cluster_components::internal::{FLATCAR_LABEL, Settings, flatcar};

use crate::furnish::{Authorities, Furnisher};

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    settings: Settings,
    pause: Option<Pause>,
}

impl Options {
    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }

    /// Replaces the registry of the operator's image, unless it is empty.
    pub fn overwrite_registry(mut self, registry: impl Into<String>) -> Self {
        self.settings.overwrite_registry = registry.into();
        self
    }

    /// When nodes may reboot, in the operator's syntax. An empty part is not passed on.
    pub fn update_window(mut self, start: impl Into<String>, length: impl Into<String>) -> Self {
        self.settings.update_window_start = start.into();
        self.settings.update_window_length = length.into();
        self
    }
}

struct State {
    settings: Settings,
    nodes: Watch<PartialObjectMeta<Node>>,
    furnisher: Furnisher,
}

/// Adds the controller, named `kkp-flatcar-controller`.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let Options { settings, pause } = options;
    let (label, value) = FLATCAR_LABEL;
    let nodes = user.watch().labels(Expression::Equal(label.into(), value.into()));
    let comings_and_goings = Source::from(&nodes).filter(|change| change.generation_changed());
    let furnisher = Furnisher::new(user, &[flatcar(&settings, true)]);

    let controller = Controller::single("kkp-flatcar-controller", user)
        .rerun_on::<PartialObjectMeta<Node>>(comings_and_goings)
        .paused_by(&pause);
    let controller = furnisher.trigger(controller);
    manager.add(controller.with_state(State { settings, nodes, furnisher }).run_single(reconcile))
}

async fn reconcile(cx: Context<State>) -> Result<Action> {
    let State { settings, nodes, furnisher } = cx.state();
    let staying = |node: PartialObjectMeta<Node>| node.metadata.deletion_timestamp.is_none();
    let wanted = nodes.list().await?.readable().any(staying);
    furnisher.furnish(&[flatcar(settings, wanted)], &Authorities::default()).await.into_result()?;
    Ok(Action::await_change())
}
