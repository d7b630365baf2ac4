//! Which of the provider's two APIs a cluster has.

use std::time::Duration;

use anyhow::{Result, bail};
use kube::Resource;
use kube_manager::{Cluster, ErrorKind};
use kube_manager_vsphere_api::{govmomi, supervisor};
use tokio::time::{Instant, sleep_until, timeout};

const ATTEMPTS: u32 = 7;
const PAUSE: Duration = Duration::from_secs(5);

/// The modes that are on. At least one is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Modes {
    /// VMs are made by calling vCenter.
    pub govmomi: bool,
    /// VMs are made by writing VirtualMachines.
    pub supervisor: bool,
}

impl Modes {
    /// Govmomi mode alone.
    pub const GOVMOMI: Self = Self { govmomi: true, supervisor: false };
    /// Supervisor mode alone.
    pub const SUPERVISOR: Self = Self { govmomi: false, supervisor: true };

    /// Asks discovery for each mode's VSphereCluster, every 5 s for 30 s until there is one.
    pub async fn detect(cluster: &Cluster) -> Result<Self> {
        let (started, mut problem) = (Instant::now(), String::new());
        for attempt in 0..ATTEMPTS {
            sleep_until(started + PAUSE * attempt).await;
            let both = futures::future::try_join(
                serves::<govmomi::VSphereCluster>(cluster),
                serves::<supervisor::VSphereCluster>(cluster),
            );
            // A mode whose discovery failed is not taken to be off, for that is decided once.
            problem = match timeout(PAUSE, both).await {
                Ok(Ok((false, false))) => "neither group's CRDs are installed with v1beta2".into(),
                Ok(Ok((govmomi, supervisor))) => return Ok(Self { govmomi, supervisor }),
                Ok(Err(error)) => format!("{error:#}"),
                Err(_) => "the API server does not respond".into(),
            };
            tracing::info!("waiting for a VSphereCluster kind: {problem}");
        }
        bail!("no VSphereCluster kind was served within 30 s: {problem}")
    }
}

async fn serves<K: Resource<DynamicType = ()>>(cluster: &Cluster) -> Result<bool> {
    match cluster.discover(&K::api_version(&()), &K::kind(&())).await {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::MissingKind => Ok(false),
        Err(error) => Err(error.into()),
    }
}
