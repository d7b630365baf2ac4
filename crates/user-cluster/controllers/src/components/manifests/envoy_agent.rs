//! A proxy on each node that tunnels to the control plane, for the expose strategy `Tunneling`.

use std::net::IpAddr;

use serde_json::json;
use sha1::{Digest, Sha1};

use crate::components::{Component, Input, Inputs, Object, Options, build::*};

const NAME: &str = "envoy-agent";
const ADMIN_PORT: u16 = 9902;
const STATS_PORT: u16 = 8002;
/// Where the seed accepts tunnels.
const PROXY_PORT: u16 = 8088;
const EXTENSIONS: &str = "type.googleapis.com/envoy.extensions";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let Some(ip) = options.tunneling_agent_ip else { return Component::new(NAME) };
    let config = bootstrap(options, ip);
    let objects = [
        config_map(SYSTEM, NAME).with_text("envoy.yaml", config.clone()),
        daemon_set(options, inputs, ip).given(config, |daemon_set, config| {
            // Envoy reads its configuration once, so a change must replace the Pods.
            let checksum = hex::encode(Sha1::digest(config));
            let annotations = json!({"annotations": {"checksum/config": checksum}});
            daemon_set.with(json!({"spec": {"template": {"metadata": annotations}}}))
        }),
    ];
    Component::new(NAME).keep(of_app(NAME, objects))
}

fn daemon_set(options: &Options, inputs: &Inputs, ip: IpAddr) -> Object {
    let given = inputs.cluster.spec.components_override.envoy_agent.as_ref();
    let resources = given.and_then(|it| it.resources.as_ref());
    let image = options.platform_image("network-interface-manager");
    let interface_manager = |name: &str, mode: &str| {
        Container::new(name, image.clone().unwrap_or_default())
            .with(json!({"args": ["-mode", mode, "-if", "envoyagent", "-addr", ip]}))
            .capabilities("all", "NET_ADMIN")
    };
    let mount = json!({
        "name": "config-volume",
        "mountPath": "/etc/envoy/envoy.yaml",
        "subPath": "envoy.yaml",
    });
    let envoy =
        Container::new(NAME, options.image("docker.io/envoyproxy/envoy:distroless-v1.37.0"))
            .args("--config-path /etc/envoy/envoy.yaml --use-dynamic-base-id")
            .with(json!({"volumeMounts": [mount]}))
            .capabilities("all", "CHOWN SETGID SETUID NET_BIND_SERVICE")
            .requests("100m", "64Mi")
            .limits("1", "512Mi");
    Workload::daemon_set(SYSTEM, NAME)
        .selecting(&[("app", NAME), (NAME_LABEL, NAME)])
        .pod_annotations(json!({
            "prometheus.io/scrape": "true",
            "prometheus.io/port": STATS_PORT.to_string(),
            "prometheus.io/path": "/stats/prometheus",
        }))
        .critical()
        .everywhere()
        .pod(json!({"hostNetwork": true}))
        .init_container(interface_manager("create-dummy-interface", "init"))
        .container(envoy.overridden_by(resources))
        .container(interface_manager("assign-address", "probe").overridden_by(resources))
        .config_map_volume("config-volume", NAME)
        .build()
        .given(image, |daemon_set, _| daemon_set)
}

/// The Pods carry this text's checksum. Unless it is the platform's to the byte, layout and all,
/// a switch between the two programs restarts the tunnel on every node.
fn bootstrap(options: &Options, ip: IpAddr) -> Input<String> {
    let mut tunnels =
        tunnel(options, 0, (ip, options.kas_secure_port), ("apiserver-external", 443))?;
    if !options.konnectivity_enabled {
        tunnels += &tunnel(options, 1, (ip, options.openvpn_port()?), ("openvpn-server", 1194))?;
    }
    let host = options.cluster_host()?;
    Ok(format!(
        r#"admin:
  access_log_path: /dev/stdout
  address:
    socket_address:
      protocol: TCP
      address: 127.0.0.1
      port_value: {ADMIN_PORT}
static_resources:
  listeners:
  - name: service_stats
    address:
      socket_address:
        protocol: TCP
        address: 0.0.0.0
        port_value: {STATS_PORT}
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": {EXTENSIONS}.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: service_stats
          route_config:
            name: local_route
            virtual_hosts:
            - name: stats_backend
              domains: ["*"]
              routes:
              - match:
                  prefix: "/stats"
                route:
                  cluster: service_stats
          http_filters:
          - name: envoy.filters.http.router
            "typed_config":
              "@type": "{EXTENSIONS}.filters.http.router.v3.Router"
{tunnels}  clusters:
    - name: proxy_cluster
      connect_timeout: 5s
      type: LOGICAL_DNS
      # This ensures HTTP/2 CONNECT is used for establishing the tunnel.
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": {EXTENSIONS}.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive:
                interval: 30s
                timeout: 5s
      load_assignment:
        cluster_name: proxy_cluster
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address:
                      address: {host}
                      port_value: {PROXY_PORT}
    - name: service_stats
      connect_timeout: 0.1s
      type: STATIC
      load_assignment:
        cluster_name: service_stats
        endpoints:
        - lb_endpoints:
            - endpoint:
                address:
                  socket_address:
                    address: 127.0.0.1
                    port_value: {ADMIN_PORT}
"#
    ))
}

/// A listener on the node that leads to a Service of the control plane.
fn tunnel(
    options: &Options,
    index: usize,
    (ip, port): (IpAddr, u16),
    (service, service_port): (&str, u16),
) -> Input<String> {
    if port == STATS_PORT {
        return Err(format!("the tunnel to {service} cannot use Envoy's own port {port}"));
    }
    let service = options.seed_service(service);
    Ok(format!(
        r#"  - name: listener_{index}
    address:
      socket_address:
        protocol: TCP
        address: {ip}
        port_value: {port}
    filter_chains:
    - filters:
      - name: tcp
        typed_config:
          "@type": {EXTENSIONS}.filters.network.tcp_proxy.v3.TcpProxy
          stat_prefix: tcp_stats
          cluster: "proxy_cluster"
          tunneling_config:
            hostname: {service}:{service_port}
"#
    ))
}
