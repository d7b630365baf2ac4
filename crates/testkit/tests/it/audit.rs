use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, DeleteParams, PostParams};
use kube_manager_testkit::{ControlPlane, Process, Programs, Signal, User};
use serde_json::{from_value, json};
use tokio::time::sleep;

use crate::support::{assert_fails, code, config_map, create};

async fn writer() -> Result<(ControlPlane, String, User, Api<ConfigMap>)> {
    let plane = ControlPlane::shared().await?;
    let namespace = plane.namespace("audit").await?;
    let user = plane.user("writer").allow_in(&namespace, "*", &["*"], &["*"]).await?;
    let maps = Api::namespaced(user.client(), &namespace);
    Ok((plane, namespace, user, maps))
}

#[tokio::test]
async fn requests_are_exactly_those_since_the_mark() -> Result<()> {
    let (plane, namespace, user, maps) = writer().await?;
    for round in 0..25 {
        let (audit, start, name) = (plane.audit(), SystemTime::now(), format!("m{round}"));
        create(&maps, &name).await?;
        assert_eq!(code(maps.get("absent").await), 404);

        let seen = audit.requests(&user).await?;
        let brief: Vec<_> = seen.iter().map(|it| (&*it.verb, &*it.name, it.code)).collect();
        assert_eq!(brief, [("create", &*name, Some(201)), ("get", "absent", Some(404))]);
        assert_eq!((&*seen[0].resource, &seen[0].namespace), ("configmaps", &namespace));
        assert!(seen[0].received + Duration::from_millis(1) >= start);
    }
    Ok(())
}

#[tokio::test]
async fn leases_dry_runs_reviews_and_reads_are_no_writes() -> Result<()> {
    let (plane, namespace, user, maps) = writer().await?;
    let version = create(&maps, "kept").await?.metadata.resource_version.unwrap();
    let audit = plane.audit();
    maps.create(&PostParams { dry_run: true, ..Default::default() }, &config_map("dry")).await?;
    maps.delete("kept", &DeleteParams::default().dry_run()).await?;
    let _watch = maps.watch(&Default::default(), &version).await?;
    let lease: Lease = from_value(json!({"metadata": {"name": "lock"}}))?;
    Api::namespaced(user.client(), &namespace).create(&Default::default(), &lease).await?;
    let review: SelfSubjectAccessReview =
        from_value(json!({"spec": {"resourceAttributes": {"verb": "get"}}}))?;
    Api::all(user.client()).create(&Default::default(), &review).await?;
    assert_eq!(audit.requests(&user).await?.len(), 5);
    audit.assert_no_writes(&user).await?;

    assert_eq!(code(create(&maps, "kept").await), 409);
    assert_fails(audit.assert_no_writes(&user).await, &["create", "configmaps", "kept (409)"]);
    Ok(())
}

#[tokio::test]
async fn an_impersonated_write_counts_for_both_users() -> Result<()> {
    let (plane, namespace, user, _) = writer().await?;
    let actor = plane.user("actor").allow("", &["serviceaccounts"], &["impersonate"]).await?;
    let mut config = actor.config();
    config.auth_info.impersonate = Some(user.name().to_owned());
    let audit = plane.audit();
    create(&Api::namespaced(config.try_into()?, &namespace), "a").await?;
    assert_eq!(audit.writes(&user).await?.len(), 1);
    assert_eq!(audit.writes(&actor).await?[0].impersonated, user.name());
    Ok(())
}

#[tokio::test]
async fn a_writer_that_stops_settles() -> Result<()> {
    let (plane, _, user, maps) = writer().await?;
    let audit = plane.audit();
    create(&maps, "a").await?;
    audit.assert_settles(&user).await?;
    assert_eq!(audit.writes(&user).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_hot_loop_and_a_slow_loop_do_not_settle() -> Result<()> {
    let (second, millis) = (Duration::from_secs(1), Duration::from_millis);
    for (pause, quiet, complaint) in
        [(millis(20), 30 * second, "is still writing"), (2 * second, millis(100), "then sent")]
    {
        let (plane, _, user, maps) = writer().await?;
        let audit = plane.with_timeout(second).audit().with_periods(quiet, 6 * second);
        let looping = tokio::spawn(async move {
            loop {
                sleep(pause).await;
                let _ = create(&maps, "again").await;
            }
        });
        assert_fails(audit.assert_settles(&user).await, &[complaint, "create", "again"]);
        looping.abort();
    }
    Ok(())
}

#[tokio::test]
async fn a_misspelt_user_and_one_who_never_started_are_not_quiet() -> Result<()> {
    let (plane, _, user, _) = writer().await?;
    let brief = Duration::from_millis(100);
    let audit = plane.with_timeout(brief).audit().with_periods(brief, brief);
    let complaint = ["there is no user \"writer\"", user.name()];
    assert_fails(audit.writes("writer").await, &complaint);
    assert_fails(audit.assert_no_writes("writer").await, &complaint);
    assert_fails(audit.assert_settles("writer").await, &complaint);

    assert!(audit.requests(&user).await?.is_empty());
    assert_fails(audit.assert_no_writes(&user).await, &["is not running", "no request"]);
    assert_fails(audit.assert_settles(&user).await, &["is not running", "no request"]);
    assert_fails(audit.expect_stopped().assert_no_writes(&user).await, &["no request"]);
    Ok(())
}

#[tokio::test]
async fn an_idle_process_is_quiet_and_a_dead_one_is_not() -> Result<()> {
    let (plane, namespace, user, maps) = writer().await?;
    let brief = Duration::from_millis(300);
    let mark = || plane.with_timeout(brief).audit().with_periods(brief, brief);
    let (early, cache) = (mark(), tempfile::tempdir()?);
    let mut kubectl = Command::new(Programs::locate()?.kubectl());
    kubectl.env("KUBECONFIG", user.kubeconfig()).env("KUBECACHEDIR", cache.path());
    let kubectl = Process::spawn(kubectl.args(["get", "cm", "--watch", "-n", &namespace]))?;
    kube_manager_testkit::eventually("the watch", async || {
        anyhow::ensure!(early.requests(&user).await?.iter().any(|it| it.verb == "watch"));
        Ok(())
    })
    .await?;
    let late = mark();
    late.assert_no_writes(&user).await?;
    late.assert_settles(&user).await?;

    kubectl.signal(Signal::Kill)?;
    kubectl.wait_exit().await?;
    for audit in [&early, &late] {
        assert_fails(audit.assert_settles(&user).await, &["all its watches have ended"]);
        assert_fails(audit.assert_no_writes(&user).await, &["all its watches have ended"]);
    }
    let stopped = early.expect_stopped();
    stopped.assert_no_writes(&user).await?;
    create(&maps, "a").await?;
    assert_fails(stopped.assert_no_writes(&user).await, &["should not have written"]);
    Ok(())
}
