//! The watches that trigger a VSphereCluster's reconcile.

use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Controller, Index, Key, Source};
use kube_manager_vsphere_api::{
    capi::{KubeadmControlPlane, MachineDeployment},
    govmomi::{
        IdentityKind, VSphereCluster, VSphereClusterIdentity, VSphereDeploymentZone,
        VSphereMachine, VSphereMachineTemplate,
    },
};

use super::{State, own_secret};
use crate::{
    Provider,
    capi::{self, Typed},
    govmomi::{credentials::VCenters, secret::SecretMeta},
};

type Clusters = Controller<VSphereCluster, State>;

pub(super) fn add(controller: Clusters, vcenters: &VCenters, has_modules: bool) -> Clusters {
    let (provider, watched) = (&vcenters.provider, &vcenters.provider.watched);
    let (clusters, labelled) = (watched.watch::<VSphereCluster>(), provider.by_cluster());
    let by_server = clusters.index(|it| [it.spec.server.clone()]);
    let deleted = clusters.index(|it| {
        capi::cluster_key(it).filter(|_| capi::is_deleted(it)).map(|it| it.to_string())
    });
    let controller = with_credentials(controller, provider)
        .triggered_by(vcenters.file_changes::<VSphereCluster>())
        .refers_to(provider.cluster_steps(), capi::cluster_keys)
        .watches::<VSphereDeploymentZone>(watched, move |it| by_server.known_keys(&it.spec.server))
        .watches(members::<VSphereMachine>(provider), of_same_cluster(deleted));
    if !has_modules {
        return controller;
    }
    controller
        .watches(members::<KubeadmControlPlane>(provider), of_same_cluster(labelled.clone()))
        .watches(members::<MachineDeployment>(provider), of_same_cluster(labelled))
        .reads::<VSphereMachineTemplate>(watched)
}

/// The objects that decide which credentials a cluster gets.
fn with_credentials(controller: Clusters, provider: &Provider) -> Clusters {
    let watched = &provider.watched;
    let by_identity = watched.watch().index(identity);
    let identities =
        watched.watch().index(|it: &VSphereClusterIdentity| [it.spec.secret_name.clone()]);
    controller
        .refers_to::<SecretMeta, _>(watched, own_secret)
        .refers_to::<VSphereClusterIdentity, _>(watched, identity)
        .refers_to::<PartialObjectMeta<Namespace>, _>(watched, |it| {
            identity(it).and(it.namespace())
        })
        .watches::<SecretMeta>(&provider.home.in_namespace(&provider.namespace), move |secret| {
            let identities = identities.known_keys(&secret.name_any());
            identities.iter().flat_map(|identity| by_identity.known_keys(identity.name())).collect()
        })
}

fn identity(cluster: &VSphereCluster) -> Option<String> {
    let identity = cluster.spec.identity_ref.as_ref().filter(|it| it.kind != IdentityKind::Secret);
    identity.map(|identity| identity.name.clone())
}

/// `K`s, when they join or leave a cluster.
fn members<K: Typed>(provider: &Provider) -> Source<K> {
    Source::<K>::from(&provider.watched)
        .filter(|change| change.differs(|it| (capi::is_deleted(&it), capi::cluster_key(&it))))
}

fn of_same_cluster<K: Typed>(clusters: Index<VSphereCluster>) -> impl Fn(&K) -> Vec<Key> {
    move |object| {
        capi::cluster_key(object).map_or_else(Vec::new, |key| clusters.known_keys(&key.to_string()))
    }
}
