//! The operator that reboots Flatcar nodes into updates, one at a time.

use serde_json::json;

use crate::components::{Component, Object, Options, build::*};

/// The label, with its value, of a Node that runs Flatcar.
pub(crate) const FLATCAR_LABEL: (&str, &str) = ("x-kubernetes.io/distribution", "flatcar");

const OPERATOR: &str = "flatcar-linux-update-operator";
const OPERATOR_ACCOUNT: &str = "flatcar-linux-update-operator-sa";
const AGENT: &str = "flatcar-linux-update-agent";

/// The Flatcar update operator and its agent, which are removed unless `on`.
pub(crate) fn flatcar(options: &Options, on: bool) -> Component {
    Component::new("flatcar")
        .switch(on, access(OPERATOR, OPERATOR_ACCOUNT))
        .switch(on, access(AGENT, AGENT))
        .switch(on, [operator(options), agent(options)])
}

fn access(name: &str, account: &str) -> [Object; 3] {
    let rules = [
        rule(CORE, "nodes", "get list watch update"),
        rule(CORE, "configmaps", "get list watch create update"),
        rule(CORE, "events", "create watch"),
        rule(CORE, "pods", "get list delete"),
        rule("apps", "daemonsets", "get"),
        rule("policy", "podsecuritypolicies", "use").named(name),
    ];
    let [role, binding] = grant(CLUSTER, name, Subject::Account(SYSTEM, account), rules);
    [service_account(SYSTEM, account), role, binding]
}

fn operator(options: &Options) -> Object {
    let container = container(options, "update-operator")
        .command("/bin/update-operator")
        .env("UPDATE_OPERATOR_REBOOT_WINDOW_START", &options.update_window_start)
        .env("UPDATE_OPERATOR_REBOOT_WINDOW_LENGTH", &options.update_window_length);
    Workload::deployment(SYSTEM, OPERATOR, 1)
        .selecting(&[(NAME_LABEL, OPERATOR)])
        .account(OPERATOR_ACCOUNT)
        .rolling(json!({"maxSurge": 1, "maxUnavailable": "25%"}))
        .container(container)
        .build()
}

fn agent(options: &Options) -> Object {
    let mut container = container(options, "update-agent")
        .command("/bin/update-agent")
        .env_from("UPDATE_AGENT_NODE", "spec.nodeName")
        .security(json!({"runAsUser": 500}));
    let mut agent = Workload::daemon_set(SYSTEM, AGENT)
        .selecting(&[(NAME_LABEL, AGENT)])
        .account(AGENT)
        .everywhere()
        .rolling(json!({"maxUnavailable": 1}))
        .pod(json!({"nodeSelector": label_map(&[FLATCAR_LABEL])}));
    for path in ["/var/run/dbus", "/etc/flatcar", "/usr/share/flatcar", "/etc/os-release"] {
        let name = path[1..].replace('/', "-");
        (container, agent) = (container.mount(&name, path), agent.host_volume(&name, path));
    }
    agent.container(container).build()
}

fn container(options: &Options, name: &str) -> Container {
    Container::new(name, options.image("quay.io/kinvolk/flatcar-linux-update-operator:v0.7.3"))
        .env_from("POD_NAMESPACE", "metadata.namespace")
}
