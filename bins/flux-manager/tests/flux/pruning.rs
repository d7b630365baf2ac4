//! What goes, what is spared, and in which order.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, DynamicObject, Patch};
use kube_manager_flux_api::{ResourceSet, keys};
use kube_manager_testkit::{FaultProxy, Objects, Signal, eventually};
use serde_json::{Value, json};

use crate::world::{Manager, alone, condition, inventory, map, message, open_crd, scenario, yaml};

fn one_map_each(names: &[&str]) -> Value {
    let inputs: Vec<_> = names.iter().map(|name| json!({"name": name})).collect();
    json!({"inputs": inputs, "resources": [map("<< inputs.name >>", json!({}))]})
}

#[test]
fn a_removed_input_is_pruned_unless_it_is_marked_or_anothers() -> Result<()> {
    scenario(async |world, _| {
        let all = ["annotated", "gone", "kept", "labelled", "plain", "taken"];
        world.add_set("app", one_map_each(&all)).await?;
        world.ready("app").await?;
        for (name, metadata) in [
            ("annotated", json!({"annotations": {keys::PRUNE: "Disabled"}})),
            ("labelled", json!({"labels": {keys::PRUNE: "disabled"}})),
            ("taken", json!({"labels": {keys::RESOURCE_SET_NAME: "other"}})),
        ] {
            world.patch::<ConfigMap>(&world.key(name), json!({"metadata": metadata})).await?;
        }
        world.delete::<ConfigMap>(&world.key("gone")).await?;

        world.edit_set("app", one_map_each(&["kept"])).await?;

        assert_eq!(
            inventory(&world.ready("app").await?),
            [format!("{}_kept__ConfigMap", world.ns)]
        );
        world.has_maps(&["annotated", "kept", "labelled", "taken"]).await
    })
}

#[test]
fn an_object_that_two_sets_render_stays_until_neither_does() -> Result<()> {
    scenario(async |world, _| {
        let shows_conflict = async |name: &str, other: Option<&str>| {
            let names_other =
                |set: &Value| match (condition(set, "Conflict")["message"].as_str(), other) {
                    (Some(message), Some(other)) => message.ends_with(&world.key(other)),
                    (message, other) => message.or(other).is_none(),
                };
            world.until::<ResourceSet>(&world.key(name), names_other).await.map(drop)
        };
        world.add_set("first", one_map_each(&["both"])).await?;
        let first = world.ready("first").await.and(world.config_map("both").await)?;
        for is_deleted in [false, true] {
            let name = format!("second-{is_deleted}");
            world.add_set(&name, one_map_each(&["both", "own"])).await?;
            shows_conflict("first", Some(&name)).await?;
            shows_conflict(&name, Some("first")).await?;
            world.event(&name, "SharedObjects").await?;
            // It is the last writer, and so has the labels.
            world.reconcile(&name).await?;

            match is_deleted {
                true => world.delete::<ResourceSet>(&world.key(&name)).await?,
                false => world.edit_set(&name, json!({"inputs": null, "resources": []})).await?,
            }
            shows_conflict("first", None).await?;
            world.has_maps(&["both"]).await?;
            assert_eq!(
                world.config_map("both").await?["metadata"]["uid"],
                first["metadata"]["uid"]
            );
        }
        world.delete::<ResourceSet>(&world.key("first")).await?;
        world.has_maps(&[]).await
    })
}

