//! A child has one controlling owner, and a tenant sees only its own children.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::core::Expression;
use kube_manager_cluster::{ErrorKind, Owned};

use crate::support::*;

fn child_of(owner: &ConfigMap, text: &str) -> Result<ConfigMap> {
    let mut child = map("child", text);
    child.set_controller(owner)?;
    Ok(child)
}

#[tokio::test]
async fn the_second_owner_gets_a_conflict_from_every_verb() -> Result<()> {
    let env = Env::new().await?;
    let first = env.other.create(&map("first", "")).await?;
    let second = env.other.create(&map("second", "")).await?;
    let _maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    // The first owner's worker wins the race, and the cache does not show it yet.
    let _held = env.hold_events();
    env.restart().await?.apply(&child_of(&first, "1")?).await?;

    for _ in 0..2 {
        let error = failure(env.cluster.apply(&child_of(&second, "2")?).await)?;
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert_says(&error, &["/child", "ConfigMap second", "ConfigMap first controls it"]);
    }
    let ensured = env.cluster.ensure(&map("child", ""), |it| it.set_controller(&second)).await;
    assert_eq!(failure(ensured)?.kind(), ErrorKind::Conflict);
    assert_eq!(value(env.other.get("child").await?).as_deref(), Some("1"));

    env.other.edit(&map("child", ""), |child| child.metadata.owner_references = None).await?;
    assert!(env.cluster.apply(&child_of(&second, "2")?).await?.is_controlled_by(&second));
    Ok(())
}

#[tokio::test]
async fn an_owners_successor_applies_over_its_child() -> Result<()> {
    let env = Env::new().await?;
    let old = env.other.create(&map("owner", "")).await?;
    env.cluster.apply(&child_of(&old, "1")?).await?;
    env.other.delete(&old).await?;
    let new = env.other.create(&map("owner", "")).await?;

    assert!(env.cluster.apply(&child_of(&new, "2")?).await?.is_controlled_by(&new));
    Ok(())
}

#[tokio::test]
async fn an_index_looks_within_one_namespace() -> Result<()> {
    let env = Env::new().await?;
    let tenant = env.plane.namespace("tenant").await?;
    let ours = labelled(map("ours", "backup"), &env.namespace);
    env.other.create(&ours).await?;
    env.other
        .in_namespace(&tenant)
        .create(&labelled(map("theirs", "backup"), &env.namespace))
        .await?;
    let maps = env.cluster.all_namespaces().watch::<ConfigMap>();
    let maps = maps.labels(Expression::Equal("team".into(), env.namespace.clone()));
    let by_owner = maps.index(|map| value(Some(map.clone())));

    assert_eq!(by_owner.list("backup").await?.len(), 2);
    assert_eq!(names(by_owner.in_namespace(&env.namespace).list("backup").await?), ["ours"]);
    assert_eq!(by_owner.in_namespace(&tenant).known_keys("backup"), [(&*tenant, "theirs").into()]);
    assert!(by_owner.in_namespace("").list("backup").await?.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_name_that_no_namespace_can_have_is_an_error_and_widens_nothing() -> Result<()> {
    let env = Env::new().await?;
    for (name, cause) in
        [("red,blue", "red,blue"), ("Red", "Red"), (" a", " a"), ("", "all_namespaces")]
    {
        let handle = env.cluster.in_namespace(name);
        for error in [
            failure(handle.list::<ConfigMap>().await)?,
            failure(handle.watch::<ConfigMap>().list().await)?,
            failure(handle.get::<ConfigMap>((&*env.namespace, "a")).await)?,
            failure(handle.create(&map("a", "")).await)?,
        ] {
            assert_eq!(error.kind(), ErrorKind::Config);
            assert_says(&error, &[cause]);
        }
        assert!(handle.get::<Namespace>("default").await?.is_some());
    }
    assert_eq!(env.cluster.all_namespaces().in_namespace("").namespace(), None);
    Ok(())
}
