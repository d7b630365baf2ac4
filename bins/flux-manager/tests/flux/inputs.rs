//! Inputs from providers, and the strategies.

use anyhow::Result;
use kube_manager_flux_api::{ResourceSet, ResourceSetInputProvider};
use kube_manager_testkit::{Objects, free_port};
use serde_json::{Value, json};

use crate::world::{condition, inventory, map, message, scenario};

fn named(names: &[&str]) -> Option<Value> {
    Some(names.iter().map(|name| json!({"name": name})).collect())
}

#[test]
fn flatten_and_permute_keep_the_order_keys_and_ids() -> Result<()> {
    scenario(async |world, _| {
        world.export("z-named", json!({}), named(&["z"])).await?;
        world.export("b.picked", json!({"pick": "me"}), named(&["b0", "b1"])).await?;
        world.export("ignored", json!({}), named(&["never"])).await?;
        let from = json!([{"name": "z-named"}, {"selector": {"matchLabels": {"pick": "me"}}}, {"name": "b.picked"}]);

        // Of duplicates the first wins, which shows who came first.
        let resources = [
            map("first", json!({"is": "<< inputs.name >>"})),
            map("from-<< inputs.provider.kind | lower >>", json!({"is": "<< inputs.name >>"})),
        ];
        let spec = json!({"inputs": named(&["own"]), "inputsFrom": from, "resources": resources});
        world.add_set("flat", spec).await?;
        assert_eq!(world.ready("flat").await?["status"]["history"][0]["metadata"]["inputs"], "4");
        assert_eq!(world.config_map("first").await?["data"]["is"], "own");
        assert_eq!(world.config_map("from-resourcesetinputprovider").await?["data"]["is"], "b0");

        let name =
            "p-<< inputs.my_set.name >>-<< inputs.b_picked.name >>-<< inputs.z_named.name >>";
        let resources = [map(name, json!({"id": "<< inputs.id | quote >>"}))];
        let spec = json!({"inputStrategy": {"name": "Permute"}, "inputs": named(&["x", "y"]), "inputsFrom": from, "resources": resources});
        world.add_set("my-set", spec).await?;
        assert_eq!(inventory(&world.ready("my-set").await?).len(), 4);
        // zlib's Adler-32 of `my_set=1/b_picked=0/z_named=0`.
        assert_eq!(world.config_map("p-y-b0-z").await?["data"]["id"], "2669808199");

        world.export("wide", json!({}), named(&["w"; 137])).await?;
        world
            .edit_set(
                "my-set",
                json!({"inputs": named(&["x"; 73]), "inputsFrom": [{"name": "wide"}]}),
            )
            .await?;
        let set = world.verdict("my-set", "BuildFailed").await?;
        assert!(message(&set).contains("10000 permutations"), "{}", message(&set));
        assert_eq!(inventory(&set).len(), 4);
        Ok(())
    })
}

#[test]
fn only_an_empty_export_prunes_all() -> Result<()> {
    scenario(async |world, _| {
        let resources = [map("<< inputs.name >>", json!({}))];
        world
            .add_set("app", json!({"inputsFrom": [{"name": "git"}], "resources": resources}))
            .await?;
        assert!(
            message(&world.verdict("app", "BuildFailed").await?).contains("git does not exist")
        );
        world.export("git", json!({}), named(&["a", "b"])).await?;
        world.has_maps(&["a", "b"]).await?;

        // Deleted, and then re-created with an address at which nobody answers.
        world.delete::<ResourceSetInputProvider>(&world.key("git")).await?;
        world.verdict("app", "BuildFailed").await?;
        let url = format!("http://127.0.0.1:{}/", free_port()?);
        let failing = json!({"spec": {"type": "ExternalService", "url": url, "insecure": true}});
        world.create::<ResourceSetInputProvider>(&world.key("git"), failing).await?;
        world
            .until::<ResourceSetInputProvider>(&world.key("git"), |it| {
                condition(it, "Ready")["status"] == "False"
            })
            .await?;
        assert!(
            message(&world.verdict("app", "InputsPending").await?).contains("git has exported")
        );
        world.event("app", "InputsPending").await?;
        assert_eq!(inventory(&world.reconcile("app").await?).len(), 2);
        world.has_maps(&["a", "b"]).await?;

        let working = json!({"spec": {"type": "Static", "url": null, "insecure": null, "defaultValues": {"name": "c"}}});
        world.patch::<ResourceSetInputProvider>(&world.key("git"), working).await?;
        world.has_maps(&["c"]).await?;

        world.export("empty", json!({}), named(&[])).await?;
        world.edit_set("app", json!({"inputsFrom": [{"name": "empty"}]})).await?;
        assert_eq!(inventory(&world.ready("app").await?), [""; 0]);
        world.has_maps(&[]).await
    })
}

