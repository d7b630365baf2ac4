//! Keeps the Service `default/supervisor` in each guest pointed at the supervisor's API server.

use std::net::IpAddr;

use anyhow::{Context as _, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Service};
use kube::config::Kubeconfig;
use kube_manager::{
    Action, Cluster, Context, Desired, Key, Manager, Watch, WithReason, internal::input::Yaml,
};
use kube_manager_vsphere_api::supervisor::VSphereCluster;
use serde_json::json;

use super::{API_PORT, guest};
pub use crate::options::Options;
use crate::{Provider, capi::Typed, conditions::DISCOVERY};

const SERVICE: (&str, &str) = ("default", "supervisor");
const BALANCER: (&str, &str) = ("kube-system", "kube-apiserver-lb-svc");
const CLUSTER_INFO: (&str, &str) = ("kube-public", "cluster-info");

struct State {
    provider: Provider,
    balancer: Watch<Service>,
    cluster_info: Watch<ConfigMap>,
}

/// Mounts the controller `servicediscovery`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (balancer, cluster_info) =
        (watch_one(provider, BALANCER), watch_one(provider, CLUSTER_INFO));
    let controller = guest::controller(provider, options.workers, DISCOVERY)
        .named("servicediscovery")
        .rerun_on::<Service>(&balancer)
        .rerun_on::<ConfigMap>(&cluster_info)
        .with_state(State { provider: provider.clone(), balancer, cluster_info });
    manager.uses_pool(&provider.pool).add(controller.run(reconcile))
}

fn watch_one<K: Typed>(provider: &Provider, (namespace, name): (&str, &str)) -> Watch<K> {
    provider.home.in_namespace(namespace).watch().field("metadata.name", name)
}

async fn reconcile(object: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let guest = guest::connect(&cx.state().provider, &object).await?;
    let host = supervisor_host(cx.state()).await;
    cx.release_worker();
    publish(&guest, host).await.with_reason("SupervisorHeadlessServiceSetupFailed")?;
    Ok(Action::await_change())
}

async fn publish(guest: &Cluster, host: Result<String>) -> Result<()> {
    let ports = json!([{"protocol": "TCP", "port": API_PORT, "targetPort": API_PORT}]);
    let service = json!({"spec": {"clusterIP": "None", "ports": ports}});
    guest.keep_once(&Desired::of::<Service>(SERVICE, service)).await?;

    let host = host?;
    let ip = host.parse::<IpAddr>().ok();
    let ip =
        ip.with_context(|| format!("the supervisor is at {host:.253}, which is no IP address"))?;
    let ports = json!([{"protocol": "TCP", "port": API_PORT}]);
    let endpoints = json!({"subsets": [{"addresses": [{"ip": ip}], "ports": ports}]});
    guest.keep(&Desired::of::<Endpoints>(SERVICE, endpoints).exact(&["/subsets"])).await?;
    Ok(())
}

async fn supervisor_host(state: &State) -> Result<String> {
    let (balancer, cluster_info) = (Key::from(BALANCER), Key::from(CLUSTER_INFO));
    if let Some(host) = state.balancer.get(&balancer).await?.and_then(balancer_host) {
        return Ok(host);
    }
    let info = state.cluster_info.get(&cluster_info).await?;
    info.and_then(|info| server_host(info.data?.get("kubeconfig")?)).with_context(|| {
        format!(
            "neither Service {balancer} nor ConfigMap {cluster_info} has the supervisor's address"
        )
    })
}

fn balancer_host(service: Service) -> Option<String> {
    let first = service.status?.load_balancer?.ingress?.into_iter().next()?;
    [first.ip, first.hostname].into_iter().flatten().find(|it| !it.is_empty())
}

fn server_host(kubeconfig: &str) -> Option<String> {
    let config = Yaml::KUBECTL.document::<Kubeconfig>(kubeconfig).ok()?;
    let named = |name: &str| config.clusters.iter().find(|it| it.name == name);
    let cluster = named("").or_else(|| {
        let current =
            config.contexts.iter().find(|it| Some(&it.name) == config.current_context.as_ref());
        named(&current?.context.as_ref()?.cluster)
    });
    let server: http::Uri = cluster?.cluster.as_ref()?.server.as_ref()?.trim().parse().ok()?;
    Some(server.host()?.trim_matches(['[', ']']).to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_is_the_unnamed_clusters_or_the_current_contexts() {
        let kubeadm = "\u{feff}clusters:\r\n- cluster: {server: 'https://192.0.2.1:6443'}\r\n  name: ''\r\ncontexts: null\r\ncurrent-context: ''\r\nusers: null\r\n";
        let named = "clusters: [{name: a, cluster: {server: 'https://a'}}, {name: b, cluster: {server: 'https://[2001:db8::1]:443/x'}}]\ncontexts: [{name: c, context: {cluster: b}}]";
        for (kubeconfig, host) in [
            (kubeadm, Some("192.0.2.1")),
            (&format!("{named}\ncurrent-context: c"), Some("2001:db8::1")),
            (named, None),
            ("[", None),
            ("", None),
        ] {
            assert_eq!(server_host(kubeconfig).as_deref(), host, "{kubeconfig}");
        }
    }
}
