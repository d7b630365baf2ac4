//! `--plan`.

use anyhow::Result;
use k8s_openapi::api::core::v1::Service;
use kube_manager_mcs_api::member::ServiceImport;
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::fleet::{bare_command, scenario};

#[test]
fn a_plan_has_the_import_and_the_service_that_a_run_then_makes() -> Result<()> {
    scenario(async |fleet| {
        fleet.ask_for("work/new", "new").await?;
        fleet.ask_for("work/web", "app").await?;
        fleet.member.create::<ServiceImport>("work/app", json!({})).await?;
        fleet.export("work/app", json!([{"port": 80}])).await?;

        let plan = fleet.plan(fleet.command()).await?;
        let made = ["Service fleet-system/work-web", "ServiceImport work/new"];
        assert_eq!(plan.objects("create"), made, "{:#}", plan.json);

        let _manager = fleet.start()?;
        fleet.member.until::<Service>("fleet-system/work-web", Value::is_object).await?;
        fleet.until_valid("work/new", "Unknown").await?;
        fleet.assert_settles().await?;
        plan.assert_made(&[]).await
    })
}

#[test]
fn a_bad_variable_is_not_taken_for_changes() -> Result<()> {
    let code = |flags: &[&str]| anyhow::Ok(bare_command().args(flags).output()?.status.code());
    assert_eq!([code(&[])?, code(&["-plan"])?], [Some(1), Some(2)]);
    Ok(())
}
