//! Flags and variables.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Result, ensure};
use kube_manager::{
    PlanFlags,
    flags::{Address, GoDuration, LogFormat, Logging},
    internal::checked,
    kube::core::Selector,
    names, parse_selector,
};
use tracing::Level;

/// Installs Flux, keeps it current, and stamps out resources from templates.
///
/// The cluster comes from KUBECONFIG, else the Pod's account. A variable beats its flag.
///
/// With `manifests` as the first argument, it prints what installs it instead.
#[derive(clap::Parser)]
#[command(name = "flux-manager", version)]
pub(crate) struct Settings {
    /// Workers of each controller
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub(crate) concurrent: usize,
    /// The time between FluxReports
    #[arg(long, default_value = "5m", value_name = "DURATION")]
    pub(crate) reporting_interval: GoDuration,
    /// The time between looks at an unmet dependency
    #[arg(long, default_value = "5s", value_name = "DURATION")]
    pub(crate) requeue_dependency: GoDuration,
    /// The first wait after a failure
    #[arg(long, default_value = "750ms", value_name = "DURATION")]
    pub(crate) min_retry_delay: GoDuration,
    /// The longest wait after a failure
    #[arg(long, default_value = "15m", value_name = "DURATION")]
    pub(crate) max_retry_delay: GoDuration,
    /// How far intervals are spread either way, 0 to 99
    #[arg(long, default_value_t = 5, value_name = "PERCENT")]
    pub(crate) interval_jitter_percentage: u8,
    /// The bundled Flux distribution
    #[arg(long, default_value = "/data", value_name = "DIR")]
    pub(crate) storage_path: PathBuf,
    /// The ServiceAccount of ResourceSets that name none
    #[arg(long, value_name = "NAME")]
    pub(crate) default_service_account: Option<String>,
    /// The ServiceAccount whose cloud identity serves providers that name none
    #[arg(long, value_name = "NAME")]
    pub(crate) default_workload_identity_service_account: Option<String>,
    /// Where ResourceSets and providers without an account act as the manager, as they do in its
    /// own namespace; * is all. The flag beats the variable
    #[arg(long, env = "TRUSTED_NAMESPACES", value_name = "NAMES", value_delimiter = ',')]
    pub(crate) trusted_namespaces: Vec<String>,
    /// A further field manager to take fields over from; repeat it for more
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) override_manager: Vec<String>,
    /// The ConfigMaps and Secrets whose changes reach ResourceSets at once; empty is all
    #[arg(
        long,
        default_value = "reconcile.fluxcd.io/watch=Enabled",
        value_name = "SELECTOR",
        value_parser = parse_selector
    )]
    pub(crate) watch_configs_label_selector: Selector,
    /// How many providers' tokens are kept; 0 is none
    #[arg(long, default_value_t = 100, value_name = "N")]
    pub(crate) token_cache_max_size: usize,
    /// How long a token is kept at most, up to 1h
    #[arg(long, default_value = "1h", value_name = "DURATION")]
    pub(crate) token_cache_max_duration: GoDuration,

    /// Where to serve /metrics; 0 is off
    #[arg(long, default_value = ":8080", value_name = "ADDRESS")]
    pub(crate) metrics_addr: Address,
    /// Where to serve /healthz and /readyz; 0 is off
    #[arg(long, default_value = ":8081", value_name = "ADDRESS")]
    pub(crate) health_addr: Address,
    /// The port of the web interface; 0 is off
    #[arg(long, default_value_t = 9080, value_name = "PORT")]
    pub(crate) web_server_port: u16,
    /// Serve the web interface and run no controllers
    #[arg(long)]
    pub(crate) web_server_only: bool,
    /// The web interface's configuration
    #[arg(long, value_name = "FILE")]
    pub(crate) web_config: Option<String>,
    /// A Secret with that configuration as config.yaml; here the flag beats the variable
    #[arg(long, env = "WEB_CONFIG_SECRET_NAME", value_name = "NAME")]
    pub(crate) web_config_secret_name: Option<String>,

    /// Run controllers only while holding the Lease flux-operator
    #[arg(long, default_value_t = true)]
    pub(crate) enable_leader_election: bool,
    /// Have all replicas share the ResourceSets and their providers, and not leave them to the leader
    #[arg(long)]
    pub(crate) share_by_slots: bool,
    /// Give the Lease up when stopping
    #[arg(long, default_value_t = true)]
    pub(crate) leader_election_release_on_cancel: bool,
    /// How long after its last renewal others may take the Lease
    #[arg(long, default_value = "35s", value_name = "DURATION")]
    pub(crate) leader_election_lease_duration: GoDuration,
    /// How long the leader tries to renew before it gives up
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    pub(crate) leader_election_renew_deadline: GoDuration,
    /// The time between renewals
    #[arg(long, default_value = "5s", value_name = "DURATION")]
    pub(crate) leader_election_retry_period: GoDuration,

    /// json or console
    #[arg(long, default_value = "json", value_name = "FORMAT")]
    log_encoding: LogFormat,
    /// trace, debug, info or error
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: Level,
    #[command(flatten)]
    pub(crate) plan: PlanFlags,

    /// The namespace of the FluxInstance
    #[arg(env = "RUNTIME_NAMESPACE", default_value = "flux-system", value_parser = checked::namespace)]
    pub(crate) runtime_namespace: String,
    /// Where events are forwarded; else to the FluxInstance's notification controller
    #[arg(env = "NOTIFICATION_CONTROLLER_ADDRESS", hide_env_values = true)]
    pub(crate) notification_address: Option<String>,
    /// With any value, events are forwarded only to that address
    #[arg(env = "NOTIFICATIONS_DISABLED")]
    pub(crate) notifications_disabled: Option<String>,
    /// The marketplace that issues the entitlement: aws
    #[arg(env = "MARKETPLACE_TYPE")]
    pub(crate) marketplace: Option<String>,
    /// A PEM file with the key that verifies that marketplace's tokens
    #[arg(env = "MARKETPLACE_PUBLIC_KEY_FILE")]
    pub(crate) marketplace_key: Option<PathBuf>,
    /// Set in every Pod; with any value, --storage-path must have a VERSION of 2.2.0 or later
    #[arg(env = "KUBERNETES_SERVICE_HOST")]
    pub(crate) kubernetes_service_host: Option<String>,
    /// The address that the web interface binds; else all. Without authentication it is localhost
    #[arg(env = "WEB_SERVER_BIND_HOST")]
    pub(crate) web_server_bind_host: Option<IpAddr>,
    /// The user's name in a web interface without authentication
    #[arg(env = "HOSTNAME", default_value = "flux-manager")]
    pub(crate) host_name: String,
    #[command(flatten)]
    overrides: Overrides,
}

