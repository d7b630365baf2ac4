//! `steps` and `recreateOnFailure`.

use anyhow::Result;
use k8s_openapi::api::{apps::v1::Deployment, batch::v1::Job};
use kube_manager_flux_api::{crds, keys};
use kube_manager_testkit::{ControlPlane, Objects};
use serde_json::{Value, json};

use crate::world::{Manager, World, condition, deployment, inventory, job, map, message, scenario};

fn step(name: &str, resources: &[&Value]) -> Value {
    json!({"name": name, "resources": resources})
}

fn names(set: &Value) -> Vec<&str> {
    inventory(set).into_iter().filter_map(|id| id.split('_').nth(1)).collect()
}

#[test]
fn a_step_waits_for_the_one_before_and_the_last_is_not_awaited() -> Result<()> {
    scenario(async |world, _| {
        let (settings, web) = (map("settings", json!({})), deployment("web"));
        let steps =
            [step("migrate", &[&job("schema", json!({}))]), step("deploy", &[&settings, &web])];
        world.add_set("stepped", json!({"steps": steps})).await?;

        let event = world.event("stepped", "ApplySucceeded").await?;
        assert_eq!(
            event["message"],
            format!("step \"migrate\": Job/{} created", world.key("schema"))
        );
        let set = world.verdict("stepped", "Progressing").await?;
        assert_eq!(condition(&set, "Reconciling")["message"], r#"Applying step 1/2 "migrate""#);
        assert_eq!(names(&set), ["schema"]);
        world.has_maps(&[]).await?;

        world.end_job("schema", true).await?;
        let set = world.ready("stepped").await?;
        assert_eq!(names(&set), ["schema", "settings", "web"]);
        assert_eq!(
            set["status"]["history"][0]["metadata"],
            json!({"inputs": "0", "resources": "3", "steps": "2"})
        );
        Ok(())
    })
}

#[test]
fn a_step_that_runs_out_of_time_prunes_nothing_until_it_recovers() -> Result<()> {
    scenario(async |world, _| {
        let [first, last, stale] = ["z", "a", "stale"].map(|name| map(name, json!({})));
        world.add_set("app", json!({"resources": [first, stale]})).await?;
        let before = world.ready("app").await?;

        let slow = json!({"name": "slow", "timeout": "1s", "resources": [deployment("web")]});
        let steps = json!([step("first", &[&first]), slow, step("last", &[&last])]);
        world.edit_set("app", json!({"resources": null, "steps": steps})).await?;
        let set = world.verdict("app", "ReconciliationFailed").await?;
        for part in [r#"step "slow" health check failed"#, "within 1s"] {
            assert!(message(&set).contains(part), "{}", message(&set));
        }
        assert_eq!(condition(&set, "Reconciling")["message"], r#"Applying step 2/3 "slow""#);
        assert_eq!(names(&set), ["stale", "web", "z"]);
        assert_eq!(set["status"]["lastAppliedRevision"], before["status"]["lastAppliedRevision"]);
        world.has_maps(&["stale", "z"]).await?;

        world.set_status::<Deployment>(&world.key("web"), crate::health::rolled_out(1)).await?;
        assert_eq!(names(&world.ready("app").await?), ["z", "web", "a"]);
        world.has_maps(&["a", "z"]).await
    })
}

#[test]
fn an_object_moves_between_steps_unwritten_and_cannot_be_in_two() -> Result<()> {
    scenario(async |world, _| {
        let [a, b] = ["a", "b"].map(|name| map(name, json!({})));
        world.add_set("app", json!({"steps": [step("one", &[&a]), step("two", &[&b])]})).await?;
        world.ready("app").await?;
        let before = [world.config_map("a").await?, world.config_map("b").await?];

        world.edit_set("app", json!({"steps": [step("one", &[&b]), step("two", &[&a])]})).await?;
        assert_eq!(names(&world.ready("app").await?), ["b", "a"]);

        let [old, new] = ["autoscaling/v1", "autoscaling/v2"].map(|version| {
            json!({"apiVersion": version, "kind": "HorizontalPodAutoscaler", "metadata": a["metadata"]})
        });
        for (steps, cause) in [
            (json!([step("one", &[&old]), step("two", &[&new])]), r#"is in step "one" too"#),
            (json!([step("one", &[])]), r#"step "one" has neither"#),
        ] {
            world.edit_set("app", json!({"steps": steps})).await?;
            let set = world.verdict("app", "BuildFailed").await?;
            assert!(message(&set).contains(cause), "{}", message(&set));
        }
        assert_eq!([world.config_map("a").await?, world.config_map("b").await?], before);
        Ok(())
    })
}

#[tokio::test]
async fn only_the_sets_own_failed_job_that_asks_for_it_is_made_again() -> Result<()> {
    let plane = ControlPlane::builder().garbage_collector().start().await?;
    plane.install_crds(crds()).await?;
    let world = World::on(plane).await?.in_new_namespace().await?;
    let manager = Manager::spawn(&mut world.command()).await?;
    let asking = |name| job(name, json!({keys::RECREATE_ON_FAILURE: "enabled"}));
    let jobs = [asking("failed"), asking("complete"), asking("foreign"), job("plain", json!({}))];
    world.add_set("jobs", json!({"resources": jobs})).await?;
    world.ready("jobs").await?;
    let mut before = Vec::new();
    for name in ["failed", "complete", "foreign", "plain"] {
        before.push((name, world.end_job(name, name == "complete").await?));
    }
    let relabelled = json!({"metadata": {"labels": {keys::RESOURCE_SET_NAME: "other"}}});
    world.patch::<Job>(&world.key("foreign"), relabelled).await?;

    for expected in [&["failed"][..], &["failed", "foreign"]] {
        assert_eq!(condition(&world.reconcile("jobs").await?, "Ready")["status"], "True");
        for (name, old) in &before {
            let new = world.read::<Job>(&world.key(name)).await?;
            assert!(new.is_object());
            assert_eq!(
                new["metadata"]["uid"] != old["metadata"]["uid"],
                expected.contains(name),
                "{name}"
            );
        }
    }
    manager.stop().await
}
