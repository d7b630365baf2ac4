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
    let (nodes, lock) =
        (|| rule(CORE, "nodes", "get list watch update"), &format!("{OPERATOR}-lock"));
    let election = [
        rule(CORE, "configmaps", "create"),
        rule(CORE, "configmaps", "get update").named(lock),
        rule(CORE, "events", "create watch"),
        rule("coordination.k8s.io", "leases", "create"),
        rule("coordination.k8s.io", "leases", "get update").named(lock),
    ];
    let draining = [
        nodes(),
        rule(CORE, "pods", "get list delete"),
        rule(CORE, "pods/eviction", "create"),
        rule("apps", "daemonsets", "get"),
    ];
    let [as_operator, as_agent] = [OPERATOR_ACCOUNT, AGENT].map(|it| Subject::Account(SYSTEM, it));
    Component::new("flatcar")
        .switch(on, [OPERATOR_ACCOUNT, AGENT].map(|name| service_account(SYSTEM, name)))
        .switch(on, grant(CLUSTER, OPERATOR, as_operator, [nodes()]))
        .switch(on, grant(SYSTEM, OPERATOR, as_operator, election))
        .switch(on, grant(CLUSTER, AGENT, as_agent, draining))
        // The platform has this binding, and no Role for it.
        .switch(on, [binding(SYSTEM, AGENT, AGENT, as_agent), operator(options), agent(options)])
}

fn operator(options: &Options) -> Object {
    let container = container(options, "update-operator")
        .command("/bin/update-operator")
        .env_from("POD_NAMESPACE", "metadata.namespace")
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
        .env_from("POD_NAMESPACE", "metadata.namespace")
        .security(json!({"runAsUser": 0}));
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
    Container::new(name, options.image("ghcr.io/flatcar/flatcar-linux-update-operator:v0.9.0"))
}
