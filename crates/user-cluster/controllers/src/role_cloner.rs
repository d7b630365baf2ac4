//! Copies each Role in `kube-system` that is labelled `component=userClusterRole` into
//! every other namespace, and withdraws the copies when it goes or loses the label.

use anyhow::{Result, ensure};
use k8s_openapi::api::{core::v1::Namespace, rbac::v1::Role};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Action, Cluster, Context, Controller, Key, Manager, Outcome, Source, Watch};

use crate::roles;
pub use crate::roles::Options;

const SOURCE_NAMESPACE: &str = "kube-system";
const FINALIZER: &str = "kubermatic.k8c.io/user-cluster-role";

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let cloner = Cloner {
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
        .paused_by(&options.pause)
        .warns("CloningRoleFailed")
        .with_state(cloner);
    manager.add(controller.run(reconcile))
}

struct Cloner {
    namespaces: Watch<PartialObjectMeta<Namespace>>,
    labelled: Watch<Role>,
}

async fn reconcile(role: Role, cx: Context<Cloner>) -> Result<Action> {
    // The finalizer comes and goes with the label, so it cannot be the controller's.
    if roles::is_offered(&role) {
        cx.cluster().add_finalizer(&role, FINALIZER).await?;
        clone(&role, &cx).await?;
    } else if role.finalizers().iter().any(|finalizer| finalizer == FINALIZER) {
        let (labelled, user) = (&cx.state().labelled, cx.state().labelled.cluster());
        let is_clone =
            |it: &Role| it.name_any() == role.name_any() && it.namespace() != role.namespace();
        for clone in labelled.list().await?.readable().filter(is_clone).collect::<Vec<_>>() {
            cx.carry_on(user.delete_if(&clone, roles::is_offered).await);
        }
        if cx.outcome() == Outcome::Ready {
            user.remove_finalizer(&role, FINALIZER).await?;
        }
    }
    Ok(Action::await_change())
}

async fn clone(source: &Role, cx: &Context<Cloner>) -> Result<()> {
    let namespaces = cx.state().namespaces.list().await?;
    let open = namespaces.readable().filter(|it| it.metadata.deletion_timestamp.is_none());
    let open: Vec<_> = open.filter_map(|it| it.metadata.name).collect();
    for namespace in open.into_iter().filter(|name| name != SOURCE_NAMESPACE) {
        let mut clone = Role::default();
        (clone.metadata.namespace, clone.metadata.name) =
            (Some(namespace), Some(source.name_any()));
        clone.metadata.labels.clone_from(&source.metadata.labels);
        let written = cx.state().labelled.cluster().ensure(&clone, |clone| {
            ensure!(roles::is_offered(clone), "it is no clone, and is left alone");
            clone.metadata.labels.clone_from(&source.metadata.labels);
            clone.rules.clone_from(&source.rules);
            Ok(())
        });
        // One namespace that refuses must not keep the Role from the others.
        cx.carry_on(written.await);
    }
    Ok(())
}
