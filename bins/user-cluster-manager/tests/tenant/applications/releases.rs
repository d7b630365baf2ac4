//! What becomes of a release.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Namespace, Secret},
};
use kube::ResourceExt;
use kube_manager_testkit::{Objects, Signal, eventually};
use kube_manager_user_cluster_api::seed::Cluster;
use serde_json::{Value, json};

use super::{Definition, Installation, packaged};
use crate::tenant::{NAME, Tenant, scenario};

/// The status of each revision that Helm keeps, oldest first.
async fn revisions(tenant: &Tenant, name: &str) -> Result<Vec<String>> {
    let secrets = tenant.user.all::<Secret>(&format!("owner=helm,name=default-{name}")).await?;
    Ok(secrets.iter().map(|secret| secret.labels()["status"].clone()).collect())
}

#[test]
#[ignore = "needs helm"]
fn only_a_change_makes_a_revision_and_values_are_never_carried_over() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        // The Go program, or a person, installed it earlier.
        let by_hand = ["upgrade", "--install", "default-values", "hello", "--set=greeting=old"];
        tenant.helm(&sources, "values", &[&by_hand[..], &["--create-namespace"]].concat()).await?;
        let is_at = async |revision: u64, greeting: &str, edition: &str| {
            let there = |it: &Value| it["status"]["helmRelease"]["version"] == revision;
            tenant.user.until::<Installation>("default/values", there).await?;
            assert_eq!(
                tenant.hello("values").await?,
                json!({"greeting": greeting, "edition": edition})
            );
            anyhow::Ok(())
        };

        tenant.install("values", packaged(&sources), json!({"values": {"greeting": "hi"}})).await?;
        is_at(2, "hi", "first").await?;
        tenant.respec("values", json!({"values": {"greeting": null}})).await?;
        is_at(3, "hello", "first").await?;

        let audit = tenant.user.audit();
        tenant.touch("values", "1").await?;
        tenant.until_checked(&audit, "values").await?;
        tenant.assert_settles().await?;
        audit.assert_no_writes(&tenant.on_user).await?;
        manager.stop().await?;
        let (audit, _manager) = (tenant.user.audit(), tenant.start_ready(&[]).await?);
        tenant.until_checked(&audit, "values").await?;
        tenant.assert_settles().await?;
        let mut writes = audit.writes(&tenant.on_user).await?;
        writes.retain(|it| !it.name.starts_with("user-cluster-controller-leader-lock."));
        assert!(writes.is_empty(), "{writes:?}");

        sources.publish("hello", "second").await?;
        tenant.touch("values", "2").await?;
        is_at(4, "hello", "second").await?;
        tenant.helm(&sources, "values", &by_hand).await?;
        tenant.touch("values", "3").await?;
        is_at(6, "hello", "second").await?;
        assert!(revisions(tenant, "values").await?.len() <= 2);
        Ok(())
    })
}

#[test]
#[ignore = "needs helm"]
fn an_atomic_installation_gives_up_after_six_attempts_until_it_is_edited() -> Result<()> {
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let (audit, atomic) =
            (tenant.user.audit(), json!({"atomic": true, "wait": true, "timeout": "1m"}));
        let spec = json!({"deployOptions": {"helm": atomic}, "values": {"broken": true}});
        tenant.install("atomic", packaged(&sources), spec).await?;

        let status = tenant.reports("atomic", "InstallationFailedRetriesExceeded").await?;
        assert_eq!(status["failures"], 6);
        assert!(
            status["conditions"]["Ready"]["message"].to_string().contains("Not_A_Name"),
            "{status}"
        );
        tenant.touch("atomic", "1").await?;
        tenant.assert_settles().await?;
        assert_eq!(tenant.reports("atomic", "InstallationFailedRetriesExceeded").await?, status);
        let writes = audit.writes(&tenant.on_user).await?;
        assert_eq!(writes.iter().filter(|it| it.code == Some(422)).count(), 6);

        tenant.respec("atomic", json!({"values": {"broken": false}})).await?;
        assert!(tenant.installed("atomic").await?["failures"].is_null());

        tenant.respec("atomic", json!({"values": {"broken": true}})).await?;
        let status = tenant.reports("atomic", "InstallationFailed").await?;
        assert_eq!(status["helmRelease"]["info"]["status"], "deployed", "it was rolled back");
        tenant.respec("atomic", json!({"deployOptions": {"helm": {"wait": false}}})).await?;
        let status = tenant.reports("atomic", "InstallationFailed").await?;
        assert_eq!(status["conditions"]["Ready"]["message"], "deploy option atomic needs wait");
        Ok(())
    })
}

