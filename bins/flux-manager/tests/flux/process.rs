//! Settings, election, metrics and the help.

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use kube_manager_flux_api::ResourceSet;
use kube_manager_testkit::{Objects, Process, eventually, metric};
use serde_json::{Value, json};

use crate::world::{Manager, alone, map, scenario};

#[test]
fn every_flag_is_accepted_and_a_bad_setting_is_named() -> Result<()> {
    alone(async |world| {
        let flags = "--concurrent 2 --reporting-interval=1h30m --requeue-dependency=750ms \
            --storage-path=/nonexistent --default-service-account=tenant --override-manager=a \
            --default-workload-identity-service-account=cloud --override-manager=b \
            --watch-configs-label-selector= --web-server-only=false --web-config= \
            --web-config-secret-name=web --token-cache-max-size=0 --token-cache-max-duration=5m \
            --log-encoding=console --log-level=trace --interval-jitter-percentage=99 \
            --enable-leader-election --leader-election-release-on-cancel=true \
            --leader-election-lease-duration=20s --leader-election-renew-deadline=15s \
            --leader-election-retry-period=1s";
        let manager = Manager::spawn(world.command().args(flags.split_whitespace())).await?;
        let lease = world.until::<Lease>("flux-system/flux-operator", is_held).await?;
        assert_eq!(lease["spec"]["leaseDurationSeconds"], 20);
        manager.stop().await?;

        for (setting, named) in [
            ("--web-config=a --web-config-secret-name=b", "not both"),
            ("--web-config=a WEB_CONFIG_SECRET_NAME=b", "not both"),
            ("--interval-jitter-percentage=100", "--interval-jitter-percentage"),
            ("--share-by-slots", "needs --enable-leader-election"),
            ("--requeue-dependency=0s", "--requeue-dependency"),
            ("--trusted-namespaces=a,B", "--trusted-namespaces"),
            ("--log-level=loud", "log-level"),
            ("--watch-configs-label-selector=a=b=c", "watch-configs-label-selector"),
            ("--kubeconfig=x", "kubeconfig"),
            ("REPORTING_INTERVAL=soon", "REPORTING_INTERVAL"),
            ("MARKETPLACE_TYPE=bazaar", "is no marketplace"),
            ("MARKETPLACE_TYPE=aws", "MARKETPLACE_PUBLIC_KEY_FILE"),
            ("MARKETPLACE_TYPE=AWS MARKETPLACE_PUBLIC_KEY_FILE=/nonexistent", "MARKETPLACE_TYPE"),
            ("WEB_SERVER_PORT=70000", "WEB_SERVER_PORT"),
            ("NOTIFICATION_CONTROLLER_ADDRESS=nowhere", "NOTIFICATION_CONTROLLER_ADDRESS"),
        ] {
            let mut command = world.command();
            for word in setting.split(' ') {
                match word.split_once('=').filter(|_| !word.starts_with('-')) {
                    Some((name, value)) => command.env(name, value),
                    None => command.arg(word),
                };
            }
            let process = Process::spawn(&mut command)?;
            assert!(!process.wait_exit().await?.success(), "{setting}");
            assert!(process.log().contains(named), "{setting}: {}", process.log());
        }
        Ok(())
    })
}

fn is_held(lease: &Value) -> bool {
    lease["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty())
}

#[test]
fn only_the_holder_reconciles_and_a_stop_hands_over() -> Result<()> {
    alone(async |world| {
        // Far longer than any wait below, so only a release can explain the hand-over.
        let flags = ["--enable-leader-election", "--leader-election-lease-duration=10m"];
        let replica = async || {
            Manager::spawn(world.command().args(flags).env("RUNTIME_NAMESPACE", &world.ns)).await
        };
        let leader = replica().await?;
        let first = world.until::<Lease>(&world.key("flux-operator"), is_held).await?;
        let standby = replica().await?;

        world.add_set("app", json!({"resources": [map("a", json!({}))]})).await?;
        world.ready("app").await?;
        assert!(leader.metrics().await?.contains("flux_resourceset_info{"));
        assert!(!standby.metrics().await?.contains("flux_resourceset_info{"));
        standby.probe().await?;

        leader.stop().await?;
        world.reconcile("app").await?;
        let second = world.read::<Lease>(&world.key("flux-operator")).await?;
        assert_ne!(first["spec"]["holderIdentity"], second["spec"]["holderIdentity"]);
        standby.stop().await
    })
}

#[test]
fn the_log_says_truthfully_whether_fips_is_in_use() -> Result<()> {
    alone(async |world| {
        let manager = Manager::spawn(&mut world.command()).await?;
        manager.process.wait_for_log(&format!(r#""fips":{}"#, cfg!(feature = "fips"))).await?;
        world.add_set("app", json!({"resources": [map("a", json!({}))]})).await?;
        world.ready("app").await?;
        manager.stop().await
    })
}

#[test]
fn a_set_has_one_series_until_it_is_deleted() -> Result<()> {
    scenario(async |world, manager| {
        let ours = [("exported_namespace", &*world.ns)];
        let shows = async |labels: &[(&str, &str)]| {
            eventually("the series", async || {
                let page = manager.metrics().await?;
                metric(&page, "flux_resourceset_info", &ours)?;
                metric(&page, "flux_resourceset_info", &[&ours, labels].concat())
            })
            .await
        };
        world.add_set("app", json!({"resources": [map("a", json!({}))]})).await?;
        let set = world.ready("app").await?;
        let [uid, revision] = [&set["metadata"]["uid"], &set["status"]["lastAppliedRevision"]];
        let labels = [
            ("uid", uid.as_str().unwrap()),
            ("kind", "ResourceSet"),
            ("name", "app"),
            ("ready", "True"),
            ("suspended", "False"),
            ("resources", "1"),
            ("revision", revision.as_str().unwrap()),
        ];
        assert_eq!(shows(&labels).await?, 1.0);

        world.edit_set("app", json!({"resourcesTemplate": "<< broken"})).await?;
        shows(&[("ready", "False"), ("reason", "BuildFailed")]).await?;

        world.delete::<ResourceSet>(&world.key("app")).await?;
        let page = eventually("no series", async || {
            let page = manager.metrics().await?;
            ensure!(!page.contains(&format!("\"{}\"", world.ns)), "it is still there");
            Ok(page)
        });
        let page = page.await?;
        metric(&page, "flux_operator_info", &[("api_version", "fluxcd.controlplane.io/v1")])?;
        let labels = [("controller", "resourceset"), ("result", "requeue_after")];
        assert!(metric(&page, "controller_runtime_reconcile_total", &labels)? >= 1.0);
        Ok(())
    })
}

#[test]
fn the_help_needs_no_cluster_and_explains_every_setting() -> Result<()> {
    let samples = [
        ("--storage-path", "[default: /data]"),
        ("--web-config-secret-name", "WEB_CONFIG_SECRET_NAME"),
        ("RUNTIME_NAMESPACE", "[default: flux-system]"),
    ];
    deploy_tests::check_help(env!("CARGO_BIN_EXE_flux-manager"), "Installs Flux", &samples)
}

#[test]
fn the_manifests_need_no_cluster_and_move_to_another_namespace() -> Result<()> {
    deploy_tests::check_manifests(env!("CARGO_BIN_EXE_flux-manager"), "flux-system", &[])
}
