//! Joining, heartbeats and leaving.

use std::time::Duration;

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Service};
use kube::Resource;
use kube_manager_mcs_api::{
    hub::{v1alpha1, v1beta1},
    member::ServiceImport,
};
use kube_manager_testkit::{FaultProxy, Objects, Process, Signal};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    fleet::{Fleet, scenario},
    objects::{Mcs, OURS, UNDECODABLE_TIME},
};

pub(crate) type Beta = v1beta1::InternalMemberCluster;
pub(crate) type Alpha = v1alpha1::InternalMemberCluster;

pub(crate) const RECORD: &str = "fleet-member-east/any-name";

pub(crate) fn order(state: &str, period: u32) -> Value {
    json!({"spec": {"state": state, "heartbeatPeriodSeconds": period}})
}

pub(crate) fn entry(record: &Value) -> &Value {
    let mut entries = record["status"]["agentStatus"].as_array().into_iter().flatten();
    entries.find(|it| it["type"] == "MultiClusterServiceAgent").unwrap_or(&Value::Null)
}

fn heartbeat(record: &Value) -> Option<&str> {
    entry(record)["lastReceivedHeartbeat"].as_str()
}

impl Fleet {
    /// Waits for the `Joined` condition of the current generation.
    pub(crate) async fn until_joined<K: Resource<DynamicType = ()>>(
        &self,
        status: &str,
    ) -> Result<Value> {
        let reason = if status == "True" { "AgentJoined" } else { "AgentLeft" };
        let says = |record: &Value| {
            let it = &entry(record)["conditions"][0];
            it["type"] == "Joined"
                && it["status"] == status
                && it["reason"] == reason
                && it["message"] == ""
                && it["observedGeneration"] == record["metadata"]["generation"]
        };
        self.hub.until::<K>(RECORD, says).await
    }

    pub(crate) async fn until_next_heartbeat<K: Resource<DynamicType = ()>>(
        &self,
    ) -> Result<Value> {
        let before = self.until_joined::<K>("True").await?;
        self.hub.until::<K>(RECORD, |now| heartbeat(now) > heartbeat(&before)).await
    }
}

#[test]
fn heartbeats_advance_in_both_versions_and_spare_what_others_wrote() -> Result<()> {
    async fn check<K: Resource<DynamicType = ()>>(fleet: &Fleet) -> Result<()> {
        let (hub, elsewhere) = (&fleet.hub, "fleet-member-west/west");
        let untouched = hub.create::<K>(elsewhere, order("Join", 1)).await?;
        hub.create::<K>(RECORD, order("Join", 1)).await?;
        let theirs = json!({"type": "MemberAgent", "lastReceivedHeartbeat": UNDECODABLE_TIME});
        let usage = json!({"capacity": {"cpu": 4, "memory": "8Gi"}});
        hub.set_status::<K>(RECORD, json!({"agentStatus": [theirs], "resourceUsage": usage}))
            .await?;

        let record = fleet.until_next_heartbeat::<K>().await?;
        assert_eq!(record["status"]["agentStatus"][0], theirs);
        assert_eq!(record["status"]["resourceUsage"], usage);
        assert_eq!(hub.read::<K>(elsewhere).await?, untouched);
        Ok(())
    }
    scenario(async |fleet| {
        let _manager = Process::spawn(fleet.command().arg("--enable-v1alpha1-apis"))?;
        tokio::try_join!(check::<Beta>(fleet), check::<Alpha>(fleet)).map(drop)
    })
}

#[test]
fn only_a_new_generation_brings_a_heartbeat_forward() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, hub) = (fleet.start()?, &fleet.hub);
        hub.create::<Beta>(RECORD, order("Join", 600)).await?;
        let first = fleet.until_joined::<Beta>("True").await?;

        // Heartbeats are in whole seconds, so an earlier one would not show.
        sleep(Duration::from_millis(1100)).await;
        let audit = hub.audit();
        hub.set_status::<Beta>(RECORD, json!({"resourceUsage": {"capacity": {"cpu": 4}}})).await?;
        sleep(Duration::from_millis(500)).await;
        audit.assert_no_writes(&fleet.on_hub).await?;

        hub.patch::<Beta>(RECORD, order("Join", 599)).await?;
        assert!(heartbeat(&fleet.until_joined::<Beta>("True").await?) > heartbeat(&first));
        Ok(())
    })
}

