use std::fs;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube_manager_testkit::{ControlPlane, CrashReport, CrashTest, Objects, Programs};
use serde_json::{Value, json};
use tokio::sync::{Mutex, MutexGuard, OnceCell};

use crate::planted;
use crate::support::{assert_fails, is_child, rerun};

const ORDER: &str = "default/order";

/// Each test leaves it as it was.
async fn plane() -> Result<MutexGuard<'static, ControlPlane>> {
    static PLANE: OnceCell<Mutex<ControlPlane>> = OnceCell::const_new();
    let start = async || ControlPlane::start().await.map(Mutex::new);
    Ok(PLANE.get_or_try_init(start).await?.lock().await)
}

fn operator(fault: &str) -> Command {
    let mut operator = rerun("crashes::a_correct_operator_passes_every_rerun");
    operator.env("FAULT", fault);
    operator
}

/// Creates and deletes an order.
async fn crash(test: CrashTest<'_>, fault: &str) -> Result<CrashReport> {
    let (plane, registry) = (plane().await?, tempfile::tempdir()?);
    let entry = registry.path().join("order");
    let registered = entry.clone();
    let mut test =
        test.outside("registry", async move || Ok(json!({"order": registered.exists()})));
    let mut operator = operator(fault);
    operator.env("KUBECONFIG", test.kubeconfig(&plane.admin())?).env("REGISTRY", registry.path());

    test.run(operator, async |run| {
        let _ = fs::remove_file(&entry);
        let order =
            plane.create::<ConfigMap>(ORDER, json!({"metadata": {"labels": {"order": ""}}}));
        let ready = plane.until::<ConfigMap>(ORDER, |it| it["metadata"]["annotations"].is_object());
        run.step("create", order, ready).await?;
        let gone = plane.until::<ConfigMap>(ORDER, Value::is_null);
        run.step("delete", plane.delete::<ConfigMap>(ORDER), gone).await
    })
    .await
}

/// Some of the reruns, with no long wait for a state that will not mend.
fn only(text: &str) -> CrashTest<'static> {
    CrashTest::new().only(text).patience(Duration::from_secs(1))
}

#[tokio::test]
async fn a_correct_operator_passes_every_rerun() -> Result<()> {
    if is_child() {
        return planted::operate().await;
    }
    let report = crash(CrashTest::new(), "none").await?;
    for write in [
        r#"patch configmaps default/order #1 in "create""#,
        r#"patch secrets default/order #1 in "create""#,
        r#"create configmaps default/child-<generated> #1 in "create""#,
        r#"patch configmaps default/order #2 in "create""#,
        r#"patch configmaps default/order #1 in "delete""#,
    ] {
        for fault in ["killed before", "killed after", "answer lost to"] {
            assert!(report.passed.contains(&format!("{fault} {write}")), "{report:#?}");
        }
    }
    assert!(report.passed.contains(&"all watches held back".to_owned()), "{report}");
    assert_eq!(report.random, ["secrets default/order .data.password"]);
    Ok(())
}

#[tokio::test]
async fn a_finalizer_added_after_its_side_effect_is_caught() {
    let rerun =
        r#"killed before patch configmaps default/order #1 in "create", and down until "delete""#;
    let difference = r#"in "delete": registry .order is "true", not "false""#;
    assert_fails(
        crash(only(rerun), "late finalizer").await,
        &[&format!("FAILED: {rerun}\n{difference}")],
    );
}

#[tokio::test]
async fn a_generated_child_made_twice_is_caught() {
    let write = r#"create configmaps default/child-<generated> #1 in "create""#;
    let difference = r#"in "create": configmaps default/child-<generated> #2 is extra"#;
    let failed = |fault| format!("FAILED: {fault} {write}\n{difference}");
    let outcome = crash(only(write), "second child").await;
    assert_fails(outcome, &[&failed("killed after"), &failed("answer lost to")]);
}

