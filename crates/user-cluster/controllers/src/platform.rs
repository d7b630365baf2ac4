//! Which release of Kubermatic the seed runs. The controllers follow one, 2.31.
//!
//! ```no_run
//! # use kube_manager::{Cluster, Manager};
//! # use kube_manager_user_cluster_controllers::{platform::Platform, resources};
//! # async fn example(manager: Manager, seed: Cluster) -> anyhow::Result<()> {
//! let mut options = resources::Options::new("demo", "cluster-demo");
//! let platform = Platform::read(&seed, "demo").await?;
//! options.kubermatic_release = platform.image_tag("")?;
//! let manager = manager.add(platform.follow());
//! # Ok(()) }
//! ```

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Cluster, Task};
use kube_manager_user_cluster_api::seed;

use crate::seed_cluster::SeedCluster;

const SUPPORTED: &str = "2.31";
const CRD: &str = "clusters.kubermatic.k8c.io";

/// What the seed says of its release.
pub struct Platform {
    cluster: SeedCluster,
    version: Option<String>,
}

impl Platform {
    /// Asks the Cluster of this name, or, if no seed controller has handled that yet, its CRD.
    pub async fn read(seed: &Cluster, cluster_name: &str) -> Result<Self> {
        let record = seed.live().get::<seed::Cluster>(cluster_name).await?;
        let mut version = record.as_ref().and_then(|it| it.platform_version().map(str::to_owned));
        if version.is_none() {
            let crd = seed.live().get::<PartialObjectMeta<CustomResourceDefinition>>(CRD).await?;
            version = crd.and_then(|it| it.annotations().get("app.kubernetes.io/version").cloned());
        }
        Ok(Self { cluster: SeedCluster::new(seed, cluster_name), version })
    }

    /// The first release that is supported, without asking the seed. It suits printing manifests.
    pub fn supported(seed: &Cluster, cluster_name: &str) -> Self {
        Self {
            cluster: SeedCluster::new(seed, cluster_name),
            version: Some(format!("v{SUPPORTED}.0")),
        }
    }

    /// The tag of the platform's own images: `given`, unless that is empty. It fails for another
    /// release than 2.31. Where the seed names none, `given` must.
    pub fn image_tag(&self, given: &str) -> Result<String> {
        image_tag(self.version.as_deref(), given)
    }

    /// A task that stops the manager when the seed moves to another version, to be started anew.
    pub fn follow(self) -> Task {
        let watch = self.cluster.watch.clone();
        let crd = watch.cluster().watch::<CustomResourceDefinition>().field("metadata.name", CRD);
        Task::every_replica("platform-release", async move |cx| {
            let second = Duration::from_secs(1);
            while tokio::time::timeout(second, cx.stopping()).await.is_err() {
                // From the cache. An outage says nothing of the release.
                let Ok(Ok(Some(cluster))) = tokio::time::timeout(second, self.cluster.get()).await
                else {
                    continue;
                };
                if let Some(now) = cluster.platform_version() {
                    ensure!(
                        Some(now) == self.version.as_deref(),
                        "the seed now runs Kubermatic {now}"
                    );
                }
            }
            Ok(())
        })
        .may(watch, &["get", "list", "watch"])
        .may(crd, &["get"])
    }
}

fn image_tag(seeds: Option<&str>, given: &str) -> Result<String> {
    let given = Some(given).filter(|it| !it.is_empty());
    let version = seeds.or(given).context("the seed names no release; set -kubermatic-release")?;
    ensure!(
        version.trim_start_matches('v').starts_with(&format!("{SUPPORTED}.")),
        "Kubermatic {version} is not supported; this program follows {SUPPORTED}"
    );
    // `git describe` ends like that between two tags.
    ensure!(
        given.is_some() || !version.contains("-g"),
        "Kubermatic {version} is no published release; set -kubermatic-release to its images' tag"
    );
    Ok(given.unwrap_or(version).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tag_is_the_seeds_unless_it_is_given_and_no_tag_makes_another_release_supported() {
        for (seeds, given, expected) in [
            (Some("v2.31.4"), "", Ok("v2.31.4")),
            (Some("v2.31.0-rc.1"), "", Ok("v2.31.0-rc.1")),
            (Some("v2.31.0-12-g1a2b3c4"), "1a2b3c4d", Ok("1a2b3c4d")),
            (None, "v2.31.1", Ok("v2.31.1")),
            (Some("v2.31.0-12-g1a2b3c4"), "", Err("set -kubermatic-release")),
            (None, "", Err("set -kubermatic-release")),
            (None, "v2.23.0", Err("v2.23.0 is not supported")),
            (Some("v2.310.0"), "", Err("v2.310.0 is not supported")),
            (Some("v2.32.0"), "v2.31.0", Err("v2.32.0 is not supported")),
        ] {
            match (image_tag(seeds, given), expected) {
                (Err(error), Err(cause)) => assert!(error.to_string().contains(cause), "{error}"),
                (tag, expected) => assert_eq!(tag.ok().as_deref(), expected.ok()),
            }
        }
    }
}
