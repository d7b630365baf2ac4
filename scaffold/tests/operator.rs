//! The operator on a real API server, which the test kit installs on first use.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::CustomResourceExt;
use kube_manager::{Cluster, Operator, Outcome};
use kube_manager_testkit::{ControlPlane, Objects};
use scaffold::{Widget, controller};
use serde_json::json;

#[tokio::test]
async fn the_binary_works_under_the_manifests_that_it_prints() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let installed = plane.install_operator(env!("CARGO_BIN_EXE_scaffold"), &[]).await?;
    let _replica = installed.start().await?;

    let refused = plane.create::<Widget>("default/a", json!({"spec": {"message": " "}})).await;
    assert!(format!("{refused:?}").contains("spec.message: must not be blank"), "{refused:?}");

    plane.create::<Widget>("default/a", json!({"spec": {"message": "hello"}})).await?;
    plane
        .until::<Widget>("default/a", |it| it["status"]["conditions"][0]["status"] == "True")
        .await?;
    plane.delete::<ConfigMap>("default/a").await?;
    plane.until::<ConfigMap>("default/a", |it| it["data"]["message"] == "hello").await?;
    plane.audit().assert_settles(installed.user()).await
}

#[tokio::test]
async fn a_config_map_of_somebody_else_is_left_alone() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    plane.install_crds([Widget::crd()]).await?;
    let namespace = plane.namespace("test").await?;
    let key = format!("{namespace}/a");
    let theirs = plane.create::<ConfigMap>(&key, json!({})).await?;
    plane.create::<Widget>(&key, json!({"spec": {"message": "hello"}})).await?;

    let cluster = Cluster::from_kubeconfig("test", plane.kubeconfig()).await?;
    let controller = controller::new(&Operator::new("scaffold", &cluster)?);
    let report = controller.run_once((&*namespace, "a"), controller::reconcile).await?;
    assert_eq!(report.outcome, Outcome::Failed, "{}", report.message);
    assert_eq!(plane.read::<ConfigMap>(&key).await?, theirs);
    Ok(())
}