#[test]
fn a_change_of_labels_reaches_the_sets_that_select_a_provider_or_did() -> Result<()> {
    scenario(async |world, _| {
        world.export("git", json!({}), named(&["a"])).await?;
        let from =
            json!([{"selector": {"matchExpressions": [{"key": "pick", "operator": "Exists"}]}}]);
        world
            .add_set(
                "app",
                json!({"inputsFrom": from, "resources": [map("<< inputs.name >>", json!({}))]}),
            )
            .await?;
        world.ready("app").await?;

        for (label, maps) in [(json!("me"), &["a"][..]), (Value::Null, &[])] {
            let patch = json!({"metadata": {"labels": {"pick": label}}});
            world.patch::<ResourceSetInputProvider>(&world.key("git"), patch).await?;
            world.has_maps(maps).await?;
        }
        world
            .until::<ResourceSet>(&world.key("app"), |set| inventory(set).is_empty())
            .await
            .map(drop)
    })
}

#[test]
fn a_selector_that_is_edited_to_match_nothing_prunes_only_once_confirmed() -> Result<()> {
    scenario(async |world, _| {
        world.export("git", json!({"team": "red"}), named(&["a"])).await?;
        let from = |team| json!({"inputsFrom": [{"selector": {"matchLabels": {"team": team}}}]});
        let mut spec = from("red");
        spec["resources"] = json!([map("<< inputs.name >>", json!({}))]);
        world.add_set("app", spec).await?;
        world.ready("app").await?;

        world.edit_set("app", from("rde")).await?;
        let set = world.verdict("app", "NoProviderMatches").await?;
        assert!(message(&set).contains("spec.inputsFrom[0]"), "{}", message(&set));
        assert_eq!(condition(&world.reconcile("app").await?, "Ready")["status"], "False");
        world.has_maps(&["a"]).await?;

        world.edit_set("app", from("red")).await?;
        world.ready("app").await?;
        world.delete::<ResourceSetInputProvider>(&world.key("git")).await?;
        world.has_maps(&[]).await?;

        world.export("other", json!({"team": "red"}), named(&["b"])).await?;
        world.has_maps(&["b"]).await?;
        world.edit_set("app", from("blue")).await?;
        world.verdict("app", "NoProviderMatches").await?;
        world.annotate_set("app", "fluxcd.controlplane.io/pruneUnmatched", "enabled").await?;
        world.ready("app").await?;
        world.has_maps(&[]).await
    })
}

#[test]
fn whole_numbers_stay_whole_from_the_set_and_from_a_provider() -> Result<()> {
    scenario(async |world, _| {
        let spec =
            json!({"type": "Static", "defaultValues": {"account": 210_987_654_321_u64, "n": 3}});
        world
            .create::<ResourceSetInputProvider>(&world.key("accounts"), json!({"spec": spec}))
            .await?;
        let name = r#"<< printf "data-%d" inputs.account >>-<< eq inputs.n 3 >>"#;
        let spec = json!({
            "inputs": [{"account": 123_456_789_012_u64, "n": 3}],
            "inputsFrom": [{"name": "accounts"}],
            "resources": [map(name, json!({}))],
        });
        world.add_set("app", spec).await?;
        world.has_maps(&["data-123456789012-true", "data-210987654321-true"]).await
    })
}

#[test]
fn a_spec_with_too_many_entries_stalls() -> Result<()> {
    scenario(async |world, _| {
        let dependency = json!({"apiVersion": "v1", "kind": "Namespace", "name": "default"});
        for (name, spec, limit) in [
            ("picks", json!({"inputsFrom": vec![json!({"selector": {}}); 65]}), "64 selectors"),
            ("needs", json!({"dependsOn": vec![dependency; 257]}), "256 entries"),
        ] {
            world.add_set(name, spec).await?;
            let set = world.verdict(name, "BuildFailed").await?;
            assert!(message(&set).contains(limit), "{}", message(&set));
            world.delete::<ResourceSet>(&world.key(name)).await?;
        }
        Ok(())
    })
}

#[test]
fn with_empty_providers_included_any_empty_source_empties_the_set() -> Result<()> {
    scenario(async |world, _| {
        world.export("one", json!({}), Some(json!([{"id": "1"}]))).await?;
        let spec = json!({
            "inputStrategy": {"name": "Permute", "includeEmptyProviders": true},
            "inputs": [{"env": "a"}],
            "inputsFrom": [{"name": "one"}],
            "resources": [map("a", json!({}))],
        });
        world.add_set("product", spec).await?;
        world.has_maps(&["a"]).await?;
        world.export("one", json!({}), Some(json!([]))).await?;
        world.has_maps(&[]).await?;
        world.export("one", json!({}), Some(json!([{"id": "2"}]))).await?;
        world.has_maps(&["a"]).await?;

        world.edit_set("product", json!({"inputs": null})).await?;
        world.ready("product").await?;
        assert_eq!(world.event("product", "NoInlineInputs").await?["type"], "Warning");
        world.has_maps(&[]).await
    })
}
