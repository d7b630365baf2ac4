//! Several MultiClusterServices that want the same import or the same name.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube_manager_mcs_api::{keys::DERIVED_SERVICE_LABEL, member::ServiceImport};
use kube_manager_testkit::{FaultProxy, Objects, Process, eventually_within};
use serde_json::{Value, json};

use crate::{
    fleet::scenario,
    objects::{Mcs, OURS, uid},
};

fn controller(import: &Value) -> &Value {
    &import["metadata"]["ownerReferences"][0]["uid"]
}

#[test]
fn the_loser_of_an_import_harms_nobody_and_inherits_it() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        let service = fleet.imported("work/web", "app").await?;
        let import = member.read::<ServiceImport>("work/app").await?;
        let heir = fleet.ask_for("work/heir", "app").await?;
        for loser in ["work/deleted", "work/repointed"] {
            fleet.ask_for(loser, "app").await?;
            fleet.until_valid(loser, "Unknown").await?;
        }

        member.delete::<Mcs>("work/deleted").await?;
        member
            .patch::<Mcs>("work/repointed", json!({"spec": {"serviceImport": {"name": "api"}}}))
            .await?;
        member.until::<Mcs>("work/deleted", Value::is_null).await?;
        fleet.until_valid("work/repointed", "Unknown").await?;
        fleet.until_valid("work/heir", "Unknown").await?;
        assert_eq!(member.read::<ServiceImport>("work/app").await?, import);
        assert_eq!(fleet.service_of("work/web").await?, service);

        member.delete::<Mcs>("work/web").await?;
        eventually_within(Duration::from_secs(10), "the heir to win", async || {
            let import = member.read::<ServiceImport>("work/app").await?;
            ensure!(controller(&import) == uid(&heir), "the import is {import}");
            Ok(())
        })
        .await?;
        fleet.export("work/app", json!([{"port": 80}])).await?;
        assert_eq!(fleet.service_of("work/heir").await?["metadata"]["name"], "work-heir");
        Ok(())
    })
}

#[test]
fn an_import_is_adopted_from_nobody_and_from_a_predecessor_only() -> Result<()> {
    scenario(async |fleet| {
        let member = &fleet.member;
        let owned_by = |api_version, kind, name| {
            let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": "0", "controller": true});
            json!({"metadata": {"ownerReferences": [owner]}})
        };
        let ours = "networking.fleet.azure.com/v1alpha1";
        member.create::<ServiceImport>("work/free", json!({})).await?;
        member
            .create::<ServiceImport>("work/left", owned_by(ours, "MultiClusterService", "left"))
            .await?;
        let taken = member
            .create::<ServiceImport>("work/taken", owned_by("v1", "ConfigMap", "map"))
            .await?;
        let manager = fleet.start()?;

        for name in ["free", "left"] {
            let key = format!("work/{name}");
            let mcs = fleet.ask_for(&key, name).await?;
            member.until::<ServiceImport>(&key, |it| controller(it) == uid(&mcs)).await?;
        }
        fleet.ask_for("work/taken", "taken").await?;
        manager.wait_for_log("ConfigMap map controls ServiceImport work/taken").await?;
        member.delete::<Mcs>("work/taken").await?;
        member.until::<Mcs>("work/taken", Value::is_null).await?;
        assert_eq!(member.read::<ServiceImport>("work/taken").await?, taken);
        Ok(())
    })
}

