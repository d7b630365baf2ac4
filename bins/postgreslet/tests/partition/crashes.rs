//! An order's life, with a fault at each write.

use anyhow::Result;
use kube_manager_testkit::{ControlPlane, CrashTest};
use serde_json::json;

use crate::world::{STAND_INS, World};

#[tokio::test]
async fn a_crash_at_any_write_changes_no_outcome() -> Result<()> {
    let (control, service) = tokio::try_join!(ControlPlane::start(), ControlPlane::start())?;
    let crds = kube_manager_postgreslet_api::crds();
    tokio::try_join!(control.install_crds(crds), service.apply_yaml(STAND_INS))?;
    let mut world = World::new(None, &control, &service).await?;
    world.id = "crash".into();
    world.prepare().await?;
    world.backup("s3", json!({})).await?;

    let mut test = CrashTest::new().sample(3);
    let mut manager = world.command(&[("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true")]);
    manager.env("KUBECONFIG", test.kubeconfig(&world.on_service)?);
    manager.env("CONTROLPLANE_KUBECONFIG", test.kubeconfig(&world.on_control)?);

    let report = test.run(manager, async |run| {
        let db = world.order("a", json!({"backupSecretRef": "s3"})).await?;
        // It plays the operator, from wherever an earlier step left off.
        let running = async || {
            db.port().await?;
            db.postgresql().set_status(json!({"PostgresClusterStatus": "Running"})).await?;
            if db.at("Secret", "postgres.*.credentials").read().await?.is_null() {
                db.add_user("postgres", "one").await?;
            }
            world.beside("Secret", "a-passwords").appears().await?;
            db.order.shows("/status/description", "Running").await
        };
        run.step("create", async { Ok(()) }, running()).await?;

        let change =
            db.edit(json!({"numberOfInstances": 2, "dedicatedLoadBalancerIP": "203.0.113.7"}));
        let (dedicated, postgresql) = (db.at("Service", "*-dedicated"), db.postgresql());
        let changed = async {
            dedicated.appears().await?;
            postgresql.shows("/spec/numberOfInstances", 2).await?;
            running().await
        };
        run.step("change", change, changed).await?;
        run.step("delete", db.order.delete(), db.order.goes()).await
    });
    report.await.map(drop)
}
