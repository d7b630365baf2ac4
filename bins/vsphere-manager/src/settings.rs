//! Flags and variables.

use std::{net::IpAddr, path::PathBuf};

use anyhow::{Result, ensure};
use kube_manager::{
    PlanFlags,
    flags::{Address, ComponentLogFlags, Feature, FeatureGates, GoDuration},
};

/// Keeps the VMs of one control plane or MachineDeployment on different hosts.
pub(crate) const NODE_ANTI_AFFINITY: Feature = Feature::alpha("NodeAntiAffinity");
/// Takes a supervisor cluster's failure domains from the Zones of its namespace.
pub(crate) const NAMESPACE_SCOPED_ZONES: Feature = Feature::alpha("NamespaceScopedZones");

/// Admits supervisor machines with interfaces of their own.
pub(crate) const MULTI_NETWORKS: Feature = Feature::alpha("MultiNetworks");
/// Lets vm-operator choose a zone for each MachineDeployment.
pub(crate) const NODE_AUTO_PLACEMENT: Feature = Feature::alpha("NodeAutoPlacement");
/// The last two have no effect: changes always come before resyncs, and no result depends on either.
const GATES: [Feature; 6] = [
    MULTI_NETWORKS,
    NAMESPACE_SCOPED_ZONES,
    NODE_ANTI_AFFINITY,
    NODE_AUTO_PLACEMENT,
    Feature::beta("PriorityQueue"),
    Feature::beta("ReconcilerRateLimiting"),
];

pub(crate) const STORAGE_VERSION: &str = "StorageVersionMigration";
pub(crate) const MANAGED_FIELDS: &str = "CleanupManagedFields";

const NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";
/// What client-go takes for a rate or a burst of zero.
const CLIENT_GO_RATE: (f32, u32) = (5.0, 10);

/// Cluster API's infrastructure provider for vSphere.
///
/// It calls vCenter (govmomi mode) or writes VirtualMachines (supervisor mode), by
/// which CRDs the management cluster has at the start.
///
/// With `manifests` as the first argument, it prints what installs it instead.
#[derive(clap::Parser)]
#[command(name = "vsphere-manager", version)]
pub(crate) struct Settings {
    /// The management cluster; else KUBECONFIG, the Pod's account, then ~/.kube/config
    #[arg(long, default_value = "", value_name = "FILE")]
    pub(crate) kubeconfig: String,
    /// The only namespace whose objects are reconciled; empty is all
    #[arg(long, default_value = "", value_name = "NAME")]
    pub(crate) namespace: String,
    /// Reconcile only objects whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, default_value = "", value_name = "VALUE")]
    pub(crate) watch_filter: String,
    /// How often everything is reconciled at the least
    #[arg(long, default_value = "10m", value_name = "DURATION")]
    pub(crate) sync_period: GoDuration,
    /// A YAML file with the username and password for clusters that name no identity
    #[arg(long, default_value = "/etc/capv/credentials.yaml", value_name = "FILE")]
    pub(crate) credentials_file: PathBuf,
    /// In supervisor mode: vsphere-network, NSX, NSX-VPC or DummyLBNetworkProvider
    #[arg(long, default_value = "", value_name = "NAME")]
    pub(crate) network_provider: String,
    /// In supervisor mode, the version of vm-operator's API: v1alpha5 or v1alpha2
    #[arg(long, default_value = "v1alpha5", value_name = "VERSION")]
    pub(crate) vm_operator_api_version: String,
    /// Run both modes where the CRDs of both are installed, which is otherwise an error
    #[arg(long)]
    pub(crate) allow_both_modes: bool,
    /// StorageVersionMigration, CleanupManagedFields or both
    #[arg(long, value_name = "PHASES", value_delimiter = ',')]
    pub(crate) skip_crd_migration_phases: Vec<String>,
    /// Features to turn on or off
    #[arg(long, value_name = "GATES", value_parser = FeatureGates::new(GATES))]
    pub(crate) feature_gates: FeatureGates,
    #[command(flatten)]
    pub(crate) workers: Workers,

