//! Saving what a pass has changed in its own object.
//!
//! A pass works on a copy, and [`commit`] then makes the same changes to the stored object.
//! What others wrote meanwhile stays, their conditions too.

use anyhow::Result;
use kube_manager::{Cluster, ErrorKind};
use kube_manager_vsphere_api::{conditions::Conditions, govmomi, internal, supervisor};
use serde_json::Value;

use crate::capi::Typed;

/// A kind with conditions.
pub(crate) trait Assessed: Typed {
    /// The types that `Ready` sums up.
    const SUMMARY: &[&str];

    fn conditions(&self) -> &Conditions;
    fn conditions_mut(&mut self) -> &mut Conditions;
}

macro_rules! assessed {
    ($($kind:ty => $summary:expr,)*) => {$(
        impl Assessed for $kind {
            const SUMMARY: &[&str] = &$summary;

            fn conditions(&self) -> &Conditions {
                &self.status.conditions
            }

            fn conditions_mut(&mut self) -> &mut Conditions {
                &mut self.status.conditions
            }
        }
    )*};
}

assessed! {
    govmomi::VSphereCluster => ["VCenterAvailable"],
    govmomi::VSphereClusterIdentity => ["CredentialsAvailable"],
    govmomi::VSphereDeploymentZone =>
        ["VCenterAvailable", "VSphereFailureDomainValidated", "PlacementConstraintMet"],
    govmomi::VSphereMachine => ["VMProvisioned"],
    govmomi::VSphereVM => ["VCenterAvailable", "IPAddressClaimed", "VMProvisioned"],
    supervisor::VSphereCluster => ["ResourcePolicyReady", "ClusterNetworkReady", "LoadBalancerReady"],
    supervisor::VSphereMachine => ["VMProvisioned"],
}

/// Stores the changes from `before` to `after`, with `Ready` summed up anew. Nothing is sent if
/// that changes nothing, and an object that is gone is no error.
pub(crate) async fn commit<K: Assessed>(home: &Cluster, before: &K, after: &K) -> Result<()> {
    let (old, new) = (serde_json::to_value(before)?, serde_json::to_value(after)?);
    let edited = home.edit(before, |live| {
        let (mut conditions, mut json) = (live.conditions().clone(), serde_json::to_value(&*live)?);
        internal::replay(&mut conditions, before.conditions(), after.conditions());
        conditions.summarise(K::SUMMARY);
        replay(&mut json, &old, &new);
        *live = serde_json::from_value(json)?;
        *live.conditions_mut() = conditions;
        anyhow::Ok(())
    });
    match edited.await {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// Commits also when the pass has failed, and gives the pass's error before its own.
pub(crate) async fn conclude<K: Assessed, T>(
    home: &Cluster,
    (before, after): (&K, &K),
    outcome: Result<T>,
) -> Result<T> {
    let committed = commit(home, before, after).await;
    outcome.and_then(|value| committed.map(|()| value))
}

fn replay(live: &mut Value, before: &Value, after: &Value) {
    let is_unset = |value: &Value| value.is_null() || *value == false;
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if before == after || before.is_null() && is_unset(after) && live.as_bool() == Some(true) {
        return;
    }
    if !(is_map(live) && is_map(before) && is_map(after)) {
        *live = after.clone();
        return;
    }
    for field in [before, after].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys()) {
        replay(&mut live[field], &before[field], &after[field]);
    }
    if let Value::Object(fields) = live {
        fields.retain(|_, value| !value.is_null());
        if fields.is_empty() && after.is_null() {
            *live = Value::Null;
        }
    }
    if live.is_null() {
        live.clone_from(after);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_the_pass_changed_is_replayed() {
        let before = json!({"spec": {"a": 1, "gone": 1, "zones": {"x": {"on": true}}}});
        let after = json!({"spec": {"a": 1, "new": [2], "zones": {"y": {}}}, "status": {"ready": false, "b": 3}});
        let mut live = json!({"spec": {"a": 9, "gone": 1, "zones": {"x": {"on": true}}}, "status": {"ready": true}});
        replay(&mut live, &before, &after);
        let expected = json!({"spec": {"a": 9, "new": [2], "zones": {"y": {}}}, "status": {"ready": true, "b": 3}});
        assert_eq!(live, expected);
    }
}
