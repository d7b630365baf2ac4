//! The controllers of supervisor mode, which has vm-operator make the VMs.

pub mod accounts;
pub mod cluster;
pub mod discovery;
mod guest;
pub mod machine;
pub(crate) mod naming;
pub(crate) mod network;
pub mod template;

use std::collections::BTreeMap;

use anyhow::Result;
use kube::{Resource, ResourceExt, core::ObjectMeta};
use kube_manager::{Cluster, Index, Key};
use kube_manager_vsphere_api::{capi, supervisor::VSphereCluster};

use crate::{Provider, capi::Typed};

const API_PORT: i32 = 6443;

/// What a VM is to its cluster.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    ControlPlane,
    Worker,
}

impl Role {
    /// Under both the present prefix and the one that older clusters select by.
    fn labels(self, cluster: &capi::Cluster) -> BTreeMap<String, String> {
        let role = if self == Self::ControlPlane { "controlplane" } else { "node" };
        let labels = ["capv", "capw"].map(|prefix| {
            [
                (format!("{prefix}.vmware.com/cluster.name"), cluster.name_any()),
                (format!("{prefix}.vmware.com/cluster.role"), role.to_owned()),
            ]
        });
        labels.into_iter().flatten().collect()
    }

    fn module_group(self, cluster: &capi::Cluster) -> String {
        match self {
            Self::ControlPlane => "control-plane-group".into(),
            Self::Worker => format!("{}-workers-0", cluster.name_any()),
        }
    }
}

/// An empty object.
fn blank<K: Typed + Default>(key: &Key) -> K {
    let (mut object, name) = (K::default(), Some(key.name().to_owned()));
    let namespace = key.namespace().map(str::to_owned);
    *object.meta_mut() = ObjectMeta { namespace, name, ..Default::default() };
    object
}

/// The object as it is or, if there is none, as `fill` makes it.
async fn get_or_create<K: Typed + Default>(
    cluster: &Cluster,
    key: &Key,
    fill: impl FnOnce(&mut K) -> Result<()>,
) -> Result<K> {
    if let Some(found) = cluster.get(key.clone()).await? {
        return Ok(found);
    }
    let mut object = blank(key);
    fill(&mut object)?;
    Ok(cluster.create(&object).await?)
}

/// The VSphereClusters of each namespace.
#[derive(Clone)]
struct Neighbours(Index<VSphereCluster>);

impl Neighbours {
    fn new(provider: &Provider) -> Self {
        Self(provider.watched.watch::<VSphereCluster>().index(ResourceExt::namespace))
    }

    fn of(&self, object: &impl Resource) -> Vec<Key> {
        self.0.known_keys(&object.namespace().unwrap_or_default())
    }
}