#[test]
fn awkward_names_give_distinct_services_while_the_watches_lag() -> Result<()> {
    scenario(async |fleet| {
        let member = &fleet.member;
        let long = format!("work/{}", "n".repeat(62));
        let (long_a, long_b) = (format!("{long}a"), format!("{long}b"));
        let all = ["work/a-b", "work-a/b", &long_a, &long_b, "work/v1.2", "1st/web", "work/db"];
        let spec = json!({"selector": {"app": "db"}, "ports": [{"port": 5432}]});
        let foreign =
            member.create::<Service>("fleet-system/work-db", json!({"spec": spec})).await?;
        for (number, mcs) in all.iter().enumerate() {
            let import = format!("{}/app{number}", mcs.split_once('/').unwrap().0);
            member.create::<ServiceImport>(&import, json!({})).await?;
            fleet.export(&import, json!([{"port": 80}])).await?;
            fleet.ask_for(mcs, &format!("app{number}")).await?;
        }
        let proxy = FaultProxy::start(member)?;
        let _lag = proxy.when().verb("watch").hold_events();
        let _manager =
            Process::spawn(fleet.command().env("KUBECONFIG", proxy.kubeconfig(&fleet.on_member)?))?;

        let mut names = BTreeSet::new();
        for mcs in all {
            names.insert(fleet.service_of(mcs).await?["metadata"]["name"].to_string());
        }
        assert_eq!(names.len(), all.len(), "{names:?}");
        assert!(names.contains("\"work-a-b\""), "{names:?}");
        assert_eq!(member.all::<Service>(OURS).await?.len(), all.len() + 1);
        assert_eq!(member.read::<Service>("fleet-system/work-db").await?, foreign);
        Ok(())
    })
}

#[test]
fn a_label_gives_no_power_over_anothers_service() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        let original = fleet.imported("work/web", "app").await?;
        let spec =
            json!({"type": "LoadBalancer", "selector": {"app": "db"}, "ports": [{"port": 5432}]});
        let foreign = member.create::<Service>("fleet-system/db", json!({"spec": spec})).await?;
        let spec = json!({"type": "LoadBalancer", "ports": [{"port": 25}]});
        member.create::<Service>("fleet-system/relay", json!({"spec": spec})).await?;
        let relay = member.read::<Service>("fleet-system/relay").await?;
        let labelled = |service: &str, import: &str| {
            let labels = json!({DERIVED_SERVICE_LABEL: service, "networking.fleet.azure.com/service-import": "app"});
            json!({"metadata": {"labels": labels}, "spec": {"serviceImport": {"name": import}}})
        };

        for (service, import) in [("work-web", "copy"), ("db", "thief"), ("relay", "other")] {
            let key = format!("work/{import}");
            member.create::<ServiceImport>(&key, json!({})).await?;
            fleet.export(&key, json!([{"port": 81}])).await?;
            member.create::<Mcs>(&key, labelled(service, import)).await?;
            assert_eq!(fleet.service_of(&key).await?["metadata"]["name"], format!("work-{import}"));

            member.create::<Mcs>("work/idle", labelled(service, "idle")).await?;
            fleet.until_valid("work/idle", "Unknown").await?;
            member.delete::<Mcs>("work/idle").await?;
            member.until::<Mcs>("work/idle", Value::is_null).await?;
        }
        assert_eq!(fleet.service_of("work/web").await?, original);
        assert_eq!(member.read::<Service>("fleet-system/relay").await?, relay);
        assert_eq!(member.read::<Service>("fleet-system/db").await?, foreign);
        Ok(())
    })
}

#[test]
fn a_stale_cache_deletes_nothing_that_has_changed_hands() -> Result<()> {
    scenario(async |fleet| {
        let (member, proxy) = (&fleet.member, FaultProxy::start(&fleet.member)?);
        let _manager =
            Process::spawn(fleet.command().env("KUBECONFIG", proxy.kubeconfig(&fleet.on_member)?))?;
        fleet.imported("work/web", "app").await?;
        let _lag =
            ["services", "serviceimports"].map(|kind| proxy.when().resource(kind).hold_events());
        let mut owners =
            member.read::<ServiceImport>("work/app").await?["metadata"]["ownerReferences"].take();
        (owners[0]["name"], owners[0]["uid"]) = (json!("other"), json!("0"));
        member
            .patch::<ServiceImport>("work/app", json!({"metadata": {"ownerReferences": owners}}))
            .await?;
        let labels = json!({"networking.fleet.azure.com/multi-cluster-service-name": "other"});
        member
            .patch::<Service>("fleet-system/work-web", json!({"metadata": {"labels": labels}}))
            .await?;

        member.delete::<Mcs>("work/web").await?;

        member.until::<Mcs>("work/web", Value::is_null).await?;
        assert!(member.read::<ServiceImport>("work/app").await?.is_object());
        assert!(member.read::<Service>("fleet-system/work-web").await?.is_object());
        Ok(())
    })
}
