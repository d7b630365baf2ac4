use std::{
    collections::BTreeMap,
    net::{IpAddr, SocketAddr},
};

use anyhow::{Result, anyhow, ensure};
use ipnet::IpNet;
use kube_manager_user_cluster_api::seed::Cluster;
use serde_json::Value;

use super::{Options, yaml};
use crate::certificates::Authority;

/// A value, or why it cannot be had. The objects that need it then have that problem.
pub(crate) type Input<T> = Result<T, String>;

/// What can change while the manager runs.
///
/// The default has nothing read yet.
/// It is not `Debug`, since cloud configurations and scrape jobs hold credentials.
#[derive(Clone)]
pub(crate) struct Inputs {
    /// The seed's record of the cluster.
    pub(crate) cluster: Cluster,
    /// The authority that the user cluster's API server trusts.
    pub(crate) ca: Authority,
    pub(crate) openvpn_ca: Authority,
    pub(crate) mla_gateway_ca: Authority,
    /// The configuration of the cloud controller. A tenant gets it only where its CSI driver needs it.
    pub(crate) cloud_config: Input<Vec<u8>>,
    /// The configuration of the CSI driver.
    pub(crate) csi_cloud_config: Input<Vec<u8>>,
    /// The keys that may log in to the nodes.
    pub(crate) ssh_keys: Input<BTreeMap<String, Vec<u8>>>,
    /// The tenant's own jobs for the monitoring agent.
    pub(crate) scrape_jobs: Input<ScrapeJobs>,
    /// Some Node is in a zone.
    pub(crate) has_zones: bool,
    /// One of the webhook configurations for KubeVirt's accelerators exists.
    pub(crate) has_accelerator_webhook: bool,
}

/// Prometheus scrape jobs.
#[derive(Clone, Default)]
pub(crate) struct ScrapeJobs(pub(crate) Vec<Value>);

impl ScrapeJobs {
    /// Appends the jobs of a YAML list, or none if it is anything else.
    pub(crate) fn append(&mut self, text: &str) -> Result<()> {
        // Prometheus takes a label value such as `0042` for text.
        let mut options = yaml::USERS.options();
        options.leading_zero_numbers_as_strings = true;
        let lists: Vec<Vec<Value>> = serde_saphyr::from_multiple_with_options(text, options)
            .map_err(|error| anyhow!("it is not a YAML list of jobs: {error}"))?;
        let jobs = lists.concat();
        for (number, job) in (1..).zip(&jobs) {
            ensure!(!job["job_name"].is_null(), "job {number} has no job_name");
        }
        self.0.extend(jobs);
        Ok(())
    }
}

impl Default for Inputs {
    fn default() -> Self {
        let unread = || "its input has not been read".into();
        Self {
            cluster: Cluster::default(),
            ca: Err(unread()),
            openvpn_ca: Err(unread()),
            mla_gateway_ca: Err(unread()),
            cloud_config: Err(unread()),
            csi_cloud_config: Err(unread()),
            ssh_keys: Err(unread()),
            scrape_jobs: Ok(ScrapeJobs::default()),
            has_zones: false,
            has_accelerator_webhook: false,
        }
    }
}

impl Inputs {
    /// The certificate of the cluster's authority, as PEM.
    pub(crate) fn cluster_ca(&self) -> Input<String> {
        self.ca.clone().map(|signer| signer.pem.clone())
    }

    /// Where Pods reach the API server.
    pub(crate) fn api_endpoint(&self, options: &Options) -> Input<SocketAddr> {
        if self.cluster.spec.expose_strategy == "Tunneling" {
            let ip = options.tunneling_agent_ip;
            let ip =
                ip.ok_or("the Cluster is exposed by Tunneling, but no tunneling agent IP is set")?;
            return Ok(SocketAddr::new(ip, options.kas_secure_port));
        }
        let address = &self.cluster.status.address;
        let port = address.port.and_then(|port| u16::try_from(port).ok()).filter(|port| *port > 0);
        let both = address.ip.parse().ok().zip(port);
        let (ip, port) = both.ok_or("the Cluster's status.address has no valid ip and port")?;
        Ok(SocketAddr::new(ip, port))
    }

    /// The address of Service `default/kubernetes`.
    pub(crate) fn api_service_ip(&self) -> Input<IpAddr> {
        let first = self.cluster.spec.cluster_network.services.cidr_blocks.first();
        match first.and_then(|cidr| cidr.parse::<IpNet>().ok()).map(|net| net.network()) {
            Some(IpAddr::V4(ip)) => Ok(IpAddr::V4(ip.to_bits().saturating_add(1).into())),
            Some(IpAddr::V6(ip)) => Ok(IpAddr::V6(ip.to_bits().saturating_add(1).into())),
            None => Err("the Cluster's spec.clusterNetwork.services has no valid CIDR".into()),
        }
    }

    pub(crate) fn is_dual_stack(&self) -> bool {
        self.cluster.spec.cluster_network.ip_family == "IPv4+IPv6"
    }
}
