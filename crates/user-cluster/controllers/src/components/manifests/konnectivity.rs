//! The agent through which the control plane reaches the nodes, unless it uses OpenVPN.

use serde_json::json;

use crate::components::{Component, Inputs, Object, Options, build::*};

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
    let given = &inputs.cluster.spec.components_override.konnectivity_proxy;
    let tag = match inputs.cluster.minor_version() {
        "1.32" => "v0.32.1",
        "1.33" => "v0.33.1",
        "1.34" | "1.35" => "v0.34.0",
        _ => "v0.35.0",
    };
    let has_channel_size = given.args.iter().any(|it| it.starts_with("--xfr-channel-size"));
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
        .args(if has_channel_size { "" } else { "--xfr-channel-size=150" })
        .with(json!({"args": given.args}))
        .mount(TOKEN, "/var/run/secrets/tokens")
        .liveness(Probe::http("/healthz", 8134).delay(15).timeout(15))
        .requests("10m", "10Mi")
        .limits("2", "100Mi")
        .overridden_by(given.resources.as_ref());
    let token = json!({"path": TOKEN, "audience": SERVER, "expirationSeconds": 3600});
    let weight = |setting: &str| (setting != "required").then_some(100);
    let mut agent = Workload::deployment(SYSTEM, AGENT, 2)
        .account(ACCOUNT)
        .critical()
        .spread(HOST_LABEL, weight(&given.host_anti_affinity))
        .container(container)
        .volume(TOKEN, json!({"projected": {"sources": [{"serviceAccountToken": token}]}}));
    if inputs.has_zones {
        agent = agent.spread(ZONE_LABEL, weight(&given.zone_anti_affinity));
    }
    agent.build()
}
