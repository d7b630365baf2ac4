use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use examples::Claim;
use k8s_openapi::{
    api::core::v1::{ConfigMap, Namespace},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube::ResourceExt;
use kube_manager_testkit::{ControlPlane, FaultProxy, Signal};

use crate::{claim, claims_namespace, run};

#[tokio::test]
async fn the_greeter_greets_and_a_restart_writes_nothing_but_its_lease() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (namespace, user) = (
        plane.namespace("greeter").await?,
        plane.user("greeter").allow("*", &["*"], &["*"]).await?,
    );
    let operator = run(env!("CARGO_BIN_EXE_greeter"), user.kubeconfig(), &[])?;
    operator.wait_for_log("became leader").await?;
    plane.wait_for::<CustomResourceDefinition>("", "greetings.example.com", |_| true).await?;
    let greeting =
        "{apiVersion: example.com/v1, kind: Greeting, metadata: {name: a}, spec: {name: Ferris}}";
    plane.apply_yaml_in(&namespace, greeting).await?;
    let map = plane.wait_for::<ConfigMap>(&namespace, "a", |_| true).await?;
    assert_eq!(map.data.unwrap_or_default()["text"], "Hello, Ferris!");
    plane.audit().assert_settles(&user).await?;
    operator.stop().await?;

    let audit = plane.audit();
    let operator = run(env!("CARGO_BIN_EXE_greeter"), user.kubeconfig(), &[])?;
    operator.wait_for_log("became leader").await?;
    plane.audit().assert_settles(&user).await?;
    let mut writes = audit.writes(&user).await?;
    writes.retain(|write| write.resource != "events");
    assert!(writes.is_empty(), "{writes:?}");
    operator.stop().await
}

#[tokio::test]
async fn the_fleet_operator_reaches_a_cluster_from_its_secret() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let kubeconfig = STANDARD.encode(std::fs::read(plane.kubeconfig())?);
    let labels = "{sigs.k8s.io/multicluster-runtime-kubeconfig: 'true'}";
    plane.apply_yaml("{apiVersion: v1, kind: Namespace, metadata: {name: fleet}}").await?;
    let secret = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: east, labels: {labels}}}, data: {{kubeconfig: {kubeconfig}}}}}"
    );
    plane.apply_yaml_in("fleet", &secret).await?;

    let operator = run(env!("CARGO_BIN_EXE_fleet"), plane.kubeconfig(), &[])?;

    let named =
        |ns: &Namespace| ns.annotations().get("example.com/cluster").is_some_and(|c| c == "east");
    plane.wait_for("", "default", named).await?;
    operator.stop().await
}

#[tokio::test]
async fn a_shard_takes_its_own_claims_and_labels_their_children() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (namespace, admin) = claims_namespace(&plane).await?;
    admin.create(&claim("other")).await?;
    let mut blue = claim("blue");
    blue.labels_mut().insert("example.com/shard".into(), "blue".into());
    let blue = admin.create(&blue).await?;

    let args = ["--shard=blue", "--namespace", &namespace];
    let operator = run(env!("CARGO_BIN_EXE_sharded"), plane.kubeconfig(), &args)?;

    let child = plane.wait_for::<ConfigMap>(&namespace, "blue", |_| true).await?;
    assert_eq!(child.labels()["example.com/shard"], "blue");
    admin.edit(&blue, |claim| _ = claim.labels_mut().remove("example.com/shard")).await?;
    operator.wait_for_log("no longer ours: Left").await?;
    assert!(admin.get::<ConfigMap>("other").await?.is_none());
    operator.stop().await
}

#[tokio::test]
async fn an_existing_controller_runs_under_the_manager() -> Result<()> {
    // It labels the Claims of every namespace, so it cannot share a server.
    let plane = ControlPlane::start().await?;
    let (namespace, admin) = claims_namespace(&plane).await?;
    admin.create(&claim("a")).await?;
    let operator = run(env!("CARGO_BIN_EXE_existing-controller"), plane.kubeconfig(), &[])?;
    plane
        .wait_for::<Claim>(&namespace, "a", |claim| claim.labels().contains_key("example.com/seen"))
        .await?;
    operator.stop().await
}

#[tokio::test]
async fn a_second_signal_ends_a_slow_stop_with_an_error() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let ((namespace, admin), proxy) = (claims_namespace(&plane).await?, FaultProxy::start(&plane)?);
    let stuck = proxy.when().writes().resource("claims").delay(std::time::Duration::from_secs(600));
    admin.create(&claim("a")).await?;
    let kubeconfig = proxy.kubeconfig(&plane.admin())?;
    let operator = run(env!("CARGO_BIN_EXE_allocator"), &kubeconfig, &["-namespace", &namespace])?;
    stuck.wait_for_hits(1).await?;

    operator.signal(Signal::Term)?;
    operator.wait_for_log("stopping on SIGTERM").await?;
    assert_eq!(operator.exit_status(), None);
    operator.signal(Signal::Term)?;

    assert_eq!(operator.wait_exit().await?.code(), Some(1));
    operator.wait_for_log("second signal").await.map(drop)
}
