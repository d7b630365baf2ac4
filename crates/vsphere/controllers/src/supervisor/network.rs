//! What `--network-provider` chooses: a cluster's network, and whether it has a load balancer.

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::ResourceExt;
use kube_manager::{Cluster, Key, NotReady, parse_selector};
use kube_manager_vsphere_api::{
    capi as api,
    supervisor::{self, Interfaces, NetworkRef, VSphereCluster, VSphereMachine},
    topology::{Network, NetworkStatus, SubnetSet, VirtualNetwork},
    vm_operator::Interface,
};

use crate::{
    capi::{self, Typed, blank},
    provider::NetworkProvider,
};

pub(super) const NCP_VERSION: (&str, &str) = ("vmware-system-nsx", "nsx-ncp-version-config");
/// The first that any Network has counts.
const DEFAULT_LABELS: [&str; 2] =
    ["capv.vmware.com/is-default-network=true", "capw.vmware.com/is-default-network=true"];

impl NetworkProvider {
    pub(super) fn has_load_balancer(self) -> bool {
        self != Self::None
    }

    /// Ensures the cluster's own network, where it has one, and waits until NSX says it is ready.
    pub(super) async fn provision(
        self,
        home: &Cluster,
        owner: &VSphereCluster,
        cluster: &api::Cluster,
    ) -> Result<()> {
        let cluster = || Some(Key::of(cluster));
        match self {
            Self::None | Self::LoadBalancerOnly | Self::VSphere => Ok(()),
            Self::Nsx => {
                let key = capi::beside(owner, &virtual_network(owner));
                let found = home.get::<VirtualNetwork>(key.clone()).await?;
                let allowed = match found.map(|it| it.spec.whitelist_source_ranges) {
                    Some(ranges) if !ranges.is_empty() => ranges,
                    _ => supervisor_range(home).await?.unwrap_or_default(),
                };
                let initial = blank::<VirtualNetwork>(&key);
                let ensured = home.ensure(&initial, |network| {
                    if network.spec.whitelist_source_ranges.is_empty() {
                        network.spec.whitelist_source_ranges.clone_from(&allowed);
                    }
                    capi::adopt(network, owner, cluster())
                });
                await_ready("VirtualNetwork", &key, &ensured.await?.into_inner().status)
            }
            Self::NsxVpc if !has_subnet_set(owner) => Ok(()),
            Self::NsxVpc => {
                let key = Key::of(owner);
                let initial = blank::<SubnetSet>(&key);
                let ensured = home.ensure(&initial, |set| capi::adopt(set, owner, cluster()));
                await_ready("SubnetSet", &key, &ensured.await?.into_inner().status)
            }
        }
    }

    /// The interfaces of a machine's VM: `eth0` if the provider has networks, then its secondaries.
    pub(super) async fn interfaces(
        self,
        home: &Cluster,
        cluster: &VSphereCluster,
        machine: &VSphereMachine,
    ) -> Result<Vec<Interface>> {
        let Interfaces { primary, secondary } = &machine.spec.network.interfaces;
        let needs_primary = self == Self::NsxVpc && !has_subnet_set(cluster);
        ensure!(
            primary.is_some() == needs_primary,
            "spec.network.interfaces.primary must be set exactly if the cluster has createSubnetSet: false"
        );
        ensure!(
            secondary.is_empty() || matches!(self, Self::VSphere | Self::NsxVpc),
            "spec.network.interfaces needs the network provider NSX-VPC or vsphere-network"
        );
        let first = match self {
            Self::None | Self::LoadBalancerOnly => return Ok(Vec::new()),
            Self::VSphere => on::<Network>(default_network(home, cluster).await?),
            Self::Nsx => on::<VirtualNetwork>(virtual_network(cluster)),
            Self::NsxVpc => primary.clone().unwrap_or_else(|| on::<SubnetSet>(cluster.name_any())),
        };
        let interface = |name: &str, it: supervisor::Interface, gateway: &str| Interface {
            name: name.into(),
            network: it.network_ref,
            mtu: it.mtu.into(),
            routes: it.routes,
            gateway4: gateway.into(),
            gateway6: gateway.into(),
        };
        let others = secondary.iter().map(|it| interface(&it.name, it.interface.clone(), "None"));
        Ok([interface("eth0", first, "")].into_iter().chain(others).collect())
    }

