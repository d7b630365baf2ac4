//! Writes the lowest kubelet version to the Cluster's `status.versions.oldestNodeVersion`.

use anyhow::Result;
use kube_manager::{Cluster, Context, Controller, Manager};
use semver::Version;

pub use crate::seed_cluster::Options;
use crate::{
    digest::{Digest, paced},
    nodes::Node,
    seed_cluster::SeedCluster,
};

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let versions = Digest::new(user, |node: Node| parse(&node.status.node_info.kubelet_version));
    let cluster = SeedCluster::new(seed, &options.cluster_name);
    let controller = Controller::single("kkp-node-version-controller", user)
        .rerun_on(versions.changes())
        .rerun_on(cluster.changes_of(|cluster| cluster.status.versions))
        .may(&cluster.watch, &["patch status"])
        .paused_by(&options.pause);
    manager.add(controller.with_state((versions, cluster)).run_single(paced(report)))
}

async fn report(cx: Context<(Digest<Node, Option<Version>>, SeedCluster)>) -> Result<()> {
    let (versions, cluster) = cx.state();
    let oldest = versions.current().await?.values().flatten().min().map(Version::to_string);
    let written = cluster.edit_status(|status| {
        if oldest.is_some() || status.versions.is_some() {
            status.versions.get_or_insert_default().oldest_node_version.clone_from(&oldest);
        }
    });
    written.await
}

fn parse(kubelet_version: &str) -> Option<Version> {
    kubelet_version.strip_prefix('v').unwrap_or(kubelet_version).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_ordered_by_precedence_and_junk_is_skipped() {
        for (kubelets, oldest) in [
            (&["v1.25.11", "v1.25.3", "junk", ""][..], Some("1.25.3")),
            (&["1.26.0", "v1.26.0-rc.1"], Some("1.26.0-rc.1")),
            (&["v1.27.1", "v1.26.4+k3s1"], Some("1.26.4+k3s1")),
            (&["junk"], None),
        ] {
            let found = kubelets.iter().copied().filter_map(parse).min();
            assert_eq!(found.map(|it| it.to_string()).as_deref(), oldest);
        }
    }
}