#[test]
#[ignore = "needs helm"]
fn a_wait_holds_up_no_other_and_the_next_process_recovers_what_it_left() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let wait = json!({"helm": {"wait": true, "timeout": "10m"}});
        let waiting = json!({"deployOptions": wait, "values": {"workload": true}});
        tenant.install("upgrading", packaged(&sources), json!({})).await?;
        tenant.installed("upgrading").await?;
        tenant.respec("upgrading", waiting.clone()).await?;
        tenant.install("installing", packaged(&sources), waiting).await?;
        for name in ["upgrading", "installing"] {
            tenant.user.until::<Deployment>(&format!("{name}/hello"), Value::is_object).await?;
            tenant.reports(name, "InstallationInProgress").await?;
        }

        tenant.install("meanwhile", packaged(&sources), json!({})).await?;
        tenant.installed("meanwhile").await?;

        // The second signal leaves no time for anything but killing the children.
        manager.signal(Signal::Term)?;
        manager.wait_for_log("stopping on SIGTERM").await?;
        manager.signal(Signal::Term)?;
        manager.wait_exit().await?;
        // A Helm that lived on would ask for its Deployment every two seconds.
        tokio::time::sleep(Duration::from_secs(1)).await;
        let audit = tenant.user.audit();
        tokio::time::sleep(Duration::from_secs(3)).await;
        assert!(audit.requests(&tenant.on_user).await?.is_empty());
        assert_eq!(revisions(tenant, "installing").await?, ["pending-install"]);
        assert_eq!(revisions(tenant, "upgrading").await?, ["deployed", "pending-upgrade"]);

        for name in ["upgrading", "installing"] {
            tenant
                .respec(name, json!({"values": {"workload": false, "greeting": "again"}}))
                .await?;
        }
        let uid = async || {
            anyhow::Ok(
                tenant.user.read::<ConfigMap>("installing/hello").await?["metadata"]["uid"].take(),
            )
        };
        let before = uid().await?;
        let _manager = tenant.start_ready(&[]).await?;
        for (name, revision) in [("upgrading", 4), ("installing", 2)] {
            assert_eq!(tenant.installed(name).await?["helmRelease"]["version"], revision);
            assert_eq!(tenant.hello(name).await?["greeting"], "again");
            assert!(tenant.user.read::<Deployment>(&format!("{name}/hello")).await?.is_null());
        }
        assert_eq!(uid().await?, before, "what the interrupted installation made was deleted");
        Ok(())
    })
}

#[test]
#[ignore = "needs helm"]
fn what_is_withdrawn_is_uninstalled_only_on_request_and_what_never_existed_stays() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        for name in ["no-version", "no-definition", "terminating", "mistyped"] {
            tenant.install(name, packaged(&sources), json!({})).await?;
        }
        tenant.order("unheard-of", json!({})).await?;
        for name in ["no-version", "no-definition", "terminating", "mistyped"] {
            tenant.installed(name).await?;
        }

        tenant.respec("mistyped", json!({"applicationRef": {"version": "1.O"}})).await?;
        tenant.seed.patch::<Definition>("no-version", json!({"spec": {"versions": []}})).await?;
        tenant.seed.delete::<Definition>("no-definition").await?;
        let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
        tenant.seed.patch::<Definition>("terminating", held).await?;
        tenant.seed.delete::<Definition>("terminating").await?;

        let withdrawn = [
            ("no-version", "ApplicationVersionRemoved"),
            ("no-definition", "ApplicationDefinitionRemoved"),
            ("terminating", "ApplicationDefinitionDeleting"),
        ];
        for (name, reason) in withdrawn {
            let ready = tenant.reports(name, reason).await?["conditions"]["Ready"].take();
            assert!(ready["message"].to_string().contains("-application-uninstall-withdrawn"));
        }
        manager.stop().await?;
        for (name, _) in withdrawn {
            let kept = tenant.user.read::<Installation>(&format!("default/{name}")).await?;
            assert!(kept.is_object() && kept["metadata"]["deletionTimestamp"].is_null());
            assert_eq!(revisions(tenant, name).await?, ["deployed"]);
        }

        let _manager = tenant.start_ready(&["-application-uninstall-withdrawn"]).await?;
        for (name, reason) in withdrawn {
            tenant.gone(name).await?;
            tenant.user.event(name, reason).await?;
            assert!(
                tenant.hello(name).await?.is_null() && revisions(tenant, name).await?.is_empty()
            );
            assert_eq!(tenant.user.read::<Namespace>(name).await?["status"]["phase"], "Active");
        }
        for name in ["mistyped", "unheard-of"] {
            tenant.user.event(name, "ApplicationInstallationReconcileFailed").await?;
        }
        assert!(tenant.hello("mistyped").await?.is_object());
        tenant.user.delete::<Installation>("default/unheard-of").await?;
        tenant.gone("unheard-of").await
    })
}

