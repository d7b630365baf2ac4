//! The seed's record of the tenant cluster.

use anyhow::Result;
use kube_manager::{Cluster, IgnoreNotFound, Key, Pause, Source, Watch};
use kube_manager_user_cluster_api::seed::{self, ClusterStatus};

/// Settings of a controller that reports in the Cluster's status.
#[derive(Clone, Debug)]
pub struct Options {
    /// The name of the seed's Cluster.
    pub cluster_name: String,
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

/// Holds while the seed's Cluster of this name is [paused](seed::Cluster::is_paused) or
/// not yet read. A Cluster that does not exist is not paused.
pub fn pause(seed: &Cluster, cluster_name: &str) -> Pause {
    let watch = SeedCluster::new(seed, cluster_name).watch;
    Pause::when(watch, Key::named(cluster_name), |cluster: Option<&seed::Cluster>| {
        cluster.is_some_and(seed::Cluster::is_paused)
    })
}

/// One Cluster object. All handles share a watch, which leaves out the other tenants.
pub(crate) struct SeedCluster {
    pub(crate) watch: Watch<seed::Cluster>,
    name: String,
}

impl SeedCluster {
    pub(crate) fn new(seed: &Cluster, name: &str) -> Self {
        Self { watch: seed.watch().field("metadata.name", name), name: name.to_owned() }
    }

    /// Triggers when it comes or goes, or `part` of it changes.
    pub(crate) fn changes_of<T: PartialEq>(
        &self,
        part: impl Fn(seed::Cluster) -> T + Send + Sync + 'static,
    ) -> Source<seed::Cluster> {
        Source::from(&self.watch).filter(move |change| change.differs(&part))
    }

    pub(crate) async fn get(&self) -> Result<Option<seed::Cluster>> {
        Ok(self.watch.get(&self.name).await?)
    }

    /// Does nothing if there is no Cluster.
    pub(crate) async fn edit_status(&self, change: impl Fn(&mut ClusterStatus)) -> Result<()> {
        let Some(cluster) = self.get().await? else { return Ok(()) };
        self.watch
            .cluster()
            .edit(&cluster, |it| change(&mut it.status))
            .await
            .ignore_not_found()?;
        Ok(())
    }
}
