//! Prometheus metrics: the author's own, and those that every manager has.

mod builtin;

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Arc, Weak, atomic::AtomicU64},
};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric, prometheus_text},
    metrics::{self as prom, MetricType, TypedMetric, family::MetricConstructor},
    registry::Registry,
};

use crate::overview::Overview;

/// Go computes these by repeated multiplication, and dashboards match the results as text.
pub(crate) const QUEUE_BUCKETS: &[f64] = &[
    1e-08,
    1e-07,
    1e-06,
    9.999999999999999e-06,
    9.999999999999999e-05,
    0.001,
    0.01,
    0.1,
    1.0,
    10.0,
    100.0,
    1000.0,
];

/// A set of metrics. Each manager has its own, unless it is given one to share.
/// A set that no manager is given, and that nobody [renders](Self::render), shows at every manager.
///
/// Asking for a name again gives the same series. A bad name, or a name with two
/// meanings, is logged, and stops a manager that has yet to start.
///
/// ```
/// let metrics = kube_manager::Metrics::default();
/// let built = metrics.counter("widgets_built_total", "Widgets built.", ["colour"]);
/// built.with(["red"]).inc();
/// assert!(metrics.render().contains("widgets_built_total{colour=\"red\"} 1"));
/// ```
#[derive(Clone)]
pub struct Metrics(Arc<Inner>);

/// Sets that no manager was given and nobody renders. Their series would show nowhere.
static UNSERVED: Mutex<Vec<Weak<Inner>>> = Mutex::new(Vec::new());

impl Default for Metrics {
    fn default() -> Self {
        let (metrics, mut unserved) = (Self::unlisted(), UNSERVED.lock());
        unserved.retain(|set| set.strong_count() > 0);
        unserved.push(Arc::downgrade(&metrics.0));
        metrics
    }
}

#[derive(Default)]
struct Inner {
    families: Mutex<BTreeMap<String, Entry>>,
    managers: Mutex<Vec<Weak<Overview>>>,
    problem: Mutex<Option<String>>,
    foreign: Mutex<Vec<Arc<Foreign>>>,
}

type Foreign = dyn Fn() -> String + Send + Sync;

struct Entry {
    help: String,
    labels: Vec<&'static str>,
    encoder: Box<dyn EncodeMetric + Send + Sync>,
    /// The `Series` behind `encoder`, for whoever asks for the name again.
    series: Box<dyn Any + Send + Sync>,
}

type Labels = Vec<(&'static str, String)>;
type Series<M> = prom::family::Family<Labels, M, Maker<M>>;

#[derive(Clone)]
struct Maker<M>(Arc<dyn Fn() -> M + Send + Sync>);

impl<M> MetricConstructor<M> for Maker<M> {
    fn new_metric(&self) -> M {
        self.0()
    }
}

/// The series of one metric, told apart by `N` labels.
#[derive(Clone)]
pub struct Family<M, const N: usize> {
    labels: [&'static str; N],
    get: Arc<dyn Fn(&Labels) -> M + Send + Sync>,
    remove: Arc<dyn Fn(&Labels) -> bool + Send + Sync>,
    /// An author may keep the family and drop its set.
    _set: Metrics,
}

/// A number that only rises.
#[derive(Clone, Debug)]
pub struct Counter(prom::counter::Counter);

/// A number that is set.
#[derive(Clone, Debug)]
pub struct Gauge(prom::gauge::Gauge<f64, AtomicU64>);

/// A distribution of observations.
#[derive(Clone, Debug)]
pub struct Histogram(prom::histogram::Histogram);

impl Metrics {
    pub(crate) fn unlisted() -> Self {
        Self(Arc::default())
    }

    fn mark_served(&self) {
        UNSERVED.lock().retain(|set| !std::ptr::eq(set.as_ptr(), Arc::as_ptr(&self.0)));
    }

    /// A counter, whose name must end in `_total`.
    pub fn counter<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
    ) -> Family<Counter, N> {
        self.family(name, help, labels, Default::default, Counter)
    }

    /// A gauge.
    pub fn gauge<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
    ) -> Family<Gauge, N> {
        self.family(name, help, labels, Default::default, Gauge)
    }

    /// A histogram with these rising upper bounds.
    pub fn histogram<const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
        buckets: &[f64],
    ) -> Family<Histogram, N> {
        let buckets = buckets.to_vec();
        let make = move || prom::histogram::Histogram::new(buckets.iter().copied());
        self.family(name, help, labels, make, Histogram)
    }

    /// Adds the series of another metrics library. `render` runs at each scrape, and gives
    /// Prometheus's text format, as the encoders of `prometheus` and `metrics` do. Its names must be its own.
    ///
    /// ```
    /// let metrics = kube_manager::Metrics::default();
    /// metrics.collect(|| "# TYPE pool_size gauge\npool_size 4\n".into());
    /// assert!(metrics.render().contains("pool_size 4"));
    /// ```
    #[doc(alias = "Collector", alias = "MustRegister")]
    pub fn collect(&self, render: impl Fn() -> String + Send + Sync + 'static) {
        self.0.foreign.lock().push(Arc::new(render));
    }

    /// This set and, if a manager serves it, those that none does.
    fn sets(&self) -> Vec<Arc<Inner>> {
        let mut sets = vec![self.0.clone()];
        if self.0.managers.lock().iter().any(|manager| manager.strong_count() > 0) {
            sets.extend(UNSERVED.lock().iter().filter_map(Weak::upgrade));
        }
        sets
    }

    fn family<P, M: 'static, const N: usize>(
        &self,
        name: &str,
        help: &str,
        labels: [&'static str; N],
        make: impl Fn() -> P + Send + Sync + 'static,
        wrap: fn(P) -> M,
    ) -> Family<M, N>
    where
        P: EncodeMetric + TypedMetric + Clone + Send + Sync + 'static,
    {
        let new = Series::new_with_constructor(Maker(Arc::new(make)));
        let series = self.register(name, help, &labels, &new).unwrap_or_else(|cause| {
            tracing::error!("metric {name:?} is not exported: {cause}");
            self.0.problem.lock().get_or_insert(format!("metric {name:?}: {cause}"));
            new
        });
        let removing = series.clone();
        Family {
            labels,
            get: Arc::new(move |labels| wrap(series.get_or_create_owned(labels))),
            remove: Arc::new(move |labels| removing.remove(labels)),
            _set: self.clone(),
        }
    }

    fn register<P>(
        &self,
        name: &str,
        help: &str,
        labels: &[&'static str],
        new: &Series<P>,
    ) -> Result<Series<P>, &'static str>
    where
        P: EncodeMetric + TypedMetric + Clone + Send + Sync + 'static,
    {
        let is_name = |name: &&str| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if !labels.iter().chain([&name]).all(is_name) {
            return Err("names may hold only letters, digits and underscores");
        }
        let stem = match P::TYPE {
            MetricType::Counter => {
                name.strip_suffix("_total").ok_or("a counter's name ends in _total")?
            }
            _ => name,
        };
        let mut families = self.0.families.lock();
        let entry = families.entry(stem.to_owned()).or_insert_with(|| Entry {
            help: help.to_owned(),
            labels: labels.to_vec(),
            encoder: Box::new(new.clone()),
            series: Box::new(new.clone()),
        });
        let same = entry.series.downcast_ref().filter(|_| entry.labels == labels);
        same.cloned().ok_or("the name is taken by a metric of another type or with other labels")
    }

    /// Every series in Prometheus's text format, as `/metrics` serves them.
    pub fn render(&self) -> String {
        self.mark_served();
        let (mut registry, mut text) = (Registry::default(), String::new());
        registry.register_collector(Box::new(Scrape(self.clone())));
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        for render in self.sets().iter().flat_map(|set| set.foreign.lock().clone()) {
            // OpenMetrics ends with a mark, at which a parser would stop.
            text.extend(
                render().lines().filter(|line| *line != "# EOF").flat_map(|line| [line, "\n"]),
            );
        }
        text
    }

    pub(crate) fn include(&self, manager: &Arc<Overview>) {
        self.mark_served();
        let mut managers = self.0.managers.lock();
        managers.retain(|manager| manager.strong_count() > 0);
        managers.push(Arc::downgrade(manager));
    }

    pub(crate) fn problem(&self) -> Option<String> {
        self.0.problem.lock().clone()
    }
}

