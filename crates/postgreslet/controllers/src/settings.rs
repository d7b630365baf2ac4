//! The settings that the controllers heed.

use std::{net::IpAddr, ops::RangeInclusive, time::Duration};

use anyhow::{Result, ensure};
use kube_manager::{
    Amount,
    flags::{Syntax, tidy},
    internal::checked::{label_value, namespace, object_name, word},
};

use crate::cidr::Cidr;

/// The settings of an installation. Each is known by its environment variable.
///
/// Flatten it into a clap struct that [`Syntax::Env`] reads, or use
/// [`from_variables`](Self::from_variables).
#[derive(clap::Parser, Clone, Debug)]
#[command(about = None, long_about = None)]
#[group(skip)]
pub struct Settings {
    /// Serve the orders with this spec.partitionID
    #[arg(long, value_name = "NAME", value_parser = label_value)]
    partition_id: Option<String>,
    /// Serve only the orders with this spec.tenant
    #[arg(long, value_name = "NAME", value_parser = label_value)]
    pub(crate) tenant: Option<String>,
    /// The service cluster's namespace for the inputs and etcd
    #[arg(long, default_value = "postgreslet-system", value_name = "NAME", value_parser = namespace)]
    postgreslet_namespace: String,
    /// Names etcd and the WAL-G key; else PARTITION_ID does
    #[arg(long, value_name = "NAME", value_parser = label_value)]
    postgreslet_fullname: Option<String>,

    /// The address of new shared load balancers; else that of an existing one
    #[arg(long, value_name = "IP", value_parser = address)]
    pub(crate) load_balancer_ip: Option<IpAddr>,
    /// The first port for shared load balancers
    #[arg(long, default_value_t = 32000, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    port_range_start: u16,
    /// How many ports they may use
    #[arg(long, default_value_t = 8000, value_name = "NUMBER", value_parser = clap::value_parser!(u16).range(1..))]
    port_range_size: u16,
    /// Keep the shared load balancer beside a dedicated one
    #[arg(long, default_value_t = true)]
    pub(crate) enable_force_shared_ip: bool,
    /// Has no effect: a load balancer without loadBalancerSourceRanges is open to everybody
    #[arg(long, default_value_t = true)]
    pub(crate) enable_lb_source_ranges: bool,
    /// Where replication peers connect from
    #[arg(long, default_value = "255.255.255.255/32", value_name = "CIDRS")]
    pub(crate) standby_clusters_source_ranges: Vec<Cidr>,
    /// A standby's shared load balancer selects spilo-role=standby_leader
    #[arg(long, default_value_t = true)]
    pub(crate) enable_standby_leader_selector: bool,
    /// Otherwise it selects spilo-role=master; with neither, the first pod
    #[arg(long)]
    pub(crate) enable_legacy_standby_selector: bool,
    /// Limit each database's egress with a NetworkPolicy
    #[arg(long)]
    pub(crate) enable_netpol: bool,
    /// Keep other databases' pods from each database's Patroni with a NetworkPolicy
    #[arg(long, default_value_t = true)]
    pub(crate) enable_patroni_netpol: bool,

