//! Restarts, on settled objects and in the middle of a pass.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube_manager_mcs_api::{keys::DERIVED_SERVICE_LABEL, member::ServiceImport};
use kube_manager_testkit::{
    FaultProxy, Objects, Process, Signal, eventually, free_port, http_get, metric,
};
use serde_json::{Value, json};

use crate::{
    fleet::scenario,
    objects::{Mcs, OURS},
};

#[test]
fn a_restart_on_settled_objects_writes_nothing() -> Result<()> {
    scenario(async |fleet| {
        let (first, member) = (fleet.start()?, &fleet.member);
        fleet.imported("work/web", "app").await?;
        let ports = json!([{"name": "a", "port": 80, "targetPort": 0}, {"name": "b", "port": 81, "targetPort": "web"}]);
        fleet.export("work/app", ports).await?;
        let ports =
            json!([{"port": 80, "protocol": "TCP"}, {"port": 81, "protocol": "", "error": "Full"}]);
        let status =
            json!({"loadBalancer": {"ingress": [{"hostname": "lb.example.com", "ports": ports}]}});
        member.set_status::<Service>("fleet-system/work-web", status).await?;
        member.until::<Mcs>("work/web", |it| it["status"]["loadBalancer"] != json!({})).await?;
        fleet.ask_for("work/loser", "app").await?;
        member.create::<Mcs>("work/empty", json!({"spec": {}})).await?;
        fleet.until_valid("work/empty", "Unknown").await?;
        fleet.until_valid("work/loser", "Unknown").await?;
        fleet.assert_settles().await?;
        first.stop().await?;
        let (service, audit) = (fleet.service_of("work/web").await?, member.audit());

        let address = format!("127.0.0.1:{}", free_port()?);
        let second = Process::spawn(fleet.command().args(["-metrics-bind-address", &address]))?;
        eventually("a pass over each MCS", async || {
            let page = http_get(&format!("http://{address}/metrics")).await?;
            let passes = |result| {
                let labels = [("controller", "multiclusterservice"), ("result", result)];
                metric(page.body(), "controller_runtime_reconcile_total", &labels)
            };
            ensure!(passes("success")? >= 2.0 && passes("requeue_after")? >= 1.0);
            Ok(())
        })
        .await?;
        // Stopping sends any event that is still queued.
        second.stop().await?;

        let mut writes = audit.writes(&fleet.on_member).await?;
        // The election records events on its Leases, as client-go's does.
        writes.retain(|it| !(it.resource == "events" && it.name.starts_with("2bf2b407.mcs.")));
        assert!(writes.is_empty(), "{writes:?}");
        assert_eq!(fleet.service_of("work/web").await?, service);
        Ok(())
    })
}

#[test]
fn a_crash_right_after_a_create_leaks_nothing() -> Result<()> {
    scenario(async |fleet| {
        let (member, proxy) = (&fleet.member, FaultProxy::start(&fleet.member)?);
        let kubeconfig = proxy.kubeconfig(&fleet.on_member)?;
        let start = || {
            Process::spawn(
                fleet.command().arg("--leader-elect=false").env("KUBECONFIG", &kubeconfig),
            )
        };

        for resource in ["serviceimports", "services"] {
            let stall = proxy
                .when()
                .verb("create")
                .resource(resource)
                .delay_answer(Duration::from_secs(600));
            let doomed = start()?;
            fleet.ask_for("work/web", "app").await?;
            fleet.export("work/app", json!([{"port": 80}])).await?;
            if resource == "services" {
                member.until::<Service>("fleet-system/work-web", Value::is_object).await?;
                let mcs = member.read::<Mcs>("work/web").await?;
                assert_eq!(mcs["metadata"]["labels"][DERIVED_SERVICE_LABEL], "work-web");
            }
            doomed.signal(Signal::Kill)?;
            doomed.wait_exit().await?;
            stall.lift();

            member.delete::<Mcs>("work/web").await?;
            let _successor = start()?;
            member.until::<Mcs>("work/web", Value::is_null).await?;
            assert!(member.all::<ServiceImport>("").await?.is_empty(), "after creating {resource}");
            assert!(member.all::<Service>(OURS).await?.is_empty(), "after creating {resource}");
        }
        Ok(())
    })
}

#[test]
fn a_label_is_written_before_its_object_and_removed_after_it() -> Result<()> {
    scenario(async |fleet| {
        let (_manager, member) = (fleet.start()?, &fleet.member);
        let mut audit = member.audit();
        let mut writes = async || {
            fleet.assert_settles().await?;
            let all =
                std::mem::replace(&mut audit, member.audit()).writes(&fleet.on_member).await?;
            let all = all.iter().filter(|it| !["events", "leases"].contains(&&*it.resource));
            let words = all.map(|it| match (&*it.resource, &*it.subresource) {
                (_, "status") => "status".to_owned(),
                ("multiclusterservices", _) => "metadata".into(),
                (resource, _) => format!("{} {resource}", it.verb),
            });
            anyhow::Ok(words.collect::<Vec<_>>().join(", "))
        };
        fleet.ask_for("work/web", "app").await?;
        fleet.until_valid("work/web", "Unknown").await?;
        assert_eq!(writes().await?, "metadata, metadata, create serviceimports, status");

        fleet.export("work/app", json!([{"port": 80}])).await?;
        fleet.until_valid("work/web", "True").await?;
        assert_eq!(writes().await?, "metadata, create services, status");

        member
            .patch::<Mcs>("work/web", json!({"spec": {"serviceImport": {"name": "api"}}}))
            .await?;
        fleet.until_valid("work/web", "Unknown").await?;
        let import = "delete serviceimports, metadata, create serviceimports";
        assert_eq!(writes().await?, format!("{import}, status, delete services, metadata"));

        fleet.export("work/api", json!([{"port": 80}])).await?;
        fleet.until_valid("work/web", "True").await?;
        writes().await?;
        member.delete::<Mcs>("work/web").await?;
        member.until::<Mcs>("work/web", Value::is_null).await?;
        assert_eq!(writes().await?, "delete services, delete serviceimports, metadata");
        Ok(())
    })
}
