//! The agent that sends the logs of each node's Pods to the seed.

use serde_json::{Value, json};

use super::{Agent, MLA_NAMESPACE, push_target, relabel::*};
use crate::components::{Component, Input, Inputs, Object, Options, build::*};

const NAME: &str = "mla-logging-agent";
const AGENT: Agent = Agent {
    name: NAME,
    port: 12345,
    config_volume: "config",
    config_directory: "/etc/alloy",
    config_file: "config.alloy",
    certificate_secret: "logging-agent-certificates",
    common_name: "logging-agent",
};

pub(crate) fn component(options: &Options, inputs: &Inputs) -> Component {
    let rules = [
        rule(CORE, "endpoints nodes nodes/proxy pods services events", READ),
        rule(DISCOVERY, "endpointslices", READ),
    ];
    let config = secret(MLA_NAMESPACE, NAME)
        .given(config(options), |secret, config| secret.with_data(AGENT.config_file, config));
    let old = "promtail";
    let theirs = [Workload::daemon_set(MLA_NAMESPACE, old).build(), secret(MLA_NAMESPACE, old)];
    let ours = [config, daemon_set(options, inputs)];
    AGENT.component(options.user_cluster_logging, inputs, rules, ours, (old, theirs))
}

fn daemon_set(options: &Options, inputs: &Inputs) -> Object {
    let (run, containers, pods) =
        ("/run/grafana-alloy", "/var/lib/docker/containers", "/var/log/pods");
    let container = AGENT
        .container("grafana-alloy", options.image("docker.io/grafana/alloy:v1.9.2"))
        .args("run /etc/alloy/config.alloy --server.http.listen-addr=0.0.0.0:12345")
        .args("--storage.path=/tmp/alloy --stability.level=generally-available")
        .env_from("HOSTNAME", "spec.nodeName")
        .named_port("http-metrics", AGENT.port, "TCP")
        .mount("run", run)
        .mount_read_only("containers", containers)
        .mount_read_only("pods", pods)
        .mount("tmp", "/tmp")
        .readiness(Probe::http("/-/ready", "http-metrics").delay(10).failures(5))
        .locked()
        .capabilities("all", "")
        .requests("50m", "64Mi")
        .limits("200m", "128Mi")
        .overridden_by(inputs.cluster.spec.mla.logging_resources.as_ref());
    let control_plane = ["master", "control-plane"].map(|role| {
        let key = format!("node-role.kubernetes.io/{role}");
        json!({"key": key, "operator": "Exists", "effect": "NoSchedule"})
    });
    let daemon_set =
        Workload::daemon_set(MLA_NAMESPACE, NAME).secret_volume(AGENT.config_volume, NAME);
    AGENT
        .run_in(daemon_set, options, container)
        .pod(json!({"tolerations": control_plane}))
        .everywhere()
        .pod(json!({"securityContext": {"runAsUser": 0, "runAsGroup": 0}}))
        .host_volume("run", run)
        .host_volume("containers", containers)
        .host_volume("pods", pods)
        .scratch_volume("tmp")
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
        job: "kubernetes_pods_app_kubernetes_io_name",
        source: "__meta_kubernetes_pod_label_app_kubernetes_io_name",
        regex: "(.+)",
        component: Some("__meta_kubernetes_pod_label_app_kubernetes_io_component"),
    },
    Naming {
        job: "kubernetes_pods_app",
        source: "__meta_kubernetes_pod_label_app",
        regex: "(.+)",
        component: Some("__meta_kubernetes_pod_label_component"),
    },
    Naming {
        job: "kubernetes_pods_indirect_controller",
        source: "__meta_kubernetes_pod_controller_name",
        regex: "(.+)-[0-9a-f]{8,10}",
        component: None,
    },
    Naming {
        job: "kubernetes_pods_direct_controllers",
        source: "__meta_kubernetes_pod_controller_name",
        regex: "(.+)",
        component: None,
    },
    Naming {
        job: "kubernetes_other",
        source: POD,
        regex: "(.+)",
        component: Some("__meta_kubernetes_pod_label_component"),
    },
];

/// In Alloy's language. It keeps its place in each file under the component's name, so with
/// other names than the platform's a switch would send every log again.
fn config(options: &Options) -> Input<String> {
    let mut text = block("discovery.kubernetes \"pods\"", &json!({"role": "pod"}), "");
    for (index, Naming { job, .. }) in NAMINGS.iter().enumerate() {
        let name = format!("logs_default_{job}");
        let rules: String = rules(index).iter().map(|rule| block("rule", rule, "")).collect();
        text += &format!(
            r#"discovery.relabel "{name}" {{
targets = discovery.kubernetes.pods.targets
{rules}}}
local.file_match "{name}" {{
path_targets = discovery.relabel.{name}.output
}}
loki.source.file "{name}" {{
targets = local.file_match.{name}.targets
forward_to = [loki.process.{name}.receiver]
}}
loki.process "{name}" {{
forward_to = [loki.write.logs_default.receiver]
stage.cri {{ }}
}}
"#
        );
    }
    let target = push_target(options, "/loki/api/v1/push")?;
    let tls = block("tls_config", &target["tls_config"], "");
    let endpoint = block("endpoint", &json!({"url": target["url"]}), &tls);
    Ok(text + &block("loki.write \"logs_default\"", &json!({}), &endpoint))
}

/// Alloy reads JSON's strings and lists.
fn block(head: &str, attributes: &Value, blocks: &str) -> String {
    let attributes = attributes.as_object().into_iter().flatten();
    let lines: String = attributes.map(|(name, value)| format!("  {name} = {value}\n")).collect();
    format!("{head} {{\n{lines}{blocks}}}\n")
}

fn rules(index: usize) -> Vec<Value> {
    let (naming, container) = (&NAMINGS[index], "__meta_kubernetes_pod_container_name");
    let mut rules: Vec<_> =
        NAMINGS[..index].iter().map(|it| drop_if(it.source, it.regex)).collect();
    rules.push(keep_if(naming.source, naming.regex));
    rules.push(rewrite(naming.source, naming.regex, "app", "$1"));
    rules.extend(naming.component.map(|source| copy(source, "component")));
    rules.extend([
        copy(NODE, "node_name"),
        copy(NAMESPACE, "namespace"),
        copy(POD, "pod"),
        copy(container, "container"),
        rewrite("namespace app", "(.+);(.+)", "job", "${1}/${2}"),
        // Each container is a target, and must not read the files of its neighbours.
        rewrite(
            "namespace pod __meta_kubernetes_pod_uid container",
            "(.+);(.+);(.+);(.+)",
            "__path__",
            "/var/log/pods/${1}_${2}_${3}/${4}/*.log",
        ),
    ]);
    rules
}
