//! The decisions of a reconcile. They do no I/O.

use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_manager::flags::GoDuration;
use kube_manager_user_cluster_api::applications::{
    ApplicationDefinition, ApplicationInstallation, ApplicationInstallationStatus as Status,
    ApplicationVersion, CONDITION_MANIFESTS_RETRIEVED, CONDITION_READY, DeployOptions,
    HelmDeployOptions,
};
use sha1::{Digest, Sha1};

/// Helm's limit.
const LONGEST_RELEASE_NAME: usize = 53;
/// An atomic installation that has failed more often waits for a new generation.
const MOST_FAILURES: i64 = 5;
const RETRIES_EXCEEDED: &str = "InstallationFailedRetriesExceeded";
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn release_name(namespace: &str, name: &str) -> String {
    let whole = format!("{namespace}-{name}");
    if whole.len() <= LONGEST_RELEASE_NAME {
        return whole;
    }
    let start = &name[..name.floor_char_boundary(43)];
    format!("{start}-{}", &hex::encode(Sha1::digest(namespace))[..9])
}

/// What the catalogue has for an installation.
#[derive(Debug, PartialEq)]
pub(super) enum Offer {
    Version(Box<ApplicationDefinition>, Box<ApplicationVersion>, HelmDeployOptions),
    /// The administrator took back what is installed. An event's reason and message.
    Withdrawn(&'static str, String),
}

pub(super) fn offer(
    installation: &ApplicationInstallation,
    definition: Option<&ApplicationDefinition>,
) -> Result<Offer> {
    let (name, version) =
        (&installation.spec.application_ref.name, &installation.spec.application_ref.version);
    let installed = installation.status.as_ref().and_then(|it| it.application_version.as_ref());
    let Some(definition) = definition else {
        let message = format!("the seed has no ApplicationDefinition {name}");
        ensure!(installed.is_some(), message);
        return Ok(Offer::Withdrawn("ApplicationDefinitionRemoved", message));
    };
    if definition.metadata.deletion_timestamp.is_some() {
        let message = format!("ApplicationDefinition {name} is being deleted");
        return Ok(Offer::Withdrawn("ApplicationDefinitionDeleting", message));
    }
    let find = |version: &str| definition.spec.versions.iter().find(|it| it.version == version);
    let Some(entry) = find(version) else {
        let message = format!("ApplicationDefinition {name} has no version {version}");
        // While what is installed is still on offer, this is a slip of the user's.
        ensure!(installed.is_some_and(|it| find(&it.version).is_none()), message);
        return Ok(Offer::Withdrawn("ApplicationVersionRemoved", message));
    };
    let helm = |options: &Option<DeployOptions>| options.as_ref()?.helm.clone();
    let options = helm(&installation.spec.deploy_options)
        .or_else(|| helm(&definition.spec.default_deploy_options));
    Ok(Offer::Version(
        Box::new(definition.clone()),
        Box::new(entry.clone()),
        options.unwrap_or_default(),
    ))
}

/// Deploy options that agree with each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Deploy {
    /// Helm's arguments for it.
    pub(super) wait: &'static [&'static str],
    pub(super) timeout: Option<Duration>,
    pub(super) enable_dns: bool,
}

impl Deploy {
    pub(super) fn new(options: &HelmDeployOptions) -> Result<Self> {
        let timeout = duration(options.timeout.as_deref()).context("deploy option timeout")?;
        let wait: &[&str] = match (options.wait == Some(true), options.atomic == Some(true)) {
            (false, true) => bail!("deploy option atomic needs wait"),
            (true, _) if timeout.is_none() => bail!("deploy option wait needs a timeout"),
            (false, false) => &[],
            (true, false) => &["--wait=legacy"],
            (true, true) => &["--wait=legacy", "--rollback-on-failure"],
        };
        Ok(Self { wait, timeout, enable_dns: options.enable_dns == Some(true) })
    }
}

pub(super) fn interval(installation: &ApplicationInstallation) -> Result<Option<Duration>> {
    let interval = duration(installation.spec.reconciliation_interval.as_deref());
    Ok(interval.context("spec.reconciliationInterval")?.map(|it| it.max(SHORTEST_INTERVAL)))
}

/// `None` unless it is above zero.
fn duration(text: Option<&str>) -> Result<Option<Duration>> {
    let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else { return Ok(None) };
    let parsed: GoDuration =
        text.parse().map_err(|_| anyhow!("{text:?} is no duration such as 90s or 5m"))?;
    Ok(Some(parsed.get()).filter(|it| !it.is_zero()))
}

