//! Settings, Leases, exit codes and the help.

use anyhow::Result;
use kube_manager_testkit::{FaultProxy, Process, eventually, free_port, http_get};
use serde_json::{Value, json};

use crate::{
    objects::{At, at},
    world::{HOME, World, scenario, scenario_once},
};

const ELECT: (&str, &str) = ("ENABLE_LEADER_ELECTION", "true");

/// The two Leases, which nobody has.
async fn vacant_leases(world: &World) -> Result<[At; 2]> {
    let leases = [
        world.home("Lease", "908dd13e.fits.cloud"),
        at(&world.control, "Lease", HOME, "4d69ceab.fits.cloud"),
    ];
    for lease in &leases {
        if lease.read().await?.is_object() {
            lease.delete().await?;
        }
    }
    Ok(leases)
}

async fn holder(lease: &At, not: &Value) -> Result<Value> {
    let held = |it: &Value| it.as_str().is_some_and(|it| !it.is_empty()) && it != not;
    let mut lease = lease.until(|lease| held(&lease["spec"]["holderIdentity"])).await?;
    assert_eq!(lease["spec"]["leaseDurationSeconds"], 15);
    Ok(lease["spec"]["holderIdentity"].take())
}

#[test]
fn one_replica_holds_both_leases_and_the_other_takes_over_from_it() -> Result<()> {
    scenario(async |world| {
        let leases = vacant_leases(world).await?;
        let leader = world.start(&[ELECT])?;
        let first = holder(&leases[0], &Value::Null).await?;
        assert_eq!(holder(&leases[1], &Value::Null).await?, first);

        // Proxies of its own tell the standby's requests from the leader's.
        let proxies = [FaultProxy::start(&world.service)?, FaultProxy::start(&world.control)?];
        let _standby = world.start(&[
            ELECT,
            ("DEPLOY_ETCD", "true"),
            ("KUBECONFIG", &proxies[0].kubeconfig(&world.on_service)?.to_string_lossy()),
            (
                "CONTROLPLANE_KUBECONFIG",
                &proxies[1].kubeconfig(&world.on_control)?.to_string_lossy(),
            ),
        ])?;
        world.order("a", json!({})).await?.port().await?;
        eventually("the standby to stand", async || {
            anyhow::ensure!(!proxies[0].requests().is_empty(), "it has sent nothing");
            Ok(())
        })
        .await?;
        leader.rests().await?;
        let requests = [proxies[0].requests(), proxies[1].requests()].concat();
        assert!(
            requests.iter().all(|it| ["get", "list", "watch"].contains(&&*it.verb)),
            "{requests:?}"
        );

        leader.stop().await?;
        let second = holder(&leases[0], &first).await?;
        assert_eq!(holder(&leases[1], &first).await?, second);
        assert_eq!(world.order("b", json!({})).await?.port().await?, 32001);
        world.home("StatefulSet", &format!("etcd-{}", world.id)).appears().await.map(drop)
    })
}

#[test]
fn nothing_is_written_without_the_second_lease_and_losing_it_ends_the_process() -> Result<()> {
    scenario_once(async |world| {
        let leases = vacant_leases(world).await?;
        let theirs = json!({"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}});
        leases[1].create(theirs.clone()).await?;
        let (db, mark) = (world.order("a", json!({})).await?, world.mark());
        let manager = world.start(&[ELECT, ("DEPLOY_ETCD", "true")])?;
        holder(&leases[0], &Value::Null).await?;
        let taken = leases[0].read().await?;
        leases[0].until(|lease| lease["spec"]["renewTime"] != taken["spec"]["renewTime"]).await?;
        mark.assert_no_writes().await?;

        leases[1].patch(json!({"spec": {"holderIdentity": ""}})).await?;
        db.port().await?;
        leases[1].patch(theirs).await?;
        assert_eq!(manager.wait_exit().await?.code(), Some(1));
        Ok(())
    })
}

#[test]
fn a_bad_setting_ends_the_process_and_is_named() -> Result<()> {
    scenario_once(async |world| {
        let directory = tempfile::tempdir()?;
        let empty = directory.path().to_string_lossy();
        let webhook = [
            ("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "true"),
            ("WEBHOOK_ADDR", "127.0.0.1:0"),
            ("WEBHOOK_CERT_DIR", &empty),
        ];
        for (settings, named) in [
            (&[("ENABLE_LEADER_ELECTION", "yes")][..], "ENABLE_LEADER_ELECTION"),
            (&[("PORT_RANGE_START", "65000")], "PORT_RANGE_SIZE"),
            (&[("POD_TOPOLOGY_SPREAD_CONSTRAINT_MAX_SKEW", "0")], "MAX_SKEW"),
            (&[("LOAD_BALANCER_IP", "here")], "LOAD_BALANCER_IP"),
            (&[("CONTROLPLANE_KUBECONFIG", "absent")], "CONTROLPLANE_KUBECONFIG"),
            (&webhook, "tls.crt"),
        ] {
            let manager = world.start(settings)?;
            assert_eq!(manager.wait_exit().await?.code(), Some(1), "{}", manager.log());
            assert!(manager.log().contains(named), "{}", manager.log());
        }
        std::fs::create_dir(directory.path().join("external"))?;
        std::fs::write(directory.path().join("external/svc-postgres-operator.yaml"), "items: 7")?;
        let manager = Process::spawn(world.command(&[]).current_dir(&directory))?;
        assert_eq!(manager.wait_exit().await?.code(), Some(1));
        assert!(manager.log().contains("cannot use external/svc-postgres-operator.yaml"));
        Ok(())
    })
}

#[test]
fn there_are_two_flags_with_one_dash_or_two() -> Result<()> {
    scenario_once(async |world| {
        for (argument, code) in [("-version", 0), ("--version", 0), ("--tenant=a", 2), ("stray", 2)]
        {
            let output = world.command(&[]).arg(argument).output()?;
            assert_eq!(output.status.code(), Some(code), "{argument}");
            assert_eq!(output.stdout.starts_with(b"postgreslet 0."), code == 0, "{argument}");
        }
        let mut command = world.command(&[("KUBECONFIG", "absent")]);
        let _manager =
            Process::spawn(command.arg("-kubeconfig").arg(world.on_service.kubeconfig()))?;
        world.order("a", json!({})).await?.port().await.map(drop)
    })
}

#[test]
fn the_second_listener_serves_metrics_too() -> Result<()> {
    scenario_once(async |world| {
        let address = format!("127.0.0.1:{}", free_port()?);
        let manager = world.start(&[("METRICS_ADDR_CTRL_MGR", &address)])?;
        world.order("a", json!({})).await?.port().await?;
        manager.rests().await?;
        let page = http_get(&format!("http://{address}/metrics")).await?;
        assert!(page.body().contains("controller_runtime_reconcile_total{controller=\"postgres\""));
        Ok(())
    })
}

#[test]
fn the_help_needs_no_cluster_and_explains_every_setting() -> Result<()> {
    let samples = [
        ("METRICS_ADDR_SVC_MGR", "[default: :8080]"),
        ("PARTITION_ID", "spec.partitionID"),
        ("DEPLOY_ETCD", "if unset"),
    ];
    deploy_tests::check_help(env!("CARGO_BIN_EXE_postgreslet"), "Turns PostgreSQL orders", &samples)
}

#[test]
fn the_manifests_need_no_cluster_and_move_to_another_namespace() -> Result<()> {
    deploy_tests::check_manifests(
        env!("CARGO_BIN_EXE_postgreslet"),
        "postgreslet-system",
        &["control"],
    )
}
