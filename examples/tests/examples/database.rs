use anyhow::Result;
use k8s_openapi::{
    api::{
        apps::v1::StatefulSet,
        core::v1::{ConfigMap, Secret, Service},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::CustomResource;
use kube_manager_testkit::{ControlPlane, Objects};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::run;

#[derive(Clone, CustomResource, Debug, Deserialize, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Database", namespaced, schema = "disabled")]
struct DatabaseSpec {}

#[tokio::test]
async fn a_database_waits_becomes_ready_rolls_and_is_forgotten() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("database").await?;
    let user = plane.user("databases").allow("*", &["*"], &["*"]).await?;
    let operator = run(env!("CARGO_BIN_EXE_database"), user.kubeconfig(), &[])?;
    operator.wait_for_log("became leader").await?;
    plane.wait_for::<CustomResourceDefinition>("", "databases.example.com", |_| true).await?;
    let [db, config, auth] = ["shop", "tuning", "shop-auth"].map(|it| format!("{namespace}/{it}"));
    let says = async |reason: &str| {
        let has_it = |it: &Value| it["status"]["conditions"][0]["reason"] == reason;
        plane.until::<Database>(&db, has_it).await.map(|mut it| it["status"].take())
    };

    plane.create::<Database>(&db, json!({"spec": {"replicas": 1, "config": "tuning"}})).await?;
    let waiting = says("DependencyNotFound").await?;
    assert_eq!(waiting["conditions"][0]["message"], format!("ConfigMap {config} does not exist"));

    plane.create::<ConfigMap>(&config, json!({"data": {"TZ": "UTC"}})).await?;
    says("ChildNotReady").await?;
    let (password, set) =
        (plane.read::<Secret>(&auth).await?, plane.read::<StatefulSet>(&db).await?);
    assert!(password["data"]["POSTGRES_PASSWORD"].is_string());
    assert_eq!(plane.read::<Service>(&db).await?["metadata"]["ownerReferences"][0]["name"], "shop");
    let one = json!({"observedGeneration": 1, "replicas": 1, "readyReplicas": 1, "updatedReplicas": 1, "currentReplicas": 1});
    plane.set_status::<StatefulSet>(&db, one).await?;
    let ready = says("Reconciled").await?;
    assert_eq!([&ready["readyReplicas"], &ready["observedGeneration"]], [1, 1]);
    assert_eq!(
        plane.read::<ConfigMap>("default/databases").await?["data"][format!("{namespace}.shop")],
        "shop"
    );
    plane.audit().assert_settles(&user).await?;

    plane.patch::<ConfigMap>(&config, json!({"data": {"TZ": "CET"}})).await?;
    says("ChildNotReady").await?;
    assert_ne!(plane.read::<StatefulSet>(&db).await?["spec"]["template"], set["spec"]["template"]);
    assert_eq!(plane.read::<Secret>(&auth).await?, password);

    plane.delete::<Database>(&db).await?;
    plane.until::<Database>(&db, Value::is_null).await?;
    assert_eq!(plane.read::<ConfigMap>("default/databases").await?["data"], Value::Null);
    operator.stop().await
}
