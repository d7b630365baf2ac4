//! Reports each step in two conditions: a standard one, and the one that `v1beta1` had.

use std::{fmt, time::Duration};

use anyhow::Result;
use kube_manager::{Action, NotReady};
use kube_manager_vsphere_api::{
    conditions::{AVAILABLE, Condition, Conditions, PAUSED, READY, Severity},
    govmomi, supervisor,
};

use crate::{
    strict::Own,
    vcenter::{self, ErrorKind},
};

pub(crate) const UNREACHABLE: &str = "VCenterUnreachable";
/// How often to look at what may change without a watch event.
pub(crate) const POLL: Duration = Duration::from_secs(10);

/// What a pair of conditions is about.
#[derive(Clone, Copy)]
pub(crate) struct Aspect {
    pub(crate) type_: &'static str,
    pub(crate) legacy: &'static str,
    /// The reason of the standard one while it is true.
    good: &'static str,
    /// The legacy reasons that the standard one spells otherwise. `*` is any.
    renamed: &'static [(&'static str, &'static str)],
}

impl Aspect {
    const fn new(type_: &'static str, legacy: &'static str, good: &'static str) -> Self {
        Self { type_, legacy, good, renamed: &[] }
    }

    /// One that is either `Ready` or `NotReady`.
    const fn plain(type_: &'static str, legacy: &'static str) -> Self {
        Self::new(type_, legacy, READY).renaming(&[("*", "NotReady")])
    }

    const fn renaming(self, renamed: &'static [(&'static str, &'static str)]) -> Self {
        Self { renamed, ..self }
    }
}

pub(crate) const CREDENTIALS: Aspect = Aspect::new(AVAILABLE, "CredentialsAvailable", AVAILABLE)
    .renaming(&[
        ("SecretInUse", "SecretAlreadyInUse"),
        ("SecretOwnerReferenceFailed", "SettingSecretOwnerReferenceFailed"),
    ]);
pub(crate) const VCENTER: Aspect = Aspect::new("VCenterAvailable", "VCenterAvailable", AVAILABLE);
pub(crate) const DOMAINS: Aspect = Aspect::plain("FailureDomainsReady", "FailureDomainsAvailable");
pub(crate) const MODULES: Aspect = Aspect::plain("ClusterModulesReady", "ClusterModulesAvailable")
    .renaming(&[("ClusterModuleSetupFailed", "NotReady"), ("*", "InvalidVCenterVersion")]);
pub(crate) const PLACEMENT: Aspect =
    Aspect::new("PlacementConstraintReady", "PlacementConstraintMet", READY);
pub(crate) const VALIDATED: Aspect =
    Aspect::new("FailureDomainValidated", "VSphereFailureDomainValidated", "Validated").renaming(
        &[
            ("FailureDomainRegionMisconfigured", "RegionMisconfigured"),
            ("FailureDomainZoneMisconfigured", "ZoneMisconfigured"),
        ],
    );
pub(crate) const PROVISIONED: Aspect =
    Aspect::new("VirtualMachineProvisioned", "VMProvisioned", "Provisioned").renaming(&[
        ("Cloning", "WaitingForClone"),
        ("CloningFailed", NOT_PROVISIONED),
        ("DeletionFailed", DELETING),
        ("PoweringOnFailed", NOT_PROVISIONED),
        ("TagsAttachmentFailed", NOT_PROVISIONED),
        ("TaskFailure", "TaskFailed"),
        ("VMCreationFailed", NOT_PROVISIONED),
        ("VMProvisionStarted", "Provisioning"),
        ("WaitingForClusterInfrastructure", "WaitingForClusterInfrastructureReady"),
        ("WaitingForControlPlaneAvailable", "WaitingForControlPlaneInitialized"),
    ]);
pub(crate) const CLAIMED: Aspect =
    Aspect::new("IPAddressClaimsFulfilled", "IPAddressClaimed", "Fulfilled")
        .renaming(&[("IPAddressClaimNotFound", "NotFulfilled")]);
pub(crate) const SOFT_POWER_OFF: Aspect =
    Aspect::new("GuestSoftPowerOffSucceeded", "GuestSoftPowerOffSucceeded", "Succeeded")
        .renaming(&[("GuestSoftPowerOffInProgress", "InProgress"), ("*", "Failed")]);
pub(crate) const DETACHED: Aspect = Aspect::new("PCIDevicesDetached", "PCIDevicesDetached", READY);
pub(crate) const POLICY: Aspect = Aspect::plain("ResourcePolicyReady", "ResourcePolicyReady");
pub(crate) const NETWORK: Aspect = Aspect::plain("NetworkReady", "ClusterNetworkReady");
pub(crate) const BALANCER: Aspect = Aspect::plain("LoadBalancerReady", "LoadBalancerReady")
    .renaming(&[("WaitingForLoadBalancerIP", "WaitingForIP"), ("*", "NotReady")]);