    /// Requests a second to the management cluster; below zero is no limit
    #[arg(long, default_value_t = 100.0, value_name = "RATE")]
    kube_api_qps: f32,
    /// Requests to it in a burst
    #[arg(long, default_value_t = 200, value_name = "N")]
    kube_api_burst: u32,
    /// Requests a second to each workload cluster
    #[arg(long, default_value_t = 20.0, value_name = "RATE")]
    clustercache_client_qps: f32,
    /// Requests to each in a burst
    #[arg(long, default_value_t = 30, value_name = "N")]
    clustercache_client_burst: u32,

    /// Run controllers only while holding the Lease
    #[arg(long, default_value_t = true)]
    pub(crate) leader_elect: bool,
    /// The Lease's name
    #[arg(long, default_value = "capv-controller-manager-runtime", value_name = "NAME")]
    pub(crate) leader_election_id: String,
    /// How long after its last renewal others may take the Lease
    #[arg(long, default_value = "15s", value_name = "DURATION")]
    pub(crate) leader_elect_lease_duration: GoDuration,
    /// How long the leader tries to renew before it gives up
    #[arg(long, default_value = "10s", value_name = "DURATION")]
    pub(crate) leader_elect_renew_deadline: GoDuration,
    /// The time between renewals
    #[arg(long, default_value = "2s", value_name = "DURATION")]
    pub(crate) leader_elect_retry_period: GoDuration,

    /// Where to serve /healthz and /readyz; 0 is off
    #[arg(long, default_value = ":9440", value_name = "ADDRESS")]
    pub(crate) health_addr: Address,
    /// The port of the webhooks
    #[arg(long, default_value_t = 9443, value_name = "PORT")]
    pub(crate) webhook_port: u16,
    /// The folder of their certificate, which is reloaded
    #[arg(long, default_value = "/tmp/k8s-webhook-server/serving-certs/", value_name = "DIR")]
    pub(crate) webhook_cert_dir: String,
    /// The certificate's file
    #[arg(long, default_value = "tls.crt", value_name = "NAME")]
    pub(crate) webhook_cert_name: String,
    /// The key's file
    #[arg(long, default_value = "tls.key", value_name = "NAME")]
    pub(crate) webhook_key_name: String,
    /// VersionTLS12 or VersionTLS13, for webhooks and secure diagnostics
    #[arg(long, default_value = "VersionTLS12", value_name = "VERSION")]
    pub(crate) tls_min_version: String,
    /// The cipher suites of TLS 1.2, by their IANA names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) tls_cipher_suites: Vec<String>,
    /// Where to serve /metrics and /debug; 0 is off
    #[arg(long, default_value = ":8443", value_name = "ADDRESS")]
    pub(crate) diagnostics_address: Address,
    /// Serve /metrics alone there, over plain HTTP and to anyone
    #[arg(long)]
    pub(crate) insecure_diagnostics: bool,
    /// Where to serve CPU profiles, in a build with the feature pprof
    #[arg(long, env = "PROFILER_ADDR", default_value = "", value_name = "ADDRESS")]
    #[cfg_attr(not(feature = "pprof"), allow(dead_code))]
    pub(crate) profiler_address: Address,
    #[command(flatten)]
    pub(crate) logs: ComponentLogFlags,
    #[command(flatten)]
    pub(crate) plan: PlanFlags,
    #[command(flatten)]
    _ignored: Ignored,

    /// The manager's namespace; else the Pod's own, else capv-system
    #[arg(env = "POD_NAMESPACE")]
    pub(crate) pod_namespace: Option<String>,
    /// With POD_UID, lets the manager notice that a workload cluster is its own
    #[arg(env = "POD_NAME")]
    pub(crate) own_pod_name: Option<String>,
    /// The uid of the manager's Pod
    #[arg(env = "POD_UID")]
    pub(crate) pod_uid: Option<String>,
    /// The address that the webhooks bind; else all
    #[arg(env = "WEBHOOK_BIND_HOST")]
    pub(crate) webhook_bind_host: Option<IpAddr>,
}