/// Changes to a status, made about one generation at one time.
pub(super) struct Progress<'a> {
    pub(super) status: &'a mut Status,
    generation: Option<i64>,
    now: Timestamp,
}

impl<'a> Progress<'a> {
    pub(super) fn of(installation: &'a mut ApplicationInstallation) -> Self {
        let (generation, now) = (installation.metadata.generation, Timestamp::now());
        Self { status: installation.status.get_or_insert_default(), generation, now }
    }

    /// Notes the version. Failures count within one generation, and until a success.
    pub(super) fn begin(&mut self, version: &ApplicationVersion) {
        self.status.application_version = Some(version.clone());
        let ready = self.status.conditions.get(CONDITION_READY).cloned().unwrap_or_default();
        if ready.observed_generation != self.generation || ready.status == "True" {
            self.status.failures = self.status.failures.filter(|failures| *failures == 0);
        }
    }

    /// Whether atomic attempts have failed too often.
    pub(super) fn is_stuck(&self, atomic: bool) -> bool {
        atomic && self.status.failures > Some(MOST_FAILURES)
    }

    pub(super) fn give_up(&mut self) {
        let ready = self.status.conditions.get(CONDITION_READY).cloned().unwrap_or_default();
        if ready.reason != RETRIES_EXCEEDED {
            let message = format!("no more attempts until the spec changes: {}", ready.message);
            self.set(CONDITION_READY, "False", RETRIES_EXCEEDED, &message);
        }
    }

    pub(super) fn downloaded(&mut self, error: Option<&Error>) {
        let (status, reason, message) = match error {
            Some(error) => ("False", "DownloadSourceFailed", format!("{error:#}")),
            None => ("True", "DownloadSourceSuccessful", "the chart is fetched".into()),
        };
        self.set(CONDITION_MANIFESTS_RETRIEVED, status, reason, &message);
    }

    pub(super) fn in_progress(&mut self) {
        self.set(CONDITION_READY, "Unknown", "InstallationInProgress", "Helm is at work");
    }

    pub(super) fn installed(&mut self, error: Option<&Error>, atomic: bool) {
        if let Some(error) = error {
            self.failed("InstallationFailed", error);
            if atomic {
                self.status.failures = Some(self.status.failures.unwrap_or(0).saturating_add(1));
            }
        } else {
            self.status.failures = self.status.failures.filter(|failures| *failures == 0);
            self.set(CONDITION_READY, "True", "InstallationSuccessful", "the release is deployed");
        }
    }

    pub(super) fn failed(&mut self, reason: &str, error: &Error) {
        self.set(CONDITION_READY, "False", reason, &format!("{error:#}"));
    }

