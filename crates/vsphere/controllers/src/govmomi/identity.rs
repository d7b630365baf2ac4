//! Has each VSphereClusterIdentity claim its Secret. It does not contact vCenter.

use anyhow::Result;
use kube_manager::{Action, Context, Key, Manager, Outcome, Report, WithReason};
use kube_manager_vsphere_api::{
    conditions::Severity::{Error, Warning},
    govmomi::VSphereClusterIdentity,
    keys::finalizer,
};

use super::secret::{self, SecretMeta};
use crate::Provider;
pub use crate::options::Options;

const AVAILABLE: &str = "CredentialsAvailable";

/// Mounts the controller `vsphereclusteridentity`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (own, same) = (provider.home.in_namespace(&provider.namespace), provider.clone());
    let controller = provider
        .controller::<VSphereClusterIdentity>(options.workers, |_| true)
        .with_state(provider.clone())
        .refers_to::<SecretMeta, _>(&own, move |identity| [secret_key(&same, identity)])
        .reports_with(report)
        .finalizer(finalizer::IDENTITY, async |identity, cx: Context<Provider>| {
            let key = secret_key(cx.state(), &identity);
            secret::release(&cx.state().home, &key, &identity, |_| true).await
        });
    manager.add(controller.run(reconcile))
}

fn secret_key(provider: &Provider, identity: &VSphereClusterIdentity) -> Key {
    Key::new(&provider.namespace, &identity.spec.secret_name)
}

async fn reconcile(identity: VSphereClusterIdentity, cx: Context<Provider>) -> Result<Action> {
    let claimed =
        secret::claim(&cx.state().home, &secret_key(cx.state(), &identity), &identity).await;
    claimed.with_reason("SecretOwnerReferenceFailed").map(|()| Action::await_change())
}

fn report(VSphereClusterIdentity { status, .. }: &mut VSphereClusterIdentity, report: &Report) {
    if report.outcome == Outcome::Ready {
        status.ready = Some(true);
        status.conditions.pass(AVAILABLE);
    } else if let Some(reason) = &report.reason {
        // A failed request says nothing of the Secret.
        status.ready = Some(status.ready == Some(true) && report.outcome == Outcome::Failed);
        let severity = if reason == secret::IN_USE { Error } else { Warning };
        status.conditions.fail(AVAILABLE, reason, severity, &report.message);
    }
    status.conditions.summarise(&[AVAILABLE]);
}
