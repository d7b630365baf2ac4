//! What pods use, as the metrics API has told the manager in the last half hour.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
    future::pending,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{
    api::ListParams,
    core::{ApiResource, GroupVersionKind, Selector, SelectorExt},
};
use kube_manager::Amount;
use kube_manager_flux_controllers::report::{items, text};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::sleep;

use crate::store::Store;

const KEPT: SignedDuration = SignedDuration::from_mins(30);
const PODS: usize = 50_000;

#[derive(Default)]
pub(crate) struct Usage(RwLock<Histories>);

#[derive(Default)]
struct Histories {
    /// By namespace, and then by pod.
    pods: HashMap<String, HashMap<String, History>>,
    scraped_at: Timestamp,
}

#[derive(Default)]
struct History {
    labels: BTreeMap<String, String>,
    /// Oldest first.
    samples: Vec<Sample>,
}

/// In cores and bytes. The samples of one scrape have one time.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Sample {
    t: Timestamp,
    pub(crate) cpu: f64,
    pub(crate) memory: f64,
}

/// What a pod's containers declare together. Zero is unset, as a limit is if one of them has none.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Resources {
    cpu_requests: f64,
    cpu_limits: f64,
    memory_requests: f64,
    memory_limits: f64,
}

impl Resources {
    pub(crate) fn of(pod: &Value) -> Self {
        let each = |at| items(pod, "/spec/containers").iter().map(move |it| amount(it, at));
        Self {
            cpu_requests: each("/resources/requests/cpu").flatten().fold(0.0, |a, b| a + b),
            cpu_limits: each("/resources/limits/cpu").sum::<Option<_>>().unwrap_or_default(),
            memory_requests: each("/resources/requests/memory").flatten().fold(0.0, |a, b| a + b),
            memory_limits: each("/resources/limits/memory").sum::<Option<_>>().unwrap_or_default(),
        }
    }
}

impl Usage {
    /// Its last sample, unless a later scrape has lacked it.
    pub(crate) fn now(&self, namespace: &str, pod: &str) -> Option<Sample> {
        let all = self.0.read();
        all.pods
            .get(namespace)?
            .get(pod)?
            .samples
            .last()
            .copied()
            .filter(|it| it.t >= all.scraped_at)
    }

    pub(crate) fn of_pod(&self, namespace: &str, pod: &str) -> Vec<Sample> {
        self.sum(namespace, |name, _| name == pod)
    }

    /// The sums over its pods, those that are gone included.
    pub(crate) fn of_workload(&self, workload: &Value) -> Vec<Sample> {
        let (namespace, name) =
            (text(workload, "/metadata/namespace"), text(workload, "/metadata/name"));
        let selector = LabelSelector::deserialize(&workload["spec"]["selector"]).ok();
        match selector.and_then(|it| Selector::try_from(it).ok()) {
            Some(selector) => self.sum(namespace, |_, labels| selector.matches(labels)),
            // A CronJob's Jobs have its name and one more word.
            None => self.sum(namespace, |_, labels| {
                let job =
                    labels.get("batch.kubernetes.io/job-name").and_then(|it| it.rsplit_once('-'));
                job.is_some_and(|(owner, _)| owner == name)
            }),
        }
    }

    fn sum(
        &self,
        namespace: &str,
        picks: impl Fn(&str, &BTreeMap<String, String>) -> bool,
    ) -> Vec<Sample> {
        let (all, mut sums) = (self.0.read(), BTreeMap::new());
        let pods = all
            .pods
            .get(namespace)
            .into_iter()
            .flatten()
            .filter(|(name, it)| picks(name, &it.labels));
        for Sample { t, cpu, memory } in pods.flat_map(|(_, it)| &it.samples) {
            let sum = sums.entry(t).or_insert(Sample { t: *t, cpu: 0.0, memory: 0.0 });
            (sum.cpu, sum.memory) = (sum.cpu + cpu, sum.memory + memory);
        }
        sums.into_values().collect()
    }

    /// Scrapes at once and then on the interval. Without one, it forgets all.
    pub(crate) async fn collect(&self, manager: &Store, interval: Option<Duration>) -> Infallible {
        let Some(interval) = interval else {
            *self.0.write() = Histories::default();
            return pending().await;
        };
        let kind = GroupVersionKind::gvk("metrics.k8s.io", "v1beta1", "PodMetrics");
        let kind = ApiResource::from_gvk_with_plural(&kind, "pods");
        loop {
            let t = Timestamp::now();
            let mut room = self.forget_before(t - KEPT);
            let listed =
                manager.list(&kind, None, ListParams::default(), |it| self.add(&it, t, &mut room));
            if let Err(failure) = listed.await {
                tracing::debug!("no usage is collected: {}", failure.message);
            }
            self.0.write().scraped_at = t;
            sleep(interval).await;
        }
    }

    /// Returns how many more pods can be kept.
    fn forget_before(&self, oldest: Timestamp) -> usize {
        let namespaces = &mut self.0.write().pods;
        namespaces.retain(|_, pods| {
            pods.values_mut().for_each(|pod| pod.samples.retain(|it| it.t >= oldest));
            pods.retain(|_, pod| !pod.samples.is_empty());
            !pods.is_empty()
        });
        PODS.saturating_sub(namespaces.values().map(HashMap::len).sum())
    }

    fn add(&self, metrics: &Value, t: Timestamp, room: &mut usize) {
        let (mut all, name) = (self.0.write(), text(metrics, "/metadata/name"));
        let pods = all.pods.entry(text(metrics, "/metadata/namespace").into()).or_default();
        if !pods.contains_key(name) {
            let Some(left) = room.checked_sub(1) else { return };
            *room = left;
        }
        let pod = pods.entry(name.into()).or_default();
        let used = |at| items(metrics, "/containers").iter().filter_map(|it| amount(it, at)).sum();
        pod.labels = BTreeMap::deserialize(&metrics["metadata"]["labels"]).unwrap_or_default();
        pod.samples.push(Sample { t, cpu: used("/usage/cpu"), memory: used("/usage/memory") });
    }
}

/// A quantity, to a millionth.
fn amount(object: &Value, pointer: &str) -> Option<f64> {
    Some(text(object, pointer).parse::<Amount>().ok()?.checked_mul(1_000_000)?.ceil()? as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn old_samples_go_and_a_full_store_takes_no_new_pod() {
        let (usage, start) = (Usage::default(), Timestamp::UNIX_EPOCH);
        let metrics = |name| json!({"metadata": {"namespace": "a", "name": name}});
        let mut room = 1;
        for (name, t) in [("first", start), ("second", start), ("first", start + KEPT)] {
            usage.add(&metrics(name), t, &mut room);
        }
        let lengths = || ["first", "second"].map(|pod| usage.of_pod("a", pod).len());
        assert_eq!(lengths(), [2, 0]);
        assert_eq!((usage.forget_before(start + KEPT), lengths()), (PODS - 1, [1, 0]));
    }
}
