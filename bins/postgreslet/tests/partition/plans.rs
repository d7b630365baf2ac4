//! `--plan`.

use std::net::TcpListener;

use anyhow::Result;
use serde_json::json;

use crate::{stub::Stub, world::scenario_once};

#[test]
fn a_plan_has_the_whole_database_that_a_run_then_makes() -> Result<()> {
    scenario_once(async |world| {
        let (db, taken) = (world.order("a", json!({})).await?, TcpListener::bind("127.0.0.1:0")?);
        let address = taken.local_addr()?.to_string();
        let listeners = [
            ("METRICS_ADDR_SVC_MGR", &*address),
            ("WEBHOOK_ADDR", &*address),
            ("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "true"),
        ];
        let plan = world.plan(&listeners).await?;
        let database = format!("postgresql {}/{}", db.namespace, db.name);
        assert!(plan.objects("create").contains(&database), "{:#}", plan.json["unplanned"]);

        let manager = world.start(&[])?;
        db.port().await?;
        manager.rests().await?;
        plan.assert_made(&[]).await
    })
}

#[test]
fn a_plan_lists_what_patroni_would_be_sent_and_sends_nothing() -> Result<()> {
    scenario_once(async |world| {
        let (manager, db) = (world.start(&[])?, world.order("a", json!({})).await?);
        db.port().await?;
        manager.rests().await?;
        manager.stop().await?;
        let leader = Stub::start(json!({"synchronous_nodes_additional": "former"})).await?;
        db.add_pod(0, "master", &leader.ip).await?;

        let plan = world.plan(&[]).await?;
        let effect =
            format!("patroni {}/a: PATCH /config of Patroni at {}:8008", world.id, leader.ip);
        assert_eq!((plan.exit_code, plan.skipped()), (2, vec![effect]));
        assert!(leader.requests() > 0 && leader.patches().is_empty());

        let bad = world.command(&[("PORT_RANGE_START", "low")]).arg("--plan").output()?;
        assert_eq!(bad.status.code(), Some(2));
        Ok(())
    })
}
