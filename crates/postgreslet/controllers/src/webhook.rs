//! The pod webhook, which spares a restarting database the wait while its files change owner.

use k8s_openapi::api::core::v1::Pod;
use kube_manager::{Admission, Webhook};

/// Sets `fsGroupChangePolicy: OnRootMismatch` on each pod that has an `fsGroup`, and
/// changes nothing else. Its path is `/mutate-v1-pod`.
pub fn fs_group_change_policy() -> Webhook {
    Webhook::defaulting(async |mut pod: Pod, _: Admission| {
        let context = pod.spec.as_mut().and_then(|spec| spec.security_context.as_mut());
        if let Some(context) = context.filter(|context| context.fs_group.is_some()) {
            context.fs_group_change_policy = Some("OnRootMismatch".into());
        }
        Ok(pod)
    })
    .at("/mutate-v1-pod")
}
