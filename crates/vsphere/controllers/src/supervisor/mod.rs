//! The controllers of supervisor mode, which has vm-operator make the VMs.

pub mod accounts;
pub mod cluster;
pub mod discovery;
pub mod group;
mod guest;
pub mod machine;
mod network;
pub mod template;

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube_manager::Key;
use kube_manager_vsphere_api::{capi, supervisor::VSphereCluster};

use crate::{Provider, capi::Typed};

const API_PORT: i32 = 6443;
const ZONE: &str = "topology.kubernetes.io/zone";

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

/// Maps an object to the VSphereClusters of its namespace.
fn neighbours<K: Typed>(provider: &Provider) -> impl Fn(&K) -> Vec<Key> + use<K> {
    let clusters = provider.watched.watch::<VSphereCluster>().index(ResourceExt::namespace);
    move |object| clusters.known_keys(&object.namespace().unwrap_or_default())
}
