//! What becomes of an object with a field of a newer provider.

use std::io::{Error, ErrorKind};

use anyhow::Result;
use kube_manager::{Cluster, Key, Stall, Strict};
use kube_manager_vsphere_api::{
    conditions::{AVAILABLE, READY},
    govmomi,
    keys::finalizer,
    supervisor,
};
use serde_json::Value;

use crate::capi::Typed;

/// One of the provider's own kinds.
pub(crate) trait Own: Typed {
    fn strict() -> Strict<Self>;
}

macro_rules! own {
    ($($kind:ty => $strict:expr,)*) => {$(
        impl Own for $kind {
            fn strict() -> Strict<Self> {
                $strict
            }
        }
    )*};
}

own! {
    govmomi::VSphereCluster => conditioned(),
    govmomi::VSphereClusterIdentity => usable(AVAILABLE),
    govmomi::VSphereDeploymentZone => usable(READY),
    govmomi::VSphereFailureDomain => Strict::new(),
    govmomi::VSphereMachine => conditioned(),
    govmomi::VSphereMachineTemplate => Strict::new(),
    govmomi::VSphereVM => conditioned(),
    supervisor::ProviderServiceAccount => Strict::new(),
    // Three controllers share it.
    supervisor::VSphereCluster =>
        conditioned().finalizer(finalizer::SUPERVISOR_CLUSTER).finalizer(finalizer::SERVICE_ACCOUNTS),
    supervisor::VSphereMachine => conditioned(),
    // Its status has no conditions.
    supervisor::VSphereMachineTemplate => Strict::new().status(|_, _| {}),
}

fn conditioned<K: Typed>() -> Strict<K> {
    Strict::new().status(|status, stall| show(status, stall, READY))
}

/// Clusters go by the `status.ready` of these.
fn usable<K: Typed>(type_: &'static str) -> Strict<K> {
    Strict::new().status(move |status, stall| {
        show(status, stall, type_);
        if stall.is_some() {
            status["ready"] = false.into();
        }
    })
}

/// In both lists. A legacy condition has a severity, and no generation.
fn show(status: &mut Value, stall: Option<&Stall>, type_: &str) {
    Stall::show_in(stall, &mut status["conditions"], &[(type_, "False")]);
    if stall.is_none() && !status["deprecated"]["v1beta1"]["conditions"].is_array() {
        return;
    }
    let legacy = &mut status["deprecated"]["v1beta1"]["conditions"];
    Stall::show_in(stall, legacy, &[(READY, "False")]);
    let all = legacy.as_array_mut().into_iter().flatten();
    for condition in all.filter(|it| Stall::is_shown_by(it)).filter_map(Value::as_object_mut) {
        condition.remove("observedGeneration");
        condition.insert("severity".into(), "Error".into());
    }
    if legacy.is_null() {
        status["deprecated"] = Value::Null;
    }
}

/// Reads an object in order to act on it. One that is missing or not understood is an error.
pub(crate) async fn require<K: Own>(home: &Cluster, key: impl Into<Key>) -> Result<K> {
    let key = key.into();
    let is_name = kube_manager::names::is_dns_subdomain(key.name());
    let found = if is_name { K::strict().get(home, &key).await? } else { None };
    found.ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("{} {key} does not exist", K::kind(&()))).into()
    })
}

/// Whether [`require`] has failed for a field of a newer provider.
pub(crate) fn is_unknown_field(error: &anyhow::Error) -> bool {
    !error.is::<kube_manager::Error>() && !error.is::<Error>()
}
