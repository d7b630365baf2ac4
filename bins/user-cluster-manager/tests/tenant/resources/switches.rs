use anyhow::Result;
use k8s_openapi::api::{
    admissionregistration::v1::MutatingWebhookConfiguration,
    apps::v1::{DaemonSet, Deployment},
    core::v1::{ConfigMap, Namespace, Secret, ServiceAccount},
};
use kube_manager_testkit::Objects;
use kube_manager_user_cluster_api::seed::{Cluster, HEALTH_DOWN, HEALTH_PROVISIONING, HEALTH_UP};
use serde_json::{Value, json};

use super::{EVERYTHING, GATEWAY, created, having, until_all};
use crate::tenant::{NAME, Tenant, fresh_scenario};

const MONITORING: &str = "mla-system/mla-monitoring-agent";
const IGNORE: &str = "admission.gatekeeper.sh/ignore";

/// Waits for our keys to be exactly these, beside one that is another's.
async fn until_health(tenant: &Tenant, mut health: Value) -> Result<()> {
    health["apiserver"] = HEALTH_UP.into();
    tenant
        .seed
        .until::<Cluster>(NAME, |it| it["status"]["extendedHealth"] == health)
        .await
        .map(drop)
}

#[test]
fn components_come_and_go_with_their_switches_and_health_follows_them() -> Result<()> {
    fresh_scenario(async |tenant| {
        let (seed, user) = (&tenant.seed, &tenant.user);
        seed.set_status::<Cluster>(NAME, json!({"extendedHealth": {"apiserver": HEALTH_UP}}))
            .await?;

        // A Gatekeeper that the tenant installed is not ours to remove.
        let theirs = json!({"metadata": {"labels": {IGNORE: "no-self-managing"}}});
        user.create::<Namespace>("gatekeeper-system", theirs).await?;
        let account = "gatekeeper-system/gatekeeper-admin";
        user.create::<ServiceAccount>(account, json!({})).await?;
        let (audit, manager) = (user.audit(), tenant.start_ready(&[]).await?);
        assert!(user.read::<ServiceAccount>(account).await?.is_object());
        assert!(user.read::<Namespace>("mla-system").await?.is_null());
        until_health(tenant, json!({})).await?;
        only_the_dashboard_follows_the_cluster(tenant, &created(tenant, &audit).await?).await?;
        manager.stop().await?;

        let manager = tenant.start_ready(EVERYTHING).await?;
        let mut optional = having(&created(tenant, &audit).await?, &["gatekeeper", "mla"], 35);
        optional.push("/api/v1/namespaces/gatekeeper-system".into());
        health_follows_the_workloads(tenant).await?;
        scrape_jobs_follow_their_config_maps(tenant).await?;
        manager.wait_for_log("key b of ConfigMap mla-system/monitoring-scraping-a").await?;
        user.create::<Secret>("mla-system/promtail", json!({})).await?;
        user.until::<Secret>("mla-system/promtail", Value::is_null).await?;
        manager.stop().await?;

        let manager =
            tenant.start_ready(&["-opa-integration", "-user-cluster-logging", GATEWAY]).await?;
        until_all(tenant, &having(&optional, &["monitoring-agent"], 6), false).await?;
        until_all(tenant, &having(&optional, &["logging-agent"], 6), true).await?;
        let mutation = "gatekeeper-mutating-webhook-configuration";
        assert!(user.read::<MutatingWebhookConfiguration>(mutation).await?.is_null());
        let left = json!({"gatekeeperController": HEALTH_UP, "gatekeeperAudit": HEALTH_DOWN, "logging": HEALTH_UP});
        until_health(tenant, left).await?;
        manager.stop().await?;

        let _manager = tenant.start_ready(&[]).await?;
        until_all(tenant, &optional, false).await?;
        until_health(tenant, json!({})).await?;
        assert_eq!(
            user.read::<Namespace>("kube-system").await?["metadata"]["labels"][IGNORE],
            "true"
        );
        assert!(user.read::<DaemonSet>("kube-system/node-local-dns").await?.is_object());
        tenant.assert_settles().await
    })
}

