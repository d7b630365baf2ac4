//! Keeps the Service `default/supervisor` in each guest pointed at the supervisor's API server.

use std::net::IpAddr;

use anyhow::{Context as _, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Endpoints, Service};
use kube::config::Kubeconfig;
use kube_manager::{Action, Context, Key, Manager, Watch};
use kube_manager_vsphere_api::supervisor::VSphereCluster;
use serde_json::{from_value, json};

use super::{
    API_PORT, blank, get_or_create,
    guest::{Visit, Visits},
};
use crate::{Provider, capi::Typed, options::options};

const CONDITION: (&str, &str) = ("ServiceDiscoveryReady", "SupervisorHeadlessServiceSetupFailed");
const BALANCER: (&str, &str) = ("kube-system", "kube-apiserver-lb-svc");
const CLUSTER_INFO: (&str, &str) = ("kube-public", "cluster-info");

options! {
    /// How many clusters are worked on at once.
    workers
}

struct State {
    visits: Visits,
    balancer: Watch<Service>,
    cluster_info: Watch<ConfigMap>,
}

/// Mounts the controller `servicediscovery`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let (balancer, cluster_info) =
        (watch_one(provider, BALANCER), watch_one(provider, CLUSTER_INFO));
    let visits = Visits::new(provider, options.workers);
    let controller = visits
        .controller("servicediscovery")
        .rerun_on::<Service>(&balancer)
        .rerun_on::<ConfigMap>(&cluster_info)
        .with_state(State { visits, balancer, cluster_info });
    manager.uses_pool(&provider.pool).add(controller.run(reconcile))
}

fn watch_one<K: Typed>(provider: &Provider, (namespace, name): (&str, &str)) -> Watch<K> {
    provider.home.in_namespace(namespace).watch().field("metadata.name", name)
}

async fn reconcile(object: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let state = cx.state();
    state.visits.visit(Key::of(&object), CONDITION, |visit| publish(state, visit)).await
}

async fn publish(state: &State, visit: Visit<'_>) -> Result<()> {
    let host = supervisor_host(state).await;
    let (guest, key) = (visit.enter(), Key::new("default", "supervisor"));
    let service = get_or_create(&guest, &key, |service: &mut Service| {
        let ports = json!([{"protocol": "TCP", "port": API_PORT, "targetPort": API_PORT}]);
        service.spec = from_value(json!({"clusterIP": "None", "ports": ports}))?;
        Ok(())
    });
    service.await?;

    let host = host?;
    let ip = host.parse::<IpAddr>().ok();
    let ip =
        ip.with_context(|| format!("the supervisor is at {host:.253}, which is no IP address"))?;
    let subset =
        json!({"addresses": [{"ip": ip}], "ports": [{"protocol": "TCP", "port": API_PORT}]});
    let (initial, subsets) = (blank::<Endpoints>(&key), Some(vec![from_value(subset)?]));
    guest.ensure(&initial, |endpoints| endpoints.subsets.clone_from(&subsets)).await?;
    Ok(())
}

async fn supervisor_host(state: &State) -> Result<String> {
    let (balancer, cluster_info) =
        (Key::new(BALANCER.0, BALANCER.1), Key::new(CLUSTER_INFO.0, CLUSTER_INFO.1));
    if let Some(host) = state.balancer.get(balancer.clone()).await?.and_then(balancer_host) {
        return Ok(host);
    }
    let info = state.cluster_info.get(cluster_info.clone()).await?;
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
    let config = Kubeconfig::from_yaml(kubeconfig.trim_start_matches('\u{feff}')).ok()?;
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
