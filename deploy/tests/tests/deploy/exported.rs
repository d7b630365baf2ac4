//! A running manager exports every metric and label that the alerts and the dashboard name.

use std::{collections::BTreeSet, fs, sync::LazyLock, time::Duration};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::{CustomResource, CustomResourceExt};
use kube_manager::{
    Action, Admission, ClusterConfig, Context, Controller, Lease, Manager, Pool, Tls, Webhook,
    Webhooks,
};
use kube_manager_testkit::{ControlPlane, Objects, eventually, free_port, http_get};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::monitoring::{Query, alert_queries, dashboard_queries};

/// What Prometheus adds to each series.
const TARGET_LABELS: [&str; 3] = ["job", "instance", "namespace"];

const WEBHOOK: &str = "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: secrets}
webhooks:
  - name: secrets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: webhook, namespace: default, path: /validate--v1-secret}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]
";

/// The schema admits sizes that the type cannot hold.
#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Widget", namespaced)]
struct WidgetSpec {
    #[schemars(with = "i64")]
    size: u8,
}

#[tokio::test]
async fn every_metric_and_label_that_is_named_is_exported() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds([Widget::crd()]).await?;
    let (metrics, port) = (format!("127.0.0.1:{}", free_port()?), free_port()?);
    let tls = Tls::new().directory(plane.install_webhooks(WEBHOOK, port).await?);
    let home = ClusterConfig::from(plane.admin().config()).rate_limit(50.0, 50).connect().await?;
    let pool = Pool::cluster_api(&home).start()?;
    let allow = Webhook::validating(async |_: Secret, _: Admission| Ok(()));
    let reconcile = async |_: Widget, _: Context| Ok(Action::await_change());
    let manager = Manager::new("widgets")
        .elect(Lease::new(&home, "widgets").in_namespace("default"))
        .slots::<Widget>()
        .metrics(&metrics)
        .webhooks(
            Webhooks::new(format!("127.0.0.1:{port}")).tls(tls).linger(Duration::ZERO).add(allow),
        )
        .uses_pool(&pool)
        .add(Controller::<Widget>::new(&home).run(reconcile));

    let mut outcome = Ok(());
    manager.run_until(async { outcome = exercise(&plane, &metrics).await }).await?;
    outcome
}

async fn exercise(plane: &ControlPlane, metrics: &str) -> Result<()> {
    plane.create::<Widget>("default/good", json!({"spec": {"size": 1}})).await?;
    plane.create::<Widget>("default/undecodable", json!({"spec": {"size": -1}})).await?;
    // It passes the webhook, and makes the cluster a member of its own pool.
    let secret = json!({
        "metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "own"}},
        "stringData": {"value": fs::read_to_string(plane.kubeconfig())?},
    });
    let create = async || plane.create::<Secret>("default/own-kubeconfig", secret.clone()).await;
    eventually("the webhook to answer", create).await?;

    let queries = [alert_queries()?, dashboard_queries()?];
    eventually("every series", async || {
        let page = http_get(&format!("http://{metrics}/metrics")).await?;
        let missing =
            BTreeSet::from_iter(queries.iter().flatten().flat_map(|it| missing(it, page.body())));
        ensure!(missing.is_empty(), "these are not exported: {missing:?}");
        Ok(())
    })
    .await
}

/// What the query names and the page lacks. Each of its labels must be on each of its metrics.
fn missing(query: &Query, page: &str) -> Vec<String> {
    static NO_NAMES: LazyLock<Regex> = LazyLock::new(|| regex(r#""[^"]*"|\[\w+\]"#));
    static LABELS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"\b(?:by|without|on|ignoring) *\(([^)]*)\)|\{([^}]*)\}"));
    static CAPTION: LazyLock<Regex> = LazyLock::new(|| regex(r"\{\{ *(?:\$labels\.)?(\w+)"));
    static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"\b[a-z_]\w*( *\()?"));

    let expr = NO_NAMES.replace_all(&query.expr, "");
    let lists = LABELS.captures_iter(&expr).flat_map(|it| it.get(1).or(it.get(2)));
    let labels: Vec<&str> = (lists.flat_map(|list| WORD.find_iter(list.as_str())))
        .chain(CAPTION.captures_iter(&query.caption).flat_map(|it| it.get(1)))
        .map(|it| it.as_str())
        .filter(|label| !TARGET_LABELS.contains(label))
        .collect();

    let rest = LABELS.replace_all(&expr, " ");
    let words = WORD.find_iter(&rest).map(|it| it.as_str());
    let names = words.filter(|it| !it.ends_with('(') && !["and", "or", "unless"].contains(it));
    let names: Vec<&str> = names.collect();
    assert!(!names.is_empty(), "{} names no metric", query.expr);

    let mut missing = Vec::new();
    for name in names {
        let Some(series) = page.lines().find(|it| it.split(['{', ' ']).next() == Some(name)) else {
            missing.push(name.to_owned());
            continue;
        };
        let has = |label: &str| ['{', ','].iter().any(|c| series.contains(&format!("{c}{label}=")));
        missing.extend(labels.iter().filter(|it| !has(it)).map(|it| format!("{name}{{{it}}}")));
    }
    missing
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

#[test]
fn a_wrong_metric_or_label_is_noticed() {
    let query = Query {
        expr: r#"sum by (job, a, b) (rate(here{c="x"}[5m])) > 0 and gone"#.into(),
        caption: "{{d}} {{ $labels.e }}".into(),
    };
    let missing = missing(&query, "here{a=\"1\",bb=\"2\"} 1\ngone_too 1\n");
    assert_eq!(missing, ["here{b}", "here{c}", "here{d}", "here{e}", "gone"]);
}
