//! What a start costs for the sets that exist.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube_manager_flux_api::ResourceSet;
use kube_manager_testkit::{Objects, eventually, metric};
use serde_json::json;

use crate::world::{Manager, alone, map};

#[test]
fn a_restart_writes_only_for_the_set_that_has_drifted() -> Result<()> {
    alone(async |world| {
        let (names, first) =
            (["plain", "waits", "drifts"], Manager::spawn(&mut world.command()).await?);
        for name in names {
            let resources = [map(name, json!({})), map(&format!("a-{name}"), json!({}))];
            world.add_set(name, json!({"wait": name == "waits", "resources": resources})).await?;
            world.ready(name).await?;
        }
        first.stop().await?;
        world.delete::<ConfigMap>(&world.key("drifts")).await?;

        let (audit, second) = (world.audit(), Manager::spawn(&mut world.command()).await?);
        for name in names {
            let labels = [("name", name), ("ready", "True")];
            let series =
                async || metric(&second.metrics().await?, "flux_resourceset_info", &labels);
            eventually(name, series).await?;
        }
        world.event("drifts", "ApplySucceeded").await?;
        audit.assert_settles(&world.account).await?;
        let mut writes = audit.writes(&world.account).await?;
        writes.retain(|it| it.namespace == world.ns && it.resource != "events");
        let writes = Vec::from_iter(writes.iter().map(|it| [&*it.resource, &*it.name]));
        assert_eq!(writes, [["configmaps", "drifts"], ["resourcesets", "drifts"]]);
        let mut events = audit.writes(&world.account).await?;
        events.retain(|it| it.namespace == world.ns && it.resource == "events");
        assert_eq!(events.len(), 2, "one for the change and one for its run: {events:#?}");

        // Only the first run is silent.
        world.annotate_set("plain", "touched", "yes").await?;
        let twice =
            |it: &serde_json::Value| it["status"]["history"][0]["totalReconciliations"] == 2;
        world.until::<ResourceSet>(&world.key("plain"), twice).await?;
        second.stop().await
    })
}
