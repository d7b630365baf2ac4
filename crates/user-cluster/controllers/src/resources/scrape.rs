//! The ConfigMaps in which a tenant gives the monitoring agent more jobs.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{Cluster, Controller, Source, Watch};
use parking_lot::Mutex;

use crate::components::{Input, MLA_NAMESPACE, Options, ScrapeJobs};

pub(super) struct ScrapeConfigs {
    /// The server cannot select by a prefix, so this holds the whole namespace.
    maps: Option<Watch<ConfigMap>>,
    prefix: String,
    /// What the last pass warned of, so that each is logged once.
    warnings: Mutex<BTreeSet<String>>,
}

impl ScrapeConfigs {
    pub(super) fn new(user: &Cluster, options: &Options) -> Self {
        let prefix = options.monitoring_agent_scrape_config_prefix.clone();
        let wanted = options.user_cluster_monitoring && !prefix.is_empty();
        let maps = wanted.then(|| user.in_namespace(MLA_NAMESPACE).watch());
        Self { maps, prefix, warnings: Mutex::default() }
    }

    /// Has the controller run whenever one of them changes.
    pub(super) fn trigger<K>(&self, controller: Controller<K>) -> Controller<K> {
        let Some(maps) = &self.maps else { return controller };
        let prefix = self.prefix.clone();
        controller
            .rerun_on(Source::from(maps).filter(move |it| it.key().name().starts_with(&prefix)))
    }

    /// In order of name, then key. An entry that is no list of jobs is left out.
    pub(super) async fn jobs(&self) -> Input<ScrapeJobs> {
        let (mut jobs, mut warnings) = (ScrapeJobs::default(), BTreeSet::new());
        let Some(maps) = &self.maps else { return Ok(jobs) };
        let maps = maps.list().await.map_err(|error| error.to_string())?;
        for map in maps.readable().filter(|map| map.name_any().starts_with(&self.prefix)) {
            for (key, text) in map.data.iter().flatten() {
                if let Err(error) = jobs.append(text) {
                    let name = map.name_any();
                    warnings
                        .insert(format!("key {key} of ConfigMap {MLA_NAMESPACE}/{name}: {error}"));
                }
            }
        }
        let mut known = self.warnings.lock();
        warnings.difference(&known).for_each(|warning| tracing::warn!("skipping {warning}"));
        *known = warnings;
        Ok(jobs)
    }
}
