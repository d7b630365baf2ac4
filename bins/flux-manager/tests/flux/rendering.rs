//! Templates, from a stored set to stored objects. The dialect has its own tests.

use anyhow::Result;
use serde_json::{Value, json};

use crate::world::{Manager, alone, condition, inventory, map, message, scenario, yaml};

/// Whether `whole` has everything that `part` has, beside the server's defaults and our labels.
fn has(whole: &Value, part: &Value) -> bool {
    match part {
        Value::Object(part) => part.iter().all(|(key, part)| has(&whole[key], part)),
        Value::Array(items) => {
            whole.as_array().is_some_and(|whole| whole.len() == items.len())
                && items.iter().enumerate().all(|(at, part)| has(&whole[at], part))
        }
        _ => whole == part,
    }
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn each_golden_set_gives_its_objects_or_its_error() -> Result<()> {
    let corpus = corpus::require();
    let read =
        |name: String| std::fs::read_to_string(corpus.join("flux/golden/resourceset").join(name));
    alone(async |world| {
        let manager = Manager::spawn(&mut world.command()).await?;
        for (case, error) in [("missing-inputs", "semver"), ("invalid-output", "resources[0]")] {
            world.add_set(case, yaml(&read(format!("{case}.yaml"))?)["spec"].take()).await?;
            let set = world.verdict(case, "BuildFailed").await?;
            assert!(message(&set).contains(error), "{case}: {}", message(&set));
        }
        world.add_set("empty", yaml(&read("empty.yaml".into())?)["spec"].take()).await?;
        assert_eq!(inventory(&world.ready("empty").await?), [""; 0]);

        for case in ["slugify", "dedup", "noinputs", "multi-doc-template"] {
            let golden: Vec<Value> =
                serde_saphyr::from_multiple(&read(format!("{case}.golden.yaml"))?)?;
            let mut resources = Vec::new();
            for object in &golden {
                resources.push(prepare_for(world, object).await?);
            }
            world.add_set(case, yaml(&read(format!("{case}.yaml"))?)["spec"].take()).await?;
            assert_eq!(inventory(&world.ready(case).await?).len(), golden.len(), "{case}");
            for (object, api) in golden.iter().zip(resources) {
                let live = json!(api.get(object["metadata"]["name"].as_str().unwrap()).await?);
                assert!(has(&live, object), "{case}: {live} lacks some of {object}");
            }
        }
        manager.stop().await
    })
}

/// Gives the server the object's namespace and, if it is Flux's, an open CRD of its kind.
async fn prepare_for(
    world: &crate::world::World,
    object: &Value,
) -> Result<kube::Api<kube::api::DynamicObject>> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let (group, version) = text("/apiVersion").split_once('/').unwrap_or(("", "v1"));
    let gvk = kube::core::GroupVersionKind::gvk(group, version, text("/kind"));
    let resource = kube::api::ApiResource::from_gvk(&gvk);
    if group.ends_with("fluxcd.io") {
        world.apply_yaml(&crate::world::open_crd(group, version, &gvk.kind).to_string()).await?;
    }
    Ok(match text("/metadata/namespace") {
        "" => kube::Api::all_with(world.client(), &resource),
        name => {
            world
                .apply_yaml(&format!(
                    "{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"
                ))
                .await?;
            kube::Api::namespaced_with(world.client(), name, &resource)
        }
    })
}