/// The variables that beat a flag.
#[derive(clap::Args)]
struct Overrides {
    /// Beats --reporting-interval
    #[arg(id = "reporting", env = "REPORTING_INTERVAL")]
    reporting_interval: Option<GoDuration>,
    /// Beats --default-service-account
    #[arg(env = "DEFAULT_SERVICE_ACCOUNT")]
    account: Option<String>,
    /// Beats --default-workload-identity-service-account
    #[arg(env = "DEFAULT_WORKLOAD_IDENTITY_SERVICE_ACCOUNT")]
    cloud_account: Option<String>,
    /// Beats --override-manager, with names parted by commas
    #[arg(env = "OVERRIDE_MANAGERS")]
    managers: Option<String>,
    /// Beats --web-server-port
    #[arg(env = "WEB_SERVER_PORT")]
    port: Option<u16>,
}

impl Settings {
    /// Lets each variable beat its flag, and takes a blank name for none.
    pub(crate) fn with_variables_winning(mut self) -> Self {
        let tidy = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let Overrides { reporting_interval, account, cloud_account, managers, port } =
            &self.overrides;
        self.reporting_interval = reporting_interval.unwrap_or(self.reporting_interval);
        self.web_server_port = port.unwrap_or(self.web_server_port);
        let managers = managers.clone().unwrap_or_else(|| self.override_manager.join(","));
        self.override_manager = managers.split(',').filter_map(tidy).collect();
        for (flag, variable) in [
            (&mut self.default_service_account, account),
            (&mut self.default_workload_identity_service_account, cloud_account),
            (&mut self.web_config, &None),
            (&mut self.web_config_secret_name, &None),
        ] {
            *flag = variable.as_deref().and_then(tidy).or(flag.as_deref().and_then(tidy));
        }
        self.trusted_namespaces =
            self.trusted_namespaces.iter().filter_map(|it| tidy(it)).collect();
        self
    }

    pub(crate) fn logging(&self) -> Logging {
        Logging::new().level(self.log_level).format(self.log_encoding)
    }

