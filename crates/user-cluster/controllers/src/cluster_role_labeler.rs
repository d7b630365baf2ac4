//! Offers the ClusterRoles `cluster-admin`, `edit` and `view` to the platform's dashboard,
//! by the label `component=userClusterRole`.

use anyhow::Result;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Controller, Manager, Pause};

use crate::{
    roles::{COMPONENT, ROLE},
    warning::OrWarn,
};

const OFFERED: [&str; 3] = ["cluster-admin", "edit", "view"];

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pause: Option<Pause>,
}

impl Options {
    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let controller = Controller::<ClusterRole>::new(user)
        .named("kkp-cluster-role-label-synchronizer")
        .paused_by(options.pause.as_ref());
    manager.add(controller.run(reconcile))
}

async fn reconcile(role: ClusterRole, cx: Context) -> Result<Action> {
    if OFFERED.contains(&cx.key().name()) {
        label(cx.cluster(), &role).await.or_warn(cx.cluster(), &role, "AddingLabelFailed")?;
    }
    Ok(Action::await_change())
}

async fn label(user: &Cluster, role: &ClusterRole) -> Result<()> {
    user.edit(role, |role| _ = role.labels_mut().insert(COMPONENT.into(), ROLE.into())).await?;
    Ok(())
}