/// How many objects each controller works on at once.
#[derive(clap::Args)]
pub(crate) struct Workers {
    /// Workers for VSphereClusters
    #[arg(long = "vspherecluster-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) cluster: usize,
    /// Workers for VSphereMachines
    #[arg(long = "vspheremachine-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) machine: usize,
    /// Workers for the supervisor's VSphereMachineTemplates
    #[arg(long = "vspheremachinetemplate-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) machine_template: usize,
    /// Workers for ProviderServiceAccounts
    #[arg(long = "providerserviceaccount-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) service_account: usize,
    /// Workers for service discovery
    #[arg(long = "servicediscovery-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) service_discovery: usize,
    /// Workers for VSphereVMs
    #[arg(long = "vspherevm-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) vm: usize,
    /// Workers for VSphereClusterIdentities
    #[arg(long = "vsphereclusteridentity-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) identity: usize,
    /// Workers for VSphereDeploymentZones
    #[arg(long = "vspheredeploymentzone-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) zone: usize,
    /// Workers for VirtualMachineGroups
    #[arg(long = "virtualmachinegroup-concurrency", default_value_t = 10, value_name = "N")]
    pub(crate) group: usize,
}

/// Flags that existing Deployments pass.
#[derive(clap::Args)]
struct Ignored {
    /// No effect: each workload cluster connects on a task of its own
    #[arg(long, default_value_t = 100, value_name = "N")]
    clustercache_concurrency: i64,
    /// No effect
    #[arg(long)]
    contention_profiling: bool,
    /// No effect
    #[arg(long, default_value = "capv-controller-manager", value_name = "NAME")]
    pod_name: String,
}

impl Settings {
    pub(crate) fn check(&self) -> Result<()> {
        let workload = self.clustercache_client_qps;
        ensure!(self.kube_api_qps.is_finite(), "--kube-api-qps must be a number");
        ensure!(
            workload >= 0.0 && workload.is_finite(),
            "--clustercache-client-qps must not be below zero"
        );
        ensure!(
            self.webhook_port != 0,
            "--webhook-port must be a port: every write needs the webhooks"
        );
        for phase in &self.skip_crd_migration_phases {
            ensure!(
                [STORAGE_VERSION, MANAGED_FIELDS, ""].contains(&phase.trim()),
                "--skip-crd-migration-phases: {phase:?} is not {STORAGE_VERSION} or {MANAGED_FIELDS}"
            );
        }
        Ok(())
    }

    pub(crate) fn migrates(&self, phase: &str) -> bool {
        !self.skip_crd_migration_phases.iter().any(|it| it.trim() == phase)
    }

    pub(crate) fn own_namespace(&self) -> String {
        let given =
            self.pod_namespace.clone().or_else(|| std::fs::read_to_string(NAMESPACE_FILE).ok());
        given
            .as_deref()
            .map(str::trim)
            .filter(|it| !it.is_empty())
            .unwrap_or("capv-system")
            .to_owned()
    }

    /// Requests a second and in a burst, or `None` for no limit.
    pub(crate) fn home_rate(&self) -> Option<(f32, u32)> {
        (self.kube_api_qps >= 0.0).then(|| or_client_gos(self.kube_api_qps, self.kube_api_burst))
    }

    pub(crate) fn workload_rate(&self) -> (f32, u32) {
        or_client_gos(self.clustercache_client_qps, self.clustercache_client_burst)
    }
}

fn or_client_gos(rate: f32, burst: u32) -> (f32, u32) {
    (
        if rate == 0.0 { CLIENT_GO_RATE.0 } else { rate },
        if burst == 0 { CLIENT_GO_RATE.1 } else { burst },
    )
}
