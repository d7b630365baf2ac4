//! What wakes a VSphereCluster.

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

use super::{Options, State, own_secret};
use crate::{
    Provider,
    capi::{self, Typed},
    govmomi::{credentials::VCenters, identity, secret::SecretMeta},
};

type Clusters = Controller<VSphereCluster, State>;

pub(super) fn add(
    controller: Clusters,
    provider: &Provider,
    vcenters: &VCenters,
    options: &Options,
) -> Clusters {
    let (watched, labelled) = (&provider.watched, capi::by_cluster::<VSphereCluster>(provider));
    let by_server = watched.watch().index(|it: &VSphereCluster| [it.spec.server.clone()]);
    let deleting = watched.watch().index(|it: &VSphereCluster| {
        it.metadata
            .deletion_timestamp
            .as_ref()
            .and(capi::cluster_key(it))
            .map(|key| key.to_string())
    });
    let controller = with_credentials(controller, provider, vcenters)
        .watches(capi::cluster_steps(provider), |cluster| {
            Vec::from_iter(capi::referenced::<VSphereCluster>(
                cluster,
                &cluster.spec.infrastructure_ref,
            ))
        })
        .watches::<VSphereDeploymentZone>(watched, move |zone| {
            by_server.known_keys(&zone.spec.server)
        })
        .watches(comings_and_goings::<VSphereMachine>(provider), of_same_cluster(deleting));
    if !options.node_anti_affinity {
        return controller;
    }
    controller
        .watches(
            comings_and_goings::<KubeadmControlPlane>(provider),
            of_same_cluster(labelled.clone()),
        )
        .watches(comings_and_goings::<MachineDeployment>(provider), of_same_cluster(labelled))
        .reads::<VSphereMachineTemplate>(watched)
}

/// Everything that decides which credentials a cluster gets.
fn with_credentials(controller: Clusters, provider: &Provider, vcenters: &VCenters) -> Clusters {
    let (watched, clusters) = (&provider.watched, provider.watched.watch::<VSphereCluster>());
    let identity_of = |cluster: &VSphereCluster| {
        let identity =
            cluster.spec.identity_ref.as_ref().filter(|it| it.kind != IdentityKind::Secret);
        identity.map(|identity| identity.name.clone())
    };
    let by_secret = clusters.index(|cluster| own_secret(cluster).map(|key| key.to_string()));
    let by_namespace = clusters.index(move |cluster| identity_of(cluster).and(cluster.namespace()));
    let (by_identity, identities) = (clusters.index(identity_of), identity::by_secret(provider));
    let through_identities = {
        let by_identity = by_identity.clone();
        move |secret: &SecretMeta| {
            let identities = identities.known_keys(&secret.name_any());
            identities.iter().flat_map(|identity| by_identity.known_keys(identity.name())).collect()
        }
    };
    controller
        .watches::<SecretMeta>(watched, move |secret| {
            by_secret.known_keys(&Key::of(secret).to_string())
        })
        .watches(&provider.home.in_namespace(&provider.namespace), through_identities)
        .watches::<VSphereClusterIdentity>(watched, move |it| {
            by_identity.known_keys(&it.name_any())
        })
        .watches::<PartialObjectMeta<Namespace>>(watched, move |it| {
            by_namespace.known_keys(&it.name_any())
        })
        .triggered_by(vcenters.on_file_change(move || clusters.known_keys()))
}

fn comings_and_goings<K: Typed>(provider: &Provider) -> Source<K> {
    Source::<K>::from(&provider.watched).filter(|change| {
        change.differs(|it| (it.meta().deletion_timestamp.is_some(), capi::cluster_key(&it)))
    })
}

fn of_same_cluster<K: Typed>(clusters: Index<VSphereCluster>) -> impl Fn(&K) -> Vec<Key> {
    move |object| {
        capi::cluster_key(object).map_or_else(Vec::new, |key| clusters.known_keys(&key.to_string()))
    }
}
