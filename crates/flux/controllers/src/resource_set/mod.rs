//! Stamps out each ResourceSet's objects, and prunes those that go away.

mod build;
mod checksums;
mod copies;
mod dependencies;
mod inputs;
mod jobs;
mod links;
mod pods;
mod reconcile;
mod selectors;
mod sharing;
mod steps;

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{
    Resource,
    core::{Expression, PartialObjectMeta, Selector},
};
use kube_manager::{Change, Key, Manager, Object, Source};
use kube_manager_flux_api::{FluxInstance, ResourceSet, ResourceSetInputProvider, keys};
use tokio::sync::Semaphore;

use self::{links::Links, sharing::Sharing};
use crate::{Tenancy, lifecycle::Lifecycle};

/// Renders that run at once, whatever the number of workers. Each has a budget of memory.
const RENDERS: usize = 2;
/// Sets that wait without a worker. Each keeps asking the server about its objects.
const WAITERS: usize = 256;

/// Settings for [`add`].
#[derive(Clone, Debug)]
pub struct Options {
    /// What a set that names no ServiceAccount acts as.
    pub tenancy: Tenancy,
    /// Takes over the fields of these field managers too.
    pub override_managers: Vec<String>,
    /// How often an unmet dependency is looked at. The default is 5 s.
    pub requeue_dependency: Duration,
    /// The ConfigMaps and Secrets whose changes reach the sets that copy or hash them at once.
    /// The default is `reconcile.fluxcd.io/watch=Enabled`.
    pub watched_configs: Selector,
}

impl Default for Options {
    fn default() -> Self {
        let watched = Expression::Equal("reconcile.fluxcd.io/watch".into(), "Enabled".into());
        Self {
            tenancy: Tenancy::default(),
            override_managers: Vec::new(),
            requeue_dependency: Duration::from_secs(5),
            watched_configs: watched.into(),
        }
    }
}

struct State {
    lifecycle: Lifecycle,
    options: Options,
    links: Arc<Links>,
    sharing: Sharing,
    renders: Semaphore,
    waiters: Semaphore,
}

/// Mounts the controller `resourceset`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let (cluster, links) = (&lifecycle.cluster, Arc::<Links>::default());
    let watched = options.watched_configs.clone();
    let maps = cluster.watch::<PartialObjectMeta<ConfigMap>>().labels(watched.clone());
    let secrets = cluster.watch::<PartialObjectMeta<Secret>>().labels(watched);
    let exports = Source::<ResourceSetInputProvider>::from(cluster).filter(|change| {
        change.generation_changed()
            || change.differs(|it| {
                (it.metadata.labels, it.status.and_then(|it| it.last_exported_revision))
            })
    });
    let (selecting, of_moved) = (links.clone(), links.clone());
    let (renders, waiters) = (Semaphore::new(RENDERS), Semaphore::new(WAITERS));
    let sharing = Sharing::new(cluster);
    let state = State {
        lifecycle: lifecycle.clone(),
        options,
        links: links.clone(),
        sharing: sharing.clone(),
        renders,
        waiters,
    };

    let controller = lifecycle
        .controller::<ResourceSet>()
        .with_state(state)
        .finalizer(keys::FINALIZER, reconcile::clean_up)
        .watches(exports, move |provider| selecting.sets_selecting(provider))
        .watches_changes(maps, following(&links))
        .watches_changes(secrets, following(&links))
        .watches_changes::<ResourceSet>(cluster, following(&links))
        .watches_changes::<ResourceSetInputProvider>(cluster, following(&links))
        .watches_changes::<FluxInstance>(cluster, following(&links))
        .watches_changes(sharing.sets.clone(), move |change| sharing.concerned(change))
        .on_moved(move |set| of_moved.forget(set))
        .on_gone(reconcile::forget);
    manager.add(controller.run(reconcile::reconcile))
}

/// The sets that copy or hash the changed object, or wait for it.
fn following<K: Object + Resource<DynamicType = ()>>(
    links: &Arc<Links>,
) -> impl Fn(&Change<'_, K>) -> Vec<Key> + use<K> {
    let links = links.clone();
    move |change| links.sets_following(&K::kind(&()), change.key())
}
