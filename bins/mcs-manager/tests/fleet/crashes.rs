//! Restarts, on settled objects and at each write.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube_manager_mcs_api::{hub, member};
use kube_manager_testkit::{
    ControlPlane, CrashTest, Objects, Process, eventually, free_port, http_get, metric,
};
use serde_json::json;

use crate::{
    fleet::{Fleet, scenario},
    hub::{Beta, RECORD, order},
    objects::Mcs,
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

#[tokio::test]
async fn a_crash_at_any_write_changes_no_outcome() -> Result<()> {
    let (hub, member) = &tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
    tokio::try_join!(hub.install_crds(hub::crds()), member.install_crds(member::crds()))?;
    let (fleet, mut test) =
        (Fleet::new("generated", hub, member).await?, CrashTest::new().sample(4));
    // An agent that was down until it was told to leave has sent none.
    test = test.ignore("lastReceivedHeartbeat");
    let mut manager = fleet.command();
    manager.arg("--leader-elect=false").env("KUBECONFIG", test.kubeconfig(&fleet.on_member)?);
    manager.env("HUB_SERVER_URL", test.proxy(hub)?.url());

    let imports = async |import| {
        fleet.export(import, json!([{"port": 80}])).await?;
        fleet.service_of("work/web").await
    };
    let report = test.run(manager, async |run| {
        hub.create::<Beta>(RECORD, order("Join", 600)).await?;
        run.step("create", fleet.ask_for("work/web", "app"), imports("work/app")).await?;
        let change = json!({"spec": {"serviceImport": {"name": "api"}}});
        run.step("change", member.patch::<Mcs>("work/web", change), imports("work/api")).await?;
        let delete = async {
            member.delete::<Mcs>("work/web").await?;
            hub.patch::<Beta>(RECORD, order("Leave", 600)).await
        };
        run.step("delete", delete, fleet.until_joined::<Beta>("False")).await
    });
    report.await.map(drop)
}
