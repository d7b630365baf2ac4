//! Declared children. Another cluster is the shared server behind a proxy.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim as Claim, Secret};
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{Action, ChildOptions, Context, Key, Manager, Pool};
use kube_manager_testkit::{FaultProxy, Objects, eventually};
use serde_json::{Value, from_value, json};

use crate::{
    fleets::{each, join},
    shops::{Shop, message, reporting},
    world::{A_WHILE, Journal, Running, World, map},
};

/// A ConfigMap for each item, unless the mode is to fail after the first.
async fn stock(shop: Shop, cx: Context<Journal>) -> Result<Action> {
    cx.state().note(shop.name_any());
    for item in &shop.spec.items {
        cx.child(ConfigMap { data: Some([("of".into(), shop.name_any())].into()), ..map(item) })
            .await?;
        ensure!(shop.spec.mode != "fail", "it fails halfway");
    }
    Ok(Action::await_change())
}

async fn has_maps(world: &World, expected: &[&str]) -> Result<()> {
    eventually("the ConfigMaps", async || {
        let all = world.admin.list::<ConfigMap>().await?;
        let names: Vec<_> = all.keys().map(Key::name).collect();
        ensure!(names == expected, "there are {names:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn children_are_owned_restored_and_pruned_only_after_a_pass_that_finished() -> Result<()> {
    let (world, journal) = (World::with_shops().await?, Journal::default());
    let (home, plane) = (world.cluster().await?, &world.plane);
    let shops = reporting(&home).children::<ConfigMap>(&home).with_state(journal.clone());
    let running = Running::start(Manager::new("mall").add(shops.run(stock)))?;

    let shop = world.shop("a", json!({"items": ["x", "y", "z"]}), "Reconciled").await?;
    let metadata = plane.read::<ConfigMap>(&world.key("x")).await?["metadata"].take();
    assert_eq!(metadata["ownerReferences"][0]["uid"], shop["metadata"]["uid"]);
    assert_eq!(metadata["labels"], json!({"kube-manager/controller": "mall.shop"}));
    assert_eq!(
        metadata["annotations"]["kube-manager/owner"],
        r#"{"kind":"Shop.pass.example.com","name":"a"}"#
    );
    assert_eq!(shop["metadata"]["finalizers"], Value::Null);
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(journal.entries(), ["a"]);

    plane.patch::<ConfigMap>(&world.key("x"), json!({"data": {"of": "b"}})).await?;
    plane.until::<ConfigMap>(&world.key("x"), |it| it["data"]["of"] == "a").await?;
    plane.delete::<ConfigMap>(&world.key("x")).await?;
    has_maps(&world, &["x", "y", "z"]).await?;
    let spared = json!({"metadata": {"annotations": {"kube-manager/prune": "disabled"}}});
    plane.patch::<ConfigMap>(&world.key("z"), spared).await?;

    world.shop("a", json!({"mode": "fail", "items": ["x"]}), "Failed").await?;
    has_maps(&world, &["x", "y", "z"]).await?;
    world.shop("a", json!({"mode": ""}), "Reconciled").await?;
    has_maps(&world, &["x", "z"]).await?;
    running.stop().await
}

#[tokio::test]
async fn a_new_child_costs_one_request() -> Result<()> {
    let world = World::with_shops().await?;
    let user = world.plane.user("mall").allow_in(&world.namespace, "*", &["*"], &["*"]).await?;
    let (home, audit) = (world.connect(user.config()).await?, world.plane.audit());
    let shops = reporting(&home).children::<ConfigMap>(&home).with_state(Journal::default());
    let running = Running::start(Manager::new("m").add(shops.run(stock)))?;

    world.shop("a", json!({"items": ["x"]}), "Reconciled").await?;
    world.shop("a", json!({"items": ["x", "y"]}), "Reconciled").await?;
    running.stop().await?;

    let about_x = audit.requests(&user).await?.into_iter().filter(|it| it.name == "x");
    assert_eq!(Vec::from_iter(about_x.map(|it| (it.verb, it.code))), [("patch".into(), Some(201))]);
    Ok(())
}

#[tokio::test]
async fn an_object_of_another_owner_or_of_none_is_left_alone() -> Result<()> {
    let (world, journal) = (World::with_shops().await?, Journal::default());
    let (home, plane) = (world.cluster().await?, &world.plane);
    let shops = reporting(&home).children::<ConfigMap>(&home).with_state(journal);
    let running = Running::start(Manager::new("m").add(shops.run(stock)))?;
    world.shop("a", json!({"items": ["x"]}), "Reconciled").await?;
    let theirs = world.put("theirs", "precious").await?;

    let rival = world.shop("b", json!({"items": ["x"]}), "Failed").await?;
    assert!(message(&rival).contains("Shop a controls it"), "{rival}");
    assert_eq!(plane.read::<ConfigMap>(&world.key("x")).await?["data"]["of"], "a");
    let refused = world.shop("b", json!({"items": ["theirs"]}), "Failed").await?;
    assert_eq!(world.admin.get::<ConfigMap>("theirs").await?, Some(theirs));

    let (_, advice) = message(&refused).split_once("give it the annotation ").unwrap();
    let (name, value) = advice.split_once('=').unwrap();
    plane
        .patch::<ConfigMap>(
            &world.key("theirs"),
            json!({"metadata": {"annotations": {name: value}}}),
        )
        .await?;
    world.says("b", "Reconciled").await?;
    running.stop().await
}

#[tokio::test]
async fn what_holds_data_is_not_pruned_and_ready_waits_for_health() -> Result<()> {
    let world = World::with_shops().await?;
    let (home, plane) = (world.cluster().await?, &world.plane);
    let shared = ChildOptions { adopt: true, unlabelled: true, ..ChildOptions::default() };
    let shops = reporting(&home)
        .children::<Claim>(&home)
        .children::<Secret>(&home)
        .children_with::<ConfigMap>(&home, shared)
        .run(async |shop, cx| {
            if shop.spec.mode.is_empty() {
                let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
                cx.child(from_value::<Claim>(json!({"spec": spec}))?).await?;
                for name in ["made", "given"] {
                    let password = json!({"stringData": {"password": fastrand::u64(..).to_string()}});
                    cx.child_once(name, || Ok(from_value::<Secret>(password)?)).await?;
                }
                let add = |map: &mut ConfigMap| _ = map.data.get_or_insert_default().insert("ours".into(), "1".into());
                cx.edit_child(map("shared"), add).await?;
            }
            Ok(Action::await_change())
        });
    let given = plane.create::<Secret>(&world.key("given"), json!({})).await?;
    world.put("shared", "theirs").await?;
    let running = Running::start(Manager::new("m").add(shops))?;

    let shop = world.shop("a", json!({}), "ChildNotReady").await?;
    assert_eq!(
        message(&shop),
        format!("PersistentVolumeClaim {}: it is not bound", world.key("a"))
    );
    let made = plane.read::<Secret>(&world.key("made")).await?;
    plane.set_status::<Claim>(&world.key("a"), json!({"phase": "Bound"})).await?;
    world.says("a", "Reconciled").await?;
    world.shop("a", json!({"mode": "closed"}), "Reconciled").await?;

    assert_eq!(plane.read::<Secret>(&world.key("made")).await?, made);
    assert_eq!(plane.read::<Secret>(&world.key("given")).await?, given);
    assert_eq!(
        plane.read::<Claim>(&world.key("a")).await?["metadata"]["deletionTimestamp"],
        Value::Null
    );
    let shared = plane.read::<ConfigMap>(&world.key("shared")).await?;
    assert_eq!(shared["data"], json!({"ours": "1", "value": "theirs"}));
    assert_eq!(shared["metadata"]["ownerReferences"][0]["name"], "a");
    assert_eq!(shared["metadata"]["labels"], Value::Null);
    running.stop().await
}

#[tokio::test]
async fn children_in_another_cluster_or_namespace_go_before_their_owner() -> Result<()> {
    let (world, far, journal) =
        (World::with_shops().await?, World::new().await?, Journal::default());
    let (plane, proxy) = (&world.plane, FaultProxy::start(&world.plane)?);
    let (home, member) =
        (world.cluster().await?, world.connect(proxy.config(&plane.admin())).await?);
    let namespace = far.namespace.clone();
    let manager = || {
        let (namespace, journal) = (namespace.clone(), journal.clone());
        let shops = reporting(&home)
            .children::<ConfigMap>(&member)
            .children::<Secret>(&home.all_namespaces());
        Manager::new("m").add(shops.with_state(journal).run_closure(async move |shop, cx| {
            let metadata = ObjectMeta { namespace: Some(namespace), ..ObjectMeta::default() };
            cx.child(Secret { metadata, ..Secret::default() }).await?;
            stock(shop, cx).await
        }))
    };
    let running = Running::start(manager())?;
    let shop = world.shop("a", json!({"items": ["x", "y"]}), "Reconciled").await?;
    assert_eq!(shop["metadata"]["finalizers"], json!(["kube-manager/m.shop"]));
    for child in [
        plane.read::<ConfigMap>(&world.key("x")).await?,
        plane.read::<Secret>(&far.key("a")).await?,
    ] {
        assert!(child.is_object() && child["metadata"]["ownerReferences"].is_null(), "{child}");
    }
    plane.delete::<ConfigMap>(&world.key("x")).await?;
    has_maps(&world, &["x", "y"]).await?;
    world.shop("a", json!({"items": ["x"]}), "Reconciled").await?;
    has_maps(&world, &["x"]).await?;
    let held = |list: Value| json!({"metadata": {"finalizers": list}});
    plane.patch::<ConfigMap>(&world.key("x"), held(json!(["example.com/busy"]))).await?;
    running.stop().await?;

    plane.delete::<Shop>(&world.key("a")).await?;
    let running = Running::start(manager())?;

    plane.until::<Secret>(&far.key("a"), Value::is_null).await?;
    let waits =
        |shop: &Value| shop["status"]["conditions"].to_string().contains("x is not gone yet");
    plane.until::<Shop>(&world.key("a"), waits).await?;
    plane.patch::<ConfigMap>(&world.key("x"), held(Value::Null)).await?;
    plane.until::<Shop>(&world.key("a"), Value::is_null).await?;
    running.stop().await
}

#[tokio::test]
async fn an_owner_remembers_the_clusters_of_a_pool_that_have_its_children() -> Result<()> {
    let (world, journal) = (World::with_shops().await?, Journal::default());
    let (home, plane, east) =
        (world.cluster().await?, &world.plane, FaultProxy::start(&world.plane)?);
    let secret = join(&world, "east", &east).await?;
    let pool = Pool::multicluster_runtime(&home).start()?;
    let shops = reporting(&home).children::<ConfigMap>(each(&pool, &world)).with_state(journal);
    let members = pool.clone();
    let shops =
        shops.run_closure(async move |shop, cx| stock(shop, cx.on(&members.get("east")?)).await);
    let running = Running::start(Manager::new("m").add(shops))?;
    let noted =
        |shop: Value| shop["metadata"]["annotations"]["children-in.kube-manager/m.shop"].clone();

    assert_eq!(noted(world.shop("a", json!({"items": ["x"]}), "Reconciled").await?), "east");
    assert_eq!(noted(world.shop("a", json!({"items": []}), "Reconciled").await?), Value::Null);
    has_maps(&world, &[]).await?;
    world.shop("a", json!({"items": ["y"]}), "Reconciled").await?;

    world.admin.delete(&secret).await?;
    eventually("east to leave", async || {
        pool.get("east").err().ok_or(anyhow::anyhow!("it is there"))
    })
    .await?;
    plane.delete::<Shop>(&world.key("a")).await?;
    let waits =
        |shop: &Value| shop["status"]["conditions"].to_string().contains("east has children of it");
    plane.until::<Shop>(&world.key("a"), waits).await?;
    has_maps(&world, &["y"]).await?;
    join(&world, "east", &east).await?;

    plane.until::<Shop>(&world.key("a"), Value::is_null).await?;
    has_maps(&world, &[]).await?;
    running.stop().await
}
