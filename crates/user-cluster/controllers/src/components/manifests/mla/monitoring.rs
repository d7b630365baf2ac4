//! The agent that scrapes the cluster's metrics and sends them to the seed.

use serde_json::{Value, json};

use super::{Agent, MLA_NAMESPACE, push_target, relabel::*};
use crate::components::{
    Component, Input, Inputs, Object, Options, build::*, overlay::merge, yaml,
};

const NAME: &str = "mla-monitoring-agent";
const AGENT: Agent = Agent {
    name: NAME,
    port: 9090,
    config_volume: "config-volume",
    config_directory: "/etc/config",
    config_file: "agent.yaml",
    certificate_secret: "monitoring-agent-certificates",
    common_name: "grafana-agent",
};
const SERVICE: &str = "__meta_kubernetes_service_name";
/// Any other label of a Node would be on each of its series.
const NODE_LABELS: &str =
    "kubernetes_io_hostname|kubernetes_io_arch|kubernetes_io_os|x_kubernetes_io_distribution";
/// cAdvisor's series that are many and seldom used.
const NOISE: &str = "container_(blkio_device_usage_total|tasks_state|memory_failures_total|\
    network_(.*)_packets_(.*)total|fs_reads_total|fs_writes_total)|\
    rest_client_(request_duration_seconds_bucket|rate_limiter_duration_seconds_bucket|\
    (response|request)_size_bytes_bucket)";

pub(crate) fn component(options: &Options, inputs: &Inputs) -> Component {
    let rules = [
        rule(CORE, "endpoints nodes nodes/proxy nodes/metrics pods services configmaps", READ),
        rule(DISCOVERY, "endpointslices", READ),
        rule("extensions", "ingresses ingresses/status", READ),
        rule("networking.k8s.io", "ingresses ingresses/status", READ),
    ];
    let config =
        config_map(MLA_NAMESPACE, NAME).with_text(AGENT.config_file, config(options, inputs));
    let (ours, old) = ([config, deployment(options, inputs)], "prometheus");
    let theirs =
        [Workload::deployment(MLA_NAMESPACE, old, 0).build(), config_map(MLA_NAMESPACE, old)];
    AGENT.component(options.user_cluster_monitoring, inputs, rules, ours, (old, theirs))
}

fn deployment(options: &Options, inputs: &Inputs) -> Object {
    let mla = &inputs.cluster.spec.mla;
    let probe = |path| Probe::http(path, AGENT.port).delay(30).period(5).timeout(4);
    let container = AGENT
        .container("grafana-agent", options.image("docker.io/grafana/agent:v0.29.0"))
        .args("--config.file=/etc/config/agent.yaml -server.http.address=0.0.0.0:9090")
        .args("-disable-reporting -metrics.wal-directory=/data/agent")
        .port(AGENT.port)
        .mount("storage-volume", "/data")
        .liveness(probe("/-/healthy"))
        .readiness(probe("/-/ready"))
        .requests("100m", "256Mi")
        .limits("1", "4Gi")
        .overridden_by(mla.monitoring_resources.as_ref());
    let deployment =
        Workload::deployment(MLA_NAMESPACE, NAME, mla.monitoring_replicas.unwrap_or(2))
            .config_map_volume(AGENT.config_volume, NAME);
    AGENT
        .run_in(deployment, options, container)
        .pod(json!({"securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65534,
            "runAsGroup": 65534,
            "fsGroup": 65534,
        }}))
        .evictable("storage-volume")
        .scratch_volume("storage-volume")
        .reports_health("monitoring")
        .build()
}

