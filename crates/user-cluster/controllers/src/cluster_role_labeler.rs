//! Offers the ClusterRoles `cluster-admin`, `edit` and `view` to the platform's dashboard,
//! by the label `component=userClusterRole`.

use anyhow::Result;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Controller, Manager};

pub use crate::roles::Options;
use crate::roles::{COMPONENT, ROLE};

const OFFERED: [&str; 3] = ["cluster-admin", "edit", "view"];

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let controller = Controller::<ClusterRole>::new(user)
        .named("kkp-cluster-role-label-synchronizer")
        .warns("AddingLabelFailed")
        .paused_by(&options.pause);
    manager.add(controller.run(reconcile))
}

async fn reconcile(role: ClusterRole, cx: Context) -> Result<Action> {
    if OFFERED.contains(&cx.key().name()) {
        cx.cluster()
            .edit(&role, |it| _ = it.labels_mut().insert(COMPONENT.into(), ROLE.into()))
            .await?;
    }
    Ok(Action::await_change())
}
