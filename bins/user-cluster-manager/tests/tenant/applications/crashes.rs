//! An application's life, with a fault at each write, Helm's too.

use anyhow::Result;
use k8s_openapi::api::coordination::v1::Lease;
use kube_manager_testkit::{CrashTest, Objects};
use serde_json::json;

use super::{Definition, Installation, packaged};
use crate::tenant::{LEASE, Tenant};

#[tokio::test]
#[ignore = "needs helm"]
async fn a_crash_at_any_write_changes_no_outcome() -> Result<()> {
    let tenant = Tenant::alone().await?;
    let sources = tenant.sources().await?;
    let versions = [json!({"version": "1.0", "template": packaged(&sources)})];
    let offer = json!({"description": "", "method": "helm", "versions": versions});
    tenant.seed.create::<Definition>("app", json!({"spec": offer})).await?;
    // The components would add hundreds of writes to each run.
    tenant.start_ready(&[]).await?.stop().await?;
    tenant.user.delete::<Lease>(LEASE).await?;

    // An attempt that was cut short uses up a revision.
    let mut test = CrashTest::new().sample(2).ignore(r"^secrets app/sh\.helm\.release");
    test = test.ignore(r"\.status\.helmRelease\.(version|info\.description)");
    let mut manager = tenant.command();
    manager.arg("-kubeconfig").arg(test.kubeconfig(&tenant.on_user)?);
    manager.arg("-seed-kubeconfig").arg(test.kubeconfig(&tenant.on_seed)?);

    let report = test.run(manager, async |run| {
        let order = tenant.order("app", json!({"namespace": {"create": true}}));
        run.step("create", order, tenant.installed("app")).await?;
        let change = tenant.respec("app", json!({"values": {"greeting": "hi", "workload": true}}));
        run.step("change", change, tenant.installed("app")).await?;
        run.step("delete", tenant.user.delete::<Installation>("default/app"), tenant.gone("app"))
            .await
    });
    report.await.map(drop)
}