    /// The class of the databases' volumes
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub(crate) storage_class: Option<String>,
    /// The Spilo image; else the operator manifest's
    #[arg(long, value_name = "IMAGE", value_parser = word)]
    pub(crate) postgres_image: Option<String>,
    /// The operator's image; else the operator manifest's
    #[arg(long, value_name = "IMAGE", value_parser = word)]
    pub(crate) operator_image: Option<String>,
    /// The pod security policy that the operator and the databases may use
    #[arg(long, default_value = "postgres-operator-psp", value_name = "NAME", value_parser = word)]
    pub(crate) custom_psp_name: String,
    /// Patroni's store; else it uses Kubernetes
    #[arg(long, value_name = "HOST:PORT", value_parser = word)]
    pub(crate) etcd_host: Option<String>,
    /// How much of its CPU limit each database requests
    #[arg(long, default_value_t = 50, value_name = "PERCENT")]
    pub(crate) spilo_cpu_requests_percentage: u32,
    /// Restart the databases that an earlier release made, to give them this release's pods
    #[arg(long)]
    pub(crate) upgrade_running_databases: bool,
    /// The operator's enable_crd_registration
    #[arg(long, default_value_t = true)]
    pub(crate) enable_crd_registration: bool,
    /// The operator's kubernetes_use_configmaps
    #[arg(long)]
    pub(crate) enable_kubernetes_use_configmaps: bool,
    /// Give the databases' pods a readiness probe, and start them side by side
    #[arg(long)]
    pub(crate) enable_spilo_readiness_probe: bool,
    /// The operator's pod_antiaffinity_preferred_during_scheduling
    #[arg(long)]
    pub(crate) pod_antiaffinity_preferred_during_scheduling: bool,
    /// The operator's pod_antiaffinity_topology_key; else the operator manifest's
    #[arg(long, value_name = "LABEL", value_parser = word)]
    pub(crate) pod_antiaffinity_topology_key: Option<String>,
    /// The operator's major_version_upgrade_mode
    #[arg(long, default_value = "manual", value_name = "MODE", value_parser = word)]
    pub(crate) major_version_upgrade_mode: String,
    /// The operator's enable_pod_antiaffinity
    #[arg(long)]
    pub(crate) enable_pod_antiaffinity: bool,
    /// The operator's enable_patroni_failsafe_mode
    #[arg(long, default_value_t = true)]
    pub(crate) enable_patroni_failsafe_mode: bool,
    /// Patroni's retry_timeout; its ttl is twice that and 10 more
    #[arg(long, default_value_t = 10, value_name = "SECONDS")]
    pub(crate) patroni_retry_timeout: u32,
    /// Server parameters that orders may not set
    #[arg(long, value_name = "NAMES")]
    pub(crate) postgres_param_blocklist: Vec<String>,
    /// Make each database's owner a superuser
    #[arg(long)]
    pub(crate) enable_superuser_for_dbo: bool,
    /// The ConfigMap that describes the sidecars
    #[arg(long, default_value = "postgreslet-postgres-sidecars", value_name = "NAME", value_parser = object_name)]
    pub(crate) sidecars_configmap_name: String,
    /// The ConfigMap with initdb.sql
    #[arg(long, default_value = "postgreslet-postgres-initdbjob", value_name = "NAME", value_parser = object_name)]
    pub(crate) initdb_job_configmap_name: String,
    /// How soon a Patroni that disagrees or fails is checked again
    #[arg(long, default_value_t = 10, value_name = "SECONDS")]
    replication_change_requeue_time_in_seconds: u32,
    /// Give each database a random passphrase for its volumes
    #[arg(long, default_value_t = true)]
    pub(crate) enable_random_storage_encryption_secret: bool,
    /// Encrypt backups with the key in the Secret FULLNAME-walg-encryption
    #[arg(long)]
    pub(crate) enable_walg_encryption: bool,
    /// Run an exporter of metrics on the backups of each database that has them
    #[arg(long, default_value_t = true)]
    pub(crate) enable_walg_exporter: bool,
    /// That exporter's image
    #[arg(long, default_value = "ghcr.io/thedatabaseme/wal-g-exporter:0.3.1", value_name = "IMAGE", value_parser = word)]
    pub(crate) walg_exporter_image: String,
    /// Its CPU limit
    #[arg(long, default_value = "500m", value_name = "QUANTITY", value_parser = limit)]
    pub(crate) walg_exporter_cpu_limit: String,
    /// Its memory limit
    #[arg(long, default_value = "500M", value_name = "QUANTITY", value_parser = limit)]
    pub(crate) walg_exporter_memory_limit: String,
    /// A standby starts from its primary's backups
    // Charts set the variable in this spelling.
    #[arg(long, env = "ENABLE_BOOTSRTAP_STANDBY_FROM_S3", default_value_t = true)]
    pub(crate) enable_bootstrap_standby_from_s3: bool,
    /// The cert-manager ClusterIssuer for the databases' certificates
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pub(crate) tls_cluster_issuer: Option<String>,
    /// The domain of the certificates' common names
    #[arg(long, value_name = "DOMAIN", value_parser = word)]
    pub(crate) tls_sub_domain: Option<String>,

    /// Install etcd; if false, remove it once no database uses it; if unset, leave it as it is
    #[arg(long)]
    pub(crate) deploy_etcd: Option<bool>,
    /// etcd's image; else the etcd manifest's
    #[arg(long, value_name = "IMAGE", value_parser = word)]
    pub(crate) etcd_image: Option<String>,
    /// The image that provides etcd's backup sidecar; else the etcd manifest's
    #[arg(long, value_name = "IMAGE", value_parser = word)]
    pub(crate) etcd_backup_sidecar_image: Option<String>,
    /// The Secret with the S3 access for etcd's backups
    #[arg(long, default_value = "pgaas-etcd-s3-credentials", value_name = "NAME", value_parser = object_name)]
    pub(crate) etcd_backup_secret_name: String,
    /// The pod security policy that etcd may use; else CUSTOM_PSP_NAME
    #[arg(long, value_name = "NAME", value_parser = word)]
    pub(crate) etcd_psp_name: Option<String>,
}

