//! The agent that sends the logs of each node's Pods to the seed.

use serde_json::json;

use super::{Agent, CONFIG_FILE, MLA_NAMESPACE, push_target, relabel::*};
use crate::components::{Component, Input, Inputs, Object, Options, build::*, yaml};

const NAME: &str = "mla-logging-agent";
const AGENT: Agent = Agent {
    name: NAME,
    port: 3101,
    config_directory: "/etc/agent",
    certificate_secret: "logging-agent-certificates",
    common_name: "logging-agent",
};
/// Where the agent remembers how far it has read.
const STATE: &str = "/run/grafana-agent";

pub(crate) fn component(options: &Options, inputs: &Inputs) -> Component {
    let rules = [rule(CORE, "endpoints nodes nodes/proxy pods services events", READ)];
    let config = secret(MLA_NAMESPACE, NAME)
        .given(config(options), |secret, config| secret.with_data(CONFIG_FILE, config));
    let old = "promtail";
    let theirs = [Workload::daemon_set(MLA_NAMESPACE, old).build(), secret(MLA_NAMESPACE, old)];
    let ours = [config, daemon_set(options, inputs)];
    AGENT.component(options.user_cluster_logging, inputs, rules, ours, (old, theirs))
}

fn daemon_set(options: &Options, inputs: &Inputs) -> Object {
    let (containers, pods) = ("/var/lib/docker/containers", "/var/log/pods");
    let container = AGENT
        .container(options)
        .args("-config.file=/etc/agent/agent.yaml -server.http.address=0.0.0.0:3101")
        .arg("-disable-reporting")
        .env_from("HOSTNAME", "spec.nodeName")
        .named_port("http-metrics", AGENT.port, "TCP")
        .mount("run", STATE)
        .mount_read_only("containers", containers)
        .mount_read_only("pods", pods)
        .readiness(Probe::http("/-/ready", AGENT.port).delay(10).failures(5))
        .locked()
        .capabilities("")
        .requests("50m", "64Mi")
        .limits("200m", "128Mi")
        .overridden_by(inputs.cluster.spec.mla.logging_resources.as_ref());
    AGENT
        .run_in(Workload::daemon_set(MLA_NAMESPACE, NAME), options, container)
        .everywhere()
        .pod(json!({"securityContext": {"runAsUser": 0, "runAsGroup": 0}}))
        .secret_volume("config", NAME)
        .host_volume("run", STATE)
        .host_volume("containers", containers)
        .host_volume("pods", pods)
        .reports_health("logging")
        .build()
}

/// A way to tell which application a Pod belongs to.
struct Naming {
    job: &'static str,
    source: &'static str,
    /// Matches the source of the Pods that fit. Its group is the application's name.
    regex: &'static str,
    component: Option<&'static str>,
}

/// A Pod belongs to the first that fits.
const NAMINGS: [Naming; 5] = [
    Naming {
        job: "kubernetes-pods-app-kubernetes-io-name",
        source: "__meta_kubernetes_pod_label_app_kubernetes_io_name",
        regex: "(.+)",
        component: Some("__meta_kubernetes_pod_label_app_kubernetes_io_component"),
    },
    Naming {
        job: "kubernetes-pods-app",
        source: "__meta_kubernetes_pod_label_app",
        regex: "(.+)",
        component: Some("__meta_kubernetes_pod_label_component"),
    },
    Naming {
        job: "kubernetes-pods-indirect-controller",
        source: "__meta_kubernetes_pod_controller_name",
        regex: "(.+)-[0-9a-f]{8,10}",
        component: None,
    },
    Naming {
        job: "kubernetes-pods-direct-controllers",
        source: "__meta_kubernetes_pod_controller_name",
        regex: "(.+)",
        component: None,
    },
    Naming {
        job: "kubernetes-other",
        source: POD,
        regex: "(.+)",
        component: Some("__meta_kubernetes_pod_label_component"),
    },
];

fn config(options: &Options) -> Input<String> {
    let jobs = NAMINGS.iter().enumerate().map(|(index, naming)| {
        let earlier = NAMINGS[..index].iter().map(|it| drop_if(it.source, it.regex));
        let mut rules: Vec<_> = earlier.collect();
        rules.push(keep_if(naming.source, naming.regex));
        rules.push(rewrite(naming.source, naming.regex, "app", "$1"));
        rules.extend(naming.component.map(|source| copy(source, "component")));
        rules.extend([
            copy(NODE, "node_name"),
            copy(NAMESPACE, "namespace"),
            copy(POD, "pod"),
            copy("__meta_kubernetes_pod_container_name", "container"),
            rewrite("namespace app", "(.+);(.+)", "job", "${1}/${2}"),
            rewrite(
                "namespace pod __meta_kubernetes_pod_uid",
                "(.+);(.+);(.+)",
                "__path__",
                "/var/log/pods/${1}_${2}_${3}/*/*.log",
            ),
        ]);
        let mut job = job(naming.job, "pod", rules);
        job["pipeline_stages"] = json!([{"cri": {}}]);
        job
    });
    yaml::text(&json!({"logs": {"configs": [{
        "name": "default",
        "clients": [push_target(options, "/loki/api/v1/push")?],
        "positions": {"filename": format!("{STATE}/positions.yaml")},
        "scrape_configs": jobs.collect::<Vec<_>>(),
    }]}}))
}