#[test]
fn a_leave_is_reported_once_and_only_when_all_is_gone() -> Result<()> {
    scenario(async |fleet| {
        let (manager, hub, member) = (fleet.start()?, &fleet.hub, &fleet.member);
        let held = json!({"metadata": {"finalizers": ["example.com/hold"]}, "spec": {}});
        hub.create::<Beta>(RECORD, order("Join", 1)).await?;
        member.create::<Mcs>("work-a/held", held).await?;
        fleet.imported("work/web", "app").await?;
        fleet.until_joined::<Beta>("True").await?;

        hub.patch::<Beta>(RECORD, order("Leave", 1)).await?;
        member.until::<Mcs>("work/web", Value::is_null).await?;
        sleep(Duration::from_secs(1)).await;
        let waiting = hub.read::<Beta>(RECORD).await?;
        assert_eq!(entry(&waiting)["conditions"][0]["reason"], "AgentJoined");

        member.patch::<Mcs>("work-a/held", json!({"metadata": {"finalizers": null}})).await?;
        let left = fleet.until_joined::<Beta>("False").await?;
        assert_eq!(heartbeat(&left), heartbeat(&waiting));
        assert!(member.all::<Mcs>("").await?.is_empty());
        assert!(member.all::<ServiceImport>("").await?.is_empty());
        assert!(member.all::<Service>(OURS).await?.is_empty());

        let audit = hub.audit();
        manager.signal(Signal::Term)?;
        manager.wait_exit().await?;
        fleet.ask_for("work/late", "app").await?;
        let _successor = fleet.start()?;
        fleet.until_valid("work/late", "Unknown").await?;
        sleep(Duration::from_millis(1500)).await;
        audit.assert_no_writes(&fleet.on_hub).await?;
        assert!(member.read::<Mcs>("work/late").await?.is_object());

        hub.patch::<Beta>(RECORD, order("Join", 1)).await?;
        fleet.until_next_heartbeat::<Beta>().await.map(drop)
    })
}

#[test]
fn a_leave_finds_an_mcs_that_the_cache_has_not_seen() -> Result<()> {
    scenario(async |fleet| {
        let (hub, proxy) = (&fleet.hub, FaultProxy::start(&fleet.member)?);
        let _manager =
            Process::spawn(fleet.command().env("KUBECONFIG", proxy.kubeconfig(&fleet.on_member)?))?;
        fleet.ask_for("work/seen", "app").await?;
        fleet.until_valid("work/seen", "Unknown").await?;
        fleet.member.delete::<Mcs>("work/seen").await?;
        fleet.member.until::<Mcs>("work/seen", Value::is_null).await?;
        let _lag = proxy.when().resource("multiclusterservices").hold_events();
        fleet.ask_for("work/unseen", "app").await?;

        hub.create::<Beta>(RECORD, order("Leave", 1)).await?;

        fleet.until_joined::<Beta>("False").await?;
        assert!(fleet.member.all::<Mcs>("").await?.is_empty());
        Ok(())
    })
}

#[test]
fn a_leave_report_survives_a_conflict_with_another_agent() -> Result<()> {
    scenario(async |fleet| {
        let (hub, proxy) = (&fleet.hub, FaultProxy::start(&fleet.hub)?);
        let slow = proxy.when().verb("patch").times(1).delay(Duration::from_secs(600));
        let _manager = Process::spawn(
            fleet.command().env("HUB_SERVER_URL", proxy.url()).arg("--tls-insecure"),
        )?;
        hub.create::<Beta>(RECORD, order("Leave", 1)).await?;

        slow.wait_for_hits(1).await?;
        let theirs = json!({"type": "MemberAgent"});
        hub.set_status::<Beta>(RECORD, json!({"agentStatus": [theirs]})).await?;
        slow.lift();

        assert_eq!(fleet.until_joined::<Beta>("False").await?["status"]["agentStatus"][0], theirs);
        Ok(())
    })
}