impl Settings {
    /// Reads these variables alone. The rest have their defaults.
    ///
    /// # Errors
    ///
    /// For a value that does not parse, with the variable's name.
    pub fn from_variables(variables: &[(&str, &str)]) -> Result<Self> {
        let settings: Self = Syntax::Env.try_parse_from(["postgreslet"], variables)?.settings;
        settings.ports()?;
        Ok(settings)
    }

    /// `POSTGRESLET_NAMESPACE`: where the service cluster holds the inputs and etcd.
    pub fn namespace(&self) -> &str {
        &self.postgreslet_namespace
    }

    pub(crate) fn partition(&self) -> &str {
        self.partition_id.as_deref().unwrap_or_default()
    }

    pub(crate) fn full_name(&self) -> &str {
        self.postgreslet_fullname.as_deref().unwrap_or(self.partition())
    }

    pub(crate) fn walg_secret_name(&self) -> String {
        format!("{}-walg-encryption", self.full_name())
    }

    pub(crate) fn ports(&self) -> Result<RangeInclusive<i32>> {
        let first = i32::from(self.port_range_start);
        let last = first + i32::from(self.port_range_size) - 1;
        ensure!(
            last <= 65535,
            "PORT_RANGE_START and PORT_RANGE_SIZE reach {last}, past port 65535"
        );
        Ok(first..=last)
    }

    /// At least a second, so that no Patroni is polled without rest.
    pub(crate) fn recheck_delay(&self) -> Duration {
        Duration::from_secs(self.replication_change_requeue_time_in_seconds.max(1).into())
    }
}

/// In the form that the server stores.
fn limit(text: &str) -> Result<String> {
    let amount: Amount = tidy(text).parse()?;
    ensure!(amount >= Amount::default(), "it is negative");
    Ok(amount.to_string())
}

fn address(text: &str) -> Result<IpAddr, &'static str> {
    tidy(text).parse().or(Err("expected an IP address"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_those_of_the_go_program() {
        let it =
            Settings::from_variables(&[("PARTITION_ID", " east\r\n"), ("TENANT", "")]).unwrap();
        assert_eq!((it.partition(), it.full_name(), &it.tenant), ("east", "east", &None));
        assert_eq!((it.namespace(), it.ports().unwrap()), ("postgreslet-system", 32000..=39999));
        assert_eq!((it.patroni_retry_timeout, it.recheck_delay().as_secs()), (10, 10));
        assert_eq!(it.standby_clusters_source_ranges, [Cidr::nobody()]);
        let on = [
            it.enable_force_shared_ip,
            it.enable_lb_source_ranges,
            it.enable_standby_leader_selector,
            it.enable_crd_registration,
            it.enable_random_storage_encryption_secret,
            it.enable_walg_exporter,
            it.enable_patroni_failsafe_mode,
            it.enable_bootstrap_standby_from_s3,
        ];
        let off = [
            it.enable_legacy_standby_selector,
            it.enable_netpol,
            it.enable_pod_antiaffinity,
            it.enable_superuser_for_dbo,
            it.upgrade_running_databases,
            it.enable_walg_encryption,
            it.deploy_etcd.is_some(),
        ];
        assert_eq!((on, off), ([true; 8], [false; 7]));
    }

    #[test]
    fn a_bad_value_is_refused_by_the_name_of_its_variable() {
        for (name, value) in [
            ("PORT_RANGE_START", "0"),
            ("PORT_RANGE_START", "60000"),
            ("PORT_RANGE_SIZE", "many"),
            ("ENABLE_NETPOL", "yes"),
            ("ENABLE_BOOTSRTAP_STANDBY_FROM_S3", "no"),
            ("LOAD_BALANCER_IP", "192.0.2"),
            ("STANDBY_CLUSTERS_SOURCE_RANGES", "192.0.2.0/24,198.51.100.0/24"),
            ("PATRONI_RETRY_TIMEOUT", "-1"),
            ("SPILO_CPU_REQUESTS_PERCENTAGE", "-1"),
            ("WALG_EXPORTER_CPU_LIMIT", "half"),
            ("WALG_EXPORTER_MEMORY_LIMIT", "-1Gi"),
            ("PARTITION_ID", "a b"),
            ("POSTGRESLET_NAMESPACE", "Home"),
        ] {
            let error = Settings::from_variables(&[(name, value)]).unwrap_err().to_string();
            assert!(error.contains(name), "{name}={value}: {error}");
        }
    }
}
