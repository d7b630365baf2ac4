//! Acting as someone else.

use anyhow::Result;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube_manager_cluster::{ErrorKind, Identity};

use crate::support::*;

#[tokio::test]
async fn the_identity_sees_neither_our_cache_nor_our_rights() -> Result<()> {
    let env = Env::new().await?;
    env.cluster.create(&map("a", "1")).await?;
    let _maps = env.started(env.cluster.watch::<ConfigMap>()).await?;
    let user = env.plane.user("visitor").await?;
    let visitor = env.cluster.impersonating(Identity::user(user.name()));

    assert_eq!(visitor.get::<ConfigMap>("a").await.unwrap_err().kind(), ErrorKind::Forbidden);
    assert_eq!(visitor.create(&map("b", "1")).await.unwrap_err().kind(), ErrorKind::Forbidden);
    assert!(Api::<ConfigMap>::default_namespaced(visitor.client()).get("a").await.is_err());
    assert!(env.cluster.get::<ConfigMap>("a").await?.is_some(), "our own handle changed");

    user.allow_in(&env.namespace, "", &["configmaps"], &["get"]).await?;
    assert!(visitor.get::<ConfigMap>("a").await?.is_some());
    let boss = Identity::user("boss").in_groups(["staff", "system:masters"]);
    env.cluster.impersonating(boss).create(&map("b", "1")).await?;
    Ok(())
}

#[tokio::test]
async fn an_identity_that_cannot_be_sent_never_falls_back_on_ours() -> Result<()> {
    let env = Env::new().await?;
    let visitor = env.cluster.impersonating(Identity::user("visitor"));
    for cluster in [
        env.cluster.impersonating(Identity::user("")),
        env.cluster.impersonating(Identity::user(" ")),
        env.cluster.impersonating(Identity::user("a\r\nb")),
        env.cluster.impersonating(Identity::user("a").in_groups([""])),
        visitor.impersonating(Identity::user("admin").in_groups(["system:masters"])),
    ] {
        assert_eq!(cluster.get::<ConfigMap>("a").await.unwrap_err().kind(), ErrorKind::Config);
        assert!(cluster.kubeconfig().is_err());
    }
    assert!(env.proxy.requests().is_empty());
    Ok(())
}

#[tokio::test]
async fn a_handle_may_have_a_field_manager_of_its_own() -> Result<()> {
    let env = Env::new().await?;
    env.cluster.writing_as("other").create(&map("a", "1")).await?;
    let stored = Api::<ConfigMap>::default_namespaced(env.cluster.client()).get("a").await?;
    assert_eq!(stored.metadata.managed_fields.unwrap()[0].manager.as_deref(), Some("other"));
    Ok(())
}
