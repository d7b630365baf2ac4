//! What the server has refused has not happened, and costs no list.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager_cluster::{ClusterConfig, ErrorKind, Owned};
use kube_manager_testkit::{eventually, free_port};
use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_webhook_that_is_down_causes_no_list() -> Result<()> {
    let env = Env::new().await?;
    let webhook = json!({
        "name": "down.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": format!("https://127.0.0.1:{}", free_port()?)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": env.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["*"]}],
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": env.namespace},
        "webhooks": [webhook],
    });
    env.plane.apply_yaml(&configuration.to_string()).await?;
    let child: Secret = object(json!({"metadata": {"generateName": "child-"}}))?;
    eventually("the webhook to count", async || {
        ensure!(env.other.create(&child).await.is_err());
        Ok(())
    })
    .await?;
    let secrets = env.started(env.cluster.watch::<Secret>()).await?;

    for _ in 0..10 {
        let error = failure(env.cluster.create(&child).await)?;
        assert_eq!(error.code(), Some(500));
        assert_says(&error, &["down.example.com"]);
        secrets.list().await?;
    }
    let _busy = env.proxy.when().writes().answer(429);
    failure(env.cluster.create(&child).await)?;
    secrets.list().await?;

    assert_eq!((env.count("list"), env.count("get")), (1, 0));
    Ok(())
}

#[tokio::test]
async fn lists_after_writes_of_unknown_outcome_back_off() -> Result<()> {
    let env = Env::new().await?;
    let maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let child: ConfigMap = object(json!({"metadata": {"generateName": "child-"}}))?;
    let _failing = env.proxy.when().writes().answer(500);

    let trying =
        async { while env.cluster.create(&child).await.is_err() && maps.list().await.is_ok() {} };
    assert!(tokio::time::timeout(Duration::from_secs(5), trying).await.is_err());

    // The first, one at once, and those after 0.8 s and 1.6 s more.
    assert!((2..=4).contains(&env.count("list")), "{} lists", env.count("list"));
    Ok(())
}

#[tokio::test]
async fn a_forbidden_owner_reference_names_the_missing_rule() -> Result<()> {
    let plugin = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";
    let plane = kube_manager_testkit::ControlPlane::builder().apiserver_arg(plugin).start().await?;
    let env = Env::on(plane).await?;
    let verbs = ["get", "create", "patch"];
    let user = env.plane.user("owner").allow("", &["configmaps"], &verbs).await?;
    let cluster = env.connect(ClusterConfig::from(user.config())).await?;
    let owner = cluster.create(&map("owner", "")).await?;

    let error = failure(cluster.ensure(&map("child", ""), |it| it.set_controller(&owner)).await)?;
    assert_eq!(error.kind(), ErrorKind::Forbidden);
    assert_says(&error, &[r#"add update on configmaps/finalizers in API group "" to its role"#]);

    cluster.create(&map("child", "")).await?;
    let error = failure(cluster.ensure(&map("child", ""), |it| it.set_controller(&owner)).await)?;
    assert_says(&error, &[r#"add delete on configmaps in API group "" to its role"#]);
    Ok(())
}
