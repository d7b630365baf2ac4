//! Replicas that share the sets and the providers.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_manager_flux_api::{FluxReport, ResourceSet, ResourceSetInputProvider as Provider, keys};
use kube_manager_testkit::{Objects, eventually, metric};
use serde_json::{Value, json};

use crate::world::{Manager, alone, condition, deployment, map, open_crd};

/// So many that each replica has some, but for one namespace in thousands.
const SETS: usize = 14;

/// The objects that a replica has a series for.
async fn shown(replica: &Manager, family: &str) -> Result<BTreeSet<String>> {
    let page = replica.metrics().await?;
    let series = page.lines().filter(|line| line.starts_with(&format!("{family}{{")));
    let names =
        series.filter_map(|line| line.split([',', '{']).find_map(|it| it.strip_prefix("name=")));
    Ok(names.map(|name| name.trim_matches('"').to_owned()).collect())
}

#[test]
fn two_replicas_share_the_sets_and_see_each_others() -> Result<()> {
    alone(async |world| {
        let replica = async || {
            let flags = ["--enable-leader-election", "--leader-election-retry-period=1s"];
            let mut command = world.command();
            command.args(flags).args(["--share-by-slots", "--requeue-dependency=1h"]);
            Manager::spawn(command.env("RUNTIME_NAMESPACE", &world.ns)).await
        };
        let names = Vec::from_iter((0..SETS).map(|at| format!("set-{at}")));
        let leader = replica().await?;
        for name in &names {
            let spec = json!({"type": "Static", "defaultValues": {"v": "1"}});
            world.create::<Provider>(&world.key(name), json!({"spec": spec})).await?;
            // It never gets healthy, and that wait must not keep its slot from moving.
            let waiting = json!({"wait": true, "resources": [deployment(name)]});
            world.add_set(&format!("waiting-{name}"), waiting).await?;
            world.add_set(name, json!({"resources": [map(name, json!({}))]})).await?;
            world.ready(name).await?;
        }

        let other = replica().await?;
        let split = async |family: &str, all: usize| {
            eventually(family, async || {
                let held = metric(&other.metrics().await?, "kube_manager_slots_held", &[])?;
                let (ours, theirs) = (shown(&leader, family).await?, shown(&other, family).await?);
                let is_split = ours.is_disjoint(&theirs) && ours.len() + theirs.len() == all;
                ensure!(held == 32.0 && is_split, "{held} slots; {ours:?} and {theirs:?}");
                let plain = |all: BTreeSet<String>| all.into_iter().find(|it| names.contains(it));
                Ok([plain(ours), plain(theirs)])
            })
            .await
        };
        split("flux_resourcesetinputprovider_info", SETS).await?;
        let [Some(here), Some(there)] = split("flux_resourceset_info", 2 * SETS).await? else {
            anyhow::bail!("one replica has all of the sets");
        };

        // A dependency, a provider and a shared object, each of the other replica.
        let dependency = json!({
            "apiVersion": keys::API_VERSION, "kind": "ResourceSet", "namespace": "$NS", "name": here,
            "ready": true, "readyExpr": "metadata.generation == 2",
        });
        let resources = [map(&there, json!({"v": "v<< inputs.v >>"})), map("both", json!({}))];
        let spec = json!({"dependsOn": [dependency], "inputsFrom": [{"name": here}], "resources": resources});
        world.edit_set(&there, spec).await?;
        world.verdict(&there, "DependencyNotReady").await?;
        world.edit_set(&here, json!({"resources": [map("both", json!({}))]})).await?;
        for name in [&here, &there] {
            let has_conflict = |it: &Value| condition(it, "Conflict")["status"] == "True";
            world.until::<ResourceSet>(&world.key(name), has_conflict).await?;
        }
        let change = json!({"spec": {"defaultValues": {"v": "2"}}});
        world.patch::<Provider>(&world.key(&here), change).await?;
        world.until::<ConfigMap>(&world.key(&there), |it| it["data"]["v"] == "v2").await?;
        world.event(&there, keys::reason::SHARED_OBJECTS).await?;

        // The report is the leader's, and counts them all once Flux is there.
        let mut crd = open_crd("source.toolkit.fluxcd.io", "v1", "Bucket");
        crd["metadata"]["labels"] = json!({"app.kubernetes.io/part-of": "flux"});
        world.install_crds([serde_json::from_value(crd)?]).await?;
        let request = json!({"metadata": {"annotations": {keys::REQUESTED_AT: "now"}}});
        world.patch::<FluxReport>(&world.key("flux"), request).await?;
        let is_handled = |it: &Value| it["status"]["lastHandledReconcileAt"] == "now";
        let report = world.until::<FluxReport>(&world.key("flux"), is_handled).await?;
        let mut kinds = report["spec"]["reconcilers"].as_array().into_iter().flatten();
        let sets = kinds.find(|it| it["kind"] == "ResourceSet").map(|it| &it["stats"]["running"]);
        assert_eq!(sets, Some(&json!(2 * SETS)), "{report}");
        assert!(!other.metrics().await?.contains("controller=\"fluxreport\",result"));

        world.delete::<CustomResourceDefinition>("buckets.source.toolkit.fluxcd.io").await?;

        leader.stop().await?;
        world.reconcile(&here).await?;
        other.stop().await
    })
}
