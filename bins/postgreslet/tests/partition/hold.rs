//! A database of an earlier release gets this release's pods when it restarts anyway.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    database::{Database, standby_of},
    objects::label,
    replication::passwords,
    world::{World, scenario_once},
};

const IMAGE: &str = "/spec/template/spec/containers/0/image";
const EARLIER: [&str; 2] = [
    "ghcr.io/zalando/spilo-16:3.2-p2",
    "registry.opensource.zalan.do/acid/postgres-operator:v1.11.0",
];
const TODAY: [&str; 2] =
    ["ghcr.io/zalando/spilo-17:4.0-p3", "ghcr.io/zalando/postgres-operator:v1.15.1"];

/// All that shapes its pods.
async fn pods(db: &Database<'_>) -> Result<Value> {
    let (database, config) =
        (db.postgresql().read().await?, db.at("ConfigMap", "postgres-operator").read().await?);
    let operator = db.at("Deployment", "postgres-operator").read().await?;
    Ok(json!({
        "version": database["metadata"]["labels"][label("version")],
        "request": database["spec"]["resources"]["requests"]["cpu"],
        "images": [config["data"]["docker_image"], operator.pointer(IMAGE)],
        "floor": config["data"]["min_cpu_limit"],
    }))
}

fn held() -> Value {
    json!({"version": null, "request": "1", "images": EARLIER, "floor": null})
}

fn upgraded() -> Value {
    json!({"version": "16", "request": "500m", "images": TODAY, "floor": "250m"})
}

/// Databases as an earlier release left them. PostgreSQL 12 is always held, so they start as that.
async fn earlier<'a, const N: usize>(
    world: &'a World,
    specs: [Value; N],
) -> Result<Vec<Database<'a>>> {
    let (manager, mut all) = (world.start(&[])?, Vec::new());
    for (mut spec, name) in specs.into_iter().zip('a'..) {
        spec["version"] = "12".into();
        all.push(world.order(&name.to_string(), spec).await?);
    }
    for db in &all {
        db.port().await?;
        assert_eq!(pods(db).await?, held());
    }
    manager.stop().await?;
    for db in &all {
        db.edit(json!({"version": "16"})).await?;
        db.postgresql().patch(json!({"spec": {"postgresql": {"version": "16"}}})).await?;
    }
    Ok(all)
}

#[test]
fn a_running_database_is_held_until_it_restarts_for_another_reason() -> Result<()> {
    scenario_once(async |world| {
        let all = earlier(world, [json!({}), json!({}), json!({})]).await?;
        let manager = world.start(&[])?;
        all[0].edit(json!({"numberOfInstances": 2, "description": "Edited"})).await?;
        all[0].postgresql().shows("/spec/numberOfInstances", 2).await?;
        for kind in ["ConfigMap", "Deployment"] {
            all[0].at(kind, "postgres-operator").delete().await?;
            all[0].at(kind, "postgres-operator").appears().await?;
        }
        // Nor is it let go while its postgresql cannot be written.
        all[1].edit(json!({"backupSecretRef": "s3", "size": {"memory": "2Gi"}})).await?;
        all[1].told("Error", "s3 does not exist").await?;
        manager.rests().await?;
        for db in &all {
            assert_eq!(pods(db).await?, held());
        }

        world.backup("s3", json!({})).await?;
        all[2]
            .postgresql()
            .patch(json!({"metadata": {"labels": {label("version"): "now"}}}))
            .await?;
        for db in &all[1..] {
            db.postgresql().shows("/spec/resources/requests/cpu", "500m").await?;
            assert_eq!(pods(db).await?, upgraded());
        }
        assert_eq!(pods(&all[0]).await?, held());
        Ok(())
    })
}

#[test]
fn a_setting_lets_every_database_go_that_todays_spilo_can_run() -> Result<()> {
    for setting in [("UPGRADE_RUNNING_DATABASES", "true"), ("OPERATOR_IMAGE", TODAY[1])] {
        scenario_once(async |world| {
            let all = earlier(world, [json!({})]).await?;
            let manager = world.start(&[setting])?;
            let old = world.order("old", json!({"version": "12"})).await?;
            old.port().await?;
            manager.rests().await?;
            assert_eq!(pods(&all[0]).await?, upgraded());
            let old = pods(&old).await?;
            assert_eq!(old["images"][0], EARLIER[0]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn no_operator_overwrites_the_crd_under_a_held_standby() -> Result<()> {
    scenario_once(async |world| {
        world.secret("peer-passwords", passwords()).await?;
        let standby = earlier(world, [standby_of("peer")]).await?.remove(0);
        let _manager = world.start(&[])?;
        let new = world.order("new", json!({})).await?;
        let (config, key) =
            (new.at("ConfigMap", "postgres-operator"), "/data/enable_crd_registration");
        config.shows(key, "false").await?;
        standby.edit(json!({"size": {"memory": "2Gi"}})).await?;
        standby.at("ConfigMap", "postgres-operator").shows("/data/docker_image", TODAY[0]).await?;
        standby.postgresql().shows("/spec/resources/requests/cpu", "500m").await?;
        new.edit(json!({"numberOfInstances": 2})).await?;
        config.shows(key, "true").await.map(drop)
    })
}
