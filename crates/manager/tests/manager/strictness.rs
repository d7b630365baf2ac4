//! Nothing acts on what it does not understand.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::{
    api::core::v1::{Event, Secret, Service},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, CustomResourceExt, Resource, ResourceExt, core::ObjectMeta};
use kube_manager::{
    Action, Assessment, Context, Controller, Key, Manager, Source, Strict, Task, install_crds,
};
use kube_manager_testkit::Objects;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::world::{Journal, Running, World, assert_fails_with};

const FINALIZER: &str = "strict.example.com/volume";

#[derive(Clone, CustomResource, Debug, Default, Deserialize, Serialize)]
#[kube(group = "strict.example.com", version = "v1", kind = "Disk", namespaced)]
#[kube(status = "DiskStatus", schema = "disabled")]
#[serde(default, rename_all = "camelCase")]
struct DiskSpec {
    replicas: i32,
    tier: Option<Tier>,
    #[serde(alias = "title", skip_serializing_if = "String::is_empty")]
    name: String,
    #[serde(flatten)]
    common: Common,
    #[serde(skip_serializing_if = "Common::is_default")]
    nested: Common,
    mounts: Vec<Mount>,
    by_zone: BTreeMap<String, Common>,
    values: Value,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
struct Common {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shared: bool,
}

impl Common {
    fn is_default(&self) -> bool {
        !self.shared
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
enum Tier {
    Fast,
    Slow,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type")]
enum Mount {
    Nfs { server: String },
    Local { path: String },
}

/// It does not decode without `phase`, which a stall does not write.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
struct DiskStatus {
    phase: String,
    #[serde(default)]
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Deserialize, Resource, Serialize)]
#[resource(inherit = Disk)]
struct DiskView {
    metadata: ObjectMeta,
    spec: Common,
}

/// With a CRD that stores anything, as a newer release's would.
async fn world() -> Result<World> {
    let (world, mut crd) = (World::new().await?, json!(Disk::crd()));
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    crd["spec"]["versions"][0]["schema"] = json!({"openAPIV3Schema": open});
    world.plane.install_crds([serde_json::from_value(crd)?]).await?;
    Ok(world)
}

impl World {
    async fn disk(&self, name: &str, spec: Value) -> Result<Value> {
        self.plane.create::<Disk>(&self.key(name), json!({"spec": spec})).await
    }

    async fn respec(&self, name: &str, spec: Value) -> Result<()> {
        self.plane.patch::<Disk>(&self.key(name), json!({"spec": spec})).await
    }

    /// Waits until the conditions, all of the present generation, read as `Ready=True/Done`.
    async fn shows(&self, name: &str, expected: &[&str]) -> Result<Value> {
        let shows = |disk: &Value| {
            let conditions = disk["status"]["conditions"].as_array().into_iter().flatten();
            let shown = conditions.map(|it| {
                let is_current = it["observedGeneration"] == disk["metadata"]["generation"];
                let text = format!("{}={}/{}", it["type"], it["status"], it["reason"]);
                if is_current { text.replace('"', "") } else { String::new() }
            });
            let mut shown: Vec<_> = shown.collect();
            shown.sort();
            shown == expected
        };
        self.plane.until::<Disk>(&self.key(name), shows).await
    }

    async fn stalls(&self, name: &str, reason: &str) -> Result<String> {
        let expected = [format!("Ready=False/{reason}"), format!("Stalled=True/{reason}")];
        let disk = self.shows(name, &[&expected[0], &expected[1]]).await?;
        Ok(disk["status"]["conditions"][0]["message"].as_str().unwrap_or_default().to_owned())
    }

    async fn deleted(&self, name: &str) -> Result<()> {
        self.plane.delete::<Disk>(&self.key(name)).await?;
        self.plane.until::<Disk>(&self.key(name), Value::is_null).await.map(drop)
    }
}

/// Notes `<name> <generation>` for a reconcile, and `<name> erased` for a clean-up.
fn keeper(journal: &Journal, controller: Controller<Disk>) -> Task {
    controller.with_state(journal.clone()).run(async |disk: Disk, cx: Context<Journal>| {
        if disk.metadata.deletion_timestamp.is_some() {
            cx.state().note(format!("{} erased", disk.name_any()));
            cx.cluster().remove_finalizer(&disk, FINALIZER).await?;
            return Ok(Action::await_change());
        }
        cx.state().note(format!("{} {}", disk.name_any(), disk.metadata.generation.unwrap_or(0)));
        cx.cluster().add_finalizer(&disk, FINALIZER).await?;
        let ready = Assessment::new("Ready", true, "Done").observed(&disk);
        let report =
            |it: &mut Disk| _ = ready.set_in(&mut it.status.get_or_insert_default().conditions);
        cx.cluster().edit(&disk, report).await?;
        Ok(Action::await_change())
    })
}

const READY: &[&str] = &["Ready=True/Done"];

#[tokio::test]
async fn an_unknown_field_or_value_stalls_its_object_until_it_goes() -> Result<()> {
    let (world, journal) = (world().await?, Journal::default());
    let user = world.plane.user("disks").allow_in(&world.namespace, "*", &["*"], &["*"]).await?;
    let cluster = world.connect(user.config()).await?;
    let running =
        Running::start(Manager::new("m").add(keeper(&journal, Controller::new(&cluster))))?;

    for (name, spec, repair, reason, cause) in [
        ("field", json!({"retain": false}), json!({"retain": null}), "UnknownField", "spec.retain"),
        ("value", json!({"tier": "Cold"}), json!({"tier": "Fast"}), "UnknownValue", "spec.tier"),
        (
            "huge",
            json!({"replicas": 3e9 as u64}),
            json!({"replicas": 1}),
            "Undecodable",
            "spec.replicas",
        ),
    ] {
        let (old, new) = (format!("old-{name}"), format!("new-{name}"));
        world.disk(&old, json!({})).await?;
        world.shows(&old, READY).await?;
        world.respec(&old, spec.clone()).await?;
        world.disk(&new, spec).await?;
        for (name, generation) in [(&old, 2), (&new, 1)] {
            assert!(world.stalls(name, reason).await?.contains(cause));
            let event = world.plane.event(name, reason).await?;
            assert_eq!((&event["type"], &event["count"]), (&json!("Warning"), &json!(1)));
            assert!(event["message"].to_string().contains(cause));
            world.respec(name, repair.clone()).await?;
            world.shows(name, READY).await?;
            assert_eq!(journal.count(&format!("{name} {generation}")), 0);
        }
    }
    world.disk("resting", json!({"retain": true})).await?;
    world.stalls("resting", "UnknownField").await?;
    world.plane.audit().assert_settles(&user).await?;
    running.stop().await
}

#[tokio::test]
async fn a_deleted_object_that_is_not_understood_goes_without_a_clean_up() -> Result<()> {
    let (world, journal) = (world().await?, Journal::default());
    let cluster = world.cluster().await?;
    let edits = Source::<Disk>::from(&cluster).filter(|change| change.generation_changed());
    let running = Running::start(Manager::new("m").add(keeper(&journal, Controller::new(edits))))?;

    for (name, spec, reason) in [
        ("kept-field", json!({"retain": true}), "UnknownField"),
        ("kept-value", json!({"tier": "Cold"}), "UnknownValue"),
    ] {
        world.disk(name, json!({})).await?;
        world.shows(name, READY).await?;
        world.respec(name, spec).await?;
        world.stalls(name, reason).await?;
        let theirs =
            json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "other.io/x"}]);
        let patch = kube::api::Patch::<()>::Json(serde_json::from_value(theirs)?);
        let by =
            kube::api::PatchParams { field_manager: Some("other".into()), ..Default::default() };
        world.plane.api::<Disk>(&world.namespace).patch(name, &by, &patch).await?;

