//! The series that are read off queues, Leases, clusters and the process at each scrape.

use std::{collections::BTreeMap, fmt, sync::Arc};

use kube_manager_cluster::{
    Cluster, Pool,
    internal::{self, LATENCY_BUCKETS, Latency},
};
use prometheus_client::{
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType,
};

use super::Labels;
use crate::{
    election::Standing,
    overview::{Overview, distinct},
    slots::Slots,
    workqueue::{Phase, Status},
};

/// The most undecodable objects of one watch that get a series of their own.
const NAMED_OBJECTS: usize = 20;

/// Values by metric and labels. Equal labels add up, as for two clusters on one host.
#[derive(Default)]
pub(super) struct Samples(BTreeMap<&'static str, (&'static str, BTreeMap<Labels, Value>)>);

enum Value {
    Number(f64),
    Latency(Latency),
}

pub(super) fn sample(managers: &[Arc<Overview>]) -> Samples {
    let mut samples = Samples::default();
    samples.process();
    for manager in managers {
        manager.certificates().iter().for_each(|tls| samples.certificate(tls));
        manager.leases.iter().for_each(|lease| samples.lease(lease));
        manager.slots.iter().for_each(|slots| samples.slots(slots));
        manager.controllers().iter().for_each(|controller| samples.controller(controller));
    }
    let clusters = distinct(managers.iter().flat_map(|m| m.clusters()), internal::same_cluster);
    clusters.iter().for_each(|cluster| samples.cluster(cluster));
    let pools = distinct(managers.iter().flat_map(|m| m.pools()), internal::same_pool);
    pools.iter().for_each(|pool| samples.pool(pool));
    samples
}

type Pairs<'a> = &'a [(&'static str, &'a str)];

impl Samples {
    fn slot(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Pairs<'_>,
        zero: Value,
    ) -> &mut Value {
        let labels = labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        self.0.entry(name).or_insert((help, BTreeMap::new())).1.entry(labels).or_insert(zero)
    }

    /// A counter if the name ends in `_total`, else a gauge.
    fn add(&mut self, name: &'static str, help: &'static str, labels: Pairs<'_>, value: f64) {
        // Flags and ages make no sum. Of those with equal labels, the worst shows.
        let (start, combine): (f64, fn(f64, f64) -> f64) = match name {
            "leader_election_master_status"
            | "kube_manager_watch_up"
            | "capi_cluster_cache_connection_up"
            | "capi_cluster_cache_healthcheck" => (value, f64::min),
            "kube_manager_election_failing"
            | "kube_manager_controller_waiting"
            | "kube_manager_undecodable_object"
            | "kube_manager_watch_silence_seconds"
            | "workqueue_longest_running_processor_seconds" => (value, f64::max),
            _ => (0.0, |sum, more| sum + more),
        };
        if let Value::Number(all) = self.slot(name, help, labels, Value::Number(start)) {
            *all = combine(*all, value);
        }
    }

    fn add_latency(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Pairs<'_>,
        more: &Latency,
    ) {
        if let Value::Latency(all) =
            self.slot(name, help, labels, Value::Latency(Latency::default()))
        {
            all.sum += more.sum;
            all.counts.iter_mut().zip(more.counts).for_each(|(all, more)| *all += more);
        }
    }

    fn process(&mut self) {
        let process = metrics_process::collector::collect();
        let network = network_bytes();
        let whole = |value: Option<u64>| value.map(|value| value as f64);
        for (name, help, value) in [
            ("process_cpu_seconds_total", "User and system CPU time.", process.cpu_seconds_total),
            ("process_open_fds", "Open file descriptors.", whole(process.open_fds)),
            ("process_max_fds", "The limit on file descriptors.", whole(process.max_fds)),
            (
                "process_virtual_memory_bytes",
                "Virtual memory.",
                whole(process.virtual_memory_bytes),
            ),
            (
                "process_virtual_memory_max_bytes",
                "The limit on virtual memory.",
                whole(process.virtual_memory_max_bytes),
            ),
            (
                "process_resident_memory_bytes",
                "Resident memory.",
                whole(process.resident_memory_bytes),
            ),
            (
                "process_start_time_seconds",
                "When the process started, in Unix time.",
                whole(process.start_time_seconds),
            ),
            (
                "process_network_receive_bytes_total",
                "Bytes received by the network namespace.",
                network.map(|n| n.0),
            ),
            (
                "process_network_transmit_bytes_total",
                "Bytes sent by the network namespace.",
                network.map(|n| n.1),
            ),
        ] {
            if let Some(value) = value {
                self.add(name, help, &[], value);
            }
        }
    }

