//! Claiming and releasing a Secret with credentials.

use anyhow::Result;
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Cluster, Key, NotReady};
use kube_manager_vsphere_api::{
    govmomi::{VSphereCluster, VSphereClusterIdentity},
    keys::finalizer,
};

use crate::capi::{self, Typed};

/// No Secret's content is cached, and none is needed to own one.
pub(super) type SecretMeta = PartialObjectMeta<Secret>;

pub(super) const IN_USE: &str = "SecretInUse";

fn is<K: Typed>(reference: &OwnerReference, owner: &K) -> bool {
    capi::is_a::<K>(reference) && reference.name == owner.name_any()
}

/// A cluster or identity other than `owner` that has claimed the Secret.
fn rival<'a, K: Typed>(secret: &'a SecretMeta, owner: &K) -> Option<&'a OwnerReference> {
    secret.owner_references().iter().find(|other| {
        !is(other, owner)
            && (capi::is_a::<VSphereCluster>(other) || capi::is_a::<VSphereClusterIdentity>(other))
    })
}

/// Waits while the Secret is missing or another's.
pub(super) async fn claim<K: Typed>(home: &Cluster, key: &Key, owner: &K) -> Result<()> {
    let missing = NotReady::waiting(format!("Secret {key} does not exist"));
    let secret = capi::get::<SecretMeta>(home, Some(key.clone()))
        .await?
        .ok_or(missing.reason("SecretNotAvailable"))?;
    let is_ours = |secret: &SecretMeta| secret.owner_references().iter().any(|it| is(it, owner));
    let secret = home.edit(&secret, |secret| {
        if is_ours(secret) || rival(secret, owner).is_none() {
            capi::add_finalizer(secret, finalizer::SECRET);
            capi::add_owner(secret, owner)?;
        }
        anyhow::Ok(())
    });
    let secret = secret.await?;
    let Some(rival) = rival(&secret, owner).filter(|_| !is_ours(&secret)) else { return Ok(()) };
    let taken = format!("Secret {key} belongs to {} {}", rival.kind, rival.name);
    Err(NotReady::waiting(taken).reason(IN_USE).into())
}

/// Deletes the Secret if it `was_made_for` its owner, which alone owns it. Else only our claim goes.
pub(super) async fn release<K: Typed>(
    home: &Cluster,
    key: &Key,
    owner: &K,
    was_made_for: impl Fn(&SecretMeta) -> bool,
) -> Result<()> {
    let Some(secret) = capi::get::<SecretMeta>(home, Some(key.clone())).await? else {
        return Ok(());
    };
    let is_ours_alone = |it: &SecretMeta| {
        was_made_for(it) && matches!(it.owner_references(), [it] if is(it, owner))
    };
    home.delete_if(&secret, is_ours_alone).await?;
    let Some(secret) = capi::get::<SecretMeta>(home, Some(key.clone())).await? else {
        return Ok(());
    };
    let edited = home.edit(&secret, |secret| {
        if rival(secret, owner).is_none() {
            secret.finalizers_mut().retain(|it| it != finalizer::SECRET);
        }
        secret.owner_references_mut().retain(|it| !is(it, owner));
    });
    Ok(edited.await.map(drop)?)
}