        world.plane.delete::<Disk>(&world.key(name)).await?;
        let only_theirs = |disk: &Value| disk["metadata"]["finalizers"] == json!(["other.io/x"]);
        world.plane.until::<Disk>(&world.key(name), only_theirs).await?;
        world.plane.event(name, "CleanUpSkipped").await?;
        assert_eq!(journal.count(&format!("{name} erased")), 0);
    }
    running.stop().await
}

#[tokio::test]
async fn rules_say_what_is_harmless_whose_an_object_is_and_how_a_stall_shows() -> Result<()> {
    let (world, journal) = (world().await?, Journal::default());
    let strict = Strict::<Disk>::new()
        .finalizer(FINALIZER)
        .clean_up_despite(["spec.colour"])
        .only(async |disk| Ok(disk.name_any() != "foreign"))
        .status(|status, stall| match stall {
            Some(stall) => status["phase"] = stall.reason().into(),
            None if status["phase"] == "UnknownField" => status["phase"] = "".into(),
            None => {}
        });
    let controller = Controller::new(&world.cluster().await?).strict(strict);
    let foreign = world.disk("foreign", json!({"colour": "red"})).await?;
    let running = Running::start(Manager::new("m").add(keeper(&journal, controller)))?;

    for (name, spec, erased) in [
        ("plain", json!({"colour": "red"}), 1),
        ("both", json!({"colour": "red", "colours": 2}), 0),
    ] {
        world.disk(name, json!({})).await?;
        world.shows(name, READY).await?;
        world.respec(name, spec).await?;
        world
            .plane
            .until::<Disk>(&world.key(name), |it| it["status"]["phase"] == "UnknownField")
            .await?;
        world.deleted(name).await?;
        assert_eq!(journal.count(&format!("{name} erased")), erased);
    }
    assert_eq!(world.plane.read::<Disk>(&world.key("foreign")).await?, foreign);
    assert_eq!(journal.count("foreign 1"), 0);
    running.stop().await
}

