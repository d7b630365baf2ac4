//! Stages, drift, take-over and force.

use anyhow::Result;
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret, Service},
    rbac::v1::RoleBinding,
};
use kube::api::{Patch, PatchParams};
use kube_manager_flux_api::{ResourceSet, keys};
use kube_manager_testkit::{Objects, metric};
use serde_json::{Value, json};

use crate::world::{Manager, alone, deployment, inventory, map, message, open_crd, scenario, yaml};

#[test]
fn definitions_and_their_users_are_ready_in_one_pass() -> Result<()> {
    scenario(async |world, _| {
        let template = "
{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: blue, namespace: $NS-new}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: 'team:readers', namespace: $NS-new}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader, namespace: $NS-new}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new, namespace: meaningless}}";
        let crd = open_crd("$NS.example.com", "v1", "Widget");
        world.add_set("app", json!({"resourcesTemplate": template, "resources": [crd]})).await?;

        let set = world.ready("app").await?;
        let expected = json!([
            "_widgets.$NS.example.com_apiextensions.k8s.io_CustomResourceDefinition",
            "_$NS-new__Namespace",
            "$NS-new_reader_rbac.authorization.k8s.io_Role",
            "$NS-new_team__readers_rbac.authorization.k8s.io_RoleBinding",
            "$NS-new_blue_$NS.example.com_Widget",
        ]);
        assert_eq!(json!(inventory(&set)), world.here(&expected));
        assert_eq!(set["status"]["inventory"]["entries"][4]["v"], "v1");
        assert_eq!(set["status"]["history"].as_array().unwrap().len(), 1, "an earlier pass failed");
        assert_eq!(set["metadata"]["finalizers"], json!([keys::FINALIZER]));
        assert_eq!(inventory(&world.reconcile("app").await?), inventory(&set));
        Ok(())
    })
}

fn service(port: u16) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web", "namespace": "$NS"},
        "spec": {"ports": [{"name": "http", "port": port}]},
    })
}