#[tokio::test]
async fn a_password_made_again_is_caught() {
    let rerun = r#"killed after patch secrets default/order #1 in "create""#;
    let difference = "secrets default/order .data.password was made again: 2 values, not 1";
    assert_fails(
        crash(only(rerun), "new password").await,
        &[&format!("FAILED: {rerun}"), difference],
    );
}

#[tokio::test]
async fn a_write_that_never_comes_is_no_pass_and_the_plane_is_put_back() -> Result<()> {
    let (plane, registry, runs) = (plane().await?, tempfile::tempdir()?, AtomicUsize::new(0));
    let before = json!({"data": {"key": "YQ=="}});
    plane.create::<Secret>("default/changed", before.clone()).await?;
    plane.create::<Secret>("default/deleted", before.clone()).await?;
    let mut test =
        CrashTest::new().only("killed after patch secrets").ignore("^secrets default/order");
    let mut operator = operator("none");
    operator.env("KUBECONFIG", test.kubeconfig(&plane.admin())?).env("REGISTRY", registry.path());

    let outcome = test.run(operator, async |run| {
        // With the Secret there already, the operator has no cause to write it.
        if runs.fetch_add(1, Ordering::Relaxed) >= 2 {
            plane.create::<Secret>(ORDER, json!({})).await?;
        }
        plane.create::<Namespace>("new", json!({})).await?;
        plane.create::<Secret>("new/held", json!({"metadata": {"finalizers": ["a.b/c"]}})).await?;
        plane.patch::<Secret>("default/changed", json!({"data": {"key": "Yg=="}})).await?;
        plane.delete::<Secret>("default/deleted").await?;
        let order =
            plane.create::<ConfigMap>(ORDER, json!({"metadata": {"labels": {"order": ""}}}));
        let ready = plane.until::<ConfigMap>(ORDER, |it| it["metadata"]["annotations"].is_object());
        run.step("create", order, ready).await
    });

    let parts = ["0 passed, 0 failed, 1 not reached", "not reached: killed after patch secrets"];
    assert_fails(outcome.await, &parts);
    assert!(plane.read::<Namespace>("new").await?.is_null());
    assert!(plane.read::<ConfigMap>(ORDER).await?.is_null());
    for key in ["default/changed", "default/deleted"] {
        assert_eq!(plane.read::<Secret>(key).await?["data"], before["data"]);
    }
    Ok(())
}

/// Kubernetes' own ReplicaSet controller, which sends protobuf.
#[tokio::test]
async fn it_works_on_a_go_binary() -> Result<()> {
    let plane = plane().await?;
    // This installs the program.
    drop(plane.controller_manager(&plane.admin(), &[]).await?.quiet());
    let mut test = CrashTest::new().only("killed after create pods default/web-<generated> #1");
    let mut operator =
        Command::new(Programs::locate()?.apiserver().with_file_name("kube-controller-manager"));
    operator.args(["--controllers=replicaset", "--leader-elect=false", "--secure-port=0"]);
    operator.arg("--kubeconfig").arg(test.kubeconfig(&plane.admin())?);

    let (key, labels) = ("default/web", json!({"app": "web"}));
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let set =
        json!({"spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": pod}});
    let report = test.run(operator, async |run| {
        let counted = plane.until::<ReplicaSet>(key, |it| it["status"]["replicas"] == 1);
        run.step("create", plane.create::<ReplicaSet>(key, set.clone()), counted).await
    });
    ensure!(report.await?.passed.len() == 1);
    Ok(())
}

#[tokio::test]
async fn a_shared_plane_and_a_bad_pattern_are_refused() -> Result<()> {
    let shared = ControlPlane::shared().await?;
    assert_fails(CrashTest::new().kubeconfig(&shared.admin()), &["cannot use a shared one"]);
    let outcome = CrashTest::new().ignore("(").run(operator("none"), async |_| Ok(())).await;
    assert_fails(outcome, &["CrashTest::ignore", "unclosed group"]);
    Ok(())
}