async fn only_the_dashboard_follows_the_cluster(tenant: &Tenant, all: &[String]) -> Result<()> {
    let (seed, user) = (&tenant.seed, &tenant.user);
    let switch = async |on: bool| {
        let spec =
            json!({"kubernetesDashboard": {"enabled": on}, "enableOperatingSystemManager": on});
        seed.patch::<Cluster>(NAME, json!({"spec": spec})).await
    };
    let objects = having(all, &["dashboard"], 10);
    let osm = having(all, &["operating-system-manager", "operatingsystem", "getter-token"], 17);

    switch(false).await?;
    until_all(tenant, &objects, false).await?;
    until_all(tenant, &osm, true).await?;

    // What the namespace controller would do, now that the namespace is empty.
    let (namespaces, name) = user.at::<Namespace>("kubernetes-dashboard");
    let mut emptied = namespaces.get(name).await?;
    emptied.data["spec"]["finalizers"] = json!([]);
    namespaces.replace_subresource("finalize", name, &Default::default(), &emptied).await?;
    switch(true).await?;
    until_all(tenant, &objects, true).await
}

async fn health_follows_the_workloads(tenant: &Tenant) -> Result<()> {
    let user = &tenant.user;
    let expect = async |controller: &str, monitoring: &str, logging: &str| {
        let health = json!({
            "gatekeeperController": controller,
            "gatekeeperAudit": HEALTH_DOWN,
            "monitoring": monitoring,
            "logging": logging,
        });
        until_health(tenant, health).await
    };
    let pods = |all: u32, ready: u32| json!({"replicas": all, "updatedReplicas": all, "readyReplicas": ready});
    let nodes = |ready: u32| json!({"desiredNumberScheduled": 3, "numberReady": ready});
    let logging = "mla-system/mla-logging-agent";
    expect(HEALTH_DOWN, HEALTH_DOWN, HEALTH_DOWN).await?;

    user.set_status::<Deployment>("gatekeeper-system/gatekeeper-controller-manager", pods(1, 1))
        .await?;
    user.set_status::<Deployment>(MONITORING, pods(2, 1)).await?;
    user.set_status::<DaemonSet>(logging, nodes(2)).await?;
    expect(HEALTH_UP, HEALTH_PROVISIONING, HEALTH_PROVISIONING).await?;

    user.set_status::<Deployment>(MONITORING, pods(2, 2)).await?;
    user.set_status::<DaemonSet>(logging, nodes(3)).await?;
    expect(HEALTH_UP, HEALTH_UP, HEALTH_UP).await
}

async fn scrape_jobs_follow_their_config_maps(tenant: &Tenant) -> Result<()> {
    let user = &tenant.user;
    let until_jobs = async |expected: &[&str]| {
        let has_them = |map: &Value| {
            let lines = map["data"]["agent.yaml"].as_str().unwrap().lines();
            lines
                .filter_map(|line| line.split("job_name: own-").nth(1))
                .eq(expected.iter().copied())
        };
        user.until::<ConfigMap>(MONITORING, has_them).await.map(drop)
    };
    for (name, data) in [
        ("other", json!({"a": "- job_name: own-0"})),
        ("monitoring-scraping-b", json!({"a": "- job_name: own-3"})),
        (
            "monitoring-scraping-a",
            json!({"c": "- job_name: own-2", "b": "[", "a": "- job_name: own-1"}),
        ),
    ] {
        user.create::<ConfigMap>(&format!("mla-system/{name}"), json!({"data": data})).await?;
    }
    until_jobs(&["1", "2", "3"]).await?;
    user.delete::<ConfigMap>("mla-system/monitoring-scraping-b").await?;
    until_jobs(&["1", "2"]).await
}

#[test]
fn a_tenants_own_dashboard_and_namespace_of_our_names_stay() -> Result<()> {
    fresh_scenario(async |tenant| {
        let (user, secret) = (&tenant.user, "kubernetes-dashboard/kubernetes-dashboard-csrf");
        let off = json!({"spec": {"kubernetesDashboard": {"enabled": false}}});
        tenant.seed.patch::<Cluster>(NAME, off).await?;
        for name in ["kubernetes-dashboard", "mla-system"] {
            user.create::<Namespace>(name, json!({})).await?;
        }
        user.create::<Secret>(secret, json!({})).await?;
        let audit = user.audit();

        let _manager = tenant.start_ready(&[]).await?;

        let writes = audit.writes(&tenant.on_user).await?;
        assert!(writes.iter().all(|it| it.verb != "delete"), "{writes:?}");
        Ok(())
    })
}