#[test]
fn a_running_installation_is_not_written_to() -> Result<()> {
    alone(async |world| {
        let secret = yaml("{apiVersion: v1, kind: Secret, metadata: {name: web, namespace: $NS}}");
        let (mut ours, mut theirs) = (
            [secret.clone(), service(80), deployment("web")],
            [secret, service(80), deployment("web")],
        );
        ours[0]["stringData"] = json!({"pin": "1234"});
        ours[2]["spec"]["replicas"] = Value::Null;
        ours[2]["spec"]["template"]["spec"]["containers"][0]["colour"] = "blue".into();
        // As Go's types write them: blanks filled in, and unknown fields gone.
        theirs[0]["data"] = json!({"pin": "MTIzNA=="});
        theirs[1]["spec"]["ports"][0] =
            json!({"name": "http", "port": 80, "protocol": "TCP", "targetPort": 0});
        theirs[2]["spec"]["strategy"] = json!({});
        theirs[2]["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({});
        theirs[2]["spec"]["template"]["spec"]["containers"][0]["ports"][0]["protocol"] =
            "TCP".into();
        let stale = map("stale", json!({}));
        let apis = [
            world.api::<Secret>(&world.ns),
            world.api::<Service>(&world.ns),
            world.api::<Deployment>(&world.ns),
            world.api::<ConfigMap>(&world.ns),
        ];
        for (api, object) in apis.iter().zip(theirs.iter().chain([&stale])) {
            let mut object = world.here(object);
            object["metadata"]["labels"] =
                json!({keys::RESOURCE_SET_NAME: "app", keys::RESOURCE_SET_NAMESPACE: world.ns});
            let name = object["metadata"]["name"].as_str().unwrap();
            api.patch(name, &PatchParams::apply(keys::MANAGER), &Patch::Apply(&object)).await?;
        }
        world.patch::<Deployment>(&world.key("web"), json!({"spec": {"replicas": 7}})).await?;
        let set =
            json!({"metadata": {"finalizers": [keys::FINALIZER]}, "spec": {"resources": ours}});
        world.create::<ResourceSet>(&world.key("app"), world.here(&set)).await?;
        let ids = [
            "$NS_stale__ConfigMap",
            "$NS_web__Secret",
            "$NS_web__Service",
            "$NS_web_apps_Deployment",
        ];
        let entries = world.here(&json!(ids.map(|id| json!({"id": id, "v": "v1"}))));
        let status =
            json!({"inventory": {"entries": entries}, "lastAppliedRevision": "sha256:theirs"});
        world.set_status::<ResourceSet>(&world.key("app"), status).await?;
        let state = async || {
            anyhow::Ok(json!([
                apis[0].get("web").await?,
                apis[1].get("web").await?,
                apis[2].get("web").await?
            ]))
        };
        let (before, audit) = (state().await?, world.audit());

        let manager = Manager::spawn(world.command().arg("--enable-leader-election")).await?;
        let set = world.ready("app").await?;
        assert_eq!(json!(inventory(&set)), world.here(&json!(ids[1..])));
        world.reconcile("app").await?;
        audit.assert_settles(&world.account).await?;

        assert_eq!(state().await?, before);
        let mut writes = audit.writes(&world.account).await?;
        writes.retain(|it| {
            it.namespace == world.ns && it.resource != "events" && it.subresource != "status"
        });
        let writes: Vec<_> = writes.iter().map(|it| format!("{} {}", it.verb, it.name)).collect();
        assert_eq!(writes, ["delete stale"]);
        assert!(manager.process.log().contains("colour"), "no warning of the unknown field");

        // Neither a label nor the status is a trigger.
        let runs = async || {
            let labels = [("controller", "resourceset"), ("result", "requeue_after")];
            metric(&manager.metrics().await?, "controller_runtime_reconcile_total", &labels)
        };
        world
            .patch::<ResourceSet>(&world.key("app"), json!({"metadata": {"labels": {"a": "b"}}}))
            .await?;
        world.audit().assert_settles(&world.account).await?;
        assert_eq!(runs().await?, 2.0);
        manager.stop().await
    })
}

#[test]
fn manual_edits_are_undone_and_other_managers_keep_their_fields() -> Result<()> {
    scenario(async |world, _| {
        world
            .add_set("app", json!({"resources": [map("a", json!({"ours": "x"})), service(80)]}))
            .await?;
        world.ready("app").await?;
        let by = |manager: &str| PatchParams {
            field_manager: Some(manager.into()),
            ..Default::default()
        };
        let marks = json!({
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "meta.helm.sh/release-name": "r"},
            "labels": {keys::KUSTOMIZATION_NAME: "k"},
        });
        for (manager, patch) in [
            ("kubectl-edit", json!({"data": {"ours": "edited", "added": "1"}})),
            ("helm", json!({"data": {"charted": "1"}})),
            ("legacy", json!({"data": {"overridden": "1"}})),
            ("legacy-too", json!({"data": {"theirs": "1"}, "metadata": marks})),
        ] {
            world
                .api::<ConfigMap>(&world.ns)
                .patch("a", &by(manager), &Patch::Merge(patch))
                .await?;
        }
        let renumbered = Patch::Merge(json!({"spec": service(81)["spec"]}));
        world.api::<Service>(&world.ns).patch("web", &by("kubectl-edit"), &renumbered).await?;

        assert!(message(&world.reconcile("app").await?).starts_with("Reconciliation finished"));
        let made = world.config_map("a").await?;
        assert_eq!(made["data"], json!({"ours": "x", "theirs": "1"}));
        assert!(made["metadata"]["annotations"].is_null(), "{made}");
        assert!(made["metadata"]["labels"][keys::KUSTOMIZATION_NAME].is_null());
        let ports = world.read::<Service>(&world.key("web")).await?["spec"]["ports"].take();
        assert_eq!((&ports[0]["port"], &ports[1]), (&json!(80), &Value::Null));

        world.reconcile("app").await?;
        assert_eq!(world.config_map("a").await?, made);
        Ok(())
    })
}