#[test]
fn listed_functions_work_and_an_unlisted_one_stalls() -> Result<()> {
    scenario(async |world, _| {
        let data = json!({
            "slug": "<< inputs.team | slugify >>",
            "sum": "<< add (int inputs.n) 2 | quote >>",
            "big": "<< inputs.big | quote >>",
            "from": "<< inputs.provider.kind >>/<< inputs.provider.name >>",
        });
        let inputs = json!([{"team": "R&D Zürich", "n": 1, "big": 1_000_000, "provider": "mine"}]);
        let common = json!({"labels": {"team": "all"}, "annotations": {"note": "hello"}});
        let spec =
            json!({"inputs": inputs, "resources": [map("a", data)], "commonMetadata": common});
        world.add_set("app", spec).await?;
        world.ready("app").await?;
        let made = world.config_map("a").await?;
        let data = json!({"slug": "randd-zurich", "sum": "3", "big": "1000000", "from": "ResourceSet/app"});
        assert_eq!(made["data"], data);
        let labels = json!({
            "resourceset.fluxcd.controlplane.io/name": "app",
            "resourceset.fluxcd.controlplane.io/namespace": world.ns,
            "team": "all",
        });
        assert_eq!(made["metadata"]["labels"], labels);
        assert_eq!(made["metadata"]["annotations"], common["annotations"]);

        world
            .edit_set("app", json!({"resources": [map("a", json!({"x": "<< env `HOME` >>"}))]}))
            .await?;
        assert!(message(&world.verdict("app", "BuildFailed").await?).contains("env"));
        Ok(())
    })
}

#[test]
fn a_broken_template_stalls_and_touches_nothing_until_it_is_fixed() -> Result<()> {
    scenario(async |world, _| {
        let spec = |value: &str| json!({"resources": [map("a", json!({"v": value}))]});
        world.add_set("app", spec("first")).await?;
        let (good, made) = (world.ready("app").await?, world.config_map("a").await?);
        assert_eq!(good["status"]["conditions"].as_array().unwrap().len(), 1);
        assert!(message(&good).starts_with("Reconciliation finished in "));

        world.edit_set("app", spec("<< inputs.absent >>")).await?;
        let bad = world.verdict("app", "BuildFailed").await?;
        assert_eq!(condition(&bad, "Stalled")["reason"], "BuildFailed");
        assert!(condition(&bad, "Reconciling").is_null());
        for field in ["inventory", "lastAppliedRevision"] {
            assert_eq!(bad["status"][field], good["status"][field]);
        }
        assert_eq!(world.config_map("a").await?, made);

        world.edit_set("app", spec("first")).await?;
        let fixed = world.ready("app").await?;
        assert!(condition(&fixed, "Stalled").is_null());
        let history = &fixed["status"]["history"];
        assert_eq!(history[0]["digest"], good["status"]["lastAppliedRevision"]);
        assert_eq!(history[0]["totalReconciliations"], 2);
        assert_eq!(history[0]["metadata"], json!({"inputs": "0", "resources": "1"}));
        assert_eq!(history[1]["lastReconciledStatus"], "BuildFailed");
        assert!(history[1]["metadata"].is_null() && history[2].is_null());

        for round in 0..6 {
            world.edit_set("app", spec(&format!("round {round}"))).await?;
            let length = world.ready("app").await?["status"]["history"].as_array().unwrap().len();
            assert_eq!(length, (3 + round).min(5));
        }
        Ok(())
    })
}

#[test]
fn an_endless_or_huge_template_is_refused_and_the_process_lives() -> Result<()> {
    scenario(async |world, manager| {
        let templates = [
            r#"<< define "t" >><< template "t" >><< end >><< template "t" >>"#,
            "<< range until 9999 >><< range until 9999 >><< end >><< end >>",
            "<< repeat 2000000000 `xxxx` >>",
            "<< $s := `x` >><< range until 64 >><< $s = cat $s $s >><< end >>",
        ];
        for (at, template) in templates.into_iter().enumerate() {
            world.add_set(&format!("greedy-{at}"), json!({"resourcesTemplate": template})).await?;
        }
        world.add_set("modest", json!({"resources": [map("a", json!({}))]})).await?;
        for at in 0..templates.len() {
            let set = world.verdict(&format!("greedy-{at}"), "BuildFailed").await?;
            let states_a_limit =
                ["200 levels", "steps", "MiB"].iter().any(|it| message(&set).contains(it));
            assert!(states_a_limit, "{}", message(&set));
        }
        world.ready("modest").await?;
        manager.probe().await
    })
}
