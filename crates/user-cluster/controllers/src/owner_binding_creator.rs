//! Gives each ClusterRole labelled `component=userClusterRole` one binding, and puts the
//! cluster's owner in that of `cluster-admin`.
//!
//! People manage the subjects from then on, so no binding is ever edited or deleted.

use anyhow::Result;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Pause};
use serde_json::json;

use crate::{
    components::build::{CLUSTER, Subject, binding},
    roles::{self, BINDING, COMPONENT, ROLE},
};

/// Settings of the controller.
#[derive(Clone, Debug)]
pub struct Options {
    /// The user name of the cluster's owner.
    pub owner_email: String,
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let bindings = user.watch::<ClusterRoleBinding>().labels(roles::component(BINDING));
    let controller = Controller::new(user.watch::<ClusterRole>().labels(roles::component(ROLE)))
        .named("kkp-owner-binding-creator")
        .watches::<ClusterRoleBinding>(bindings, |it| vec![Key::named(&it.role_ref.name)])
        .paused_by(&options.pause)
        .warns("AddBindingFailed")
        .with_state(options.owner_email);
    manager.add(controller.run(reconcile))
}

async fn reconcile(_: ClusterRole, cx: Context<String>) -> Result<Action> {
    let (user, role) = (cx.cluster(), cx.key().name());
    // Under a random name the server cannot refuse a duplicate, so the cache is not enough.
    if needs_binding(user, role).await? && needs_binding(&user.live(), role).await? {
        let prefix: String = (0..10).map(|_| fastrand::digit(36)).collect();
        let name = format!("{prefix}:{role}");
        let mut binding = binding(CLUSTER, &name, role, Subject::User(cx.state()));
        if role != "cluster-admin" {
            binding = binding.with(json!({"subjects": null}));
        }
        user.keep_once(&binding.label(COMPONENT, BINDING)).await?;
    }
    Ok(Action::await_change())
}

async fn needs_binding(user: &Cluster, role: &str) -> Result<bool> {
    let bindings = user.list_matching::<ClusterRoleBinding>(roles::component(BINDING)).await?;
    if bindings.all()?.iter().any(|binding| binding.role_ref.name == role) {
        return Ok(false);
    }
    Ok(user.get::<ClusterRole>(role).await?.is_some_and(|role| roles::is_offered(&role)))
}