    fn certificate(&mut self, tls: &crate::tls::Acceptor) {
        let (reads, errors) = tls.reads();
        let mut add = |name, help, value: u64| self.add(name, help, &[], value as f64);
        add("certwatcher_read_certificate_total", "Reads of certificate files.", reads);
        add("certwatcher_read_certificate_errors_total", "Certificate reads that failed.", errors);
    }

    fn lease(&mut self, lease: &Standing) {
        let state = lease.state.lock().clone();
        let mut add = |name, help, value| self.add(name, help, &[("name", &lease.name)], value);
        add(
            "leader_election_master_status",
            "1 while this replica holds the Lease.",
            state.leading.is_some().into(),
        );
        add(
            "leader_election_slowpath_total",
            "Renewals that had to read the Lease first.",
            state.slow_renewals as f64,
        );
        add(
            "kube_manager_election_failing",
            "1 while requests for the Lease fail.",
            state.failure.is_some().into(),
        );
        add(
            "kube_manager_election_errors_total",
            "Requests for the Lease that failed.",
            state.failures as f64,
        );
    }

    fn slots(&mut self, slots: &Slots) {
        let seen = slots.seen.lock().clone();
        let mut add = |name, help, value| self.add(name, help, &[("name", &slots.name)], value);
        add(
            "kube_manager_slots_held",
            "Slots that this replica holds.",
            slots.held().count_ones().into(),
        );
        add("kube_manager_slots_unowned", "Slots that no live replica holds.", seen.unowned as f64);
        add("kube_manager_slots_replicas", "Replicas that share the slots.", seen.replicas as f64);
        add(
            "kube_manager_slots_taken_total",
            "Slots that this replica has taken.",
            seen.taken as f64,
        );
    }

    fn controller(&mut self, controller: &Status) {
        let phase = controller.phase.lock().clone();
        if phase == Phase::Standby {
            return;
        }
        let (name, queue) = (controller.name.as_str(), controller.queue.lock());
        let ages: Vec<f64> =
            queue.running().map(|(_, since)| since.elapsed().as_secs_f64()).collect();

        let mut add = |metric, help, value| self.add(metric, help, &[("controller", name)], value);
        add("controller_runtime_max_concurrent_reconciles", "Workers.", queue.workers as f64);
        add(
            "controller_runtime_active_workers",
            "Workers that are reconciling.",
            queue.busy_workers() as f64,
        );
        add(
            "kube_manager_controller_waiting",
            "1 while a watch that the controller needs is not synced.",
            matches!(phase, Phase::Waiting(_)).into(),
        );
        add(
            "kube_manager_controller_paused",
            "1 while a pause holds the controller.",
            (phase == Phase::Paused).into(),
        );
        add(
            "kube_manager_controller_failing_keys",
            "Keys whose last reconcile failed.",
            queue.failures().count() as f64,
        );
        add(
            "kube_manager_controller_scheduled_keys",
            "Keys that wait for a requeue or a retry.",
            queue.scheduled() as f64,
        );

        let labels = [("name", name), ("controller", name)];
        let mut add = |metric, help, value| self.add(metric, help, &labels, value);
        add("workqueue_adds_total", "Keys that became due.", queue.adds as f64);
        add("workqueue_retries_total", "Keys that were put off.", queue.retries as f64);
        add(
            "workqueue_unfinished_work_seconds",
            "The summed age of running reconciles.",
            ages.iter().sum(),
        );
        add(
            "workqueue_longest_running_processor_seconds",
            "The age of the oldest running reconcile.",
            ages.iter().copied().fold(0.0, f64::max),
        );
        for (priority, depth) in queue.depth() {
            let priority = priority.to_string();
            let labels = [labels[0], labels[1], ("priority", &priority)];
            self.add("workqueue_depth", "Keys that are due.", &labels, *depth as f64);
        }
    }

