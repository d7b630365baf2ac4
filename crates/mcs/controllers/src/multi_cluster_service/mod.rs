//! Turns a MultiClusterService (MCS) into a ServiceImport and a LoadBalancer Service.
//!
//! ```text
//! MultiClusterService ── controls ──▶ ServiceImport     (other agents fill in its status)
//!          └── names by label ──▶ Service               (other agents attach endpoints)
//! ```
//!
//! A label is written before the object that it names is created, and removed after
//! that object is deleted, so a crash between any two writes leaks nothing.

mod import;
mod names;
mod observe;
mod plan;
mod reconcile;
mod service;
mod status;

use k8s_openapi::api::core::v1::Service;
use kube::ResourceExt;
use kube_manager::{Cluster, Controller, Key, Manager, Stall, Strict};
use kube_manager_mcs_api::{
    keys::FINALIZER,
    member::{CONDITION_VALID, EVENT_SOURCE, MultiClusterService},
};

use self::observe::{Caches, ImportMeta, McsMeta};

/// Settings of the controller.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    service_namespace: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { service_namespace: "fleet-system".into() }
    }
}

impl Options {
    /// The namespace of the derived Services. The default is `fleet-system`.
    pub fn service_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.service_namespace = namespace.into();
        self
    }
}

/// Adds the controller, named `multiclusterservice`.
///
/// `member` must not be limited to a namespace, since all MCSs share the Services' names.
pub fn add(manager: Manager, member: &Cluster, options: Options) -> Manager {
    let caches = Caches::new(member, &options.service_namespace);
    let (by_import, by_service) = (caches.by_import.clone(), caches.by_service.clone());
    // A load balancer holds no data, and one that is left behind stays public.
    let strict =
        Strict::<MultiClusterService>::new().clean_up_despite(["spec"]).status(|status, stall| {
            Stall::show_in(stall, &mut status["conditions"], &[(CONDITION_VALID, "False")]);
        });
    let controller = Controller::<McsMeta>::new(member)
        .named("multiclusterservice")
        .event_source(EVENT_SOURCE)
        .strict(strict)
        .watches::<ImportMeta>(member, move |import| {
            by_import.known_keys(&Key::of(import).to_string())
        })
        .watches::<Service>(&caches.services, move |service| {
            let mut keys = by_service.known_keys(&service.name_any());
            keys.extend(service::owner(service));
            keys
        })
        .may::<ImportMeta>(member, &["create", "patch", "delete"])
        .may::<Service>(&caches.services, &["create", "patch", "delete"])
        // An import blocks the deletion of its owner.
        .may::<McsMeta>(member, &["update finalizers"])
        // With one worker, each MCS sees every name that the ones before it have claimed.
        .workers(1)
        .with_state(caches)
        .finalizer(FINALIZER, reconcile::clean_up)
        // A change to the import before the label names it wakes nobody, so the label's write must.
        .ignores_own_writes(false)
        .run(reconcile::reconcile);
    let limited = "multiclusterservice needs a member that is not limited to a namespace";
    manager.require(member.namespace().is_none(), limited).add(controller)
}