#[test]
fn a_refused_delete_stays_in_the_inventory_and_is_retried() -> Result<()> {
    alone(async |world| {
        let proxy = FaultProxy::start(world)?;
        let kubeconfig = proxy.kubeconfig(&world.account)?;
        let manager = Manager::spawn(world.command().env("KUBECONFIG", kubeconfig)).await?;
        world.add_set("app", one_map_each(&["free", "kept", "stuck"])).await?;
        world.ready("app").await?;

        let fault = proxy.when().verb("delete").name("stuck").answer(500);
        world.edit_set("app", one_map_each(&["kept"])).await?;
        let set = world.verdict("app", "ReconciliationFailed").await?;
        assert!(message(&set).contains("/stuck"), "{}", message(&set));
        assert_eq!(
            json!(inventory(&set)),
            world.here(&json!(["$NS_kept__ConfigMap", "$NS_stuck__ConfigMap"]))
        );

        fault.lift();
        assert_eq!(inventory(&world.ready("app").await?).len(), 1);
        world.has_maps(&["kept"]).await?;
        manager.stop().await
    })
}

#[test]
fn a_crash_in_mid_apply_leaves_no_orphan() -> Result<()> {
    alone(async |world| {
        let proxy = FaultProxy::start(world)?;
        let kubeconfig = proxy.kubeconfig(&world.account)?;
        let manager = Manager::spawn(world.command().env("KUBECONFIG", kubeconfig)).await?;
        let _stuck = proxy.when().name("b").delay(std::time::Duration::from_secs(600));
        let mut spec = one_map_each(&["b"]);
        let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: early, namespace: $NS}}";
        spec["resourcesTemplate"] = role.into();
        world.add_set("app", spec).await?;
        world
            .until::<k8s_openapi::api::rbac::v1::Role>(&world.key("early"), Value::is_object)
            .await?;
        manager.process.signal(Signal::Kill)?;
        manager.process.wait_exit().await?;

        world.edit_set("app", json!({"resourcesTemplate": null})).await?;
        let manager = Manager::spawn(&mut world.command()).await?;

        world.ready("app").await?;
        assert!(
            world.read::<k8s_openapi::api::rbac::v1::Role>(&world.key("early")).await?.is_null()
        );
        manager.stop().await
    })
}

#[test]
fn an_entry_is_found_in_another_version_and_is_gone_with_its_kind() -> Result<()> {
    scenario(async |world, _| {
        let group = format!("{}.example.com", world.ns);
        world.apply_yaml(&open_crd(&group, "v2", "Widget").to_string()).await?;
        let widget = yaml(
            "{apiVersion: $NS.example.com/v2, kind: Widget, metadata: {name: w, namespace: $NS}}",
        );
        let namespace = yaml("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}");
        world.add_set("app", json!({"resources": [widget, namespace]})).await?;
        world.ready("app").await?;
        let entries = json!([
            {"id": "$NS_w_$NS.example.com_Widget", "v": "v1"},
            {"id": "$NS_w_$NS.example.com_Gadget", "v": "v2"},
            {"id": "$NS_w_unserved.example.com_Widget", "v": "v1"},
            {"id": "_homeless__ConfigMap", "v": "v1"},
            // Another spelling of an object that is still wanted.
            {"id": "meaningless_$NS-new__Namespace", "v": "v1"},
        ]);
        world
            .set_status::<ResourceSet>(
                &world.key("app"),
                world.here(&json!({"inventory": {"entries": entries}})),
            )
            .await?;

        world.edit_set("app", json!({"resources": [namespace]})).await?;

        assert_eq!(
            inventory(&world.ready("app").await?),
            [format!("_{}-new__Namespace", world.ns)]
        );
        assert!(
            dynamic(world, &group, "v2", "Widget")
                .list(&Default::default())
                .await?
                .items
                .is_empty()
        );
        let kept = world
            .read::<k8s_openapi::api::core::v1::Namespace>(&format!("{}-new", world.ns))
            .await?;
        assert!(kept["metadata"]["deletionTimestamp"].is_null());
        Ok(())
    })
}

fn dynamic(
    world: &crate::world::World,
    group: &str,
    version: &str,
    kind: &str,
) -> kube::Api<DynamicObject> {
    let resource = ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(group, version, kind));
    kube::Api::namespaced_with(world.client(), &world.ns, &resource)
}

