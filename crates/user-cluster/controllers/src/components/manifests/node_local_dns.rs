//! A DNS cache on each node. It stays when switched off, since kubelets may still point at it.

use std::net::IpAddr;

use serde_json::json;

use crate::components::{Component, Object, Options, build::*};

const NAME: &str = "node-local-dns";
/// The link-local address on which the cache listens.
pub(super) const ADDRESS: &str = "169.254.20.10";
const LABELS: Labels<'_> = &[
    ("addonmanager.kubernetes.io/mode", "Reconcile"),
    ("kubernetes.io/cluster-service", "true"),
    ("app", NAME),
    (NAME_LABEL, NAME),
];

pub(super) fn component(options: &Options) -> Component {
    let objects = [
        service_account(SYSTEM, NAME).labels(&LABELS[..2]),
        config_map(SYSTEM, NAME)
            .labels(&LABELS[..1])
            .with_text("Corefile", options.dns_address().map(corefile)),
        daemon_set(options).labels(LABELS),
    ];
    Component::new(NAME).keep_if(options.node_local_dns_cache, objects)
}

fn corefile(cluster_dns: IpAddr) -> String {
    let block = |zone: &str, cache: &str, upstream: &str, more: &str| {
        format!(
            "\
{zone}:53 {{
    errors
    {cache}
    reload
    loop
    bind {ADDRESS}
    forward . {upstream}
    prometheus :9253{more}
}}
"
        )
    };
    let cluster = format!("{cluster_dns} {{\n        force_tcp\n    }}");
    let cache = "cache {\n        success 9984 30\n        denial 9984 5\n    }";
    let blocks = [
        block("cluster.local", cache, &cluster, &format!("\n    health {ADDRESS}:8080")),
        block("in-addr.arpa", "cache 30", &cluster, ""),
        block("ip6.arpa", "cache 30", &cluster, ""),
        block(".", "cache 30", "/etc/resolv.conf", ""),
    ];
    blocks.concat()
}

fn daemon_set(options: &Options) -> Object {
    let ports = [("dns-tcp", 53, "TCP"), ("dns", 53, "UDP"), ("metrics", 9253, "TCP")];
    let ports = ports.map(|(name, port, protocol)| {
        json!({"name": name, "containerPort": port, "hostPort": port, "protocol": protocol})
    });
    let image = options.image("registry.k8s.io/dns/k8s-dns-node-cache:1.25.0");
    let container = Container::new("node-cache", image)
        .arg("-localip")
        .arg(ADDRESS)
        .args("-conf /etc/Corefile")
        .with(json!({"ports": ports}))
        .mount("xtables-lock", "/run/xtables.lock")
        .mount("config-volume", "/etc/coredns")
        .mount("kube-dns-config", "/etc/kube-dns")
        .liveness(Probe::http("/health", 8080).host(ADDRESS).delay(60).timeout(5))
        .security(json!({"privileged": true}));
    let lock = json!({"path": "/run/xtables.lock", "type": "FileOrCreate"});
    let config = json!({"name": NAME, "items": [{"key": "Corefile", "path": "Corefile.base"}]});
    Workload::daemon_set(SYSTEM, NAME)
        .selecting(LABELS)
        .account(NAME)
        .critical()
        .everywhere()
        .rolling(json!({"maxUnavailable": "10%"}))
        .pod(json!({
            "hostNetwork": true,
            "dnsPolicy": "Default",
            "terminationGracePeriodSeconds": 0,
        }))
        .container(container)
        .volume("xtables-lock", json!({"hostPath": lock}))
        .volume("config-volume", json!({"configMap": config}))
        .volume("kube-dns-config", json!({"configMap": {"name": "kube-dns", "optional": true}}))
        .build()
}
