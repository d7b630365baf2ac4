//! Finding one's way among Cluster API's objects.

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};
use kube_manager::{Cluster, Index, Key, Object, Source};
use kube_manager_vsphere_api::{capi, common::ObjectRef, keys};

use crate::Provider;

/// A kind that is known at compile time.
pub(crate) trait Typed: Object + Resource<DynamicType = ()> + Clone {}

impl<K: Object + Resource<DynamicType = ()> + Clone> Typed for K {}

/// The key of another object in the same namespace.
pub(crate) fn beside(object: &impl Resource, name: &str) -> Key {
    Key::new(object.meta().namespace.as_deref().unwrap_or_default(), name)
}

fn is_kind<K: Typed>(api_version: &str, kind: &str) -> bool {
    let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
    kind == K::kind(&()) && group == K::group(&())
}

/// Whether a reference is to a `K`, of any version.
pub(crate) fn is_a<K: Typed>(owner: &OwnerReference) -> bool {
    is_kind::<K>(&owner.api_version, &owner.kind)
}

/// The keys of an object's owners of kind `K`, controlling or not. It suits `watches`.
pub(crate) fn owners<K: Typed>(object: &impl Resource) -> Vec<Key> {
    let owners = object.owner_references().iter().filter(|owner| is_a::<K>(owner));
    owners.map(|owner| beside(object, &owner.name)).collect()
}

/// An object's first owner of kind `K`, if it has one that exists.
pub(crate) async fn owner<K: Typed>(home: &Cluster, object: &impl Resource) -> Result<Option<K>> {
    match owners::<K>(object).pop() {
        Some(key) => Ok(home.get(key).await?),
        None => Ok(None),
    }
}

/// Makes `owner` a plain owner, in the place of a predecessor of its kind and name.
pub(crate) fn add_owner<K: Typed>(object: &mut impl Resource, owner: &K) -> Result<()> {
    let ours = owner.owner_ref(&()).context("an owner needs a uid")?;
    let owners = object.owner_references_mut();
    match owners.iter_mut().find(|other| is_a::<K>(other) && other.name == ours.name) {
        Some(old) => (old.api_version, old.uid) = (ours.api_version, ours.uid),
        None => owners.push(ours),
    }
    Ok(())
}

/// The key that an `infrastructureRef` of `holder` names, if that is a `K`.
pub(crate) fn referenced<K: Typed>(holder: &impl Resource, reference: &ObjectRef) -> Option<Key> {
    (is_kind::<K>(&reference.api_version, &reference.kind) && !reference.name.is_empty())
        .then(|| beside(holder, &reference.name))
}

/// The key of the Cluster that an object's label names.
pub(crate) fn cluster_key(object: &impl Resource) -> Option<Key> {
    let name = object.labels().get(keys::CLUSTER_NAME).filter(|name| !name.is_empty())?;
    Some(beside(object, name))
}

/// The Cluster that an object's label names, if it exists.
pub(crate) async fn cluster_of(
    home: &Cluster,
    object: &impl Resource,
) -> Result<Option<capi::Cluster>> {
    match cluster_key(object) {
        Some(key) => Ok(home.get(key).await?),
        None => Ok(None),
    }
}

/// A Cluster's VSphereCluster of the mode that `K` belongs to, if it exists.
pub(crate) async fn infrastructure<K: Typed>(
    home: &Cluster,
    cluster: &capi::Cluster,
) -> Result<Option<K>> {
    match referenced::<K>(cluster, &cluster.spec.infrastructure_ref) {
        Some(key) => Ok(home.get(key).await?),
        None => Ok(None),
    }
}

/// The watched `K`s by their Cluster's `namespace/name`, which is also its name in the pool.
pub(crate) fn by_cluster<K: Typed>(provider: &Provider) -> Index<K> {
    provider.watched.watch::<K>().index(|object| cluster_key(object).map(|key| key.to_string()))
}

/// Clusters, when they come, go, pause, or reach a step that machines wait for.
pub(crate) fn cluster_steps(provider: &Provider) -> Source<capi::Cluster> {
    Source::from(&provider.watched).filter(|change| {
        change.differs(|capi::Cluster { spec, status, .. }| {
            let initialised = is_initialised(&status);
            (spec, status.infrastructure_ready, status.control_plane_ready, initialised)
        })
    })
}

pub(crate) fn is_initialised(status: &capi::ClusterStatus) -> bool {
    status.conditions.is_true("ControlPlaneInitialized")
}

pub(crate) fn is_control_plane(machine: &impl Resource) -> bool {
    machine.labels().contains_key(keys::CONTROL_PLANE)
}