pub(crate) const ACCOUNTS: Aspect =
    Aspect::plain("ProviderServiceAccountsReady", "ProviderServiceAccountsReady");
pub(crate) const DISCOVERY: Aspect =
    Aspect::plain("ServiceDiscoveryReady", "ServiceDiscoveryReady");

pub(crate) const DELETING: &str = "Deleting";
const NOT_PROVISIONED: &str = "NotProvisioned";

/// Keeps both conditions of an aspect.
pub(crate) trait Reporting {
    fn pass(&mut self, aspect: Aspect);

    fn fail(&mut self, aspect: Aspect, reason: &str, _: Severity, message: impl AsRef<str>);

    /// Makes them false if the step has failed. To wait or to be stopped is no failure.
    fn fail_on<T>(&mut self, _: Aspect, reason: &str, _: Severity, step: Result<T>) -> Result<T>;

    fn remove_legacy(&mut self, aspect: Aspect);

    fn remove(&mut self, aspect: Aspect);

    /// Makes the standard ones say that the object is being deleted.
    fn deleting(&mut self, aspects: &[Aspect]);
}

impl Reporting for Conditions {
    fn pass(&mut self, aspect: Aspect) {
        self.set(aspect.type_, Condition::new(true, aspect.good, ""));
        self.set_legacy(aspect.legacy, Condition::new(true, "", ""));
    }

    fn fail(&mut self, aspect: Aspect, reason: &str, is: Severity, message: impl AsRef<str>) {
        let legacy = Condition::new(false, reason, message.as_ref());
        let renamed = aspect.renamed.iter().find(|(old, _)| [reason, "*"].contains(old));
        let reason = renamed.map_or(reason, |(_, new)| new).to_owned();
        self.set(aspect.type_, Condition { reason, ..legacy.clone() });
        self.set_legacy(aspect.legacy, Condition { severity: format!("{is:?}"), ..legacy });
    }

    fn fail_on<T>(&mut self, of: Aspect, reason: &str, is: Severity, step: Result<T>) -> Result<T> {
        step.inspect_err(|error| {
            if NotReady::of(error).is_none() && !is_stop(error) {
                self.fail(of, reason, is, format!("{error:#}"));
            }
        })
    }

    fn remove_legacy(&mut self, aspect: Aspect) {
        self.deprecated.v1beta1.conditions.remove(aspect.legacy);
    }

    fn remove(&mut self, aspect: Aspect) {
        self.current.remove(aspect.type_);
        self.remove_legacy(aspect);
    }

    fn deleting(&mut self, aspects: &[Aspect]) {
        aspects.iter().for_each(|it| self.set(it.type_, Condition::new(false, DELETING, "")));
    }
}

/// A kind that has conditions.
pub(crate) trait Reported: Own {
    /// What `Ready` needs to be true. With nothing here there is no standard `Ready`.
    const REQUIRED: &[Aspect];
    /// What counts for it too, if present.
    const OPTIONAL: &[Aspect];
    /// What the legacy `Ready` is the worst of, the first winning a tie.
    const LEGACY: &[Aspect];

    fn conditions(&mut self) -> &mut Conditions;

    /// For a machine or a VM, whether it has been provisioned.
    fn is_provisioned(&self) -> Option<bool> {
        None
    }

    /// Sets `Ready`, unless the object is paused or has not been looked at, and gives the
    /// conditions that have been set this generation.
    fn summarise(&mut self, generation: Option<i64>) {
        let (is_provisioned, all) = (self.is_provisioned(), self.conditions());
        if all.current.get(PAUSED).is_some_and(|it| !it.is_true()) {
            if let (Some(is), None) = (is_provisioned, all.current.get(PROVISIONED.type_)) {
                let reason = if is { PROVISIONED.good } else { NOT_PROVISIONED };
                all.set(PROVISIONED.type_, Condition::new(is, reason, ""));
            }
            if !Self::REQUIRED.is_empty() {
                all.set(READY, ready(all, Self::REQUIRED, Self::OPTIONAL));
            }
            let legacy = Self::LEGACY.iter().filter_map(|it| all.legacy().get(it.legacy));
            if let Some(worst) = legacy.min_by_key(|it| it.rank()).cloned() {
                all.set_legacy(READY, worst);
            }
        }
        all.observe(generation);
    }
}

