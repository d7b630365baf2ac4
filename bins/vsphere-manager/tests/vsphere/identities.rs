//! Identities, and who may delete a Secret.

use anyhow::Result;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager_testkit::Objects;
use kube_manager_vsphere_api::{
    govmomi::{VSphereCluster, VSphereClusterIdentity as Identity},
    keys::finalizer,
};
use serde_json::{Value, json};

use crate::{
    clusters::{login, nowhere},
    world::{Mode, World, owned_by, scenario},
};

async fn remove(world: &World, identity: &str) -> Result<()> {
    world.delete::<Identity>(identity).await?;
    world.until::<Identity>(identity, Value::is_null).await.map(drop)
}

#[test]
fn an_identity_claims_its_secret_and_only_its_deletion_removes_that() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let _manager = world.manager(&[]).await?;
        let (owner, rival, secret) =
            (&world.ns, &format!("{}-rival", world.ns), &world.key("login"));
        let spec = json!({"spec": {"secretName": "login"}});
        world.add::<Identity>(owner, spec.clone()).await?;
        world.reaches::<Identity>(owner, "Ready: SecretNotAvailable (W)").await?;

        let server = nowhere()?;
        world.create::<Secret>(secret, json!({"stringData": login("b", &server)})).await?;
        let identity = world.reaches::<Identity>(owner, "CredentialsAvailable: True").await?;
        assert_eq!(identity["status"]["ready"], true);
        assert_eq!(identity["metadata"]["finalizers"], json!([finalizer::IDENTITY]));
        let claimed = world.read::<Secret>(secret).await?;
        assert_eq!(claimed["metadata"]["ownerReferences"], owned_by(&identity));
        assert_eq!(claimed["metadata"]["finalizers"], json!([finalizer::SECRET]));

        world.add::<Identity>(rival, spec).await?;
        assert_eq!(
            world.reaches::<Identity>(rival, "Ready: SecretInUse (E)").await?["status"]["ready"],
            false
        );
        let spec = json!({"server": server, "identityRef": {"kind": "Secret", "name": "login"}});
        world.add_cluster::<VSphereCluster>("c", spec).await?;
        let cluster = world
            .reaches::<VSphereCluster>(&world.key("c"), "Ready: VCenterUnreachable (E)")
            .await?;
        assert!(cluster["status"].to_string().contains("belongs to VSphereClusterIdentity"));
        remove(world, rival).await?;
        world.delete::<VSphereCluster>(&world.key("c")).await?;
        world.until::<VSphereCluster>(&world.key("c"), Value::is_null).await?;
        assert_eq!(world.read::<Secret>(secret).await?, claimed);

        remove(world, owner).await?;
        assert!(world.read::<Secret>(secret).await?.is_null());
        Ok(())
    })
}

#[test]
fn a_lost_secret_ends_readiness_and_anothers_is_only_let_go() -> Result<()> {
    scenario(Mode::Govmomi, async |world| {
        let _manager = world.manager(&[]).await?;
        let (identity, secret) = (&world.ns, &world.key("login"));
        world.create::<Secret>(secret, json!({})).await?;
        world.add::<Identity>(identity, json!({"spec": {"secretName": "login"}})).await?;
        world.reaches::<Identity>(identity, "Ready: True").await?;

        world.delete::<Secret>(secret).await?;
        world.patch::<Secret>(secret, json!({"metadata": {"finalizers": null}})).await?;
        let lost = world.reaches::<Identity>(identity, "Ready: SecretNotAvailable (W)").await?;
        assert_eq!(lost["status"]["ready"], false);

        let generator =
            owned_by(&world.create::<ConfigMap>(&world.key("generator"), json!({})).await?);
        world.create::<Secret>(secret, json!({"metadata": {"ownerReferences": generator}})).await?;
        world.reaches::<Identity>(identity, "Ready: True").await?;
        remove(world, identity).await?;
        let meta = &world.read::<Secret>(secret).await?["metadata"];
        let left = json!([meta["ownerReferences"], meta["finalizers"], meta["deletionTimestamp"]]);
        assert_eq!(left, json!([generator, null, null]));
        Ok(())
    })
}
