//! The agent through which the control plane reaches the nodes, unless it uses OpenVPN.

use serde_json::json;

use crate::components::{Component, Inputs, Object, Options, build::*, options::minor_version};

pub(super) const AGENT: &str = "konnectivity-agent";
const ACCOUNT: &str = "system-konnectivity-agent";
const SERVER: &str = "system:konnectivity-server";
const TOKEN: &str = "system-konnectivity-agent-token";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let objects = [
        service_account(SYSTEM, ACCOUNT).app(AGENT),
        binding(CLUSTER, SERVER, "system:auth-delegator", Subject::User(SERVER)).app(AGENT),
        disruption_budget(SYSTEM, AGENT, &[("app", AGENT)]),
        deployment(options, inputs),
    ];
    Component::new("konnectivity").switch(options.konnectivity_enabled, objects)
}

fn deployment(options: &Options, inputs: &Inputs) -> Object {
    let running = inputs.cluster.status.versions.as_ref().map(|it| &it.control_plane);
    let version = running.filter(|it| !it.is_empty()).unwrap_or(&inputs.cluster.spec.version);
    let tag = match minor_version(version) {
        Some(23..=26) => "v0.0.37",
        _ => "v0.1.2",
    };
    let image = options.image(&format!("registry.k8s.io/kas-network-proxy/proxy-agent:{tag}"));
    let container = Container::new(AGENT, image)
        .command("/proxy-agent")
        .args("--logtostderr=true -v=3 --sync-forever=true")
        .arg("--ca-cert=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
        .arg(format!("--proxy-server-host={}", options.konnectivity_server_host))
        .arg(format!("--proxy-server-port={}", options.konnectivity_server_port))
        .args("--admin-server-port=8133 --health-server-port=8134")
        .arg(format!("--service-account-token-path=/var/run/secrets/tokens/{TOKEN}"))
        .arg(format!("--keepalive-time={}", options.konnectivity_keepalive_time))
        .mount(TOKEN, "/var/run/secrets/tokens")
        .liveness(Probe::http("/healthz", 8134).delay(15).timeout(15))
        .requests("10m", "10Mi")
        .limits("2", "100Mi");
    let token = json!({"path": TOKEN, "audience": SERVER, "expirationSeconds": 3600});
    Workload::deployment(SYSTEM, AGENT, 2)
        .account(ACCOUNT)
        .critical()
        .spread()
        .container(container)
        .volume(TOKEN, json!({"projected": {"sources": [{"serviceAccountToken": token}]}}))
        .build()
}
