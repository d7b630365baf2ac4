//! State and passwords flow back.

use anyhow::Result;
use serde_json::json;

use crate::{objects::texts, world::scenario};

#[test]
fn state_and_passwords_reach_an_order_in_any_namespace() -> Result<()> {
    scenario(async |world| {
        let (manager, db) = (world.start(&[])?, world.order("a", json!({})).await?);
        db.port().await?;
        db.postgresql().set_status(json!({"PostgresClusterStatus": "Running"})).await?;
        db.order.shows("/status/description", "Running").await?;
        manager.rests().await?;
        let passwords = world.beside("Secret", "a-passwords");
        passwords.assert_absent().await?;

        let labelled = json!({"labels": db.ids});
        let stray = json!({"username": "stray", "password": "x"});
        db.at("Secret", "unlabelled").create(json!({"stringData": stray})).await?;
        db.at("Secret", "nameless")
            .create(json!({"metadata": labelled, "stringData": {"password": "x"}}))
            .await?;
        db.at("Secret", "odd")
            .create(json!({"metadata": labelled, "stringData": {"username": "a b"}}))
            .await?;
        let owner = db.add_user("shop_owner", "one").await?;
        let postgres = db.add_user("postgres", "two").await?;
        passwords.until(|it| texts(it) == json!({"shop_owner": "one", "postgres": "two"})).await?;

        postgres.patch(json!({"stringData": {"password": "three"}})).await?;
        passwords.until(|it| texts(it)["postgres"] == "three").await?;
        owner.delete().await?;
        passwords.until(|it| texts(it) == json!({"postgres": "three"})).await?;
        manager.rests().await?;
        passwords.delete().await?;
        passwords.shows("/type", "Opaque").await.map(drop)
    })
}
