//! What becomes of an object with a field of a newer provider.

use std::io::{Error, ErrorKind};

use anyhow::Result;
use kube_manager::{Cluster, Key, Stall, Strict};
use kube_manager_vsphere_api::{conditions::READY, govmomi, keys::finalizer, supervisor};
use serde_json::{Value, json};

use crate::capi::Typed;

/// These say how a VM is made. The provider that has them destroys such a VM like any other.
const HARDWARE: [&str; 8] = [
    "spec.cryptoKeyID",
    "spec.cryptoProfile",
    "spec.dataDisks",
    "spec.ftEncryptionMode",
    "spec.migrateEncryption",
    "spec.namingStrategy",
    "spec.nestedHV",
    "spec.resources",
];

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
    govmomi::VSphereCluster => conditioned(finalizer::CLUSTER),
    govmomi::VSphereClusterIdentity => usable(finalizer::IDENTITY),
    govmomi::VSphereDeploymentZone => usable(finalizer::ZONE),
    govmomi::VSphereFailureDomain => Strict::new(),
    govmomi::VSphereMachine => cloned(finalizer::MACHINE),
    govmomi::VSphereMachineTemplate => ignoring_defaults(Strict::new(), "spec.template.spec"),
    govmomi::VSphereVM => cloned(finalizer::VM),
    supervisor::ProviderServiceAccount => Strict::new(),
    supervisor::VSphereCluster =>
        conditioned(finalizer::SUPERVISOR_CLUSTER).finalizer(finalizer::SERVICE_ACCOUNTS),
    supervisor::VSphereMachine => conditioned(finalizer::MACHINE).clean_up_despite(["spec.network"]),
    // Its status has no conditions, and its capacity does not depend on its networks.
    supervisor::VSphereMachineTemplate =>
        Strict::new().ignoring(["spec.template.spec.network"]).status(|_, _| {}),
}

fn conditioned<K: Typed>(finalizer: &str) -> Strict<K> {
    Strict::new().finalizer(finalizer).status(show)
}

/// Clusters go by the `status.ready` of these. On the other kinds it is Cluster API's word for
/// "has been provisioned", which a stall does not undo.
fn usable<K: Typed>(finalizer: &str) -> Strict<K> {
    conditioned(finalizer).status(|status, stall| {
        show(status, stall);
        if stall.is_some() {
            status["ready"] = false.into();
        }
    })
}

fn cloned<K: Typed>(finalizer: &str) -> Strict<K> {
    ignoring_defaults(conditioned(finalizer).clean_up_despite(HARDWARE), "spec")
}

/// These values ask for nothing.
fn ignoring_defaults<K: Typed>(strict: Strict<K>, spec: &str) -> Strict<K> {
    strict
        .ignoring_value(&format!("{spec}.nestedHV"), false)
        .ignoring_value(&format!("{spec}.namingStrategy"), json!({}))
        .ignoring_value(&format!("{spec}.resources"), json!({}))
}

/// Cluster API's conditions have a severity, and no generation.
fn show(status: &mut Value, stall: Option<&Stall>) {
    let conditions = &mut status["conditions"];
    Stall::show_in(stall, conditions, &[(READY, "False")]);
    let all = conditions.as_array_mut().into_iter().flatten();
    for condition in all.filter(|it| Stall::is_shown_by(it)).filter_map(Value::as_object_mut) {
        condition.remove("observedGeneration");
        condition.insert("severity".into(), "Error".into());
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