    fn set(&mut self, name: &str, status: &str, reason: &str, message: &str) {
        let condition = self.status.conditions.entry(name.to_owned()).or_default();
        // A success is not news for being worded as the Go program did.
        let is_same =
            condition.reason == reason && condition.observed_generation == self.generation;
        if is_same && status == "True" && condition.status == status {
            return;
        }
        let before = condition.clone();
        if condition.status != status {
            condition.last_transition_time = Some(Time(self.now));
        }
        (condition.status, condition.reason) = (status.into(), reason.into());
        (condition.message, condition.observed_generation) = (message.into(), self.generation);
        if *condition != before {
            condition.last_heartbeat_time = Some(Time(self.now));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn version(version: &str) -> Value {
        json!({"version": version, "template": {"source": {}}})
    }

    fn installation(wanted: &str, installed: Option<&str>) -> ApplicationInstallation {
        let status =
            installed.map(|it| json!({"method": "helm", "applicationVersion": version(it)}));
        let spec = json!({
            "namespace": {"name": "x", "create": true},
            "applicationRef": {"name": "hello", "version": wanted},
        });
        from_value(json!({"metadata": {}, "spec": spec, "status": status})).unwrap()
    }

    fn definition() -> ApplicationDefinition {
        let spec = json!({
            "description": "", "method": "helm", "versions": [version("1.0")],
            "defaultDeployOptions": {"helm": {"wait": true, "timeout": "1m"}},
        });
        from_value(json!({"metadata": {}, "spec": spec})).unwrap()
    }

    #[test]
    fn long_release_names_end_in_a_hash_of_the_namespace() {
        assert_eq!(release_name("default", "hello"), "default-hello");
        assert_eq!(release_name("abc", &"n".repeat(49)).len(), 53);
        assert_eq!(release_name("abc", &"n".repeat(50)), "n".repeat(43) + "-a9993e364");
        assert!(release_name(&"n".repeat(60), "app").starts_with("app-"));
    }

    #[test]
    fn only_a_withdrawal_deletes_an_installation() {
        let (present, mut deleting) = (definition(), definition());
        deleting.metadata.deletion_timestamp = Some(Time(Timestamp::UNIX_EPOCH));
        for (wanted, installed, definition, expected) in [
            ("1.0", None, Some(&present), "install"),
            ("1.0", None, None, "error"),
            ("1.0", Some("1.0"), None, "ApplicationDefinitionRemoved"),
            ("1.0", None, Some(&deleting), "ApplicationDefinitionDeleting"),
            ("v1.0", None, Some(&present), "error"),
            ("2.0", Some("2.0"), Some(&present), "ApplicationVersionRemoved"),
            ("2.0", Some("1.0"), Some(&present), "error"),
        ] {
            let found = match offer(&installation(wanted, installed), definition) {
                Ok(Offer::Version(..)) => "install",
                Ok(Offer::Withdrawn(reason, _)) => reason,
                Err(_) => "error",
            };
            assert_eq!(found, expected, "{wanted} over {installed:?}");
        }
    }

    #[test]
    fn options_are_taken_whole() {
        let options = |installation| match offer(&installation, Some(&definition())) {
            Ok(Offer::Version(.., options)) => json!(options),
            other => json!(format!("{other:?}")),
        };
        let mut own = installation("1.0", None);
        assert_eq!(options(own.clone()), json!({"wait": true, "timeout": "1m"}));
        own.spec.deploy_options = from_value(json!({"helm": {"enableDNS": true}})).unwrap();
        assert_eq!(options(own), json!({"enableDNS": true}));
    }

    #[test]
    fn options_must_agree() {
        for (options, expected) in [
            (json!({}), "[]"),
            (json!({"wait": true, "timeout": " 5m "}), r#"["--wait=legacy"]"#),
            (json!({"wait": true, "atomic": true, "timeout": "1s"}), "--rollback-on-failure"),
            (json!({"atomic": true, "timeout": "1s"}), "atomic needs wait"),
            (json!({"wait": true, "timeout": "0s"}), "wait needs a timeout"),
            (json!({"wait": true, "timeout": "-1s"}), "wait needs a timeout"),
            (json!({"timeout": "soon"}), "timeout: \"soon\" is no duration"),
        ] {
            let found = Deploy::new(&from_value(options).unwrap());
            let found = found.map_or_else(|e| format!("{e:#}"), |it| format!("{:?}", it.wait));
            assert!(found.contains(expected), "{found} does not contain {expected}");
        }
    }

    #[test]
    fn six_atomic_failures_end_the_attempts_until_the_next_generation() {
        let (mut status, version) = (Status::default(), ApplicationVersion::default());
        let mut progress =
            Progress { status: &mut status, generation: Some(1), now: Timestamp::UNIX_EPOCH };
        let tries = |progress: &mut Progress<'_>| {
            progress.begin(&version);
            let is_stuck = progress.is_stuck(true);
            is_stuck.then(|| progress.give_up()).is_none()
        };
        for _ in 0..6 {
            assert!(tries(&mut progress));
            progress.installed(Some(&anyhow!("boom")), true);
        }
        assert!(!tries(&mut progress));
        let given_up = progress.status.clone();
        assert_eq!(given_up.conditions["Ready"].reason, RETRIES_EXCEEDED);
        assert!(given_up.conditions["Ready"].message.ends_with(": boom"));

        progress.now = Timestamp::MAX;
        assert!(!tries(&mut progress));
        assert_eq!(*progress.status, given_up);

        progress.generation = Some(2);
        assert!(tries(&mut progress));

        progress.installed(None, true);
        progress.status.failures = Some(6);
        assert!(tries(&mut progress), "it is Ready for this generation");
    }

    #[test]
    fn times_move_only_with_what_they_date() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut status = Status::default();
        let mut times = |second, error: &str| {
            Progress { status: &mut status, generation: Some(1), now: at(second) }
                .installed(Some(&anyhow!("{error}")), false);
            let ready = status.conditions["Ready"].clone();
            [ready.last_transition_time, ready.last_heartbeat_time].map(|it| it.unwrap().0)
        };
        assert_eq!(times(1, "a"), [at(1), at(1)]);
        assert_eq!(times(2, "a"), [at(1), at(1)]);
        assert_eq!(times(3, "b"), [at(1), at(3)]);
        assert_eq!(status.failures, None);
    }
}
