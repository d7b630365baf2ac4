//! Takes a database down. Any step can be repeated, and the finalizer goes last.

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{ConfigMap, Namespace, Secret, Service},
    networking::v1::NetworkPolicy,
};
use kube::{
    ResourceExt,
    api::DynamicObject,
    core::{Expression, PartialObjectMeta},
};
use kube_manager::{Action, Key, NotReady};
use kube_manager_postgreslet_api::{Postgres, keys};

use super::{State, provision::claim_namespace, storage_key};
use crate::{
    caches::{Postgresql, owner},
    identity::{Identity, Tenure},
    installation::Installation,
    kinds, names,
};

/// No trigger leads from a namespace to an order whose `projectID` no longer gives its name.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

pub(super) async fn run(state: &State, postgres: &Postgres, identity: &Identity) -> Result<Action> {
    let (it, key, name) = (&*state.installation, Key::of(postgres), &identity.name);
    it.ledger.forget(&key);
    state.ports.settle(&key);
    if !postgres.finalizers().iter().any(|finalizer| finalizer == keys::FINALIZER) {
        return Ok(Action::await_change());
    }
    // The next passes will have no `postgresql` to tell them the name and the namespace.
    let terminating = |postgres: &mut Postgres| {
        let status = postgres.status.get_or_insert_default();
        status.description = keys::TERMINATING.into();
        if identity.database.is_some() {
            status.child_name.clone_from(name);
        }
    };
    it.control.edit(postgres, terminating).await?;
    let tenure = identity.tenure(&it.caches).await?;
    if matches!(&tenure, Tenure::Ours(namespace) if owner(&**namespace).is_none()) {
        claim_namespace(it, &identity.uid, &identity.namespace).await?;
    }
    let namespaces = it.caches.namespaces_by_uid.list(&identity.uid).await?.all()?;

    let refused = namespaces.is_empty() && matches!(tenure, Tenure::Foreign);
    let has_name = !refused && !identity.name_is_taken(&it.caches).await?;
    let qualified = names::qualified(name, &identity.uid);
    let firewall = it.service.live().of_kind(kinds::firewall_rule());
    for stem in has_name.then_some(name).into_iter().chain([&qualified]) {
        for rule in names::rules(stem) {
            firewall.delete_key::<DynamicObject>((names::FIREWALL_NAMESPACE, rule)).await?;
        }
    }
    for namespace in namespaces.iter().map(ResourceExt::name_any) {
        remove_database(it, &namespace, name).await?;
        if let Some(what) = left_to_the_operator(it, &namespace, name).await? {
            let mut wait =
                NotReady::waiting(format!("deletion waits for the operator to remove {what}"));
            if namespace != names::namespace(postgres) {
                wait = wait.then(Action::requeue(LOOK_AGAIN));
            }
            return Err(wait.reason(keys::EVENT_SELF_RECONCILIATION).into());
        }
    }
    for namespace in &namespaces {
        remove_operator(state, namespace).await?;
    }
    if matches!(tenure, Tenure::Vacant) {
        for binding in &state.operator.bindings {
            binding.leave(&identity.namespace).await?;
        }
    }

    let passwords = Key::new(key.namespace().unwrap_or_default(), &names::passwords(key.name()));
    // Reports that begin from now on see that the order is being deleted.
    drop(it.passwords.write().await);
    it.control.delete_key::<Secret>(passwords).await?;
    it.control.remove_finalizer(postgres, keys::FINALIZER).await?;
    tracing::info!(database = name, "deleted the database");
    Ok(Action::await_change())
}

async fn remove_database(it: &Installation, namespace: &str, name: &str) -> Result<()> {
    for service in [&names::shared_service(name), &names::dedicated_service(name), names::EXPORTER]
    {
        it.service.delete_key::<Service>((namespace, service)).await?;
    }
    it.service.delete_key::<Postgresql>((namespace, name)).await?;
    it.service.delete_key::<NetworkPolicy>((namespace, names::network_policy(name))).await?;
    Ok(storage_key::release(&it.service, namespace).await?)
}

/// Something that only the operator removes. The server is asked, since a cache that lags
/// would let the operator go too early.
async fn left_to_the_operator(
    it: &Installation,
    namespace: &str,
    name: &str,
) -> Result<Option<String>> {
    let live = it.service.in_namespace(namespace).live();
    let spilo = Expression::Equal("application".into(), "spilo".into());
    let sets = live.list_matching::<PartialObjectMeta<StatefulSet>>(spilo).await?;
    if let Some(set) = sets.keys().next() {
        return Ok(Some(format!("the StatefulSet {set}")));
    }
    let key = Key::new(namespace, name);
    if live.get::<Service>(&key).await?.is_some() {
        return Ok(Some(format!("the Service {key}")));
    }
    let held = it.caches.databases.get(&key).await?;
    Ok(held.map(|_| format!("its finalizer from the postgresql {key}")))
}

async fn remove_operator(state: &State, namespace: &Namespace) -> Result<()> {
    let (service, name) = (&state.installation.service, namespace.name_any());
    for (item, binding) in state.operator.items_in(&name, false).into_iter().rev() {
        if let Some(binding) = binding {
            binding.leave(&name).await?;
        } else if item.kind.is_namespaced() {
            // The other databases need the rest.
            service.of_kind(item.kind).delete_key::<DynamicObject>(item.key).await?;
        }
    }
    service.delete_key::<ConfigMap>((&*name, names::POD_CONFIG)).await?;
    service.delete(namespace).await?;
    Ok(())
}
