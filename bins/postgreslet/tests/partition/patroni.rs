//! What Patroni is sent, and when.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::{database::standby_of, replication::passwords, stub::Stub, world::scenario};

fn primary(synchronous: Option<&str>) -> Value {
    json!({"standby_cluster": null, "synchronous_nodes_additional": synchronous})
}

#[test]
fn a_patch_is_sent_on_disagreement_alone() -> Result<()> {
    scenario(async |world| {
        world.secret("peer-passwords", passwords()).await?;
        let (_manager, db) = (world.start(&[])?, world.order("a", json!({})).await?);
        let (leader, replica) =
            (Stub::start(json!({"ttl": 130})).await?, Stub::start(json!({})).await?);
        db.add_pod(0, "master", &leader.ip).await?;
        db.add_pod(1, "replica", &replica.ip).await?;
        db.told("Reconciled", &db.name).await?;

        db.edit(standby_of("peer")).await?;
        db.postgresql().shows("/spec/standby/standby_port", "32007").await?;
        let asked = leader.requests();
        leader.until("it to be asked again and again", |it| it.requests() > asked + 3).await?;
        assert_eq!(leader.patches(), [] as [Value; 0]);

        leader.set_config(json!({"standby_cluster": {"host": "198.51.100.10", "port": 32007}}));
        let following = json!({"synchronous_nodes_additional": null, "standby_cluster": {
            "create_replica_methods": ["basebackup_fast_xlog"],
            "host": "198.51.100.10", "port": 32007, "application_name": db.name,
        }});
        leader.gets_patch(&following).await?;
        db.edit(json!({"connection": null})).await?;
        leader.gets_patch(&primary(None)).await?;

        // Once it agrees, it is asked no more.
        tokio::time::sleep(Duration::from_secs(3)).await;
        let asked = leader.requests();
        tokio::time::sleep(Duration::from_millis(2500)).await;
        assert_eq!((leader.requests(), leader.patches().len(), replica.requests()), (asked, 2, 0));
        Ok(())
    })
}

#[test]
fn without_one_leader_every_pod_is_patched() -> Result<()> {
    scenario(async |world| {
        let db = world.order("a", json!({})).await?;
        let manager = world.start(&[])?;
        db.port().await?;
        manager.stop().await?;
        let stubs = try_join_all((0..3).map(|_| Stub::start(json!({})))).await?;
        db.add_pod(0, "replica", &stubs[0].ip).await?;
        db.add_pod(1, "replica", &stubs[1].ip).await?;
        db.add_pod(2, "master", &stubs[2].ip).await?.set_status(json!({"phase": "Failed"})).await?;
        stubs[0].respond_with(Some(503));

        let _manager = world.start(&[])?;
        for stub in &stubs[..2] {
            stub.until("a second PATCH", |it| it.patches().len() > 1).await?;
            assert_eq!(stub.patches()[0], primary(None));
        }
        db.told("Error", "503 Service Unavailable").await?;
        assert_eq!(stubs[2].requests(), 0);
        Ok(())
    })
}

#[test]
fn pods_that_never_respond_hold_up_no_other_database() -> Result<()> {
    scenario(async |world| {
        let _manager = world.start(&[])?;
        let hung = Stub::start(json!({})).await?;
        hung.respond_with(None);
        // More than the controller `postgres` has workers.
        let names: Vec<String> = (0..9).map(|n| format!("n{n}")).collect();
        let stuck = try_join_all(names.iter().map(|name| world.order(name, json!({})))).await?;
        try_join_all(stuck.iter().map(|db| db.add_pod(0, "master", &hung.ip))).await?;
        try_join_all(stuck.iter().map(|db| db.port())).await?;

        let (db, sound) = (world.order("a", json!({})).await?, Stub::start(json!({})).await?);
        db.add_pod(0, "master", &sound.ip).await?;
        db.told("Reconciled", &db.name).await?;
        stuck[0].told("Error", "no response within 4s").await?;
        hung.respond_with(Some(200));
        stuck[0].told("Reconciled", &stuck[0].name).await
    })
}

#[test]
fn a_synchronous_primary_names_its_peer_while_that_exists() -> Result<()> {
    scenario(async |world| {
        let peer = world.order("peer", json!({"partitionID": "far", "description": "Far"})).await?;
        let connection =
            json!({"postgresID": "peer", "localSideIsPrimary": true, "synchronous": true});
        let (_manager, stub) = (world.start(&[])?, Stub::start(json!({})).await?);
        let db = world.order("a", json!({"connection": connection})).await?;
        db.add_pod(0, "master", &stub.ip).await?;
        stub.gets_patch(&primary(Some(&format!("pg{}-farpeer", world.id)))).await?;
        db.told("Reconciled", &db.name).await?;

        peer.order.set_status(json!({"childName": "pgfar-older"})).await?;
        stub.gets_patch(&primary(Some("pgfar-older"))).await?;
        peer.order.delete().await?;
        stub.gets_patch(&primary(None)).await?;
        db.told("Error", "replication is asynchronous").await
    })
}