fn ready(all: &Conditions, required: &[Aspect], optional: &[Aspect]) -> Condition {
    let missing = Condition::new(None, "", "Condition not yet reported");
    let get = |aspect: &Aspect| all.current.get(aspect.type_);
    let parts = (required.iter().map(|it| (it, get(it).unwrap_or(&missing))))
        .chain(optional.iter().filter_map(|it| Some((it, get(it)?))));
    let mut bad = Vec::from_iter(parts.filter(|(_, it)| !it.is_true()));
    bad.sort_by_key(|(_, it)| it.rank());
    let lines = bad.iter().map(|(aspect, it)| {
        format!(
            "* {}: {}",
            aspect.type_,
            if it.message().is_empty() { &it.reason } else { it.message() }
        )
    });
    let (status, reason) = match bad.first() {
        None => (Some(true), READY),
        Some((_, worst)) if worst.status == "False" => (Some(false), "NotReady"),
        Some(_) => (None, "ReadyUnknown"),
    };
    Condition::new(status, reason, &Vec::from_iter(lines).join("\n"))
}

macro_rules! reported {
    ($($kind:ty: $required:expr, $optional:expr, $legacy:expr $(, $($flag:ident).+)?;)*) => {$(
        impl Reported for $kind {
            const REQUIRED: &[Aspect] = &$required;
            const OPTIONAL: &[Aspect] = &$optional;
            const LEGACY: &[Aspect] = &$legacy;

            fn conditions(&mut self) -> &mut Conditions {
                &mut self.status.conditions
            }

            $(fn is_provisioned(&self) -> Option<bool> {
                Some(self.status.$($flag).+ == Some(true))
            })?
        }
    )*};
}

reported! {
    govmomi::VSphereClusterIdentity: [], [], [CREDENTIALS];
    govmomi::VSphereCluster: [VCENTER], [DOMAINS, MODULES], [VCENTER];
    govmomi::VSphereDeploymentZone: [PLACEMENT, VCENTER, VALIDATED], [], [VCENTER, VALIDATED, PLACEMENT];
    govmomi::VSphereMachine: [PROVISIONED], [], [PROVISIONED], initialization.provisioned;
    govmomi::VSphereVM: [PROVISIONED], [VCENTER, CLAIMED], [VCENTER, CLAIMED, PROVISIONED], ready;
    supervisor::VSphereCluster: [POLICY, NETWORK, BALANCER], [ACCOUNTS, DISCOVERY], [POLICY, NETWORK, BALANCER];
    supervisor::VSphereMachine: [PROVISIONED], [], [PROVISIONED], initialization.provisioned;
}

pub(crate) fn requeue_after(delay: Duration, why: impl fmt::Display) -> anyhow::Error {
    NotReady::waiting(why).then(Action::requeue(delay)).into()
}

/// Whether a call was not made because this process is stopping, which says nothing of vCenter.
pub(crate) fn is_stop(error: &anyhow::Error) -> bool {
    error.downcast_ref::<vcenter::Error>().is_some_and(|it| it.kind() == ErrorKind::Stopped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ready_comes_first_and_is_the_worst_of_those_named() {
        let told = |zone: &mut govmomi::VSphereDeploymentZone| {
            zone.summarise(Some(3));
            let all = &zone.status.conditions;
            assert!(all.current.0.iter().all(|it| it.observed_generation == Some(3)));
            let first = |list: &[Condition]| {
                list.first().map(|it| format!("{}={} {}", it.type_, it.status, it.reason))
            };
            [first(&all.current.0), first(&all.legacy().0)].map(Option::unwrap_or_default)
        };
        let zone = &mut govmomi::VSphereDeploymentZone::default();
        assert_eq!(told(zone), ["", ""]);
        zone.conditions().set(PAUSED, Condition::new(false, "NotPaused", ""));
        zone.conditions().pass(VCENTER);
        assert_eq!(told(zone), ["Ready=Unknown ReadyUnknown", "Ready=True "]);

        zone.conditions().fail(DOMAINS, "Ignored", Severity::Error, "");
        zone.conditions().fail(PLACEMENT, "Second", Severity::Warning, "why");
        zone.conditions().fail(VALIDATED, "FailureDomainZoneMisconfigured", Severity::Warning, "");
        assert_eq!(
            told(zone),
            ["Ready=False NotReady", "Ready=False FailureDomainZoneMisconfigured"]
        );
        let all = &zone.status.conditions.current.0;
        let lines = "* PlacementConstraintReady: why\n* FailureDomainValidated: ZoneMisconfigured";
        assert_eq!((all[0].message(), &*all[5].type_), (lines, PAUSED));
    }
}
