//! The cluster's DNS.

use serde_json::json;

use crate::components::{Component, Input, Inputs, Object, Options, build::*};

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
        rule(DISCOVERY, "endpointslices", "list watch"),
        rule(CORE, "endpoints services pods namespaces", "list watch"),
    ];
    // A budget that selected a single Pod would block every drain of its node.
    let protected = if replicas(inputs) == Ok(1) { &[] } else { APP };
    Component::new(NAME)
        .keep(grant(CLUSTER, "system:coredns", Subject::Account(SYSTEM, NAME), rules))
        .keep([
            service_account(SYSTEM, NAME),
            disruption_budget(SYSTEM, NAME, protected),
            config_map(SYSTEM, NAME).app("kube-dns").with_text("Corefile", Ok(COREFILE.into())),
            dns_service(options),
            deployment(options, inputs),
        ])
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
    let image = options.image("registry.k8s.io/coredns/coredns:v1.10.1");
    let given = inputs.cluster.spec.components_override.core_dns.as_ref();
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
        .capabilities("all", "NET_BIND_SERVICE")
        .requests("50m", "32Mi")
        .limits("100m", "64Mi")
        .overridden_by(given.and_then(|it| it.resources.as_ref()));
    let config = json!({"name": NAME, "items": [{"key": "Corefile", "path": "Corefile"}]});
    Workload::deployment(SYSTEM, NAME, 2)
        .selecting(&[("app", NAME), (NAME_LABEL, "kube-dns")])
        .account(NAME)
        .critical()
        .spread(HOST_LABEL, Some(10))
        .evictable("tmp")
        .pod(json!({"dnsPolicy": "Default"}))
        .pod(given.map_or(json!({}), |it| json!({"tolerations": it.tolerations})))
        .container(container)
        .scratch_volume("tmp")
        .volume("config-volume", json!({"configMap": config}))
        .build()
        .app(NAME)
        .given(replicas(inputs), |it, replicas| it.with(json!({"spec": {"replicas": replicas}})))
}

fn replicas(inputs: &Inputs) -> Input<i32> {
    let spec = &inputs.cluster.spec;
    let given = spec.components_override.core_dns.as_ref().and_then(|it| it.replicas);
    match (given, spec.cluster_network.core_dns_replicas) {
        (Some(one), Some(other)) if one != other => Err(format!(
            "the Cluster's componentsOverride.coreDNS.replicas is {one}, but its \
             clusterNetwork.coreDNSReplicas is {other}; remove one"
        )),
        (one, other) => Ok(one.or(other).unwrap_or(2)),
    }
}