#[test]
fn a_suspended_set_ignores_edits_and_leaves_its_objects() -> Result<()> {
    scenario(async |world, _| {
        let suspended = json!({"metadata": {"annotations": {keys::RECONCILE: "DISABLED"}}, "spec": one_map_each(&["a"])});
        world.create::<ResourceSet>(&world.key("resting"), world.here(&suspended)).await?;
        let set = world.verdict("resting", "ReconciliationDisabled").await?;
        assert_eq!(condition(&set, "Ready")["status"], "True");
        assert_eq!(world.event("resting", "ReconciliationDisabled").await?["type"], "Warning");
        world.has_maps(&[]).await?;

        world.annotate_set("resting", keys::RECONCILE, "enabled").await?;
        let active = world.ready("resting").await?;
        world.annotate_set("resting", keys::RECONCILE, "disabled").await?;
        world.edit_set("resting", one_map_each(&["b"])).await?;
        let set = world.reconcile("resting").await?;
        assert_eq!(set["status"]["conditions"], active["status"]["conditions"]);

        world.delete::<ResourceSet>(&world.key("resting")).await?;
        world.until::<ResourceSet>(&world.key("resting"), Value::is_null).await?;
        world.has_maps(&["a"]).await
    })
}

#[test]
fn a_deleted_set_prunes_fluxs_appliers_first() -> Result<()> {
    scenario(async |world, _| {
        let group = "kustomize.toolkit.fluxcd.io";
        world.apply_yaml(&open_crd(group, "v1", "Kustomization").to_string()).await?;
        world.apply_yaml(&open_crd("source.toolkit.fluxcd.io", "v1", "Bucket").to_string()).await?;
        let mut spec = one_map_each(&["a"]);
        spec["resourcesTemplate"] = "
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app, namespace: $NS, finalizers: [example.com/slow]}
---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: Bucket, metadata: {name: app, namespace: $NS}}"
            .into();
        world.add_set("app", spec).await?;
        world.ready("app").await?;
        let (appliers, sources) = (
            dynamic(world, group, "v1", "Kustomization"),
            dynamic(world, "source.toolkit.fluxcd.io", "v1", "Bucket"),
        );

        let audit = world.audit();
        world.delete::<ResourceSet>(&world.key("app")).await?;
        eventually("the manager to wait for the applier", async || {
            let mut requests = audit.requests(&world.account).await?;
            requests.retain(|it| it.namespace == world.ns && it.resource == "kustomizations");
            anyhow::ensure!(requests.len() >= 5, "{} requests", requests.len());
            Ok(())
        })
        .await?;
        assert!(appliers.get("app").await?.metadata.deletion_timestamp.is_some());
        sources.get("app").await?;
        world.has_maps(&["a"]).await?;

        let released = Patch::Merge(json!({"metadata": {"finalizers": null}}));
        appliers.patch("app", &Default::default(), &released).await?;
        world.until::<ResourceSet>(&world.key("app"), Value::is_null).await?;
        assert!(sources.get_opt("app").await?.is_none());
        world.has_maps(&[]).await
    })
}

#[test]
fn a_deleted_set_outlasts_a_failing_server_but_not_a_refusal() -> Result<()> {
    alone(async |world| {
        let proxy = FaultProxy::start(world)?;
        let kubeconfig = proxy.kubeconfig(&world.account)?;
        let manager = Manager::spawn(world.command().env("KUBECONFIG", kubeconfig)).await?;
        let _failing = proxy.when().verb("delete").name("failing").times(4).answer(500);
        let _refused = proxy.when().verb("delete").name("refused").answer(403);
        for name in ["failing", "refused"] {
            world.add_set(name, one_map_each(&[name])).await?;
            world.ready(name).await?;
            world.delete::<ResourceSet>(&world.key(name)).await?;
        }
        for name in ["failing", "refused"] {
            world.until::<ResourceSet>(&world.key(name), Value::is_null).await?;
        }
        world.has_maps(&["refused"]).await?;
        manager.stop().await
    })
}