#[tokio::test]
async fn only_what_the_type_does_not_read_is_unknown() -> Result<()> {
    let world = world().await?;
    let strict = Strict::<Disk>::new()
        .ignoring(["spec.logo", "spec.mounts[].note"])
        .ignoring_value("spec.encrypted", false)
        .one_of("spec.mounts[].path", ["/a"]);
    let zones: BTreeMap<_, _> = (0..2000).map(|at| (at, json!({"shared": false}))).collect();
    let local = json!({"type": "Local", "path": "/a"});
    let cases = [
        (json!({"name": "", "shared": false, "nested": {"shared": false}, "tier": null}), ""),
        (json!({"title": "an alias", "unknown": null}), ""),
        (json!({"values": {"any": [{"thing": 1.5}]}, "byZone": {"east": {}}}), ""),
        (json!({"byZone": zones}), ""),
        (json!({"logo": {"a": 1}, "encrypted": false}), ""),
        (json!({"mounts": [{"type": "Nfs", "server": "s", "note": "n"}, local]}), ""),
        (json!({"encrypted": true}), "unknown field spec.encrypted;"),
        (json!({"prune": false, "steps": []}), "spec.prune; unknown field spec.steps;"),
        (json!({"nested": {"retain": true}}), "unknown field spec.nested.retain;"),
        (json!({"byZone": {"east": {"retain": {}}}}), "unknown field spec.byZone.east.retain;"),
        (
            json!({"mounts": [local, {"type": "Nfs", "server": "s", "path": "/a"}]}),
            "spec.mounts[1].path;",
        ),
        (
            json!({"mounts": [{"type": "Local", "path": "/b"}]}),
            "spec.mounts[].path: expected one of /a",
        ),
        (json!({"mounts": [{"type": "Cifs"}]}), "expected one of Nfs, Local"),
        (json!(zones), "; and more;"),
    ];
    for (at, (spec, complaint)) in cases.into_iter().enumerate() {
        let name = format!("case-{at}");
        world.disk(&name, spec).await?;
        let read = strict.get(&world.admin, Key::named(&name)).await;
        match complaint {
            "" => assert_eq!(read?.map(|disk| disk.name_any()), Some(name)),
            _ => assert_fails_with(read, complaint),
        }
    }
    Ok(())
}

#[derive(Clone, CustomResource, Debug, Deserialize, Serialize)]
#[kube(group = "", version = "v1", kind = "Service", root = "OldService", namespaced)]
#[kube(schema = "disabled")]
struct OldServiceSpec {}

