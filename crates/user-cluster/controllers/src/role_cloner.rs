//! Copies each Role in `kube-system` that is labelled `component=userClusterRole` into
//! every other namespace, and withdraws the copies when it goes or loses the label.

use anyhow::{Result, ensure};
use k8s_openapi::api::{core::v1::Namespace, rbac::v1::Role};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Pause, Source, Watch};

use crate::{roles, warning::OrWarn};

const SOURCE_NAMESPACE: &str = "kube-system";
const FINALIZER: &str = "kubermatic.k8c.io/user-cluster-role";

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
    let cloner = Cloner {
        user: user.clone(),
        namespaces: user.watch(),
        labelled: user.watch().labels(roles::component(roles::ROLE)),
    };
    // All of that namespace, since a source that has lost its label still has the finalizer.
    let controller = Controller::<Role>::new(&user.in_namespace(SOURCE_NAMESPACE))
        .named("kkp-role-cloner-controller")
        .watches::<Role>(&cloner.labelled, |role| {
            vec![Key::new(SOURCE_NAMESPACE, &role.name_any())]
        })
        .rerun_on(Source::from(&cloner.namespaces).filter(|change| change.generation_changed()))
        .paused_by(options.pause.as_ref())
        .with_state(cloner);
    manager.add(controller.run(reconcile))
}

struct Cloner {
    user: Cluster,
    namespaces: Watch<PartialObjectMeta<Namespace>>,
    labelled: Watch<Role>,
}

async fn reconcile(role: Role, cx: Context<Cloner>) -> Result<Action> {
    let outcome = if roles::is_offered(&role) {
        cx.state().spread(&role).await
    } else if role.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
        cx.state().withdraw(&role).await
    } else {
        Ok(())
    };
    outcome.or_warn(cx.cluster(), &role, "CloningRoleFailed").map(|()| Action::await_change())
}

impl Cloner {
    async fn spread(&self, source: &Role) -> Result<()> {
        self.user.add_finalizer(source, FINALIZER).await?;
        let namespaces = self.namespaces.list().await?;
        let open = namespaces.readable().filter(|it| it.metadata.deletion_timestamp.is_none());
        let open: Vec<_> = open.filter_map(|it| it.metadata.name).collect();

        // One namespace that refuses must not keep the Role from the others.
        let mut outcome = Ok(());
        for namespace in open.into_iter().filter(|name| name != SOURCE_NAMESPACE) {
            let mut clone = Role { metadata: roles::named(&source.name_any()), rules: None };
            clone.metadata.namespace = Some(namespace);
            clone.metadata.labels.clone_from(&source.metadata.labels);
            let written = self.user.ensure(&clone, |clone| {
                ensure!(roles::is_offered(clone), "it is no clone, and is left alone");
                clone.metadata.labels.clone_from(&source.metadata.labels);
                clone.rules.clone_from(&source.rules);
                Ok(())
            });
            outcome = outcome.and(written.await.map(drop));
        }
        Ok(outcome?)
    }

    async fn withdraw(&self, source: &Role) -> Result<()> {
        let is_clone = |role: &Role| {
            role.metadata.name == source.metadata.name
                && role.metadata.namespace != source.metadata.namespace
        };
        let clones: Vec<_> = self.labelled.list().await?.readable().filter(is_clone).collect();
        let mut outcome = Ok(());
        for clone in clones {
            outcome = outcome.and(self.user.delete_if(&clone, roles::is_offered).await.map(drop));
        }
        outcome?;
        self.user.remove_finalizer(source, FINALIZER).await?;
        Ok(())
    }
}
