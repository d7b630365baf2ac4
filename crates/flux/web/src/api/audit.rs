//! Events that say who did what.

use kube::core::DynamicObject;
use kube_manager::Kind;
use kube_manager_flux_api::keys::EVENT_METADATA_PREFIX;
use kube_manager_flux_controllers::lifecycle::Notice;
use kube_manager_flux_controllers::report::{items, text};
use serde_json::{Value, json};

use super::{Call, Named, Verb, relations};
use crate::{
    auth::nonce,
    store::{Target, workload_kind},
};

/// A pod, its ReplicaSet or Job, and their Deployment or CronJob.
const OWNER_DEPTH: usize = 3;

/// Records an action on `object`, if it is audited. `subject` is the workload or pod acted on.
pub(super) fn record(call: &Call, verb: Verb, object: &Value, subject: Option<&Target>) {
    let user = call.user.impersonation.as_ref().filter(|_| call.site.audited.contains(&verb));
    let Some(user) = user else { return };
    let kind = Kind::new(text(object, "/apiVersion"), text(object, "/kind"), "");
    let about = json!({"metadata": object["metadata"]});
    let Ok(about) = serde_json::from_value::<DynamicObject>(about) else { return };

    let mut annotations = vec![
        ("action", verb.name().to_owned()),
        ("username", user.username().to_owned()),
        ("groups", user.groups().join(", ")),
    ];
    annotations.extend(subject.map(|subject| ("subject", subject.to_string())));
    let annotations = annotations
        .into_iter()
        .map(|(key, value)| (format!("{EVENT_METADATA_PREFIX}{key}"), value));
    // The notification controller drops an event that equals a recent one.
    let group = if kind.group().is_empty() { "core" } else { kind.group() };
    let token = (format!("{group}/token"), nonce());

    let on = subject.map(|subject| format!(" on {subject}")).unwrap_or_default();
    let (user, verb) = (user.username(), verb.name());
    let message = format!("User '{user}' performed action '{verb}'{on} in the web interface");
    let notice = Notice::normal("WebAction", message).annotated(annotations.chain([token]));
    call.app.events.emit_as(kind, &about, notice.source("flux-operator-web-ui").forwarded());
}

/// The Flux object that manages a workload or pod, or else the workload itself, so that
/// no audited action goes unrecorded. It is looked up as the manager.
pub(super) async fn manager_of(call: &Call, verb: Verb, target: &Target) -> Option<Value> {
    if !call.site.audited.contains(&verb) {
        return None;
    }
    let read = async |target: Option<Target>| call.app.manager.get(&target?).await.ok()?;
    let mut top = json!({
        "apiVersion": target.kind.api_version,
        "kind": target.kind.kind,
        "metadata": {"name": target.name, "namespace": target.namespace},
    });
    let mut next = Some(target.clone());
    for _ in 0..OWNER_DEPTH {
        let Some(object) = read(next).await else { break };
        if let Some(Named { kind, namespace, name }) = relations::owner(&object)
            && let Ok(owner) = call.app.versions.target(&kind, &namespace, &name).await
            && let Some(owner) = read(owner).await
        {
            return Some(owner);
        }
        let owners = items(&object, "/metadata/ownerReferences");
        next = owners.iter().find(|owner| owner["controller"] == true).and_then(|owner| {
            Target::new(
                workload_kind(text(owner, "/kind"))?,
                &target.namespace,
                text(owner, "/name"),
            )
        });
        top = object;
    }
    Some(top)
}
