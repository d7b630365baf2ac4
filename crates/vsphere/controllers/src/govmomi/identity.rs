//! Has each VSphereClusterIdentity claim its Secret. It does not contact vCenter.

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Index, Key, Manager};
use kube_manager_vsphere_api::{
    conditions::Severity::{Error, Warning},
    govmomi::VSphereClusterIdentity,
    keys::finalizer,
};

use super::secret::{self, Claim, SecretMeta};
use crate::{Provider, commit::conclude, options::options};

const AVAILABLE: &str = "CredentialsAvailable";

options! {
    /// How many identities are reconciled at once.
    workers
}

/// Mounts the controller `vsphereclusteridentity`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (identities, own) = (by_secret(provider), provider.home.in_namespace(&provider.namespace));
    let controller = provider
        .controller::<VSphereClusterIdentity>(options.workers)
        .with_state(provider.clone())
        .watches::<SecretMeta>(&own, move |secret| identities.known_keys(&secret.name_any()));
    manager.add(controller.run(reconcile))
}

/// The identities by the name of their Secret.
pub(super) fn by_secret(provider: &Provider) -> Index<VSphereClusterIdentity> {
    provider.watched.watch().index(|it: &VSphereClusterIdentity| [it.spec.secret_name.clone()])
}

async fn reconcile(identity: VSphereClusterIdentity, cx: Context<Provider>) -> Result<Action> {
    let (provider, home) = (cx.state(), &cx.state().home);
    if provider.leaves_alone(&identity, None) {
        return Ok(Action::await_change());
    }
    let key = Key::new(&provider.namespace, &identity.spec.secret_name);
    let is_named = kube_manager::names::is_dns_subdomain(key.name());
    if identity.metadata.deletion_timestamp.is_some() {
        if is_named && identity.finalizers().iter().any(|it| it == finalizer::IDENTITY) {
            secret::release(home, &key, &identity, |_| true).await?;
        }
        home.remove_finalizer(&identity, finalizer::IDENTITY).await?;
        return Ok(Action::await_change());
    }

    let before = home.add_finalizer(&identity, finalizer::IDENTITY).await?;
    let claim =
        if is_named { secret::claim(home, &key, &before).await } else { Ok(Claim::Missing) };
    let mut after = before.clone();
    let status = &mut after.status;
    status.ready = claim.as_ref().map_or(status.ready, |claim| matches!(claim, Claim::Ours));
    match &claim {
        Ok(Claim::Ours) => status.conditions.pass(AVAILABLE),
        Ok(Claim::Missing) => {
            let message = format!("Secret {key} does not exist");
            status.conditions.fail(AVAILABLE, "SecretNotAvailable", Warning, message);
        }
        Ok(Claim::Taken(rival)) => {
            let message = format!("Secret {key} belongs to {rival}");
            status.conditions.fail(AVAILABLE, "SecretInUse", Error, message);
        }
        Err(error) => {
            let message = format!("{error:#}");
            status.conditions.fail(AVAILABLE, "SecretOwnerReferenceFailed", Warning, message);
        }
    }
    conclude(home, (&before, &after), claim.map(|_| Action::await_change())).await
}