#[derive(Debug)]
struct Scrape(Metrics);

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder<'_>) -> fmt::Result {
        let managers: Vec<_> = self.0.0.managers.lock().iter().filter_map(Weak::upgrade).collect();
        let mut names = BTreeSet::new();
        for set in self.0.sets() {
            for (name, Entry { help, encoder, .. }) in &*set.families.lock() {
                if names.insert(name.clone()) {
                    encoder.encode(out.encode_descriptor(
                        name,
                        help,
                        None,
                        encoder.metric_type(),
                    )?)?;
                }
            }
        }
        builtin::sample(&managers).encode(&mut out)
    }
}

impl<M, const N: usize> Family<M, N> {
    /// The series with these label values, which starts at zero.
    pub fn with(&self, values: [&str; N]) -> M {
        (self.get)(&self.labelled(values))
    }

    /// Stops exporting a series, and says whether there was one.
    pub fn remove(&self, values: [&str; N]) -> bool {
        (self.remove)(&self.labelled(values))
    }

    fn labelled(&self, values: [&str; N]) -> Labels {
        self.labels.into_iter().zip(values.map(str::to_owned)).collect()
    }
}

impl Counter {
    /// Adds one.
    pub fn inc(&self) {
        self.0.inc();
    }

    /// Adds `amount`.
    pub fn add(&self, amount: u64) {
        self.0.inc_by(amount);
    }
}

impl Gauge {
    /// Sets the value.
    pub fn set(&self, value: f64) {
        self.0.set(value);
    }

    /// Adds `amount`, which may be negative.
    pub(crate) fn add(&self, amount: f64) {
        self.0.inc_by(amount);
    }
}

impl Histogram {
    /// Counts one observation.
    pub fn observe(&self, value: f64) {
        self.0.observe(value);
    }
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Metrics").finish_non_exhaustive()
    }
}

impl<M, const N: usize> fmt::Debug for Family<M, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Family").field("labels", &self.labels).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_value_stays_one_value() {
        let metrics = Metrics::default();
        metrics.gauge("g", "Help.", ["l"]).with(["a\"} 1\nb\\"]).set(2.5);
        assert!(metrics.render().contains(r#"g{l="a\"} 1\nb\\"} 2.5"#), "{}", metrics.render());
    }

    #[test]
    fn a_name_is_shared_when_it_agrees_and_a_problem_when_not() {
        let metrics = Metrics::default();
        (0..2).for_each(|_| metrics.counter("c_total", "Help.", []).with([]).inc());
        assert!(metrics.render().contains("\nc_total 2\n"), "{}", metrics.render());
        assert_eq!(metrics.problem(), None);
        metrics.counter("c_total", "Help.", ["other"]);
        assert!(metrics.problem().unwrap().contains("c_total"));
    }
}
