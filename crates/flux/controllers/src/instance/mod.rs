//! Installs Flux as the FluxInstance says, upgrades it, and takes it away again.

mod build;
mod crds;
mod migrate;
mod reconcile;
mod uninstall;

use std::path::PathBuf;

use kube_manager::Manager;
use kube_manager_flux_api::FluxInstance;
use kube_manager_flux_lifecycle::Lifecycle;

use crate::oci::Registries;

/// Settings of the controller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Only the instance in this namespace is reconciled. The default is `flux-system`.
    pub namespace: String,
    /// The bundled distribution. The default is `/data`.
    pub storage_path: PathBuf,
    /// Whether a build first checks `flux-images/VERSION` in the storage path.
    pub preflight: bool,
    /// More field managers whose fields are taken over.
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
    registries: Registries,
}

/// Mounts the controller `fluxinstance`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let state = State { lifecycle: lifecycle.clone(), options, registries: Registries::default() };
    manager.add(lifecycle.controller::<FluxInstance, _>(state).run(reconcile::reconcile))
}
