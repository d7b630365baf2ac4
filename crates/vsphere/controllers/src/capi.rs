//! The owner references and labels that tie Cluster API's objects together.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt, core::ObjectMeta};
use kube_manager::{Cluster, Key, Object, names::is_dns_subdomain};
use kube_manager_vsphere_api::{capi, keys};

/// A kind that is known at compile time.
pub(crate) trait Typed: Object + Resource<DynamicType = (), Scope: 'static> + Clone {}

impl<K: Object + Resource<DynamicType = (), Scope: 'static> + Clone> Typed for K {}

/// The key of another object in the same namespace.
pub(crate) fn beside(object: &impl Resource, name: &str) -> Key {
    Key::new(object.meta().namespace.as_deref().unwrap_or_default(), name)
}

/// An object that has nothing but its name.
pub(crate) fn blank<K: Typed + Default>(key: &Key) -> K {
    let (mut object, name) = (K::default(), Some(key.name().to_owned()));
    let namespace = key.namespace().map(str::to_owned);
    *object.meta_mut() = ObjectMeta { namespace, name, ..Default::default() };
    object
}

/// The object at a key, if there is a key, it can be a name, and there is an object.
pub(crate) async fn get<K: Typed>(home: &Cluster, key: Option<Key>) -> Result<Option<K>> {
    let Some(key) = key.filter(|it| is_dns_subdomain(it.name())) else { return Ok(None) };
    Ok(home.get(key).await?)
}

/// Whether a reference is to a `K`, of any version.
pub(crate) fn is_a<K: Typed>(owner: &OwnerReference) -> bool {
    let group = owner.api_version.rsplit_once('/').map_or("", |(group, _)| group);
    owner.kind == K::kind(&()) && group == K::group(&())
}

/// The keys of an object's owners of kind `K`, controlling or not.
pub(crate) fn owners<K: Typed>(object: &impl Resource) -> Vec<Key> {
    let owners = object.owner_references().iter().filter(|owner| is_a::<K>(owner));
    owners.map(|owner| beside(object, &owner.name)).collect()
}

/// An object's first owner of kind `K`, if it has one that exists.
pub(crate) async fn owner<K: Typed>(home: &Cluster, object: &impl Resource) -> Result<Option<K>> {
    get(home, owners::<K>(object).pop()).await
}

/// Adds an owner that does not control. A reference to it or to its predecessor keeps its flags,
/// and gets the served API version, without which the garbage collector cannot follow it.
pub(crate) fn add_owner<K: Typed>(object: &mut impl Resource, owner: &K) -> Result<()> {
    let ours = owner.owner_ref(&()).context("an owner needs a uid")?;
    let owners = object.owner_references_mut();
    match owners.iter_mut().find(|other| is_a::<K>(other) && other.name == ours.name) {
        Some(old) => (old.api_version, old.uid) = (ours.api_version, ours.uid),
        None => owners.push(ours),
    }
    Ok(())
}

/// [`add_owner`] for a child that is new, is the owner's already, or has no owner of that kind and
/// the label of its `cluster`. A name alone proves nothing, and an owner takes its children along.
pub(crate) fn adopt<K: Typed>(
    child: &mut impl Typed,
    owner: &K,
    cluster: Option<Key>,
) -> Result<()> {
    let owners = owners::<K>(child);
    if child.uid().is_some() && !owners.contains(&Key::of(owner)) {
        if let Some(rival) = owners.first() {
            bail!("it belongs to {} {rival}", K::kind(&()));
        }
        ensure!(
            cluster.is_some() && cluster_key(child) == cluster,
            "it was not made for this {}, and is left alone; to adopt it, give it the cluster's \
             name in the label {}",
            K::kind(&()),
            keys::CLUSTER_NAME
        );
    }
    add_owner(child, owner)
}

pub(crate) fn add_finalizer(object: &mut impl Resource, name: &str) {
    if !object.finalizers().iter().any(|it| it == name) {
        object.finalizers_mut().push(name.into());
    }
}

pub(crate) fn is_deleted(object: &impl Resource) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The key that an `infrastructureRef` of `holder` names, if that is a `K`.
pub(crate) fn referenced<K: Typed>(
    holder: &impl Resource,
    reference: &capi::Reference,
) -> Option<Key> {
    let capi::Reference { api_group, kind, name } = reference;
    (*api_group == K::group(&()) && *kind == K::kind(&())).then(|| beside(holder, name))
}

/// The key of the Cluster that an object's label names.
pub(crate) fn cluster_key(object: &impl Resource) -> Option<Key> {
    let name = object.labels().get(keys::CLUSTER_NAME).filter(|name| !name.is_empty())?;
    Some(beside(object, name))
}

/// The keys of the Clusters that an object's label and its owner references name.
pub(crate) fn cluster_keys(object: &impl Resource) -> Vec<Key> {
    cluster_key(object).into_iter().chain(owners::<capi::Cluster>(object)).collect()
}

pub(crate) fn is_initialised(status: &capi::ClusterStatus) -> bool {
    status.conditions.is_true("ControlPlaneInitialized")
}

pub(crate) fn is_control_plane(machine: &impl Resource) -> bool {
    machine.labels().contains_key(keys::CONTROL_PLANE)
}

/// The Secret with a guest's user data. A kubeconfig is under the same key, and is no guest's to read.
pub(crate) fn bootstrap_secret(name: &str) -> Result<&str> {
    ensure!(!name.ends_with("-kubeconfig"), "{name} is a kubeconfig; name a bootstrap Secret");
    Ok(name)
}
