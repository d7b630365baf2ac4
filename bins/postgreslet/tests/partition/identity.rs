//! Names that stay, and orders that are refused.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    objects::{FIREWALL, label},
    world::scenario,
};

#[test]
fn an_edit_keeps_the_name_and_the_storage_key_and_runs_no_second_job() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true")])?;
        let db = world.order("a", json!({})).await?;
        db.port().await?;
        let (key, job) =
            (db.at("Secret", "storage-encryption-key"), db.at("Job", "postgres-initdb"));
        let (old_key, old) = (key.read().await?, db.postgresql().read().await?);
        job.delete().await?;
        key.delete().await?;

        db.order.set_status(json!({"childName": null})).await?;
        db.edit(json!({"description": "Renamed", "numberOfInstances": 3})).await?;
        let new = db.postgresql().shows("/spec/numberOfInstances", 3).await?;
        manager.rests().await?;
        assert_eq!(new["metadata"]["uid"], old["metadata"]["uid"]);
        assert_eq!(db.at("postgresql", "").list("").await?.len(), 1);
        assert_eq!(db.order.read().await?["status"]["childName"], db.name);
        assert_eq!(key.read().await?["data"], old_key["data"]);
        job.assert_absent().await
    })
}

#[test]
fn refused_orders_warn_change_nothing_and_can_be_deleted() -> Result<()> {
    scenario(async |world| {
        let sizeless = world.order("a", json!({"size": null})).await?;
        let intruder = world.order("b", json!({})).await?;
        intruder.own_namespace().create(json!({})).await?;
        let open = world.order("c", json!({"accessList": {"sourceRanges": [""]}})).await?;
        // As the Go program would have left it.
        let finalizers = json!({"finalizers": ["postgres.finalizers.database.fits.cloud"]});
        for db in [&sizeless, &intruder] {
            db.order.patch(json!({"metadata": finalizers})).await?;
        }
        let (mark, manager) = (world.mark(), world.start(&[])?);

        sizeless.told("Error", "spec.size is needed").await?;
        intruder.told("Error", "belongs to somebody else").await?;
        open.told("Error", "is no IPv4 range").await?;
        manager.rests().await?;
        mark.assert_no_writes().await?;
        for db in [&sizeless, &intruder] {
            db.order.delete().await?;
            db.order.goes().await?;
        }
        assert_eq!(mark.service_writes().await?, [""; 0]);

        open.edit(json!({"accessList": null})).await?;
        open.port().await.map(drop)
    })
}

#[test]
fn of_two_orders_for_one_name_or_namespace_one_is_served() -> Result<()> {
    scenario(async |world| {
        // "ab" with no description and "b" with the description "a" give one name.
        let mut twins = [
            world.order("ab", json!({})).await?,
            world.order("b", json!({"description": "a"})).await?,
        ];
        twins[1].name = twins[0].name.clone();
        let mut mates = [
            world.order("cd", json!({})).await?,
            world.order("c-d", json!({"description": "x"})).await?,
        ];
        (mates[1].namespace, mates[1].name) =
            (mates[0].namespace.clone(), format!("pg{}-xcd", world.id));
        let manager = world.start(&[])?;
        twins[0].at(FIREWALL, "*").appears().await?;
        manager.rests().await?;

        for (pair, complaint) in
            [(&mut twins, "another order has a database named"), (&mut mates, "somebody else")]
        {
            if pair[0].postgresql().read().await?.is_null() {
                pair.reverse();
            }
            let [winner, loser] = &*pair;
            loser.told("Error", complaint).await?;
            winner.port().await?;
            assert_eq!(
                winner.postgresql().read().await?["metadata"]["labels"][label("uid")],
                winner.uid
            );
            loser.postgresql().assert_absent().await?;
        }
        let mark = world.mark();
        mates[1].order.delete().await?;
        mates[1].order.goes().await?;
        assert_eq!(mark.service_writes().await?, [""; 0]);

        twins[0].order.delete().await?;
        twins[0].order.goes().await?;
        twins[1].port().await.map(drop)
    })
}

#[test]
fn a_changed_project_is_refused_and_deletion_still_finds_the_database() -> Result<()> {
    scenario(async |world| {
        let (manager, db) = (world.start(&[])?, world.order("a", json!({})).await?);
        db.port().await?;
        manager.rests().await?;
        let mark = world.mark();
        db.edit(json!({"projectID": "moved", "numberOfInstances": 2})).await?;
        db.told("Error", &format!("set it back to \"{}\"", world.id)).await?;
        mark.assert_no_writes().await?;

        db.order.delete().await?;
        db.order.goes().await?;
        db.at(FIREWALL, "*").assert_absent().await?;
        db.postgresql().assert_absent().await?;
        assert_ne!(db.own_namespace().read().await?["metadata"]["deletionTimestamp"], Value::Null);
        Ok(())
    })
}

#[test]
fn two_databases_that_have_one_name_both_follow_their_orders() -> Result<()> {
    scenario(async |world| {
        let old = world.order("ab", json!({})).await?;
        let mut young = world.order("b", json!({"description": "a"})).await?;
        young.name = old.name.clone();
        for db in [&old, &young] {
            let managed = json!({label("managed-by"): "postgreslet"});
            db.own_namespace().create(json!({"metadata": {"labels": managed}})).await?;
            let spec = json!({
                "teamId": "a", "numberOfInstances": 1, "volume": {"size": "1Gi"},
                "postgresql": {"version": "16"},
            });
            db.postgresql().create(json!({"metadata": {"labels": db.ids}, "spec": spec})).await?;
        }
        let (plain, qualified) =
            (old.at(FIREWALL, "*"), young.at(FIREWALL, &format!("*.{}", &young.uid[..8])));
        let manager = world.start(&[])?;

        let mut rules = Vec::new();
        for (db, rule, range) in
            [(&old, &plain, "192.0.2.0/24"), (&young, &qualified, "198.51.100.0/24")]
        {
            db.edit(json!({"numberOfInstances": 2, "accessList": {"sourceRanges": [range]}}))
                .await?;
            db.postgresql().shows("/spec/numberOfInstances", 2).await?;
            let rule = rule.shows("/spec/ingress/0/from/0/cidr", range).await?;
            let port = rule["spec"]["ingress"][0]["ports"][0]["port"].clone();
            db.order.shows("/status/socket/port", port).await?;
            rules.push(rule);
        }
        manager.rests().await?;
        assert_eq!(plain.read().await?, rules[0]);

        young.postgresql().delete().await?;
        young.postgresql().appears().await?;
        old.order.delete().await?;
        old.order.goes().await?;
        plain.shows("/spec", rules[1]["spec"].clone()).await?;
        qualified.goes().await
    })
}