    fn cluster(&mut self, cluster: &Cluster) {
        let (stats, host) = (internal::request_stats(cluster), internal::host(cluster));
        for (name, help, method_label, counts) in [
            ("rest_client_requests_total", "Requests to API servers.", "method", &stats.requests),
            (
                "rest_client_request_retries_total",
                "Requests that were sent again.",
                "verb",
                &stats.retries,
            ),
        ] {
            for ((method, code), count) in counts {
                let code = code.as_ref().map_or("<error>", |code| code.as_str());
                let labels = [("code", code), ("host", host), (method_label, method.as_str())];
                self.add(name, help, &labels, *count as f64);
            }
        }
        for (name, help, latencies) in [
            (
                "rest_client_request_duration_seconds",
                "How long API servers take to respond.",
                &stats.durations,
            ),
            (
                "rest_client_rate_limiter_duration_seconds",
                "How long requests wait for the rate limit.",
                &stats.throttling,
            ),
        ] {
            for (method, latency) in latencies {
                self.add_latency(name, help, &[("host", host), ("verb", method.as_str())], latency);
            }
        }

        for watch in internal::watches(cluster) {
            let labels = [
                ("cluster", cluster.name()),
                ("kind", &watch.kind),
                ("watched_namespace", &watch.namespace),
                ("selector", &watch.selector),
                ("form", if watch.metadata_only { "metadata" } else { "full" }),
            ];
            let mut add = |name, help, value| self.add(name, help, &labels, value);
            add(
                "kube_manager_watch_up",
                "1 while the watch is synced and not failing.",
                (watch.synced && watch.failure.is_none()).into(),
            );
            add("kube_manager_watch_objects", "Objects in the cache.", watch.objects as f64);
            add("kube_manager_watch_lists_total", "Lists that completed.", watch.lists as f64);
            add(
                "kube_manager_watch_errors_total",
                "Lists and watches that failed.",
                watch.failures as f64,
            );
            add(
                "kube_manager_watch_undecodable_objects",
                "Objects that do not fit a type that reads them.",
                watch.undecodable.len() as f64,
            );
            if let Some(silence) = watch.silence {
                add(
                    "kube_manager_watch_silence_seconds",
                    "Time since the last list, event or bookmark.",
                    silence.as_secs_f64(),
                );
            }
            for (key, _) in watch.undecodable.iter().take(NAMED_OBJECTS) {
                let labels = [labels[0], labels[1], ("object", &key.to_string())];
                self.add(
                    "kube_manager_undecodable_object",
                    "Names an object that does not decode.",
                    &labels,
                    1.0,
                );
            }
        }
    }

    fn pool(&mut self, pool: &Pool) {
        for (name, member) in internal::pool_members(pool) {
            let secrets = internal::pool_home(pool).namespace().unwrap_or("");
            let (namespace, name) = name.split_once('/').unwrap_or((secrets, &name));
            let labels = [("cluster_name", name), ("cluster_namespace", namespace)];
            let connected = member.cluster.is_some();
            self.add(
                "capi_cluster_cache_connection_up",
                "1 while the cluster is connected.",
                &labels,
                connected.into(),
            );
            let healthy = connected && member.failure.is_none();
            self.add(
                "capi_cluster_cache_healthcheck",
                "1 if the last probe succeeded.",
                &labels,
                healthy.into(),
            );
            for (status, count) in [("success", member.good_probes), ("error", member.bad_probes)] {
                let labels = [labels[0], labels[1], ("status", status)];
                self.add(
                    "capi_cluster_cache_healthchecks_total",
                    "Probes by their result.",
                    &labels,
                    count as f64,
                );
            }
            member.cluster.iter().for_each(|cluster| self.cluster(cluster));
        }
    }

    pub(super) fn encode(&self, out: &mut DescriptorEncoder<'_>) -> fmt::Result {
        for (name, (help, series)) in &self.0 {
            let (name, kind) = match (name.strip_suffix("_total"), series.values().next()) {
                (Some(stem), _) => (stem, MetricType::Counter),
                (None, Some(Value::Latency(_))) => (*name, MetricType::Histogram),
                (None, _) => (*name, MetricType::Gauge),
            };
            let mut family = out.encode_descriptor(name, help, None, kind)?;
            for (labels, value) in series {
                let mut out = family.encode_family(labels)?;
                match (value, kind) {
                    (Value::Number(n), MetricType::Counter) => {
                        out.encode_counter::<NoLabelSet, _, f64>(n, None)?
                    }
                    (Value::Number(n), _) => out.encode_gauge(n)?,
                    (Value::Latency(Latency { counts, sum }), _) => {
                        let bounds = LATENCY_BUCKETS.into_iter().chain([f64::MAX]);
                        let buckets: Vec<_> = bounds.zip(*counts).collect();
                        out.encode_histogram::<NoLabelSet>(
                            *sum,
                            counts.iter().sum(),
                            &buckets,
                            None,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Bytes in and out, from the place where Go's collector reads them. Linux only.
fn network_bytes() -> Option<(f64, f64)> {
    let table = std::fs::read_to_string("/proc/self/net/netstat").ok()?;
    let mut rows = table.lines().filter(|line| line.starts_with("IpExt:"));
    let columns: BTreeMap<_, _> = rows.next()?.split(' ').zip(rows.next()?.split(' ')).collect();
    Some((columns.get("InOctets")?.parse().ok()?, columns.get("OutOctets")?.parse().ok()?))
}
