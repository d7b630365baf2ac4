//! `--plan`.

use std::net::TcpListener;

use anyhow::Result;
use kube_manager_flux_api::ResourceSetInputProvider as Provider;
use kube_manager_testkit::Objects;
use serde_json::json;

use crate::world::{Manager, Receiver, alone, map};

pub(crate) const REPORT: (&str, &str) =
    ("fluxreports flux-system/flux: ", "it is of the moment at which it was taken or asked for");

#[test]
fn a_plan_has_what_a_run_then_makes_and_neither_listens_nor_forwards() -> Result<()> {
    alone(async |world| {
        let spec = json!({"type": "Static", "defaultValues": {"team": "red"}});
        world.create::<Provider>(&world.key("teams"), json!({"spec": spec})).await?;
        let home = "$NS-<< inputs.team >>";
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}});
        let mut inside = map("settings", json!({"a": "1"}));
        inside["metadata"]["namespace"] = home.into();
        let spec = json!({"inputsFrom": [{"name": "teams"}], "resources": [namespace, inside]});
        world.add_set("teams", spec).await?;

        let (receiver, taken) = (Receiver::start().await?, TcpListener::bind("127.0.0.1:0")?);
        let (mut command, address) = (world.command(), taken.local_addr()?);
        command.env("NOTIFICATION_CONTROLLER_ADDRESS", &receiver.address);
        command.arg(format!("--web-server-port={}", address.port()));
        command.args(["metrics", "health"].map(|it| format!("--{it}-addr={address}")));
        command.args(["--enable-leader-election", "--share-by-slots"]);
        let plan = world.plan(command).await?;
        let settings = format!("ConfigMap {}-red/settings", world.ns);
        assert!(
            plan.exit_code == 1 && plan.objects("create").contains(&settings),
            "{:#}",
            plan.json
        );
        assert!(receiver.posts().is_empty());

        let manager = Manager::spawn(&mut world.command()).await?;
        world.ready("teams").await?;
        world.audit().assert_settles(&world.account).await?;
        plan.assert_made(&[REPORT]).await?;

        for (variable, value) in [("WEB_SERVER_PORT", "high"), ("MARKETPLACE_TYPE", "bazaar")] {
            let bad = world.command().env(variable, value).arg("--plan").output()?;
            assert_eq!(bad.status.code(), Some(2), "{variable}");
        }
        manager.stop().await
    })
}
