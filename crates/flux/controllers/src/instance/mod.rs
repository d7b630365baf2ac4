//! Installs Flux as the FluxInstance says, upgrades it, and takes it away again.

mod build;
mod migrate;
mod reconcile;
mod uninstall;

use std::{future::ready, path::PathBuf};

use kube_manager::{Action, Key, Manager};
use kube_manager_flux_api::{FluxInstance, keys};

use crate::lifecycle::{Lifecycle, request_report};

/// Settings for [`add`].
#[derive(Clone, Debug)]
pub struct Options {
    /// Only the instance in this namespace is reconciled. The default is `flux-system`.
    pub namespace: String,
    /// The directory of the bundled distribution. The default is `/data`.
    pub storage_path: PathBuf,
    /// Whether a build first checks `flux-images/VERSION` in the storage path. By default it
    /// does not.
    pub preflight: bool,
    /// Takes over the fields of these field managers too.
    pub override_managers: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            namespace: crate::DEFAULT_NAMESPACE.into(),
            storage_path: "/data".into(),
            preflight: false,
            override_managers: Vec::new(),
        }
    }
}

struct State {
    lifecycle: Lifecycle,
    options: Options,
}

/// Mounts the controller `fluxinstance`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let ours = Key::new(&options.namespace, keys::SINGLETON);
    let strict = lifecycle.strict::<FluxInstance>().only(move |it| ready(Ok(Key::of(&it) == ours)));
    let state = State { lifecycle: lifecycle.clone(), options };
    let controller = lifecycle
        .controller::<FluxInstance>()
        .strict(strict)
        .with_state(state)
        .only(async |_, cx| {
            let ours = Key::new(&cx.state().options.namespace, keys::SINGLETON);
            if *cx.key() != ours {
                tracing::warn!("ignored: only the FluxInstance {ours} is reconciled");
            }
            Ok(*cx.key() == ours)
        })
        .finalizer(keys::FINALIZER, reconcile::clean_up)
        .on_gone(async |_, cx| {
            request_report(cx.cluster(), &cx.state().options.namespace).await;
            Ok(Action::await_change())
        });
    manager.add(controller.run(reconcile::reconcile))
}
