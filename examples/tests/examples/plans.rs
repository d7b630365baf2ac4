//! `--plan`, as a user runs it.

use std::{net::TcpListener, path::Path, process::Command};

use anyhow::Result;
use examples::Tenant;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::CustomResourceExt;
use kube_manager_testkit::{ControlPlane, FaultProxy, Objects, Plan, Process};
use serde_json::{Value, json};

const NONE: [&str; 0] = [];

fn tenants(kubeconfig: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tenants"));
    command.env("KUBECONFIG", kubeconfig).env("POD_NAMESPACE", "default");
    command.args(["--leader-elect", "--health-probe-bind-address=127.0.0.1:0"]);
    command
}

async fn text(mut command: Command) -> Result<(Option<i32>, String)> {
    command.arg("--plan");
    let output = tokio::process::Command::from(command).output().await?;
    Ok((output.status.code(), String::from_utf8(output.stdout)?))
}

#[tokio::test]
async fn a_plan_stores_nothing_and_is_what_a_run_then_writes() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.install_crds([Tenant::crd()]).await?;
    let user = plane.user("tenants").allow("*", &["*"], &["*"]).await?;
    let plan_then_run = async || {
        let audit = plane.audit();
        let plan = Plan::of(tenants(user.kubeconfig())).await?;
        audit.assert_stored_nothing(&user).await?;
        let (_, text) = text(tenants(user.kubeconfig())).await?;
        let running = Process::spawn(&mut tenants(user.kubeconfig()))?;
        running.wait_for_log("became leader").await?;
        plane.audit().assert_settles(&user).await?;
        running.stop().await?;
        assert_eq!(plan.differences("default", &audit, &user).await?, NONE, "{text}");
        anyhow::Ok((plan, text))
    };

    for name in ["ant", "bee"] {
        plane.create::<Tenant>(name, json!({"spec": {"image": "site:1"}})).await?;
    }
    let (plan, text) = plan_then_run().await?;
    let made =
        ["Deployment ant/site", "Namespace ant", "ResourceQuota ant/limits", "Secret ant/site"];
    let of_ant =
        Vec::from_iter(plan.objects("create").into_iter().filter(|it| it.contains(" ant")));
    assert_eq!((plan.exit_code, of_ant), (1, made.map(String::from).into()), "{text}");
    assert_eq!(plan.objects("status"), ["Tenant ant", "Tenant bee"]);
    assert!(text.contains("+  password: (secret ") && text.contains("+  replicas: 1"), "{text}");

    plane.patch::<Tenant>("ant", json!({"spec": {"image": "site:2"}})).await?;
    plane.patch::<Tenant>("bee", json!({"spec": {"image": null}})).await?;
    let (plan, text) = plan_then_run().await?;
    let summary = "\
Deleted (1):
  Deployment bee/site in cluster default
Pod templates changed (1):
  Deployment ant/site in cluster default
Status only: 2
A run would make these changes.
";
    assert!(plan.exit_code == 1 && text.ends_with(summary), "{text}");
    let changed = text.lines().filter(|it| it.starts_with(['-', '+']) && it.contains("site:"));
    let changed = Vec::from_iter(changed.map(|it| it.replace(' ', "")));
    assert_eq!(changed[1..], ["--image:site:1", "+-image:site:2"], "{text}");
    Ok(())
}

#[tokio::test]
async fn it_runs_beside_a_leader_and_names_what_it_could_not_plan() -> Result<()> {
    let (plane, hosts) = (ControlPlane::start().await?, tempfile::tempdir()?);
    plane.install_crds([Tenant::crd()]).await?;
    let leader = plane.user("leader").allow("*", &["*"], &["*"]).await?;
    let planner = plane.user("planner").allow("*", &["*"], &["*"]).await?;
    let running = Process::spawn(&mut tenants(leader.kubeconfig()))?;
    plane.create::<Tenant>("ant", json!({"spec": {"image": "site:1"}})).await?;
    plane.until::<Tenant>("ant", |it| it["status"]["conditions"][0]["status"] == "True").await?;
    plane.audit().assert_settles(&leader).await?;
    let (audit, taken) = (plane.audit(), TcpListener::bind("127.0.0.1:0")?);
    let command = || {
        let mut command = tenants(planner.kubeconfig());
        let address = taken.local_addr().map(|it| it.to_string()).unwrap_or_default();
        command.args(["--health-probe-bind-address", &address, "--metrics-bind-address", &address]);
        command.arg("--hosts").arg(hosts.path());
        command
    };
    assert_eq!(text(command()).await?, (Some(0), "No change beyond status.\n".into()));
    running.stop().await?;

    // A Secret's value, copied into another object.
    let secret = json!({"stringData": {"token": "t0p-s3cret"}});
    plane.create::<Secret>("ant/other", secret).await?;
    let labels = plane.read::<Secret>("ant/site").await?["metadata"]["labels"].take();
    plane.patch::<Secret>("ant/other", json!({"metadata": {"labels": labels}})).await?;
    plane
        .patch::<Tenant>("ant", json!({"spec": {"host": "ant.test", "image": "t0p-s3cret"}}))
        .await?;
    plane.create::<ConfigMap>("ant/certificate", json!({})).await?;
    plane.create::<Tenant>("bee", json!({"spec": {"host": "bee.test"}})).await?;
    plane.create::<Tenant>("cat", json!({"spec": {"image": " "}})).await?;
    plane.create::<Tenant>("no.dots", json!({"spec": {}})).await?;
    let plan = Plan::of(command()).await?;

    let column = |list: &str, field: &str| {
        Value::from_iter(
            plan.json[list].as_array().into_iter().flatten().map(|it| it[field].clone()),
        )
    };
    assert_eq!((plan.exit_code, &plan.json["complete"]), (2, &json!(false)));
    assert_eq!(
        plan.json["skippedEffects"],
        json!([{"by": "tenant ant", "effect": "register ant.test"}])
    );
    let refused = "/api/v1/namespaces/no.dots in cluster default";
    assert_eq!(
        column("unplanned", "name"),
        json!(["tenant ant", "tenant bee", "tenant no.dots", refused])
    );
    let reasons = json!(["stopped at an outside effect", "waiting", "failing", "refused"]);
    assert_eq!(column("unplanned", "reason"), reasons);
    let printed = format!("{}{}", plan.json, text(command()).await?.1);
    assert!(printed.contains("image: (secret ") && !printed.contains("t0p-s3cret"), "{printed}");
    assert_eq!(hosts.path().read_dir()?.count(), 0);
    audit.assert_stored_nothing(&planner).await
}

#[tokio::test]
async fn an_error_or_a_lack_of_time_is_never_no_change() -> Result<()> {
    let plane = ControlPlane::shared().await?;
    let (code, failed) = text(tenants(Path::new("/nowhere"))).await?;
    assert!(code == Some(2) && failed.contains("the plan: cut short: "), "{failed}");

    let powerless = plane.user("powerless").await?;
    let (code, refused) = text(tenants(powerless.kubeconfig())).await?;
    assert!(code == Some(2) && refused.contains("controller tenant: waiting"), "{refused}");
    assert!(refused.contains("add that verb to its role"), "{refused}");

    let proxy = FaultProxy::start(&plane)?;
    proxy.black_hole_all();
    let mut hurried = tenants(&proxy.kubeconfig(&powerless)?);
    hurried.arg("--plan-timeout=1s");
    let (code, late) = text(hurried).await?;
    assert!(
        code == Some(2) && late.contains("not quiet within 1s; raise --plan-timeout"),
        "{late}"
    );
    Ok(())
}