#[tokio::test]
async fn views_and_built_in_kinds_ignore_fields_and_anothers_conditions_stay() -> Result<()> {
    let (world, [view, declared, built_in, whole]) = (world().await?, <[Journal; 4]>::default());
    world.disk("observed", json!({"retain": true})).await?;
    let ready = json!({
        "type": "Ready", "status": "True", "reason": "Theirs", "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let status = kube::api::Patch::Merge(json!({"status": {"phase": "", "conditions": [ready]}}));
    let by = kube::api::PatchParams { field_manager: Some("other".into()), ..Default::default() };
    let api = world.plane.api::<Disk>(&world.namespace);
    let theirs = json!(api.patch_status("observed", &by, &status).await?);
    let service = json!({"spec": {"ports": [{"port": 80}]}});
    world.plane.create::<Service>(&world.key("observed"), service).await?;

    let cluster = world.cluster().await?;
    let manager = Manager::new("m")
        .add(view.follow(Controller::<DiskView>::new(&cluster).named("view")))
        .add(declared.follow(Controller::<Disk>::new(&cluster).named("declared").partial_view()))
        .add(built_in.follow(Controller::<OldService>::new(&cluster)))
        .add(whole.follow(Controller::<Disk>::new(&cluster)));
    let running = Running::start(manager)?;
    for journal in [view, declared, built_in] {
        journal.sees("observed").await?;
    }
    world.plane.event("observed", "UnknownField").await?;
    assert_eq!(whole.count("observed"), 0);
    assert_eq!(world.plane.read::<Disk>(&world.key("observed")).await?, theirs);
    running.stop().await
}

#[derive(Clone, Debug, Deserialize, Resource, Serialize)]
#[resource(inherit = Secret)]
struct Picky {
    metadata: ObjectMeta,
    #[serde(deserialize_with = "quote")]
    data: (),
}

fn quote<'de, D: Deserializer<'de>>(data: D) -> Result<(), D::Error> {
    Err(serde::de::Error::custom(Value::deserialize(data)?))
}

#[tokio::test]
async fn a_secret_that_does_not_decode_gets_one_event_without_its_values() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let cluster = world.cluster().await?;
    let retried = Source::<Picky>::from(&cluster).filter(|_| true);
    let running = Running::start(Manager::new("m").add(journal.follow(Controller::new(retried))))?;
    world.plane.create::<Secret>(&world.key("picky"), json!({"data": {"key": "c2VzYW1l"}})).await?;

    world.plane.event("picky", "Undecodable").await?;
    tokio::time::sleep(crate::world::A_WHILE).await;
    let events = world.plane.api::<Event>(&world.namespace).list(&Default::default()).await?.items;
    assert_eq!(events.len(), 1);
    assert_eq!((&events[0].data["type"], &events[0].data["count"]), (&json!("Warning"), &json!(1)));
    assert!(!events[0].data.to_string().contains("c2VzYW1l"));
    running.stop().await
}

/// A CRD with these versions, each with this schema of its spec. The last is stored.
fn crd(plural: &str, versions: &[&str], spec: &Value) -> Result<Crd> {
    let schema = json!({"type": "object", "properties": {"spec": spec}});
    let stored = versions.last();
    let versions = versions.iter().map(|name| {
        let schema = json!({"openAPIV3Schema": schema});
        json!({"name": name, "served": true, "storage": Some(name) == stored, "schema": schema})
    });
    Ok(serde_json::from_value(json!({
        "metadata": {"name": format!("{plural}.strict.example.com")},
        "spec": {
            "group": "strict.example.com",
            "scope": "Namespaced",
            "names": {"kind": plural.to_uppercase(), "plural": plural, "shortNames": []},
            "versions": versions.collect::<Vec<_>>(),
        },
    }))?)
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[tokio::test]
async fn installing_a_crd_drops_no_field_value_or_version_of_the_servers() -> Result<()> {
    let world = World::new().await?;
    let text = json!({"type": "string"});
    let words = |words: &[&str]| json!({"type": "string", "enum": words});
    let list = |item: Value| json!({"type": "array", "items": item});
    let map = |value: Value| json!({"type": "object", "additionalProperties": value});
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let (a, b) = (object(json!({"a": text})), object(json!({"b": text})));
    let both = object(json!({"a": text, "b": text}));
    let mut needs_a = a.clone();
    needs_a["required"] = json!(["a"]);
    let short = object(json!({"a": {"type": "string", "maxLength": 3}}));
    let one = |value: Value| object(json!({"x": value}));

    // The server's, ours, and what is to come of them.
    let cases = [
        (a.clone(), both.clone(), both.clone()),
        (a.clone(), short.clone(), short),
        (both.clone(), a.clone(), both.clone()),
        (needs_a, b.clone(), both.clone()),
        (one(list(a.clone())), one(list(b.clone())), one(list(both.clone()))),
        (map(a.clone()), map(b), map(both)),
        (one(words(&["p", "q"])), one(words(&["p", "r"])), one(words(&["p", "q", "r"]))),
        (one(open.clone()), one(json!({"type": "object"})), one(open)),
        (one(a.clone()), one(text.clone()), one(a.clone())),
        (map(text.clone()), a.clone(), map(text.clone())),
    ];
    for (at, (live, ours, expected)) in cases.iter().enumerate() {
        let plural = format!("cases{at}");
        world.plane.install_crds([crd(&plural, &["v1"], live)?]).await?;
        install_crds(&world.admin, [crd(&plural, &["v1"], ours)?]).await?;
        let stored = world.plane.read::<Crd>(&format!("{plural}.strict.example.com")).await?;
        let schema = &stored["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        assert_eq!(schema["properties"]["spec"], *expected, "case {at}");
    }

    let user = world.plane.user("installer").allow("*", &["*"], &["*"]).await?;
    install_crds(&world.connect(user.config()).await?, [crd("versions", &["v1", "v2"], &a)?])
        .await?;
    let audit = world.plane.audit();
    for versions in [&["v1"][..], &["v1", "v2"]] {
        install_crds(&world.connect(user.config()).await?, [crd("versions", versions, &a)?])
            .await?;
    }
    assert_eq!(audit.writes(&user).await?.len(), 0);
    let stored = world.plane.read::<Crd>("versions.strict.example.com").await?;
    assert_eq!(
        stored["spec"]["versions"],
        json!(crd("versions", &["v1", "v2"], &a)?.spec.versions)
    );
    Ok(())
}
