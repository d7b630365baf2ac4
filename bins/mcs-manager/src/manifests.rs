//! The command `manifests`, which writes `deploy/mcs-manager`.

use anyhow::Result;
use kube_manager::{
    flags::Syntax,
    manifests::{Account, Base, Callers, Request, Rights, Workload, nowhere},
};
use kube_manager_mcs_api as api;
use serde_json::json;

use crate::{
    GRACE_PERIOD,
    clusters::{Clusters, TOKEN_WAIT},
    halves,
    settings::Settings,
};

const NAME: &str = "mcs-manager";
const SYSTEM: &str = "fleet-system";
/// The user makes it.
const HUB_SECRET: &str = "mcs-manager-hub";
const TOKEN: (&str, &str) = ("CONFIG_PATH", "/var/run/hub/token");

pub(crate) async fn bases(request: &Request) -> Result<Vec<Base>> {
    const EAST: &str = "fleet-member-east";
    let (namespace, on_hub) = match request.base.as_deref() {
        Some("hub") => (SYSTEM, request.namespace_or(EAST)),
        _ => (request.namespace_or(SYSTEM), EAST),
    };
    let moved =
        ["fleet-system", "leader-election"].map(|it| format!("--{it}-namespace={namespace}"));
    let mut usual = vec!["--enable-v1alpha1-apis=false", "--enable-v1beta1-apis=true"];
    usual.extend(moved.iter().filter(|_| namespace != SYSTEM).map(String::as_str));
    let arguments = request.arguments(&usual);
    let variables = [TOKEN, ("HUB_SERVER_URL", "unknown"), ("MEMBER_CLUSTER_NAME", "unknown")];
    let mut settings: Settings = Request::settings(Syntax::Go, &arguments, &variables);

    // The rights allow either version of the hub's API.
    (settings.enable_v1alpha1_apis, settings.enable_v1beta1_apis) = (Some(true), Some(true));
    let clusters =
        Clusters { hub: nowhere().await?.in_namespace(on_hub), member: nowhere().await? };
    let halves = [halves::hub(&settings, &clusters), halves::member(&settings, &clusters.member)];
    let rbac = |account: &Account, cluster| {
        anyhow::Ok(account.with(&Rights::of(&halves, cluster, namespace)?, [NAME; 3]))
    };

    let workload = workload(request, namespace, &settings).arguments(&arguments);
    let member = Base::at("")
        .data(namespace, &api::member::crds())
        .file("member-rbac.yaml", rbac(&workload.account, &clusters.member)?)
        .file("deployment.yaml", request.deployment(&workload));
    let hub = Base::at("hub")
        .for_any_namespace(on_hub)
        .data(on_hub, &api::hub::crds())
        .file("rbac.yaml", rbac(&Account::new(on_hub, NAME), &clusters.hub)?);
    Ok(vec![member, hub])
}

fn workload(request: &Request, namespace: &str, settings: &Settings) -> Workload {
    let key = |key, is_optional: bool| json!({"secretKeyRef": {"name": HUB_SECRET, "key": key, "optional": is_optional.then_some(true)}});
    let token = json!({"secretName": HUB_SECRET, "items": [{"key": "token", "path": "token"}]});
    (request.workload(Account::new(namespace, NAME), NAME))
        .replicas(2)
        .pod(&Request::file_group())
        .variables(&[TOKEN])
        .variable_from("MEMBER_CLUSTER_NAME", &key("member", false))
        .variable_from("HUB_SERVER_URL", &key("url", false))
        .variable_from("HUB_CERTIFICATE_AUTHORITY", &key("authority", true))
        .variable_from("HUB_KUBE_HEADER", &key("headers", true))
        .port("hub-metrics", &settings.hub_metrics_bind_address, Callers::Scrapers)
        .port("hub-health", &settings.hub_health_probe_bind_address, Callers::Kubelet)
        .port("member-metrics", &settings.metrics_bind_address, Callers::Scrapers)
        .port("member-health", &settings.health_probe_bind_address, Callers::Kubelet)
        .probes("hub-health")
        // The listeners open once the token file is there.
        .starts_within(TOKEN_WAIT * 4 / 3)
        .stops_within(GRACE_PERIOD)
        .resources("10m", "32Mi", "256Mi")
        .mount("hub-token", "/var/run/hub", json!({"secret": token}))
}