#[test]
fn without_networking_features_or_an_election_it_only_reports() -> Result<()> {
    scenario(async |fleet| {
        let (hub, on_hub, audit) = (&fleet.hub, fleet.hub.audit(), fleet.member.audit());
        fleet.ask_for("work/web", "app").await?;
        hub.create::<Alpha>(RECORD, order("Join", 1)).await?;
        let ignored = hub.create::<Beta>(RECORD, order("Join", 1)).await?;
        let _manager = Process::spawn(fleet.command().args([
            "-enable-networking-features=false",
            "-leader-elect=false",
            "-enable-v1alpha1-apis=true",
            "-enable-v1beta1-apis=false",
        ]))?;
        assert!(heartbeat(&fleet.until_joined::<Alpha>("True").await?).is_some());

        hub.patch::<Alpha>(RECORD, order("Leave", 1)).await?;

        assert_eq!(heartbeat(&fleet.until_joined::<Alpha>("False").await?), None);
        assert_eq!(hub.read::<Beta>(RECORD).await?, ignored);
        // So the disabled version's CRD need not exist.
        let asked = on_hub.requests(&fleet.on_hub).await?;
        assert!(asked.iter().all(|it| it.group != "cluster.kubernetes-fleet.io"), "{asked:?}");
        assert!(fleet.member.all::<Lease>(OURS).await?.is_empty());
        // It holds no watch on the member, so the audit cannot tell there that it runs.
        assert_eq!(audit.writes(&fleet.on_member).await?.len(), 0);
        Ok(())
    })
}

#[test]
fn the_token_may_come_late_and_rotate_and_headers_reach_the_hub() -> Result<()> {
    scenario(async |fleet| {
        let (proxy, dir) = (FaultProxy::start(&fleet.hub)?, tempfile::tempdir()?);
        let (old, file) = (fleet.on_hub.reissue().await?, dir.path().join("token"));
        let authority = STANDARD.encode(proxy.ca_pem());
        let (head, tail) = authority.split_at(76);
        let manager = Process::spawn(
            (fleet.command().arg("--v=9").env("CONFIG_PATH", &file))
                .env("HUB_SERVER_URL", proxy.url())
                .env("HUB_CERTIFICATE_AUTHORITY", format!("{head}\r\n{tail}\r\n"))
                .env("HUB_KUBE_HEADER", "\u{feff}X-Route: a:b \r\n\r\n x-route : hush\r\n"),
        )?;
        fleet.hub.create::<Beta>(RECORD, order("Join", 1)).await?;
        manager.wait_for_log("for the hub token").await?;
        std::fs::write(&file, format!("\u{feff}{}\r\n", old.token()))?;
        fleet.until_joined::<Beta>("True").await?;

        std::fs::write(&file, fleet.on_hub.token())?;
        old.revoke().await?;

        fleet.until_next_heartbeat::<Beta>().await?;
        let requests = proxy.requests();
        assert!(!requests.is_empty());
        for request in requests {
            assert_eq!(Vec::from_iter(request.headers.get_all("x-route")), ["a:b", "hush"]);
        }
        for secret in ["hush", old.token(), fleet.on_hub.token()] {
            assert!(!manager.log().contains(secret));
        }
        Ok(())
    })
}

#[test]
fn a_hub_that_is_not_trusted_gets_no_request_and_stops_no_import() -> Result<()> {
    scenario(async |fleet| {
        let (audit, wrong) = (fleet.hub.audit(), STANDARD.encode(fleet.member.ca_pem()));
        let manager = Process::spawn(fleet.command().env("HUB_CERTIFICATE_AUTHORITY", wrong))?;

        manager.wait_for_log("certificate").await?;

        fleet.imported("work/web", "app").await?;
        assert!(audit.requests(&fleet.on_hub).await?.is_empty());
        Ok(())
    })
}
