//! What an installation waits for, takes the place of, and gives to Helm.

use anyhow::Result;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube_manager_testkit::{Objects, eventually, free_port, http_get, metric};
use kube_manager_user_cluster_api::seed::Addon;
use serde_json::json;

use super::{Installation, packaged};
use crate::tenant::{NAMESPACE, scenario};

#[test]
#[ignore = "needs helm"]
fn an_installation_waits_for_the_first_node_and_its_deletion_for_none() -> Result<()> {
    scenario(async |tenant| {
        let (user, sources, port) = (&tenant.user, tenant.sources().await?, free_port()?);
        user.purge::<Node>("").await?;
        let metrics = format!("-metrics-listen-address=127.0.0.1:{port}");
        let _manager = tenant.start_ready(&[&metrics]).await?;
        let page = async || {
            anyhow::Ok(http_get(&format!("http://127.0.0.1:{port}/metrics")).await?.into_body())
        };
        let block = "# to whom\ngreeting: 'hi <{{ .Cluster.Name }}>'\n";
        tenant.install("early", packaged(&sources), json!({"valuesBlock": block})).await?;
        tenant.assert_settles().await?;
        let waiting = user.read::<Installation>("default/early").await?;
        assert!(waiting["status"].is_null() && waiting["metadata"]["finalizers"].is_null());

        user.create::<Node>("first", json!({})).await?;

        tenant.installed("early").await?;
        assert_eq!(tenant.hello("early").await?["greeting"], "hi <demo>");
        assert_eq!(user.read::<Installation>("default/early").await?["spec"]["valuesBlock"], block);
        let ready =
            metric(&page().await?, "kkp_application_installation_ready", &[("name", "early")]);
        assert_eq!(ready?, 1.0);

        user.delete::<Node>("first").await?;
        user.delete::<Installation>("default/early").await?;
        tenant.gone("early").await?;
        assert!(tenant.hello("early").await?.is_null());
        eventually("its series to go", async || {
            anyhow::ensure!(!page().await?.contains(r#"name="early""#));
            Ok(())
        })
        .await
    })
}

#[test]
#[ignore = "needs helm"]
fn an_addon_of_its_name_goes_unless_it_is_enforced_or_the_installation_cannot_start() -> Result<()>
{
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        let cases =
            [("enforced", "T", "a: 1"), ("broken", "no", "a: ["), ("replaced", "false", "a: 1")];
        for (name, label, block) in cases {
            let metadata = json!({"labels": {"addons.kubermatic.io/ensure": label}});
            let addon = json!({"metadata": metadata, "spec": {"name": name, "cluster": {}}});
            tenant.seed.create::<Addon>(&format!("{NAMESPACE}/{name}"), addon).await?;
            tenant.install(name, packaged(&sources), json!({"valuesBlock": block})).await?;
        }

        tenant.installed("replaced").await?;
        tenant.reports("broken", "InstallationFailed").await?;
        let event = tenant.user.event("enforced", "ApplicationInstallationReconcileFailed").await?;
        assert!(event["message"].to_string().contains("enforces an Addon"), "{event}");
        assert!(tenant.hello("enforced").await?.is_null());
        let left =
            tenant.seed.all::<Addon>("").await?.into_iter().filter_map(|it| it.metadata.name);
        assert_eq!(left.collect::<Vec<_>>(), ["broken", "enforced"]);
        Ok(())
    })
}

#[test]
#[ignore = "needs helm"]
fn a_rejected_chart_and_an_installation_without_a_namespace_never_become_ready() -> Result<()> {
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        tenant.install("rejected", packaged(&sources), json!({"values": {"broken": true}})).await?;
        let spec = json!({"applicationRef": {"name": "rejected", "version": "1.0"}});
        tenant.user.create::<Installation>("default/homeless", json!({"spec": spec})).await?;

        // The Go program takes the failed revision for the wanted one at its second attempt.
        let is_retried = |it: &serde_json::Value| {
            assert_ne!(it["status"]["conditions"]["Ready"]["status"], "True");
            it["status"]["helmRelease"]["version"].as_u64() >= Some(3)
        };
        tenant.user.until::<Installation>("default/rejected", is_retried).await?;
        let status = tenant.reports("homeless", "InstallationFailed").await?;
        assert!(status["conditions"]["Ready"]["message"].to_string().contains("spec.namespace"));
        tenant.user.delete::<Installation>("default/homeless").await?;
        tenant.gone("homeless").await
    })
}

#[test]
#[ignore = "needs helm"]
fn a_release_of_another_program_is_upgraded_only_if_its_chart_differs() -> Result<()> {
    scenario(async |tenant| {
        let (sources, _manager) = (tenant.sources().await?, tenant.start_ready(&[]).await?);
        for (name, edition, revision) in [("same", "first", 1), ("outdated", "earlier", 2)] {
            sources.write_chart("theirs", "hello", edition)?;
            let by_hand = ["install", &format!("default-{name}"), "theirs", "--set=size=3"];
            tenant.helm(&sources, name, &[&by_hand[..], &["--create-namespace"]].concat()).await?;

            tenant.install(name, packaged(&sources), json!({"valuesBlock": "size: 3.0"})).await?;

            assert_eq!(tenant.installed(name).await?["helmRelease"]["version"], revision);
            assert_eq!(tenant.hello(name).await?["edition"], "first");
        }
        let stamped = tenant.user.all::<Secret>("name=default-same,apps.kubermatic.k8c.io/content");
        assert_eq!(stamped.await?.len(), 1);
        Ok(())
    })
}
