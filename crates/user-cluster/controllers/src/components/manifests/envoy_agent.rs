//! A proxy on each node that tunnels to the control plane, for the expose strategy `Tunneling`.

use std::net::IpAddr;

use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::components::{
    Component, Input, Object, Options, build::*, options::PLATFORM_RELEASE, yaml,
};

const NAME: &str = "envoy-agent";
const ADMIN_PORT: u16 = 9902;
const STATS_PORT: u16 = 8002;
/// Where the seed accepts tunnels.
const PROXY_PORT: u16 = 8088;
const EXTENSIONS: &str = "type.googleapis.com/envoy.extensions";

pub(super) fn component(options: &Options) -> Component {
    let Some(ip) = options.tunneling_agent_ip else { return Component::new(NAME) };
    let config = bootstrap(options, ip);
    Component::new(NAME).keep([
        config_map(SYSTEM, NAME).app(NAME).with_text("envoy.yaml", config.clone()),
        daemon_set(options, ip).given(config, |daemon_set, config| {
            // Envoy reads its configuration once, so a change must replace the Pods.
            let checksum = hex::encode(Sha1::digest(config));
            let annotations = json!({"annotations": {"checksum/config": checksum}});
            daemon_set.with(json!({"spec": {"template": {"metadata": annotations}}}))
        }),
    ])
}

fn bootstrap(options: &Options, ip: IpAddr) -> Input<String> {
    let mut tunnels = vec![(options.kas_secure_port, "apiserver-external", 443)];
    if !options.konnectivity_enabled {
        tunnels.push((options.openvpn_port()?, "openvpn-server", 1194));
    }
    let mut listeners = vec![stats_listener()];
    for (index, (port, service, service_port)) in tunnels.into_iter().enumerate() {
        if port == STATS_PORT {
            return Err(format!("the tunnel to {service} cannot use Envoy's own port {port}"));
        }
        let hostname = format!("{}:{service_port}", options.seed_service(service));
        let proxy = json!({"name": "envoy.filters.network.tcp_proxy", "typed_config": {
            "@type": format!("{EXTENSIONS}.filters.network.tcp_proxy.v3.TcpProxy"),
            "stat_prefix": "tcp_stats",
            "cluster": "proxy_cluster",
            "tunneling_config": {"hostname": hostname},
        }});
        listeners.push(listener(&format!("listener_{index}"), &ip.to_string(), port, proxy));
    }

    let stats = cluster("service_stats", "STATIC", "0.1s", address("127.0.0.1", ADMIN_PORT));
    let seed = address(&options.cluster_host()?, PROXY_PORT);
    let mut proxy = cluster("proxy_cluster", "LOGICAL_DNS", "5s", seed);
    proxy["typed_extension_protocol_options"] = json!({
        "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": {
            "@type": format!("{EXTENSIONS}.upstreams.http.v3.HttpProtocolOptions"),
            "explicit_http_config": {"http2_protocol_options": {
                "connection_keepalive": {"interval": "30s", "timeout": "5s"},
            }},
        },
    });
    yaml::text(&json!({
        "admin": {"access_log_path": "/dev/stdout", "address": address("127.0.0.1", ADMIN_PORT)},
        "static_resources": {"listeners": listeners, "clusters": [stats, proxy]},
    }))
}

/// Shows the statistics of the admin interface, and nothing else of it.
fn stats_listener() -> Value {
    let manager = "filters.network.http_connection_manager";
    let route = json!({"match": {"prefix": "/stats"}, "route": {"cluster": "service_stats"}});
    let filter = json!({"name": format!("envoy.{manager}"), "typed_config": {
        "@type": format!("{EXTENSIONS}.{manager}.v3.HttpConnectionManager"),
        "stat_prefix": "service_stats",
        "route_config": {"virtual_hosts": [{"name": "stats", "domains": ["*"], "routes": [route]}]},
        "http_filters": [{
            "name": "envoy.filters.http.router",
            "typed_config": {"@type": format!("{EXTENSIONS}.filters.http.router.v3.Router")},
        }],
    }});
    listener("service_stats", "0.0.0.0", STATS_PORT, filter)
}

fn listener(name: &str, host: &str, port: u16, filter: Value) -> Value {
    json!({"name": name, "address": address(host, port), "filter_chains": [{"filters": [filter]}]})
}

fn cluster(name: &str, discovery: &str, connect_timeout: &str, address: Value) -> Value {
    json!({
        "name": name,
        "type": discovery,
        "connect_timeout": connect_timeout,
        "load_assignment": {
            "cluster_name": name,
            "endpoints": [{"lb_endpoints": [{"endpoint": {"address": address}}]}],
        },
    })
}

fn address(host: &str, port: u16) -> Value {
    json!({"socket_address": {"address": host, "port_value": port}})
}

fn daemon_set(options: &Options, ip: IpAddr) -> Object {
    let interface_manager = |name: &str, mode: &str| {
        let program = "network-interface-manager";
        let image = options.image(&format!("quay.io/kubermatic/{program}:{PLATFORM_RELEASE}"));
        Container::new(name, image)
            .with(json!({"command": [program, "-mode", mode, "-if", "envoyagent", "-addr", ip]}))
            .capabilities("NET_ADMIN")
    };
    let mount = json!({
        "name": "config-volume",
        "mountPath": "/etc/envoy/envoy.yaml",
        "subPath": "envoy.yaml",
    });
    let envoy = Container::new(NAME, options.image("docker.io/envoyproxy/envoy:v1.26.1"))
        .args("--config-path etc/envoy/envoy.yaml --use-dynamic-base-id")
        .with(json!({"volumeMounts": [mount]}))
        .capabilities("CHOWN SETGID SETUID NET_BIND_SERVICE")
        .requests("100m", "64Mi")
        .limits("1", "512Mi");
    Workload::daemon_set(SYSTEM, NAME)
        .selecting(&[("app", NAME), (NAME_LABEL, NAME)])
        .spec(json!({"template": {"metadata": {"annotations": {
            "prometheus.io/scrape": "true",
            "prometheus.io/port": STATS_PORT.to_string(),
            "prometheus.io/path": "/stats/prometheus",
        }}}}))
        .critical()
        .everywhere()
        .pod(json!({"hostNetwork": true}))
        .init_container(interface_manager("create-dummy-interface", "init"))
        .container(envoy)
        .container(interface_manager("assign-address", "probe"))
        .config_map_volume("config-volume", NAME)
        .build()
}