    /// The annotation of the cluster's VirtualMachineService.
    pub(super) async fn service_annotation(
        self,
        home: &Cluster,
        cluster: &VSphereCluster,
    ) -> Result<Option<(String, String)>> {
        let (key, value) = match self {
            Self::None | Self::LoadBalancerOnly => return Ok(None),
            Self::VSphere => {
                ("netoperator.vmware.com/network-name", default_network(home, cluster).await?)
            }
            Self::Nsx => ("ncp.vmware.com/virtual-network-name", virtual_network(cluster)),
            Self::NsxVpc => ("lb.iaas.vmware.com/enable-endpoint-health-check", String::new()),
        };
        Ok(Some((key.to_owned(), value)))
    }
}

pub(super) fn virtual_network(cluster: &VSphereCluster) -> String {
    format!("{}-vnet", cluster.name_any())
}

fn has_subnet_set(cluster: &VSphereCluster) -> bool {
    cluster.spec.network.nsx_vpc.create_subnet_set != Some(false)
}

fn on<K: Typed>(name: String) -> supervisor::Interface {
    let (api_version, kind) = (K::api_version(&()).into(), K::kind(&()).into());
    supervisor::Interface {
        network_ref: NetworkRef { api_version, kind, name },
        ..Default::default()
    }
}

fn await_ready(kind: &str, key: &Key, status: &NetworkStatus) -> Result<()> {
    let why = match status.conditions.get("Ready") {
        Some(ready) if ready.is_true() => return Ok(()),
        Some(ready) => format!("{kind} {key} is not ready: {} {}", ready.reason, ready.message()),
        None => format!("{kind} {key} has no Ready condition yet"),
    };
    Err(NotReady::waiting(why.trim_end_matches([' ', ':'])).into())
}

async fn default_network(home: &Cluster, cluster: &VSphereCluster) -> Result<String> {
    let namespace = cluster.namespace().unwrap_or_default();
    let here = home.in_namespace(&namespace);
    for label in DEFAULT_LABELS {
        let found = here.list_matching::<Network>(parse_selector(label)?).await?;
        let count = found.len();
        ensure!(count <= 1, "{count} Networks in {namespace} have the label {label}; one may");
        if let Some(key) = found.keys().next() {
            return Ok(key.name().to_owned());
        }
    }
    bail!("no Network in {namespace} has the label {}", DEFAULT_LABELS[0])
}

/// The supervisor's own address as a range, for the versions of NCP that shut it out otherwise.
async fn supervisor_range(home: &Cluster) -> Result<Option<String>> {
    let key = Key::from(NCP_VERSION);
    let config = home.get::<ConfigMap>(key.clone()).await?;
    let version = config.and_then(|config| config.data?.remove("version"));
    let version =
        version.with_context(|| format!("ConfigMap {key} is missing or has no version"))?;
    let is_needed = needs_range(&version)
        .with_context(|| format!("ConfigMap {key} has the version {version:.40}, which is none"))?;
    if !is_needed {
        return Ok(None);
    }
    let system = home.get::<Namespace>(Key::named("kube-system")).await?;
    let address = system.and_then(|mut it| it.annotations_mut().remove("ncp/snat_ip"));
    let address = address.filter(|it| !it.trim().is_empty());
    let address = address.context("Namespace kube-system has no annotation ncp/snat_ip")?;
    Ok(Some(format!("{}/32", address.trim())))
}

fn needs_range(version: &str) -> Option<bool> {
    let mut parts =
        version.trim().trim_start_matches('v').split(['.', '-', '+']).map(str::parse::<u32>);
    let mut next = || parts.next().unwrap_or(Ok(0)).ok();
    Some(([3, 0, 1]..[3, 1, 0]).contains(&[next()?, next()?, next()?]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ncp_from_3_0_1_to_below_3_1_needs_the_range() {
        for (version, needs) in [
            ("3.0.0.9", Some(false)),
            ("3.0.1", Some(true)),
            (" 3.0.12.0.build\n", Some(true)),
            ("3.1", Some(false)),
            ("3.10.0", Some(false)),
            ("", None),
            ("3.x.1", None),
        ] {
            assert_eq!(needs_range(version), needs, "{version}");
        }
    }
}
