//! Two replicas of the operator, between two real API servers.

use std::{path::Path, process::Command};

use allowances::Allowance;
use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{Namespace, ResourceQuota};
use kube::CustomResourceExt;
use kube_manager_testkit::{
    ControlPlane, Objects, Process, User, eventually, free_port, http_get, metric,
};
use serde_json::{Value, json};

#[tokio::test]
async fn an_allowance_has_a_quota_for_as_long_as_it_lives() -> Result<()> {
    // Two clusters, in which the operator has only the rights that it needs.
    let (hub, member) = tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
    hub.install_crds([Allowance::crd()]).await?;
    hub.apply_yaml(include_str!("../deploy/hub.yaml")).await?;
    let in_hub = hub.service_account("allowances", "operator").await?;
    let verbs = ["get", "list", "watch", "create", "patch", "delete"];
    let in_member = member.user("operator").allow("", &["resourcequotas"], &verbs).await?;

    // The first replica leads. The hub sends its webhook calls to the second.
    let port = free_port()?;
    let certs = hub.install_webhooks(include_str!("../deploy/webhook.yaml"), port).await?;
    let first = Replica::start(&in_hub, &in_member, &certs, free_port()?).await?;
    first.until_leader(true).await?;
    let second = Replica::start(&in_hub, &in_member, &certs, port).await?;
    second.until_leader(false).await?;

    // The webhook refuses too much.
    hub.create::<Namespace>("shop", json!({})).await?;
    let refused = hub.create::<Allowance>("shop/web", json!({"spec": {"pods": 500}})).await;
    assert!(refused.unwrap_err().to_string().contains("spec.pods may be at most 100"));

    // The condition says what is wrong, until it is fixed.
    let ready = |allowance: &Value| allowance["status"]["conditions"][0].clone();
    hub.create::<Allowance>("shop/web", json!({"spec": {"pods": 10}})).await?;
    let failing = hub.until::<Allowance>("shop/web", |it| ready(it)["status"] == "False").await?;
    assert!(ready(&failing)["message"].to_string().contains("not found"), "{failing}");
    member.create::<Namespace>("shop", json!({})).await?;
    hub.until::<Allowance>("shop/web", |it| ready(it)["status"] == "True").await?;

    // A deleted quota comes back, and then the operator is quiet.
    member.delete::<ResourceQuota>("shop/web").await?;
    member.until::<ResourceQuota>("shop/web", |it| it["spec"]["hard"]["pods"] == "10").await?;
    hub.audit().assert_settles(&in_hub).await?;
    member.audit().assert_settles(&in_member).await?;

    // The second replica takes over, and removes the quota before the Allowance goes.
    first.process.stop().await?;
    second.until_leader(true).await?;
    hub.delete::<Allowance>("shop/web").await?;
    hub.wait_gone::<Allowance>("shop", "web").await?;
    assert!(member.read::<ResourceQuota>("shop/web").await?.is_null());
    Ok(())
}

struct Replica {
    process: Process,
    metrics: String,
}

impl Replica {
    /// Runs the binary, and waits until it is ready.
    async fn start(hub: &User, member: &User, certs: &Path, webhook_port: u16) -> Result<Self> {
        let metrics = format!("127.0.0.1:{}", free_port()?);
        let health = format!("127.0.0.1:{}", free_port()?);
        let process = Process::spawn(
            Command::new(env!("CARGO_BIN_EXE_allowances"))
                .env("KUBECONFIG", hub.kubeconfig())
                .arg(format!("--member-kubeconfig={}", member.kubeconfig().display()))
                .arg(format!("--cert-dir={}", certs.display()))
                .arg(format!("--webhook-address=127.0.0.1:{webhook_port}"))
                .arg(format!("--metrics-address={metrics}"))
                .arg(format!("--health-address={health}")),
        )?;
        eventually("readiness", async || {
            let probe = http_get(&format!("http://{health}/readyz")).await?;
            ensure!(probe.status().is_success(), "{}", probe.body());
            Ok(())
        })
        .await?;
        Ok(Self { process, metrics })
    }

    async fn until_leader(&self, leads: bool) -> Result<()> {
        eventually("the election", async || {
            let page = http_get(&format!("http://{}/metrics", self.metrics)).await?;
            let status = metric(page.body(), "leader_election_master_status", &[])?;
            ensure!(status == f64::from(leads), "the status is {status}");
            Ok(())
        })
        .await
    }
}
