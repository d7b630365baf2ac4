//! What the agents for monitoring, logging and alerting (MLA) have in common.

pub(super) mod logging;
pub(super) mod monitoring;
mod relabel;

use serde_json::{Value, json};

use crate::components::{Component, Input, Inputs, Object, Options, build::*};

/// The namespace of the monitoring and logging agents.
pub(crate) const MLA_NAMESPACE: &str = "mla-system";
pub(super) const LABEL: (&str, &str) = ("app.kubernetes.io/component", "mla");

const CERTIFICATE_DIRECTORY: &str = "/etc/ssl/mla";

/// The namespace, which the agents share.
pub(super) fn component(options: &Options) -> Component {
    let on = options.user_cluster_monitoring || options.user_cluster_logging;
    let namespace = bare_namespace(MLA_NAMESPACE).labels(&[LABEL]);
    Component::new("mla").marked_by(namespace.clone()).switch(on, secured(namespace, PRIVILEGED))
}

/// A Grafana agent.
struct Agent {
    name: &'static str,
    port: u16,
    config_volume: &'static str,
    config_directory: &'static str,
    config_file: &'static str,
    certificate_secret: &'static str,
    common_name: &'static str,
}

impl Agent {
    /// `objects`, with the agent's identity and its certificate for the gateway. While it is on,
    /// the program of the name `old` that it has replaced is removed, with its `old_objects`.
    fn component(
        &self,
        on: bool,
        inputs: &Inputs,
        rules: impl IntoIterator<Item = Rule>,
        objects: [Object; 2],
        (old, old_objects): (&str, [Object; 2]),
    ) -> Component {
        let certificate = Certificate::client(&inputs.mla_gateway_ca, self.common_name);
        let certificate = certificate_secret(MLA_NAMESPACE, self.certificate_secret, certificate);
        let ours = identity(self.name, rules).into_iter().chain(objects);
        let component =
            Component::new(self.name).switch(on, of_app(self.name, ours).chain([certificate]));
        let certificate = secret(MLA_NAMESPACE, &format!("{old}-certificates"));
        let replaced = old_objects.into_iter().chain(identity(old, [])).chain([certificate]);
        if on { component.remove(replaced) } else { component }
    }

    fn container(&self, name: &str, image: String) -> Container {
        Container::new(name, image)
            .always_pull()
            .mount(self.config_volume, self.config_directory)
            .mount("certificates", CERTIFICATE_DIRECTORY)
    }

    /// Adds the agent to a workload, with the program that has it reload its configuration.
    fn run_in(&self, workload: Workload, options: &Options, agent: Container) -> Workload {
        let image = "quay.io/prometheus-operator/prometheus-config-reloader:v0.60.1";
        let reloader = Container::new("prometheus-config-reloader", options.image(image))
            .always_pull()
            .args("--listen-address=:8080 --watch-interval=10s")
            .arg(format!("--config-file={}/{}", self.config_directory, self.config_file))
            .arg(format!("--reload-url=http://localhost:{}/-/reload", self.port))
            .env_from("POD_NAME", "metadata.name")
            .env_from("HOSTNAME", "spec.nodeName")
            .env("SHARD", "0")
            .mount(self.config_volume, self.config_directory)
            .requests("10m", "10Mi")
            .limits("100m", "100Mi");
        let certificates = json!({"secretName": self.certificate_secret, "defaultMode": 0o400});
        workload
            .selecting(&[(NAME_LABEL, self.name), ("app.kubernetes.io/instance", self.name), LABEL])
            .account(self.name)
            .container(agent)
            .container(reloader)
            .volume("certificates", json!({"secret": certificates}))
    }
}

/// Where and as whom an agent sends its data.
fn push_target(options: &Options, path: &str) -> Input<Value> {
    let gateway = options.mla_gateway_url.trim().trim_end_matches('/');
    if gateway.is_empty() {
        return Err("the MLA gateway's URL is not set".into());
    }
    Ok(json!({"url": format!("{gateway}{path}"), "tls_config": {
        "cert_file": format!("{CERTIFICATE_DIRECTORY}/client.crt"),
        "key_file": format!("{CERTIFICATE_DIRECTORY}/client.key"),
        "ca_file": format!("{CERTIFICATE_DIRECTORY}/ca.crt"),
    }}))
}

/// A program's account and its rights.
fn identity(name: &str, rules: impl IntoIterator<Item = Rule>) -> [Object; 3] {
    let account = Subject::Account(MLA_NAMESPACE, name);
    let rules = rules.into_iter().chain([metrics_url_rule()]);
    let [role, binding] = grant(CLUSTER, &format!("system:mla:{name}"), account, rules);
    [service_account(MLA_NAMESPACE, name), role, binding]
}
