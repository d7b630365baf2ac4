//! The three kinds with a lifecycle, and the annotations that steer it.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{Resource, ResourceExt};
use kube_manager::{Object, flags::GoDuration};
use kube_manager_flux_api::{
    FluxInstance, ResourceSet, ResourceSetInputProvider,
    common::Snapshot,
    instance::{self, FluxInstanceStatus},
    keys::{self, condition},
    provider::ResourceSetInputProviderStatus,
    resource_set::ResourceSetStatus,
};

use crate::lifecycle::history::digest;

const MINUTE: Duration = Duration::from_secs(60);

/// A FluxInstance, a ResourceSet or a ResourceSetInputProvider.
pub(crate) trait Managed: Object + Resource<DynamicType = ()> + Clone {
    type Status;
    const INTERVAL: Duration = MINUTE.saturating_mul(60);
    const TIMEOUT: Duration = MINUTE.saturating_mul(5);
    const JITTERED: bool = true;
    /// The spec's enums that its type holds as strings.
    const ENUMS: &[(&str, &[&str])] = &[];

    fn status_mut(&mut self) -> &mut Self::Status;
    fn parts(&mut self) -> Parts<'_>;
    fn conditions(&self) -> &[Condition];
    fn spec_digest(&self) -> String;
    /// The last labels of the kind's `_info` gauge.
    fn details(&self) -> Vec<String>;

    /// The revision that its events are about.
    fn revision(&self) -> Option<&str> {
        None
    }

    /// The time between reconciles, or `None` for never.
    fn interval(&self) -> Option<Duration> {
        let interval = annotated_duration(self, keys::RECONCILE_EVERY).unwrap_or(Self::INTERVAL);
        Some(interval).filter(|interval| !interval.is_zero())
    }

    /// The limit on a health check, or on a provider's fetch.
    fn timeout(&self) -> Duration {
        annotated_duration(self, keys::RECONCILE_TIMEOUT).unwrap_or(Self::TIMEOUT)
    }

    /// The `Ready` condition.
    fn ready(&self) -> Option<&Condition> {
        self.conditions().iter().find(|it| it.type_ == condition::READY)
    }
}

/// Whether an object's annotation turns its reconciling off.
pub(crate) fn is_suspended(object: &impl Resource) -> bool {
    is_annotated(object, keys::RECONCILE, keys::DISABLED)
}

/// Whether an annotation has this value, in any letter case.
pub(crate) fn is_annotated(object: &impl Resource, key: &str, value: &str) -> bool {
    object.annotations().get(key).is_some_and(|it| it.eq_ignore_ascii_case(value))
}

/// The Go duration in an annotation, unless it is absent or does not parse.
pub(crate) fn annotated_duration(object: &impl Resource, annotation: &str) -> Option<Duration> {
    Some(object.annotations().get(annotation)?.trim().parse::<GoDuration>().ok()?.get())
}

/// The fields of a status that the lifecycle keeps.
pub(crate) struct Parts<'a> {
    pub(super) conditions: &'a mut Vec<Condition>,
    pub(super) history: Option<&'a mut Vec<Snapshot>>,
    pub(super) requested: &'a mut Option<String>,
    pub(super) forced: Option<&'a mut Option<String>>,
}

/// The methods that differ only in whether the status has a history, and handles force requests.
macro_rules! accessors {
    (|$status:ident| $history:expr, $forced:expr) => {
        fn parts(&mut self) -> Parts<'_> {
            let $status = self.status_mut();
            let requested = &mut $status.last_handled_reconcile_at;
            Parts {
                conditions: &mut $status.conditions,
                requested,
                history: $history,
                forced: $forced,
            }
        }

        fn status_mut(&mut self) -> &mut Self::Status {
            self.status.get_or_insert_default()
        }

        fn conditions(&self) -> &[Condition] {
            self.status.as_ref().map_or(&[], |status| &status.conditions)
        }

        fn spec_digest(&self) -> String {
            digest(&self.spec)
        }
    };
}

impl Managed for FluxInstance {
    type Status = FluxInstanceStatus;
    const ENUMS: &[(&str, &[&str])] = &[
        ("spec.cluster.type", instance::CLUSTER_TYPES),
        ("spec.distribution.variant", instance::VARIANTS),
        ("spec.sharding.storage", instance::SHARD_STORAGES),
        ("spec.sync.provider", instance::SYNC_PROVIDERS),
    ];

    accessors!(|status| Some(&mut status.history), Some(&mut status.last_handled_force_at));

    fn details(&self) -> Vec<String> {
        let revision = self.status.as_ref().and_then(|it| it.last_applied_revision.clone());
        vec![self.spec.distribution.registry.clone(), revision.unwrap_or_default()]
    }

    fn revision(&self) -> Option<&str> {
        self.status.as_ref()?.last_attempted_revision.as_deref()
    }
}

impl Managed for ResourceSet {
    type Status = ResourceSetStatus;
    const ENUMS: &[(&str, &[&str])] = &[
        ("spec.inputsFrom[].apiVersion", &[keys::API_VERSION]),
        ("spec.inputsFrom[].kind", &["ResourceSetInputProvider"]),
    ];

    accessors!(|status| Some(&mut status.history), None);

    fn details(&self) -> Vec<String> {
        let status = self.status.as_ref();
        let size = status.and_then(|it| it.inventory.as_ref()).map_or(0, |it| it.entries.len());
        let revision = status.and_then(|it| it.last_applied_revision.clone());
        vec![size.to_string(), revision.unwrap_or_default()]
    }
}

impl Managed for ResourceSetInputProvider {
    type Status = ResourceSetInputProviderStatus;
    const INTERVAL: Duration = MINUTE.saturating_mul(10);
    const TIMEOUT: Duration = MINUTE.saturating_mul(2);
    const JITTERED: bool = false;

    accessors!(|status| None, Some(&mut status.last_handled_force_at));

    fn details(&self) -> Vec<String> {
        vec![without_credentials(self.spec.url.as_deref().unwrap_or_default())]
    }
}

/// A URL without its user information and query, where tokens tend to be. `ssh://git@…` keeps its user.
pub(crate) fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|it| it.0 != "ssh") else {
        return url.into();
    };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = authority.rsplit('@').next().unwrap_or_default();
    // What is no port is the start of a password that holds an unescaped `/`, `?` or `#`.
    let port = host.rsplit_once(':').map(|(_, port)| port).filter(|_| !host.ends_with(']'));
    if port.is_some_and(|port| port.parse::<u16>().is_err()) {
        return String::new();
    }
    format!("{scheme}://{host}{path}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_is_the_annotation_or_else_the_default() {
        for (text, minutes) in
            [("5m", Some(5)), (" 1h30m ", Some(90)), ("soon", Some(60)), ("0", None), ("0s", None)]
        {
            let mut set = ResourceSet::default();
            set.annotations_mut().insert(keys::RECONCILE_EVERY.into(), text.into());
            assert_eq!(set.interval(), minutes.map(|minutes| MINUTE * minutes), "{text}");
        }
        assert_eq!(ResourceSetInputProvider::default().interval(), Some(MINUTE * 10));
    }

    #[test]
    fn a_gauge_shows_no_credentials() {
        assert_eq!(without_credentials("https://me:p@ss@host/a@b?token=1"), "https://host/a@b");
        assert_eq!(without_credentials("https://me:pa/ss@host/a"), "");
        assert_eq!(without_credentials("http://[::1]/a"), "http://[::1]/a");
        assert_eq!(without_credentials("oci://host:5000/app"), "oci://host:5000/app");
    }
}
