//! The `_info` gauges: one series for each object, always 1.

use std::collections::{HashMap, HashSet};

use kube::ResourceExt;
use kube_manager::{
    Key, Metrics,
    metrics::{Family, Gauge},
};
use parking_lot::Mutex;

use crate::lifecycle::managed::{Managed, is_suspended};

pub(crate) struct Gauges {
    instances: Info<9>,
    sets: Info<9>,
    providers: Info<8>,
}

impl Gauges {
    pub(crate) fn new(metrics: &Metrics) -> Self {
        Self {
            instances: Info::new(metrics, "flux_instance_info", &["registry", "revision"]),
            sets: Info::new(metrics, "flux_resourceset_info", &["resources", "revision"]),
            providers: Info::new(metrics, "flux_resourcesetinputprovider_info", &["url"]),
        }
    }

    pub(crate) fn show<K: Managed>(&self, object: &K) {
        let ready = object.ready();
        let mut labels = vec![
            object.uid().unwrap_or_default(),
            K::kind(&()).into_owned(),
            object.name_any(),
            object.namespace().unwrap_or_default(),
            ready.map_or("Unknown", |ready| &ready.status).to_owned(),
            ready.map_or("", |ready| &ready.reason).to_owned(),
            if is_suspended(object) { "True" } else { "False" }.to_owned(),
        ];
        labels.extend(object.details());
        self.replace::<K>(Key::of(object), Some(labels));
    }

    /// Whether this process has shown the set since it started, or took the set's slot.
    pub(crate) fn has_set(&self, key: &Key) -> bool {
        self.sets.shown.lock().contains_key(&key.to_string())
    }

    pub(crate) fn replace<K: Managed>(&self, key: Key, labels: Option<Vec<String>>) {
        match &*K::kind(&()) {
            "FluxInstance" => self.instances.replace(key.to_string(), labels),
            "ResourceSet" => self.sets.replace(key.to_string(), labels),
            _ => self.providers.replace(key.to_string(), labels),
        }
    }
}

/// A gauge that shows each object's state in the labels of one series.
pub(crate) struct Info<const N: usize> {
    family: Family<Gauge, N>,
    shown: Mutex<HashMap<String, [String; N]>>,
}

impl<const N: usize> Info<N> {
    /// `details` are its labels after those that all have.
    pub(crate) fn new(metrics: &Metrics, name: &str, details: &[&'static str]) -> Self {
        let common = ["uid", "kind", "name", "exported_namespace", "ready", "reason", "suspended"];
        let mut labels = common.iter().chain(details).copied();
        let labels = std::array::from_fn(|_| labels.next().unwrap_or_default());
        let family = metrics.gauge(name, "The state of each object, in its labels.", labels);
        Self { family, shown: Mutex::default() }
    }

    /// A series that stays is not touched, so no scrape misses it.
    fn replace(&self, object: String, labels: Option<impl TryInto<[String; N]>>) {
        let labels = labels.and_then(|labels| labels.try_into().ok());
        let mut shown = self.shown.lock();
        if let Some(old) = shown.remove(&object).filter(|old| Some(old) != labels.as_ref()) {
            self.family.remove(old.each_ref().map(String::as_str));
        }
        if let Some(labels) = labels {
            self.family.with(labels.each_ref().map(String::as_str)).set(1.0);
            shown.insert(object, labels);
        }
    }

    /// Shows these objects and no others.
    pub(crate) fn replace_all(&self, mut wanted: HashMap<String, [String; N]>) {
        let objects: HashSet<_> = self.shown.lock().keys().chain(wanted.keys()).cloned().collect();
        objects.into_iter().for_each(|object| self.replace(object.clone(), wanted.remove(&object)));
    }
}