#[test]
fn a_late_failure_keeps_what_was_applied_and_prunes_nothing() -> Result<()> {
    scenario(async |world, _| {
        world.add_set("app", json!({"resources": [map("old", json!({}))]})).await?;
        let good = world.ready("app").await?;

        let namespace = yaml("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}");
        let resources =
            [namespace, map("fine", json!({})), map("wrong", json!({"no spaces": "x"}))];
        world.edit_set("app", json!({"resources": resources})).await?;

        let set = world.verdict("app", "ReconciliationFailed").await?;
        assert!(
            message(&set).contains(&format!("ConfigMap/{}/wrong", world.ns)),
            "{}",
            message(&set)
        );
        assert_eq!(
            json!(inventory(&set)),
            world.here(&json!(["_$NS-new__Namespace", "$NS_old__ConfigMap"]))
        );
        assert_eq!(set["status"]["lastAppliedRevision"], good["status"]["lastAppliedRevision"]);
        assert_eq!(crate::world::condition(&set, "Reconciling")["reason"], "ProgressingWithRetry");
        world.has_maps(&["old"]).await?;

        let homeless = yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: homeless}}");
        world.edit_set("app", json!({"resources": [homeless]})).await?;
        assert!(
            message(&world.verdict("app", "ReconciliationFailed").await?).contains("no namespace")
        );
        Ok(())
    })
}

#[test]
fn only_force_replaces_and_only_for_an_immutable_field() -> Result<()> {
    scenario(async |world, _| {
        let spec = |role: &str, subjects: Value| {
            json!({"resources": [{
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "RoleBinding",
                "metadata": {"name": "team", "namespace": "$NS"},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
                "subjects": subjects,
            }]})
        };
        let uid = async || {
            anyhow::Ok(
                world.read::<RoleBinding>(&world.key("team")).await?["metadata"]["uid"].take(),
            )
        };
        world.add_set("app", spec("reader", json!([]))).await?;
        world.ready("app").await?;
        let first = uid().await?;

        world.edit_set("app", spec("writer", json!([]))).await?;
        assert!(message(&world.verdict("app", "ReconciliationFailed").await?).contains("roleRef"));
        assert_eq!(uid().await?, first);

        world.annotate_set("app", keys::FORCE, "Enabled").await?;
        world.ready("app").await?;
        let second = uid().await?;
        assert_ne!(second, first);

        // Invalid, and then invalid as well as immutable.
        for role in ["writer", "admin"] {
            world.edit_set("app", spec(role, json!([{"kind": "Robot", "name": "r"}]))).await?;
            assert!(
                message(&world.verdict("app", "ReconciliationFailed").await?).contains("Robot")
            );
            assert_eq!(uid().await?, second);
        }
        Ok(())
    })
}

#[test]
fn a_refused_secret_is_named_without_its_values() -> Result<()> {
    scenario(async |world, manager| {
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}";
        for (at, fields) in
            ["data: {pin: 'hunter2!'}", "data: hunter2", "immutable: hunter2"].iter().enumerate()
        {
            let name = format!("app-{at}");
            world
                .add_set(&name, json!({"resourcesTemplate": format!("{secret}, {fields}}}")}))
                .await?;
            let set = world
                .until::<ResourceSet>(&world.key(&name), |set| message(set).contains("Secret/"))
                .await?;
            assert!(!set["status"].to_string().contains("hunter2"), "{}", message(&set));
        }
        assert!(!manager.process.log().contains("hunter2"));
        Ok(())
    })
}

#[test]
fn an_inventory_that_cannot_be_stored_is_named_and_nothing_is_applied() -> Result<()> {
    scenario(async |world, _| {
        let long = map("<< repeat 16000 `n` >><< . >>", json!({}));
        let template = format!("<< range until 100 >>\n---\n{long}\n<< end >>");
        world.add_set("vast", json!({"resourcesTemplate": template})).await?;
        let set = world.verdict("vast", "ReconciliationFailed").await?;
        world.delete::<ResourceSet>(&world.key("vast")).await?;
        assert!(message(&set).contains("inventory of 100 objects"), "{}", message(&set));
        world.has_maps(&[]).await
    })
}
