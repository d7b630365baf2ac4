//! The webhook for the databases' pods, at `/mutate-v1-pod`. It patches at most two fields.

use k8s_openapi::{
    api::core::v1::{Pod, TopologySpreadConstraint},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::core::admission::Operation;
use kube_manager::{Admission, Webhook};
use kube_manager_postgreslet_api::keys;

use crate::caches::label;

/// The labels that the pods of one database share.
const SHARED_LABELS: [&str; 7] = [
    "cluster-name",
    "team",
    keys::PARTITION_LABEL,
    keys::UID_LABEL,
    keys::NAME_LABEL,
    keys::TENANT_LABEL,
    keys::PROJECT_LABEL,
];

/// What the webhook changes.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether a pod with an `fsGroup` gets `fsGroupChangePolicy: OnRootMismatch`. That spares a
    /// restarting database the wait while its files change owner.
    pub fs_group_change_policy: bool,
    /// The one constraint that each pod gets in place of its own, over the pods of its database.
    pub spread: Option<TopologySpreadConstraint>,
}

/// The webhook that makes these changes.
pub fn pods(options: Options) -> Webhook {
    Webhook::defaulting(move |pod: Pod, _: Admission| std::future::ready(Ok(options.change(pod))))
        .at("/mutate-v1-pod")
        .operations([Operation::Create])
}

/// The webhook with [`Options::fs_group_change_policy`] alone.
pub fn fs_group_change_policy() -> Webhook {
    pods(Options { fs_group_change_policy: true, spread: None })
}

impl Options {
    fn change(&self, mut pod: Pod) -> Pod {
        let shared = SHARED_LABELS.map(|key| (key, label(&pod, key).unwrap_or_default()));
        let labels = shared.into_iter().chain([("application", "spilo")]);
        let match_labels = Some(labels.map(|(key, value)| (key.into(), value.into())).collect());
        let Some(spec) = &mut pod.spec else { return pod };
        if let Some(mut spread) = self.spread.clone() {
            spread.label_selector = Some(LabelSelector { match_labels, match_expressions: None });
            spec.topology_spread_constraints = Some(vec![spread]);
        }
        if let Some(context) = &mut spec.security_context
            && self.fs_group_change_policy
            && context.fs_group.is_some()
        {
            context.fs_group_change_policy = Some("OnRootMismatch".into());
        }
        pod
    }
}
