//! Controllers over several namespaces.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, Secret};
use kube::{ResourceExt, core::Expression};
use kube_manager::{Action, ClusterConfig, Controller, Key, Manager, Owned, Pool};
use kube_manager_testkit::{Objects, eventually};
use serde_json::{Value, json};

use crate::{
    shops::{Shop, reporting},
    world::{A_WHILE, Journal, Running, World, assert_fails_with, named},
};

#[tokio::test]
async fn a_list_needs_only_roles_and_a_namespace_that_refuses_holds_up_no_other() -> Result<()> {
    let (a, b) = (World::with_shops().await?, World::new().await?);
    let (half, outside, plane) = (World::new().await?, World::new().await?, &a.plane);
    let user = plane.user("teams").allow_in(&a.namespace, "*", &["*"], &["*"]);
    let user = user.allow_in(&b.namespace, "*", &["*"], &["*"]);
    let user = user.allow_in(&half.namespace, "pass.example.com", &["*"], &["*"]).await?;
    let home = ClusterConfig::from(user.config()).connect().await?;
    let teams = Pool::namespaces(&home, [&half.namespace, &a.namespace, &b.namespace])?;
    let shops = reporting(&teams)
        .children::<Secret>(&teams)
        .refers_to::<ConfigMap, _>(&teams, |_| ["prices"])
        .run(async |shop, cx| {
            ensure!(
                *cx.key() == Key::of(&shop) && cx.cluster().namespace() == cx.key().namespace()
            );
            cx.require::<ConfigMap>("prices").await?;
            for item in &shop.spec.items {
                cx.child(Secret { metadata: named(item), ..Secret::default() }).await?;
            }
            Ok(Action::await_change())
        });
    let mut untouched = Vec::new();
    for world in [&half, &outside] {
        untouched.push(plane.create::<Shop>(&world.key("s"), json!({"spec": {}})).await?);
    }
    let running = Running::start(Manager::new("m").add(shops))?;

    for world in [&a, &b] {
        world.shop("s", json!({"items": ["x"]}), "DependencyNotFound").await?;
        world.put("prices", "").await?;
        world.says("s", "Reconciled").await?;
        assert!(plane.read::<Secret>(&world.key("x")).await?.is_object());
        world.shop("s", json!({"items": []}), "Reconciled").await?;
        assert_eq!(plane.read::<Secret>(&world.key("x")).await?, Value::Null);
        world.remove_shop("s").await?;
    }

    assert_eq!(
        [plane.read::<Shop>(&half.key("s")).await?, plane.read::<Shop>(&outside.key("s")).await?],
        untouched[..]
    );
    let nodes = Journal::default().follow(Controller::<Node>::new(&teams));
    assert_fails_with(
        Manager::new("m").add(nodes).run_until(async {}).await,
        "Node has no namespace",
    );
    assert!(
        Pool::namespaces(&home, ["Team A"]).is_err() && Pool::namespaces(&home, [""; 0]).is_err()
    );
    running.stop().await
}

#[tokio::test]
async fn a_selector_is_followed_and_any_owner_is_woken() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let (home, name) = (world.cluster().await?.all_namespaces(), &world.namespace);
    let teams = Pool::namespaces_matching(&home, Expression::Equal("team".into(), name.clone()))?;
    let maps = Controller::<ConfigMap>::new(&teams).co_owns::<Secret>(&teams);
    let running = Running::start(Manager::new("m").add(journal.follow(maps)))?;
    let label = async |value: Value| {
        world.plane.patch::<Namespace>(name, json!({"metadata": {"labels": {"team": value}}})).await
    };
    let owners = [world.put("a", "").await?, world.put("b", "").await?];

    label(json!(name)).await?;
    journal.sees("a").await?;
    journal.sees("b").await?;
    let mut shared = Secret { metadata: named("shared"), ..Secret::default() };
    owners.iter().try_for_each(|owner| shared.add_owner(owner))?;
    let mut shared = world.admin.create(&shared).await?;
    journal.reaches("a", 2).await?;
    journal.reaches("b", 2).await?;
    assert!(shared.controller().is_none() && shared.remove_owner(&owners[0]));
    assert_eq!(owners.each_ref().map(|it| shared.is_owned_by(it)), [false, true]);
    assert_eq!(shared.owner_references().len(), 1);

    label(Value::Null).await?;
    eventually("it to leave", async || teams.get(name).err().context("it is in the pool")).await?;
    world.put("c", "").await?;
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(journal.count("c"), 0);
    running.stop().await
}
