//! What the Pods of `kube-system` may receive and send. Whatever is not listed is denied.

use std::net::IpAddr;

use ipnet::IpNet;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use super::{konnectivity, metrics_server, mla, node_local_dns, ssh_keys_agent};
use crate::components::{Component, Input, Inputs, Object, Options, build::*};

const DNS_PODS: Labels<'_> = &[(NAME_LABEL, "kube-dns")];

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let to_api = |policy: Object, more: Value| {
        let egress = |it: Object, rules| it.with(json!({"spec": {"egress": rules}}));
        egress(policy.given(api_rules(options, inputs), egress), more)
    };
    let (anywhere, to_all) = (block("0.0.0.0/0"), json!([{}]));
    let dns = json!([{"protocol": "TCP", "port": 53}, {"protocol": "UDP", "port": 53}]);
    let mla = selector(&[mla::LABEL]);
    let from_mla =
        json!({"from": [{"namespaceSelector": mla, "podSelector": mla}], "ports": [tcp(9153)]});

    let resolvers = [pods(DNS_PODS), block(&format!("{}/32", node_local_dns::ADDRESS))];
    let to_resolvers = resolvers.map(|to| json!({"to": [to], "ports": dns}));
    let default = policy("default-deny", &[], json!([]), json!(to_resolvers));
    let from = |peer| json!({"from": [peer], "ports": dns});
    let to_dns = json!([from(json!({"namespaceSelector": {}})), from(anywhere.clone()), from_mla]);
    let kube_dns = policy("kube-dns", DNS_PODS, to_dns, json!([]));
    let ssh = policy("user-ssh-key-agent", &[("app", ssh_keys_agent::NAME)], json!([]), json!([]));

    let agents = &[("app", konnectivity::AGENT)];
    let from_agents = json!({"from": [pods(agents)], "ports": [tcp(metrics_server::PORT)]});
    let (metrics, to_metrics) = (&[("app", metrics_server::NAME)], json!([from_mla, from_agents]));
    let with_konnectivity = [
        policy("konnectivity", agents, json!([]), to_all.clone()),
        policy("metrics-server", metrics, to_metrics, to_all),
    ];

    let on = options.enable_network_policies;
    let component = Component::new("network-policies")
        .keep_if(on, [to_api(kube_dns, json!([{"to": [anywhere], "ports": dns}]))])
        .keep_if(on && options.enable_ssh_key_agent, [to_api(ssh, json!([]))])
        .keep_if(on && options.konnectivity_enabled, with_konnectivity);
    // Without the exceptions that need the API's address, this would cut DNS off.
    component.keep_if(on, [default.given(api_rules(options, inputs), |policy, _| policy)])
}

fn policy(name: &str, pods: Labels<'_>, ingress: Value, egress: Value) -> Object {
    // In the platform's order, so that a switch between the two programs writes nothing.
    let types = if pods.is_empty() { ["Ingress", "Egress"] } else { ["Egress", "Ingress"] };
    Object::new::<NetworkPolicy>(SYSTEM, name).with(json!({"spec": {
        "policyTypes": types,
        "podSelector": selector(pods),
        "ingress": ingress,
        "egress": egress,
    }}))
}

/// Both addresses, since network plugins apply policies before or after a Service's translation.
fn api_rules(options: &Options, inputs: &Inputs) -> Input<Value> {
    let to = |ip: IpAddr, port: u16| json!({"to": [block(&IpNet::from(ip).to_string())], "ports": [tcp(port)]});
    let endpoint = inputs.api_endpoint(options)?;
    Ok(json!([to(endpoint.ip(), endpoint.port()), to(inputs.api_service_ip()?, 443)]))
}

fn selector(labels: Labels<'_>) -> Value {
    if labels.is_empty() { json!({}) } else { json!({"matchLabels": label_map(labels)}) }
}

fn pods(labels: Labels<'_>) -> Value {
    json!({"podSelector": selector(labels)})
}

fn block(cidr: &str) -> Value {
    json!({"ipBlock": {"cidr": cidr}})
}

fn tcp(port: u16) -> Value {
    json!({"protocol": "TCP", "port": port})
}
