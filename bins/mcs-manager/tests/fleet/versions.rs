//! Which of the hub's APIs it reports through, and its readiness.

use anyhow::{Result, ensure};
use kube::CustomResourceExt;
use kube_manager_mcs_api::member;
use kube_manager_testkit::{
    ControlPlane, FaultProxy, Objects, Process, eventually, free_port, http_get,
};

use crate::{
    fleet::Fleet,
    hub::{Alpha, Beta, RECORD, entry, order},
    objects::Mcs,
};

pub(crate) async fn until_status(url: &str, status: u16) -> Result<()> {
    eventually(url, async || {
        let response = http_get(url).await?;
        ensure!(response.status() == status, "{response:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn without_flags_it_reports_through_what_the_hub_serves_and_is_ready_only_then() -> Result<()>
{
    let plane = ControlPlane::start().await?;
    plane.install_crds(member::crds()).await?;
    let (fleet, proxy) =
        (Fleet::new("generated", &plane, &plane).await?, FaultProxy::start(&plane)?);
    let start = |arguments: &[&str]| {
        let address = format!("127.0.0.1:{}", free_port()?);
        let mut command = fleet.command_without_arguments();
        command.args([
            "--leader-election-namespace=fleet-system",
            "--fleet-system-namespace=fleet-system",
            "--v=2",
        ]);
        command
            .args(["--tls-insecure", "--hub-health-probe-bind-address", &address])
            .args(arguments);
        let manager = Process::spawn(command.env("HUB_SERVER_URL", proxy.url()))?;
        anyhow::Ok((manager, format!("http://{address}/readyz")))
    };

    // A hub that serves neither stops no import.
    let (manager, ready) = start(&[])?;
    fleet.imported("work/web", "app").await?;
    until_status(&ready, 500).await?;
    until_status(&ready.replace("readyz", "healthz"), 200).await?;

    plane.install_crds([Alpha::crd()]).await?;
    plane.create::<Alpha>(RECORD, order("Join", 1)).await?;
    fleet.until_next_heartbeat::<Alpha>().await?;
    until_status(&ready, 200).await?;

    plane.install_crds([Beta::crd()]).await?;
    plane.create::<Beta>(RECORD, order("Join", 1)).await?;
    fleet.until_next_heartbeat::<Beta>().await?;
    plane.patch::<Alpha>(RECORD, order("Leave", 1)).await?;
    fleet.until_next_heartbeat::<Beta>().await?;

    let refusal = proxy.when().writes().answer(403);
    until_status(&ready, 500).await?;
    refusal.lift();
    until_status(&ready, 200).await?;

    // Nor does the older record count in the moment after a start.
    manager.stop().await?;
    let (manager, _) = start(&[])?;
    fleet.until_next_heartbeat::<Beta>().await?;
    fleet.until_next_heartbeat::<Beta>().await?;
    assert_eq!(
        entry(&plane.read::<Alpha>(RECORD).await?)["conditions"][0]["reason"],
        "AgentJoined"
    );
    assert!(plane.read::<Mcs>("work/web").await?["metadata"]["deletionTimestamp"].is_null());
    fleet.service_of("work/web").await?;
    manager.stop().await
}
