//! Installs Flux as the FluxInstance says, upgrades it, and takes it away again.

mod build;
mod crds;
mod migrate;
mod reconcile;
mod uninstall;

use std::{future::ready, path::PathBuf};

use kube_manager::{Key, Manager};
use kube_manager_flux_api::{FluxInstance, keys};
use kube_manager_flux_lifecycle::{Lifecycle, internal::Reconciling};

use crate::oci::Registries;

/// Settings for [`add`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    namespace: String,
    storage_path: PathBuf,
    preflight: bool,
    override_managers: Vec<String>,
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

impl Options {
    /// Only the instance in this namespace is reconciled. The default is `flux-system`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// The directory of the bundled distribution. The default is `/data`.
    pub fn storage_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.storage_path = path.into();
        self
    }

    /// Whether a build first checks `flux-images/VERSION` in the storage path. By default it
    /// does not.
    pub fn preflight(mut self, preflight: bool) -> Self {
        self.preflight = preflight;
        self
    }

    /// Takes over the fields of these field managers too.
    pub fn override_managers(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.override_managers = names.into_iter().map(Into::into).collect();
        self
    }
}

struct State {
    lifecycle: Lifecycle,
    options: Options,
    registries: Registries,
}

/// Mounts the controller `fluxinstance`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let ours = Key::new(&options.namespace, keys::SINGLETON);
    let strict = lifecycle.strict::<FluxInstance>().only(move |it| ready(Ok(Key::of(&it) == ours)));
    let state = State { lifecycle: lifecycle.clone(), options, registries: Registries::default() };
    manager.add(
        lifecycle.controller::<FluxInstance, _>(state).strict(strict).run(reconcile::reconcile),
    )
}