fn config(options: &Options, inputs: &Inputs) -> Input<String> {
    let slow = || json!({"scrape_interval": "5m", "scrape_timeout": "30s"});
    let thinned =
        json!({"honor_timestamps": false, "metric_relabel_configs": [drop_if("__name__", NOISE)]});
    let mut jobs = vec![
        json!({"job_name": "prometheus", "static_configs": [{"targets": ["localhost:9090"]}]}),
        nodes("kubernetes-nodes", "metrics"),
        with(nodes("kubernetes-nodes-cadvisor", "metrics/cadvisor"), thinned),
        endpoints("kubernetes-service-endpoints", "scrape"),
        with(endpoints("kubernetes-service-endpoints-slow", "scrape_slow"), slow()),
        pushgateway(),
        blackbox(),
        pods("kubernetes-pods", "scrape"),
        with(pods("kubernetes-pods-slow", "scrape_slow"), slow()),
    ];
    jobs.extend(inputs.scrape_jobs.clone()?.0);
    yaml::text(&json!({"metrics": {
        "global": {
            "scrape_interval": "30s",
            "evaluation_interval": "30s",
            "scrape_timeout": "10s",
            "external_labels": {"cluster": options.cluster_name, "__replica__": "${HOSTNAME}"},
        },
        "configs": [{
            "name": "agent",
            "remote_write": [push_target(options, "/api/v1/push")?],
            "scrape_configs": jobs,
        }],
    }}))
}

/// Each kubelet, through the API server.
fn nodes(name: &str, path: &str) -> Value {
    let account = "/var/run/secrets/kubernetes.io/serviceaccount";
    let path = format!("/api/v1/nodes/${{1}}/proxy/{path}");
    let rules = vec![
        labels_of("node", NODE_LABELS),
        set("__address__", "kubernetes.default.svc:443"),
        rewrite("__meta_kubernetes_node_name", "(.+)", "__metrics_path__", &path),
    ];
    let access = json!({
        "scheme": "https",
        "bearer_token_file": format!("{account}/token"),
        "tls_config": {"ca_file": format!("{account}/ca.crt")},
    });
    with(job(name, "node", rules), access)
}

fn endpoints(name: &str, switch: &str) -> Value {
    let own = vec![copy(SERVICE, "kubernetes_name"), copy(NODE, "kubernetes_node")];
    job(name, "endpoints", [annotated("service", switch), own].concat())
}

fn pods(name: &str, switch: &str) -> Value {
    let own = vec![
        copy(POD, "kubernetes_pod_name"),
        drop_if("__meta_kubernetes_pod_phase", "Pending|Succeeded|Failed"),
    ];
    job(name, "pod", [annotated("pod", switch), own].concat())
}

/// Scrapes the Services or Pods that ask for it, in the way that they ask.
fn annotated(kind: &str, switch: &str) -> Vec<Value> {
    let with_port = format!("__address__ {}", annotation(kind, "port"));
    vec![
        keep_if(&annotation(kind, switch), "true"),
        rewrite(&annotation(kind, "scheme"), "(https?)", "__scheme__", "$1"),
        rewrite(&annotation(kind, "path"), "(.+)", "__metrics_path__", "$1"),
        rewrite(&with_port, r"(\[.+\]|[^:]+)(?::\d+)?;(\d+)", "__address__", "$1:$2"),
        labels_of(kind, ".+"),
        copy(NAMESPACE, "kubernetes_namespace"),
    ]
}

fn pushgateway() -> Value {
    let rules = vec![keep_if(&annotation("service", "probe"), "pushgateway")];
    with(job("prometheus-pushgateway", "service", rules), json!({"honor_labels": true}))
}

/// Has the blackbox exporter probe the Services that ask for it.
fn blackbox() -> Value {
    let rules = vec![
        keep_if(&annotation("service", "probe"), "true"),
        copy("__address__", "__param_target"),
        set("__address__", "blackbox"),
        copy("__param_target", "instance"),
        labels_of("service", ".+"),
        copy(NAMESPACE, "kubernetes_namespace"),
        copy(SERVICE, "kubernetes_name"),
    ];
    let request = json!({"metrics_path": "/probe", "params": {"module": ["http_2xx"]}});
    with(job("kubernetes-services", "service", rules), request)
}

fn annotation(kind: &str, name: &str) -> String {
    format!("__meta_kubernetes_{kind}_annotation_prometheus_io_{name}")
}

fn with(mut job: Value, more: Value) -> Value {
    merge(&mut job, more);
    job
}
