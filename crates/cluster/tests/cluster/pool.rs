//! Clusters that come and go with Secrets. Each member is the shared plane behind a proxy.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::{Api, ResourceExt};
use kube_manager_cluster::{Cluster, ErrorKind, Pool, PoolBuilder, internal};
use kube_manager_testkit::{FaultProxy, User, eventually};
use serde_json::json;
use tokio::time::timeout;

use crate::support::*;

const OFTEN: Duration = Duration::from_millis(100);
const LONG: Duration = Duration::from_secs(60);

fn kubeconfig(proxy: &FaultProxy, user: &User) -> Result<String> {
    Ok(fs::read_to_string(proxy.kubeconfig(user)?)?)
}

/// Writes a Secret in multicluster-runtime's form.
async fn register(env: &Env, name: &str, kubeconfig: &str) -> Result<Secret> {
    let labels = json!({"sigs.k8s.io/multicluster-runtime-kubeconfig": "true"});
    let secret: Secret = object(json!({
        "metadata": {"name": name, "labels": labels},
        "stringData": {"kubeconfig": kubeconfig},
    }))?;
    Ok(env.other.apply(&secret).await?.into_inner())
}

/// Registers a cluster named `member` behind the proxy, and prepares a pool that probes often.
async fn with_member(env: &Env) -> Result<(Secret, PoolBuilder)> {
    let secret = register(env, "member", &kubeconfig(&env.proxy, &env.plane.admin())?).await?;
    Ok((secret, Pool::multicluster_runtime(&env.other).probe(OFTEN, LONG, 3).retry_interval(OFTEN)))
}

async fn connected(pool: &Pool, name: &str) -> Result<Cluster> {
    eventually("a connection", async || Ok(pool.get(name)?)).await
}

async fn refused(pool: &Pool, name: &str, cause: &str) -> Result<()> {
    eventually(cause, async || {
        let error = failure(pool.get(name))?;
        ensure!(error.kind() == ErrorKind::Unavailable && error.to_string().contains(cause), error);
        Ok(())
    })
    .await
}

async fn next(changes: &mut (impl Stream<Item = String> + Unpin)) -> Result<String> {
    timeout(LONG, changes.next()).await?.context("the pool ended")
}

#[tokio::test]
async fn of_cluster_apis_secrets_only_the_kubeconfig_makes_a_cluster() -> Result<()> {
    let env = Env::new().await?;
    let text = kubeconfig(&env.proxy, &env.plane.admin())?;
    for name in ["staging-ca", "staging-kubeconfig", "staging-user-kubeconfig"] {
        let meta = json!({"name": name, "labels": {"cluster.x-k8s.io/cluster-name": "staging"}});
        env.other
            .create(&object::<Secret>(json!({"metadata": meta, "stringData": {"value": text}}))?)
            .await?;
    }

    let pool = Pool::cluster_api(&env.other).start()?;

    let name = format!("{}/staging", env.namespace);
    let member = connected(&pool, &name).await?.in_namespace(&env.namespace);
    member.create(&map("a", "")).await?;
    assert_eq!((member.name(), internal::pool_members(&pool).len(), env.writes()), (&*name, 1, 1));
    Ok(())
}

#[tokio::test]
async fn a_removed_cluster_leaves_no_watch_or_connection() -> Result<()> {
    let env = Env::new().await?;
    let (secret, pool) = with_member(&env).await?;
    let pool = pool.start()?;
    let mut changes = pool.changes();
    assert_eq!(next(&mut changes).await?, "member");
    let member = pool.get("member")?.in_namespace(&env.namespace);
    let maps = env.started(member.watch::<ConfigMap>()).await?;
    let plain = Api::<ConfigMap>::default_namespaced(member.client());
    let version =
        plain.list(&Default::default()).await?.metadata.resource_version.context("none")?;
    let events = plain.watch(&Default::default(), &version).await?;
    let plain = tokio::spawn(events.try_for_each(async |_| Ok(())));

    env.other.delete(&secret).await?;

    assert_eq!(next(&mut changes).await?, "member");
    refused(&pool, "member", "no kubeconfig Secret").await?;
    let ended = timeout(LONG, plain).await.context("a plain client's watch went on")??;
    assert!(format!("{ended:?}").contains("disconnected"), "{ended:?}");
    eventually("the connections to close", async || {
        ensure!(env.proxy.open_watches().is_empty() && env.proxy.open_connections() == 0);
        Ok(())
    })
    .await?;
    assert_says(&failure(maps.list().await)?, &["disconnected"]);
    assert_says(&failure(member.create(&map("a", "")).await)?, &["disconnected"]);
    Ok(())
}

