//! Gives each ClusterRole labelled `component=userClusterRole` one binding, and puts the
//! cluster's owner in that of `cluster-admin`.
//!
//! People manage the subjects from then on, so no binding is ever edited or deleted.

use anyhow::Result;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding};
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Pause};

use crate::{
    roles::{self, BINDING, COMPONENT, ROLE},
    warning::OrWarn,
};

/// Settings of the controller.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    owner: String,
    pause: Option<Pause>,
}

impl Options {
    /// For the owner with this user name.
    pub fn new(owner_email: impl Into<String>) -> Self {
        Self { owner: owner_email.into(), pause: None }
    }

    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let bindings = user.watch::<ClusterRoleBinding>().labels(roles::component(BINDING));
    let controller = Controller::new(user.watch::<ClusterRole>().labels(roles::component(ROLE)))
        .named("kkp-owner-binding-creator")
        .watches::<ClusterRoleBinding>(bindings, |it| vec![Key::named(&it.role_ref.name)])
        .paused_by(options.pause.as_ref())
        .with_state(options.owner);
    manager.add(controller.run(reconcile))
}

async fn reconcile(role: ClusterRole, cx: Context<String>) -> Result<Action> {
    let bound = bind(cx.cluster(), &role.name_any(), cx.state()).await;
    bound.or_warn(cx.cluster(), &role, "AddBindingFailed").map(|()| Action::await_change())
}

async fn bind(user: &Cluster, role: &str, owner: &str) -> Result<()> {
    // Under a random name the server cannot refuse a duplicate, so the cache's word is not enough.
    if !lacks_binding(user, role).await? || !lacks_binding(&user.live(), role).await? {
        return Ok(());
    }
    let symbols = b"abcdefghijklmnopqrstuvwxyz0123456789";
    let prefix: String =
        (0..10).filter_map(|_| fastrand::choice(*symbols)).map(char::from).collect();
    let mut binding = ClusterRoleBinding {
        metadata: roles::named(&format!("{prefix}:{role}")),
        role_ref: roles::cluster_role(role),
        subjects: (role == "cluster-admin").then(|| vec![roles::subject("User", owner)]),
    };
    binding.labels_mut().insert(COMPONENT.into(), BINDING.into());
    user.create(&binding).await?;
    Ok(())
}

async fn lacks_binding(user: &Cluster, role: &str) -> Result<bool> {
    let bindings = user.list_matching::<ClusterRoleBinding>(roles::component(BINDING)).await?;
    if bindings.all()?.iter().any(|binding| binding.role_ref.name == role) {
        return Ok(false);
    }
    Ok(user.get::<ClusterRole>(role).await?.is_some_and(|role| roles::is_offered(&role)))
}
