//! Listeners, Leases and exit codes.

use std::{collections::BTreeSet, process::Command};

use anyhow::Result;
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Service};
use kube_manager_testkit::{FaultProxy, Objects, Process, Signal, free_port, http_get};
use serde_json::{Value, json};

use crate::{
    fleet::{Fleet, LISTENERS, SYSTEM, scenario},
    hub::{Beta, RECORD, order},
    objects::{Mcs, OURS},
    versions::until_status,
};

const HUB_LEASE: &str = "2bf2b407.mcs.hub.networking.fleet.azure.com";
const MEMBER_LEASE: &str = "2bf2b407.mcs.member.networking.fleet.azure.com";

/// Waits until both Leases are held, and returns their holders.
async fn holders(fleet: &Fleet, namespace: &str) -> Result<Vec<Value>> {
    let mut holders = Vec::new();
    for name in [HUB_LEASE, MEMBER_LEASE] {
        let lease = fleet.member.until::<Lease>(&format!("{namespace}/{name}"), is_held).await?;
        assert_eq!(lease["spec"]["leaseDurationSeconds"], 15);
        holders.push(lease["spec"]["holderIdentity"].clone());
    }
    Ok(holders)
}

fn is_held(lease: &Value) -> bool {
    lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
}

/// Starts a replica, and returns it with its metrics' URLs once all its listeners respond.
async fn listening(command: &mut Command) -> Result<(Process, [String; 2])> {
    let addresses = LISTENERS.map(|_| format!("127.0.0.1:{}", free_port().unwrap()));
    command.args(LISTENERS.iter().zip(&addresses).map(|(flag, it)| format!("--{flag}={it}")));
    let process = Process::spawn(command)?;
    let metrics = [0, 1].map(|n| format!("http://{}/metrics", addresses[n]));
    let probes = addresses[2..]
        .iter()
        .flat_map(|it| ["healthz", "readyz"].map(|path| format!("http://{it}/{path}")));
    for url in probes.chain(metrics.clone()) {
        until_status(&url, 200).await?;
    }
    Ok((process, metrics))
}

#[test]
fn a_standby_is_healthy_writes_nothing_and_takes_over() -> Result<()> {
    scenario(async |fleet| {
        let (member, on_hub) = (&fleet.member, fleet.hub.audit());
        fleet.hub.create::<Beta>(RECORD, order("Join", 600)).await?;
        let (leader, metrics) = listening(&mut fleet.command()).await?;
        let first_holders = holders(fleet, SYSTEM).await?;

        // A proxy of its own tells the standby's requests from the leader's.
        let proxies = [member, &fleet.hub].map(|it| FaultProxy::start(it).unwrap());
        let mut command = fleet.command();
        command.env("KUBECONFIG", proxies[0].kubeconfig(&fleet.on_member)?);
        let _standby =
            listening(command.env("HUB_SERVER_URL", proxies[1].url()).arg("--tls-insecure"))
                .await?;
        fleet.until_joined::<Beta>("True").await?;
        fleet.imported("work/web", "app").await?;
        let sent: Vec<_> = proxies.iter().flat_map(|proxy| proxy.requests()).collect();
        assert!(!sent.is_empty() && sent.iter().all(|it| it.method == "GET"), "{sent:?}");

        for url in metrics {
            let page = http_get(&url).await?.into_body();
            for controller in ["multiclusterservice", "internalmembercluster"] {
                assert!(page.contains(&format!("controller=\"{controller}\"")), "{page}");
            }
            let mut seen = BTreeSet::new();
            for line in page.lines().filter(|line| !line.starts_with('#')) {
                assert!(seen.insert(line.rsplit_once(' ').unwrap().0), "twice: {line}");
            }
        }

        leader.stop().await?;
        fleet.imported("work/next", "next").await?;
        fleet.hub.patch::<Beta>(RECORD, order("Join", 599)).await?;
        fleet.until_joined::<Beta>("True").await?;
        assert!(holders(fleet, SYSTEM).await?.iter().all(|it| !first_holders.contains(it)));
        let asked = on_hub.requests(&fleet.on_hub).await?;
        assert!(asked.iter().all(|it| it.resource != "leases"), "{asked:?}");
        Ok(())
    })
}

#[test]
fn a_signal_releases_the_leases_and_exits_with_0() -> Result<()> {
    scenario(async |fleet| {
        for signal in [Signal::Term, Signal::Int] {
            let manager = fleet.start()?;
            holders(fleet, SYSTEM).await?;

            manager.signal(signal)?;

            assert_eq!(manager.wait_exit().await?.code(), Some(0));
            for lease in fleet.member.all::<Lease>(OURS).await? {
                assert!(!is_held(&lease.data), "{lease:?}");
            }
        }
        Ok(())
    })
}

#[test]
fn a_stolen_lease_stops_both_halves_with_1() -> Result<()> {
    scenario(async |fleet| {
        let manager = fleet.start()?;
        holders(fleet, SYSTEM).await?;

        let theft = json!({"spec": {"holderIdentity": "thief", "leaseDurationSeconds": 3600}});
        fleet.member.patch::<Lease>(&format!("{SYSTEM}/{HUB_LEASE}"), theft).await?;

        assert_eq!(manager.wait_exit().await?.code(), Some(1));
        assert!(manager.log().contains("leader election lost"), "{}", manager.log());
        Ok(())
    })
}

#[test]
fn the_go_programs_rbac_suffices_in_other_namespaces_too() -> Result<()> {
    scenario(async |fleet| {
        let (member, group) = (&fleet.member, "networking.fleet.azure.com");
        let ordinary = ["create", "delete", "get", "list", "patch", "update", "watch"];
        let account = (member.user("existing"))
            .allow("coordination.k8s.io", &["leases"], &["create", "get", "list", "update"])
            .allow("", &["events"], &["create", "patch"])
            .allow("", &["services"], &ordinary)
            .allow(group, &["multiclusterservices", "serviceimports"], &ordinary)
            .allow(group, &["multiclusterservices/status"], &["get", "patch", "update"])
            // Not among its rules, and needed only under OwnerReferencesPermissionEnforcement.
            .allow(group, &["multiclusterservices/finalizers"], &["update"])
            .await?;
        let start = || {
            let mut command = fleet.command();
            command.arg("--kubeconfig").arg(account.kubeconfig());
            command.args(["--leader-election-namespace", "1st", "--fleet-system-namespace=work-a"]);
            command
        };
        fleet.hub.create::<Beta>(RECORD, order("Join", 600)).await?;
        let leader = Process::spawn(&mut start())?;
        holders(fleet, "1st").await?;
        let (standby, _) = listening(&mut start()).await?;
        fleet.ask_for("work/web", "app").await?;
        fleet.export("work/app", json!([{"port": 80}])).await?;
        member.wait_for::<Service>("work-a", "work-web", |_| true).await?;

        leader.stop().await?;
        member.delete::<Mcs>("work/web").await?;

        member.until::<Mcs>("work/web", Value::is_null).await?;
        for log in [leader.log(), standby.log()] {
            assert!(!log.contains("ERROR"), "{log}");
        }
        Ok(())
    })
}