    /// The stock Deployment has ten seconds to stop, and a Lease is released only after this.
    pub(crate) fn grace_period(&self) -> Duration {
        let holds_lease = self.enable_leader_election && !self.web_server_only;
        Duration::from_millis(if holds_lease { 8_000 } else { 10_500 })
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.web_config.is_none() || self.web_config_secret_name.is_none(),
            "give --web-config or --web-config-secret-name, not both"
        );
        ensure!(
            self.interval_jitter_percentage < 100,
            "--interval-jitter-percentage must be 0 to 99"
        );
        ensure!(
            self.enable_leader_election || !self.share_by_slots,
            "--share-by-slots needs --enable-leader-election"
        );
        ensure!(self.concurrent > 0, "--concurrent must be at least 1");
        for (flag, delay) in [
            ("--requeue-dependency", self.requeue_dependency),
            ("--min-retry-delay", self.min_retry_delay),
            ("--max-retry-delay", self.max_retry_delay),
        ] {
            ensure!(!delay.get().is_zero(), "{flag} must be above zero");
        }
        for name in self.trusted_namespaces.iter().filter(|name| *name != "*") {
            ensure!(names::is_dns_label(name), "--trusted-namespaces: {name:?} is no namespace");
        }
        for (flag, name) in [
            ("--default-service-account", &self.default_service_account),
            (
                "--default-workload-identity-service-account",
                &self.default_workload_identity_service_account,
            ),
            ("--web-config-secret-name", &self.web_config_secret_name),
        ] {
            ensure!(
                name.as_deref().is_none_or(names::is_dns_subdomain),
                "{flag} is no object's name"
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use kube_manager::flags::Syntax;

    use super::*;

    fn parse(flags: &str, variables: &[(&str, &str)]) -> Settings {
        let argv = ["flux-manager"].into_iter().chain(flags.split_whitespace());
        let parsed = Syntax::Pflag.try_parse_from::<Settings>(argv, variables).unwrap();
        parsed.settings.with_variables_winning()
    }

    #[test]
    fn a_variable_beats_its_flag_but_for_the_secrets_name() {
        let flags = "--reporting-interval 1m --default-service-account=flag --web-server-port=1 \
            --default-workload-identity-service-account=flag --web-config-secret-name=flag \
            --override-manager=a --override-manager b";
        let told = |it: Settings| {
            let names = [it.default_service_account, it.default_workload_identity_service_account];
            let (names, secret) =
                (names.map(Option::unwrap).join(" "), it.web_config_secret_name.unwrap());
            let (interval, port) = (it.reporting_interval, it.web_server_port);
            format!("{interval} {names} {port} {secret} {:?}", it.override_manager)
        };
        let variables = [
            ("REPORTING_INTERVAL", "2m"),
            ("DEFAULT_SERVICE_ACCOUNT", "tenant\r\n"),
            ("DEFAULT_WORKLOAD_IDENTITY_SERVICE_ACCOUNT", "cloud"),
            ("WEB_SERVER_PORT", "2"),
            ("WEB_CONFIG_SECRET_NAME", "variable"),
            ("OVERRIDE_MANAGERS", "c, d,"),
        ];
        assert_eq!(told(parse(flags, &variables)), r#"2m0s tenant cloud 2 flag ["c", "d"]"#);
        let blank = variables.map(|(name, _)| (name, ""));
        assert_eq!(told(parse(flags, &blank)), r#"1m0s flag flag 1 flag ["a", "b"]"#);
        assert_eq!(parse("", &variables).web_config_secret_name.unwrap(), "variable");
    }

    #[test]
    fn the_defaults_are_the_documented_ones() {
        let it = parse("", &[]);
        let delays = [
            it.reporting_interval,
            it.requeue_dependency,
            it.min_retry_delay,
            it.max_retry_delay,
            it.token_cache_max_duration,
            it.leader_election_lease_duration,
            it.leader_election_renew_deadline,
            it.leader_election_retry_period,
        ];
        assert_eq!(format!("{delays:?}"), "[5m0s, 5s, 750ms, 15m0s, 1h0m0s, 35s, 30s, 5s]");
        assert_eq!((it.concurrent, it.web_server_port, it.token_cache_max_size), (10, 9080, 100));
        assert!(it.enable_leader_election && it.leader_election_release_on_cancel);
        assert_eq!(it.runtime_namespace, "flux-system");
        assert!(
            parse("--watch-configs-label-selector=", &[])
                .watch_configs_label_selector
                .selects_all()
        );
    }
}
