//! The status of an MCS.

use k8s_openapi::api::core::v1::{LoadBalancerStatus, Service};
use kube_manager::Assessment;
use kube_manager_mcs_api::member::{
    CONDITION_VALID, MultiClusterService, REASON_FOUND_SERVICE_IMPORT,
    REASON_UNKNOWN_SERVICE_IMPORT,
};

/// What the status should say. By default, that the import is unknown.
#[derive(Default)]
pub(super) struct Report {
    pub(super) valid: bool,
    pub(super) load_balancer: LoadBalancerStatus,
}

impl Report {
    pub(super) fn found(service: Option<&Service>) -> Self {
        let status = service.and_then(|service| service.status.as_ref()?.load_balancer.clone());
        Self { valid: true, load_balancer: storable(status.unwrap_or_default()) }
    }

    /// Whether the MCS says this already, in whichever words.
    pub(super) fn is_shown_by(&self, mcs: &MultiClusterService) -> bool {
        let Some(status) = &mcs.status else { return false };
        let (expected, reason) = self.verdict();
        storable(status.load_balancer.clone().unwrap_or_default()) == self.load_balancer
            && status.conditions.iter().any(|it| {
                it.type_ == CONDITION_VALID
                    && it.status == if expected.is_some() { "True" } else { "Unknown" }
                    && it.reason == reason
                    && it.observed_generation == mcs.metadata.generation
            })
    }

    /// Writes this into `latest`, as a finding about `assessed`.
    pub(super) fn write(&self, latest: &mut MultiClusterService, assessed: &MultiClusterService) {
        let ((valid, reason), status) = (self.verdict(), latest.status.get_or_insert_default());
        status.load_balancer = Some(self.load_balancer.clone());
        Assessment::new(CONDITION_VALID, valid, reason)
            .message(self.message(assessed))
            .observed(assessed)
            .set_in(&mut status.conditions);
    }

    /// A new message alone is not written, so each must stay true for a whole generation.
    pub(super) fn message(&self, mcs: &MultiClusterService) -> String {
        match mcs.spec.service_import.as_ref().map(|import| &import.name) {
            None => "spec.serviceImport is not set".into(),
            Some(name) if self.valid => format!("the fleet exports {name}"),
            Some(name) => {
                format!("no cluster exports {name}, or another MultiClusterService imports it")
            }
        }
    }

    fn verdict(&self) -> (Option<bool>, &'static str) {
        if self.valid {
            (Some(true), REASON_FOUND_SERVICE_IMPORT)
        } else {
            (None, REASON_UNKNOWN_SERVICE_IMPORT)
        }
    }
}

/// Whether the MCS says `Valid=True`.
pub(super) fn is_valid(mcs: &MultiClusterService) -> bool {
    let mut conditions = mcs.status.iter().flat_map(|status| &status.conditions);
    conditions.any(|it| it.type_ == CONDITION_VALID && it.status == "True")
}

/// Whether the MCS says that it is served at this Service's address.
pub(super) fn shows_address_of(mcs: &MultiClusterService, service: &Service) -> bool {
    let shown = mcs.status.as_ref().and_then(|status| status.load_balancer.clone());
    is_valid(mcs)
        && storable(shown.unwrap_or_default()) == Report::found(Some(service)).load_balancer
}

/// A Service's load balancer as the MCS's schema can hold it. That schema requires
/// a port's `error`, so one healthy port would otherwise block the whole status.
fn storable(mut status: LoadBalancerStatus) -> LoadBalancerStatus {
    for ingress in status.ingress.iter_mut().flatten() {
        let mut ports = ingress.ports.take().unwrap_or_default();
        ports.retain(|port| port.error.as_deref().is_some_and(is_error_code));
        for port in ports.iter_mut().filter(|port| port.protocol.is_empty()) {
            port.protocol = "TCP".into();
        }
        ingress.ports = Some(ports).filter(|ports| !ports.is_empty());
    }
    status.ingress.take_if(|ingress| ingress.is_empty());
    status
}

/// `CamelCase` or `example.com/CamelCase`. The MCS's schema insists on it; a Service's does not.
fn is_error_code(text: &str) -> bool {
    let is_word = |word: &str, inner: &[char]| {
        !word.is_empty()
            && word.trim_matches(inner) == word
            && word.chars().all(|c| c.is_ascii_alphanumeric() || inner.contains(&c))
    };
    let (domain, code) = text.split_once('/').map_or((None, text), |(a, b)| (Some(a), b));
    text.len() <= 316
        && is_word(code, &['-', '_', '.'])
        && domain.is_none_or(|domain| {
            domain == domain.to_lowercase() && domain.split('.').all(|part| is_word(part, &['-']))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_ports_that_the_schema_takes_are_copied() {
        for (error, kept) in [
            (None, false),
            (Some(""), false),
            (Some("no room"), false),
            (Some("Example.com/Full"), false),
            (Some("a/b/Full"), false),
            (Some("Full"), true),
            (Some("example.com/Full"), true),
        ] {
            let status =
                |ports| from_value(json!({"ingress": [{"ip": "192.0.2.1", "ports": ports}]}));
            let given = json!([{"port": 80, "protocol": "", "error": error}]);
            let expected =
                json!(kept.then(|| [json!({"port": 80, "protocol": "TCP", "error": error})]));
            assert_eq!(storable(status(given).unwrap()), status(expected).unwrap(), "{error:?}");
        }
    }
}
