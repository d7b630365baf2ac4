//! The listener for the pod webhook.

use kube_manager::{Tls, Webhooks};
use kube_manager_postgreslet_controllers::webhook;

use crate::settings::Settings;

/// A listener that is off, unless the webhook is enabled.
pub(crate) fn listener(settings: &Settings) -> Webhooks {
    if !settings.enable_fsgroup_change_policy_webhook {
        return Webhooks::new("0");
    }
    let tls = settings.webhook_cert_dir.iter().fold(Tls::new(), Tls::directory);
    Webhooks::new(&settings.webhook_addr).tls(tls).add(webhook::fs_group_change_policy())
}
