//! The cluster's DNS.

use serde_json::json;

use crate::components::{Component, Inputs, Object, Options, build::*, options::minor_version};

const NAME: &str = "coredns";
const APP: Labels<'_> = &[("app", NAME)];

const COREFILE: &str = "\
.:53 {
    errors
    health
    kubernetes cluster.local in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
    }
    prometheus :9153
    forward . /etc/resolv.conf
    cache 30
    loop
    reload
    loadbalance
}
";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let rules = [
        rule("discovery.k8s.io", "endpointslices", "list watch"),
        rule(CORE, "endpoints services pods namespaces", "list watch"),
    ];
    Component::new(NAME)
        .keep(grant(CLUSTER, "system:coredns", Subject::Account(SYSTEM, NAME), rules))
        .keep([
            service_account(SYSTEM, NAME),
            disruption_budget(SYSTEM, NAME, APP),
            config_map(SYSTEM, NAME).app("kube-dns").with_text("Corefile", Ok(COREFILE.into())),
            dns_service(options),
            deployment(options, inputs),
        ])
        // The Go manager creates this one where it means CoreDNS's.
        .remove([disruption_budget(SYSTEM, "gatekeeper-controller-manager", &[])])
}

fn dns_service(options: &Options) -> Object {
    let ports = json!([
        {"name": "dns-tcp", "port": 53, "targetPort": 53, "protocol": "TCP"},
        {"name": "dns", "port": 53, "targetPort": 53, "protocol": "UDP"},
    ]);
    service(SYSTEM, "kube-dns", APP, ports)
        .labels(&[("kubernetes.io/cluster-service", "true"), (NAME_LABEL, "KubeDNS")])
        .app(NAME)
        .given(options.dns_address(), |service, ip| {
            service.with(json!({"spec": {"clusterIP": ip}}))
        })
}

fn deployment(options: &Options, inputs: &Inputs) -> Object {
    let tag = match minor_version(&options.version) {
        Some(23 | 24) => "v1.8.6",
        Some(25 | 26) => "v1.9.3",
        _ => "v1.10.1",
    };
    let image = options.image(&format!("registry.k8s.io/coredns/coredns:{tag}"));
    let container = Container::new(NAME, image)
        .args("-conf /etc/coredns/Corefile")
        .named_port("dns-tcp", 53, "TCP")
        .named_port("dns", 53, "UDP")
        .named_port("metrics", 9153, "TCP")
        .mount_read_only("config-volume", "/etc/coredns")
        .mount("tmp", "/tmp")
        .liveness(Probe::http("/health", 8080).delay(60).timeout(5).failures(5))
        .readiness(Probe::http("/health", 8080))
        .locked()
        .capabilities("NET_BIND_SERVICE")
        .requests("50m", "32Mi")
        .limits("100m", "64Mi");
    let replicas = inputs.cluster.spec.cluster_network.core_dns_replicas.unwrap_or(2);
    Workload::deployment(SYSTEM, NAME, replicas)
        .selecting(&[("app", NAME), (NAME_LABEL, "kube-dns")])
        .account(NAME)
        .critical()
        .spread()
        .pod(json!({"dnsPolicy": "Default"}))
        .container(container)
        .config_map_volume("config-volume", NAME)
        .scratch_volume("tmp")
        .build()
}