#[test]
#[ignore = "needs helm"]
fn a_deletion_waits_for_the_pause_to_end_and_for_the_uninstall_to_work() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        tenant.install("stubborn", packaged(&sources), json!({})).await?;
        tenant.installed("stubborn").await?;
        // A pause lets a running pass go on, and that one would report the damage.
        manager.stop().await?;
        let key = "stubborn/sh.helm.release.v1.default-stubborn.v1";
        let whole = tenant.user.read::<Secret>(key).await?["data"].take();
        tenant.user.patch::<Secret>(key, json!({"stringData": {"release": "damaged"}})).await?;

        tenant.seed.patch::<Cluster>(NAME, json!({"spec": {"pause": true}})).await?;
        let manager = tenant.start(&[])?;
        eventually("the pause", async || {
            let paused =
                |line: &str| line.contains("paused") && line.contains("kkp-app-installation");
            ensure!(manager.log().lines().any(paused));
            Ok(())
        })
        .await?;
        tenant.assert_settles().await?;
        let audit = tenant.user.audit();
        tenant.user.delete::<Installation>("default/stubborn").await?;
        tenant.assert_settles().await?;
        audit.assert_no_writes(&tenant.on_user).await?;

        tenant.seed.patch::<Cluster>(NAME, json!({"spec": {"pause": false}})).await?;
        tenant.reports("stubborn", "UninstallFailed").await?;
        assert!(tenant.hello("stubborn").await?.is_object());
        tenant.user.patch::<Secret>(key, json!({"data": whole})).await?;
        tenant.gone("stubborn").await?;
        assert!(tenant.hello("stubborn").await?.is_null());
        Ok(())
    })
}

#[test]
#[ignore = "needs helm"]
fn with_an_interval_a_deleted_object_comes_back() -> Result<()> {
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let (audit, spec) = (tenant.user.audit(), json!({"reconciliationInterval": "2s"}));
        tenant.install("interval", packaged(&sources), spec).await?;
        tenant.installed("interval").await?;
        let mut writes = audit.writes(&tenant.on_user).await?;
        writes.retain(|it| it.name == "interval" && it.subresource == "status");
        assert_eq!(writes.len(), 2, "one before Helm runs, and one after: {writes:?}");

        tenant.user.delete::<ConfigMap>("interval/hello").await?;

        let back = tenant.user.until::<ConfigMap>("interval/hello", Value::is_object).await?;
        assert_eq!(back["data"]["greeting"], "hello");
        Ok(())
    })
}

#[test]
#[ignore = "needs helm"]
fn a_pending_release_is_recovered_past_the_limit_on_attempts() -> Result<()> {
    scenario(async |tenant| {
        let (sources, manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let atomic = json!({"helm": {"atomic": true, "wait": true, "timeout": "1m"}});
        tenant.install("pending", packaged(&sources), json!({"deployOptions": atomic})).await?;
        tenant.installed("pending").await?;
        manager.stop().await?;
        let pending = json!({"metadata": {"labels": {"status": "pending-install"}}});
        tenant
            .user
            .patch::<Secret>("pending/sh.helm.release.v1.default-pending.v1", pending)
            .await?;
        let ready = json!({"status": "False", "reason": "InstallationFailed"});
        let given_up = json!({"failures": 6, "conditions": {"Ready": ready}});
        tenant.user.set_status::<Installation>("default/pending", given_up).await?;

        let _manager = tenant.start_ready(&[]).await?;

        assert!(tenant.installed("pending").await?["failures"].is_null());
        assert_eq!(revisions(tenant, "pending").await?.pop().as_deref(), Some("deployed"));
        Ok(())
    })
}