#[tokio::test]
async fn a_dropped_pool_disconnects_its_clusters() -> Result<()> {
    let env = Env::new().await?;
    let pool = with_member(&env).await?.1.start()?;
    let _member = connected(&pool, "member").await?;
    let mut changes = pool.changes();

    drop(pool);

    while timeout(LONG, changes.next()).await?.is_some() {}
    eventually("no connection", async || {
        ensure!(env.proxy.open_connections() == 0);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_new_kubeconfig_reconnects_and_a_new_annotation_does_not() -> Result<()> {
    let env = Env::new().await?;
    let (secret, pool) = with_member(&env).await?;
    // Only a change to the Secret causes a probe.
    let pool = pool.probe(10 * LONG, LONG, 3).retry_interval(10 * LONG).start()?;
    let first = connected(&pool, "member").await?;

    let touch = |secret: &mut Secret| drop(secret.annotations_mut().insert("a".into(), "b".into()));
    env.other.edit(&secret, touch).await?;
    eventually("a second probe", async || {
        ensure!(internal::pool_members(&pool)["member"].good_probes == 2);
        Ok(())
    })
    .await?;
    assert!(internal::same_cluster(&first, &pool.get("member")?));

    register(&env, "member", "token: [hunter2").await?;
    refused(&pool, "member", "not a kubeconfig").await?;
    let user = env.plane.user("rotated").await?;
    register(&env, "member", &kubeconfig(&env.proxy, &user)?).await?;
    let second = connected(&pool, "member").await?;
    assert_says(&failure(second.list::<ConfigMap>().await)?, &[user.name()]);
    assert_eq!(env.logged("hunter2"), 0);
    Ok(())
}

#[tokio::test]
async fn a_refused_probe_reconnects_at_once() -> Result<()> {
    let env = Env::new().await?;
    let pool = with_member(&env).await?.1.probe(OFTEN, LONG, 10_000).retry_interval(10 * LONG);
    let pool = pool.start()?;
    let first = connected(&pool, "member").await?;

    let _refused = env.proxy.when().times(1).answer(401);

    eventually("a new connection", async || {
        ensure!(!internal::same_cluster(&first, &pool.get("member")?));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn failing_probes_disconnect_until_the_cluster_is_back() -> Result<()> {
    let env = Env::new().await?;
    let pool = with_member(&env).await?.1.start()?;
    let first = connected(&pool, "member").await?;
    let probes = || internal::pool_members(&pool)["member"].clone();

    let brief = env.proxy.when().times(2).answer(500);
    eventually("two failures", async || {
        ensure!(probes().bad_probes == 2 && probes().failure.is_none());
        Ok(())
    })
    .await?;
    assert!(internal::same_cluster(&first, &pool.get("member")?));
    brief.lift();

    let lasting = env.proxy.when().answer(500);
    refused(&pool, "member", "the probe failed").await?;
    assert_says(&failure(first.list::<ConfigMap>().await)?, &["disconnected"]);
    lasting.lift();
    connected(&pool, "member").await?.in_namespace(&env.namespace).list::<ConfigMap>().await?;
    Ok(())
}

#[tokio::test]
async fn a_dead_cluster_is_refused_without_waiting_and_delays_no_other() -> Result<()> {
    let env = Env::new().await?;
    let dead = FaultProxy::start(&env.plane)?;
    // No time limit ends its first probe, so the next cluster cannot be connected after it.
    let (hang, never) = (dead.when().delay(10 * LONG), 10 * LONG);
    register(&env, "dead", &kubeconfig(&dead, &env.plane.admin())?).await?;
    let pool = Pool::multicluster_runtime(&env.other).probe(OFTEN, never, 3);
    let pool = pool.configure(move |config| config.timeout(never)).start()?;
    hang.wait_for_hits(1).await?;

    register(&env, "member", &kubeconfig(&env.proxy, &env.plane.admin())?).await?;
    connected(&pool, "member").await?;

    assert_says(&failure(pool.get("dead"))?, &["cluster dead is not connected", "connecting"]);
    assert_eq!(pool.connected().len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_kubeconfig_runs_programs_and_reads_files_only_if_allowed() -> Result<()> {
    let env = Env::new().await?;
    let (directory, admin) = (tempfile::tempdir()?, env.plane.admin());
    let (token, ran) = (directory.path().join("token"), directory.path().join("ran"));
    fs::write(&token, admin.token())?;
    let version = "client.authentication.k8s.io/v1";
    let status = json!({"token": admin.token()});
    let response = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let args = json!(["-c", format!("touch \"$0\"; echo '{response}'"), ran]);
    let exec =
        json!({"apiVersion": version, "interactiveMode": "Never", "command": "sh", "args": args});
    let plain = kubeconfig(&env.proxy, &admin)?;
    for (name, user) in
        [("exec", format!("exec: {exec}")), ("file", format!("tokenFile: {token:?}"))]
    {
        register(&env, name, &plain.replace(&format!("token: {:?}", admin.token()), &user)).await?;
    }

    let wary = Pool::multicluster_runtime(&env.other).start()?;
    refused(&wary, "exec", "it sets exec").await?;
    refused(&wary, "file", "it sets tokenFile").await?;
    assert!(!ran.exists() && env.proxy.requests().is_empty());

    let trusting = Pool::multicluster_runtime(&env.other).allow_programs_and_files().start()?;
    connected(&trusting, "exec").await?;
    connected(&trusting, "file").await?;
    assert!(ran.exists());
    Ok(())
}

#[tokio::test]
async fn a_cluster_that_keeps_failing_is_announced_while_still_connected() -> Result<()> {
    let env = Env::new().await?;
    let pool = with_member(&env).await?.1.probe(OFTEN, LONG, 10_000).notify_after(3 * OFTEN);
    let pool = pool.start()?;
    let mut changes = pool.changes();
    next(&mut changes).await?;

    let _failing = env.proxy.when().answer(500);

    assert_eq!(next(&mut changes).await?, "member");
    let status = &internal::pool_members(&pool)["member"];
    assert!(status.cluster.is_some() && status.failure.is_some() && status.bad_probes > 1);
    Ok(())
}

#[tokio::test]
async fn the_cluster_that_has_our_pod_is_reached_at_the_home_address() -> Result<()> {
    let env = Env::new().await?;
    let spec = json!({"containers": [{"name": "a", "image": "a"}]});
    let pod = env
        .other
        .create(&object::<Pod>(json!({"metadata": {"name": "us"}, "spec": spec}))?)
        .await?;

    for (uid, url) in
        [(pod.uid().context("no uid")?, env.plane.url()), ("other".into(), env.proxy.url())]
    {
        let pool = with_member(&env).await?.1.own_pod((&env.namespace, "us"), uid).start()?;
        let member = connected(&pool, "member").await?;
        assert_eq!(format!("https://{}", internal::host(&member)), url);
    }
    Ok(())
}
