//! The operator on a real API server.

use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use kube::CustomResourceExt;
use kube_manager::{Cluster, Operator, Outcome};
use kube_manager_testkit::{ControlPlane, Objects};
use serde_json::{Value, json};
use sites::{Site, controller};

#[tokio::test]
async fn a_site_is_served_and_listed_for_as_long_as_it_lives() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let flags = ["--namespaces=default", "--max-replicas=3"];
    let installed = plane.install_operator(env!("CARGO_BIN_EXE_sites"), &flags).await?;
    let _replica = installed.start().await?;

    // The webhook refuses too many replicas.
    let site = |replicas: u16| json!({"spec": {"message": "hello", "replicas": replicas}});
    let refused = plane.create::<Site>("default/shop", site(4)).await;
    assert!(format!("{refused:?}").contains("spec.replicas: may be at most 3"), "{refused:?}");

    // `Ready` waits for the Deployment.
    let ready = |site: &Value| {
        let mut conditions = site["status"]["conditions"].as_array().into_iter().flatten();
        conditions.find(|it| it["type"] == "Ready").cloned().unwrap_or_default()
    };
    plane.create::<Site>("default/shop", site(2)).await?;
    plane.until::<Site>("default/shop", |it| ready(it)["reason"] == "ChildNotReady").await?;
    let rolled_out = json!({
        "observedGeneration": 1,
        "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
        "conditions": [
            {"type": "Available", "status": "True"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    });
    plane.set_status::<Deployment>("default/shop", rolled_out).await?;
    let shop = plane.until::<Site>("default/shop", |it| ready(it)["status"] == "True").await?;
    assert_eq!(shop["status"]["readyReplicas"], 2);

    // A new page rolls the Pods, and then the operator writes no more.
    plane.patch::<Site>("default/shop", json!({"spec": {"message": "closed"}})).await?;
    plane.until::<Deployment>("default/shop", |it| it["metadata"]["generation"] == 2).await?;
    plane.audit().assert_settles(installed.user()).await?;

    // The entry goes before the Site does.
    let directory = async || plane.read::<ConfigMap>("operator/directory").await;
    assert_eq!(directory().await?["data"]["shop.default"], "http://shop.default.svc");
    plane.delete::<Site>("default/shop").await?;
    plane.wait_gone::<Site>("default", "shop").await?;
    assert!(directory().await?["data"]["shop.default"].is_null());
    Ok(())
}

#[tokio::test]
async fn a_page_of_somebody_else_is_left_alone() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    plane.install_crds([Site::crd()]).await?;
    let namespace = plane.namespace("test").await?;
    let key = format!("{namespace}/shop");
    let theirs = plane.create::<ConfigMap>(&key, json!({})).await?;
    plane.create::<Site>(&key, json!({"spec": {"message": "hello"}})).await?;

    let cluster = Cluster::from_kubeconfig("test", plane.kubeconfig()).await?;
    let controller = controller::new(&Operator::new("sites", &cluster)?);
    let report = controller.run_once((&*namespace, "shop"), controller::reconcile).await?;
    assert_eq!(report.outcome, Outcome::Failed, "{}", report.message);
    assert_eq!(plane.read::<ConfigMap>(&key).await?, theirs);
    Ok(())
}
