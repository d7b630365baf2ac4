//! Firewall rules and NetworkPolicies. One that must not exist has no fields.

use std::net::SocketAddrV4;

use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::ResourceExt;
use kube_manager::Desired;
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use crate::{
    Settings,
    cidr::Cidr,
    kinds, names,
    order::{Order, POSTGRES_PORT, Role},
};

const ETCD_PORT: u16 = 2379;

/// The rules that let clients and the peer reach `port`. Without a port there are none.
pub(super) fn ingress_rules(order: &Order, settings: &Settings, port: Option<i32>) -> [Desired; 2] {
    let admit = |port: i32, ranges: &[Cidr]| {
        let from: Vec<_> = Cidr::or_nobody(ranges).iter().map(|it| json!({"cidr": it})).collect();
        json!({"ingress": [{"ports": tcp(port), "from": from}]})
    };
    let peers = &settings.standby_clusters_source_ranges;
    let for_peers = port.filter(|_| order.role != Role::Alone).map(|port| admit(port, peers));
    [
        rule(&order.rules, port.map(|port| admit(port, &order.access))),
        rule(&names::standby_ingress(&order.rules), for_peers),
    ]
}

pub(super) fn egress_rule(order: &Order) -> Desired {
    let spec = order.role.peer_socket().map(|peer| {
        json!({"egress": [{"ports": tcp(peer.port().into()), "to": [{"cidr": host(peer)}]}]})
    });
    rule(&names::standby_egress(&order.rules), spec)
}

/// The rules that it had while an older database had its name.
pub(super) fn former_rules(order: &Order) -> Vec<Desired> {
    let former = Some(names::qualified(&order.name, &order.uid)).filter(|it| *it != order.rules);
    former.iter().flat_map(|stem| names::rules(stem)).map(|name| rule(&name, None)).collect()
}

fn rule(name: &str, spec: Option<Value>) -> Desired {
    let spec = spec.map(|spec| json!({"ingress": spec["ingress"], "egress": spec["egress"]}));
    let body = spec.map(|spec| json!({"spec": spec}));
    Desired::new(kinds::firewall_rule(), (names::FIREWALL_NAMESPACE, name), body.into())
        .exact(&["/spec/ingress", "/spec/egress"])
}

pub(super) fn policy(order: &Order, settings: &Settings) -> Desired {
    let key = order.inside(&names::network_policy(&order.name));
    if !settings.enable_netpol {
        return Desired::of::<NetworkPolicy>(key, Value::Null);
    }
    let mut labels = order.id_labels();
    labels.insert("application", "spilo");
    let pods = json!({"matchLabels": labels});
    let to = |cidr: &str, port: u16| json!({"to": [{"ipBlock": {"cidr": cidr}}], "ports": tcp(port.into())});
    let mut egress = vec![
        json!({"to": [{"podSelector": pods}]}),
        json!({"to": [{
            "namespaceSelector": {"matchLabels": {"gardener.cloud/purpose": "kube-system"}},
            "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
        }]}),
    ];
    egress.extend(settings.etcd_host.as_deref().map(|host| to("0.0.0.0/0", etcd_port(host))));
    egress.push(to("0.0.0.0/0", 443));
    if let Role::Standby { peer, .. } = order.role {
        egress.push(to(&host(peer), peer.port()));
    }
    let body = json!({"spec": {"podSelector": pods, "policyTypes": ["Egress"], "egress": egress}});
    Desired::of::<NetworkPolicy>(key, body).exact(&["/spec"])
}

/// Patroni asks for no credentials, so other databases' pods reach only PostgreSQL's port.
///
/// Policies add up. Where the `present` ones limit ingress already, ours would loosen them.
pub(super) fn patroni_policy(
    order: &Order,
    settings: &Settings,
    present: &[NetworkPolicy],
) -> Desired {
    let others = present.iter().filter(|it| it.name_any() != names::PATRONI);
    let mut types = others.filter_map(|it| it.spec.as_ref()?.policy_types.as_ref()).flatten();
    let wanted = settings.enable_patroni_netpol && !types.any(|it| it == "Ingress");
    let no_database =
        json!({"key": keys::MANAGED_BY_LABEL, "operator": "NotIn", "values": [keys::MANAGER]});
    let body = json!({"spec": {
        "podSelector": {"matchLabels": {"application": "spilo"}},
        "policyTypes": ["Ingress"],
        "ingress": [
            {"ports": tcp(POSTGRES_PORT.into())},
            {"from": [{"podSelector": {}}, {"namespaceSelector": {"matchExpressions": [no_database]}}]},
        ],
    }});
    Desired::of::<NetworkPolicy>(order.inside(names::PATRONI), wanted.then_some(body).into())
        .exact(&["/spec"])
}

fn etcd_port(host: &str) -> u16 {
    let port = host.rsplit_once(':').and_then(|(_, port)| port.trim_end_matches('/').parse().ok());
    port.filter(|port| *port != 0).unwrap_or(ETCD_PORT)
}

fn host(peer: SocketAddrV4) -> String {
    format!("{}/32", peer.ip())
}

fn tcp(port: i32) -> Value {
    json!([{"protocol": "TCP", "port": port}])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn etcds_port_comes_from_its_host() {
        let hosts = ["etcd:12379", "etcd", "[::1]:7", "[::1]", "http://etcd:7/", "http://etcd"];
        assert_eq!(hosts.map(etcd_port), [12379, 2379, 7, 2379, 7, 2379]);
    }
}
