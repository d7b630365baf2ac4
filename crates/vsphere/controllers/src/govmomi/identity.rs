//! Has each VSphereClusterIdentity claim its Secret. It does not contact vCenter.

use anyhow::Result;
use kube_manager::{Action, Context, Key, Manager, Outcome, Report, WithReason};
use kube_manager_vsphere_api::{
    conditions::{
        READY,
        Severity::{Error, Warning},
    },
    govmomi::VSphereClusterIdentity,
    keys::finalizer,
};

use super::secret::{self, SecretMeta};
pub use crate::options::Options;
use crate::{
    Provider,
    conditions::{CREDENTIALS, Reporting},
};

/// Mounts the controller `vsphereclusteridentity`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (own, same) = (provider.home.in_namespace(&provider.namespace), provider.clone());
    let controller = provider
        .reporting::<VSphereClusterIdentity>(options.workers, |_| true)
        .with_state(provider.clone())
        .refers_to::<SecretMeta, _>(&own, move |identity| [secret_key(&same, identity)])
        .may::<SecretMeta>(&own, &["patch", "delete"])
        .finalizer(finalizer::IDENTITY, delete);
    manager.add(controller.run(reconcile))
}

fn secret_key(provider: &Provider, identity: &VSphereClusterIdentity) -> Key {
    Key::new(&provider.namespace, &identity.spec.secret_name)
}

async fn reconcile(identity: VSphereClusterIdentity, cx: Context<Provider>) -> Result<Action> {
    let (provider, identity) = (cx.state(), &mut *cx.draft(identity));
    drop_misplaced(identity);
    provider.unless_paused(identity).await?;
    let claimed = secret::claim(&provider.home, &secret_key(provider, identity), identity).await;
    let claimed =
        claimed.with_reason("SecretOwnerReferenceFailed").map(|()| Action::await_change());
    let (report, status) = (Report::of(&claimed), &mut identity.status);
    if let Some(reason) = &report.reason {
        // A failed request says nothing of the Secret.
        status.ready = Some(status.ready == Some(true) && report.outcome == Outcome::Failed);
        let severity = if reason == secret::IN_USE { Error } else { Warning };
        status.conditions.fail(CREDENTIALS, reason, severity, &report.message);
    } else {
        status.ready = Some(true);
        status.conditions.pass(CREDENTIALS);
    }
    claimed
}

async fn delete(identity: VSphereClusterIdentity, cx: Context<Provider>) -> Result<()> {
    let (provider, identity) = (cx.state(), &mut *cx.draft(identity));
    drop_misplaced(identity);
    provider.unless_paused(identity).await?;
    identity.status.conditions.deleting(&[CREDENTIALS]);
    secret::release(&provider.home, &secret_key(provider, identity), identity, |_| true).await
}

/// The Go provider's CRD converts nothing, so legacy conditions show up among the standard ones,
/// where they make the server refuse every write of the status.
fn drop_misplaced(identity: &mut VSphereClusterIdentity) {
    let standard = &mut identity.status.conditions.current;
    [READY, CREDENTIALS.legacy].iter().for_each(|type_| standard.remove(type_));
}
