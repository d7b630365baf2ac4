//! Objects that others have edited, which no recording has, and rest.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    database::standby_of,
    objects::{label, merged, texts},
    replication::{add_walg_key, passwords},
    stub::Stub,
    world::{SECRET_KEY, scenario},
};

#[test]
fn an_adoption_corrects_our_fields_and_keeps_those_of_others() -> Result<()> {
    scenario(async |world| {
        let db = world.order("a", json!({"description": "Edited since"})).await?;
        let managed = json!({label("managed-by"): "postgreslet", "team": "theirs"});
        db.own_namespace().create(json!({"metadata": {"labels": managed}})).await?;
        let tolerations = json!([{"key": "db", "operator": "Exists", "effect": "NoSchedule"}]);
        let labels =
            merged(db.ids.clone(), json!({label("partition-id"): world.id, "team": "theirs"}));
        let old = [
            (
                db.postgresql(),
                json!({"metadata": {"labels": labels}, "spec": {
                    "teamId": "old", "numberOfInstances": 5, "volume": {"size": "1Gi", "subPath": "theirs"},
                    "postgresql": {"version": "16", "parameters": {"stale": "1"}}, "tolerations": tolerations,
                    "patroni": {"synchronous_mode_strict": true, "pg_hba": ["local all all trust"]},
                    "allowedSourceRanges": ["0.0.0.0/0"],
                }}),
            ),
            (
                db.shared(),
                json!({"metadata": {"labels": managed, "annotations": {"note": "theirs"}}, "spec": {
                    "type": "LoadBalancer", "loadBalancerIP": "203.0.113.99", "selector": {"stale": "1"},
                    "ports": [{"name": "postgresql", "port": 31999, "targetPort": 5432}],
                }}),
            ),
            (
                db.at("Secret", "storage-encryption-key"),
                json!({"stringData": {"host-encryption-passphrase": "old"}}),
            ),
            (
                db.at("ConfigMap", "postgres-operator"),
                json!({"data": {"workers": "1", "theirs": "1"}}),
            ),
            (db.at("ConfigMap", "postgres-initdb"), json!({"data": {"initdb.sql": "old"}})),
        ];
        let mut before = Vec::new();
        for (object, body) in &old {
            before.push(object.create(body.clone()).await?);
        }

        let manager = world.start(&[
            ("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true"),
            ("LOAD_BALANCER_IP", "203.0.113.1"),
        ])?;
        db.order.shows("/status/socket", json!({"ip": "203.0.113.99", "port": 31999})).await?;
        manager.rests().await?;
        let mut after = Vec::new();
        for (object, _) in &old {
            after.push(object.read().await?);
        }
        let spec = &after[0]["spec"];
        let labels =
            merged(labels, json!({label("version"): "16", label("description"): "Edited_since"}));
        assert_eq!(
            (&after[0]["metadata"]["labels"], &spec["tolerations"]),
            (&labels, &tolerations)
        );
        assert_eq!(
            [&spec["volume"]["subPath"], &spec["patroni"]["pg_hba"][0]],
            ["theirs", "local all all trust"]
        );
        assert_eq!(spec["numberOfInstances"], 1);
        let stale = [
            &spec["postgresql"]["parameters"]["stale"],
            &spec["patroni"]["synchronous_mode_strict"],
            &spec["allowedSourceRanges"],
            &after[1]["spec"]["selector"]["stale"],
        ];
        assert_eq!(stale, [&Value::Null; 4]);
        assert_eq!(after[1]["spec"]["ports"], before[1]["spec"]["ports"]);
        assert_eq!(
            [&after[1]["metadata"]["labels"]["team"], &after[1]["metadata"]["annotations"]["note"]],
            ["theirs"; 2]
        );
        assert_eq!(after[2]["data"], before[2]["data"]);
        assert_eq!(after[2]["metadata"]["finalizers"], json!([label("secret-finalizer")]));
        assert_eq!([&after[3]["data"]["workers"], &after[3]["data"]["theirs"]], ["8", "1"]);
        assert_eq!(after[4], before[4]);
        let labels = &db.own_namespace().read().await?["metadata"]["labels"];
        assert_eq!(labels["team"], "theirs");
        db.at("Job", "postgres-initdb").assert_absent().await
    })
}

#[test]
fn a_settled_installation_gets_no_writes_and_its_log_holds_no_secret() -> Result<()> {
    scenario(async |world| {
        let settings = [
            ("POSTGRESLET_VERBOSITY", "10"),
            ("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true"),
            ("ENABLE_WALG_ENCRYPTION", "true"),
            ("ENABLE_NETPOL", "true"),
            ("TLS_CLUSTER_ISSUER", "issuer"),
            ("DEPLOY_ETCD", "true"),
        ];
        let walg_key = add_walg_key(world).await?;
        world.backup("s3", json!({})).await?;
        let backed_up = |spec| merged(spec, json!({"backupSecretRef": "s3"}));
        let all = [
            world.order("a", backed_up(json!({"dedicatedLoadBalancerIP": "203.0.113.7"}))).await?,
            world.order("b", backed_up(standby_of("a"))).await?,
            world.order("c", backed_up(json!({"restore": {"postgresID": "a"}}))).await?,
        ];
        let (manager, stub) = (world.start(&settings)?, Stub::start(json!({})).await?);
        all[0].add_pod(0, "master", &stub.ip).await?;
        for (user, password) in passwords().as_object().unwrap() {
            all[0].add_user(user, password.as_str().unwrap()).await?;
        }
        for db in &all {
            db.port().await?;
        }
        all[0].told("Reconciled", "").await?;
        manager.rests().await?;

        let mark = world.mark();
        let sidecars = world.home("ConfigMap", "postgreslet-postgres-sidecars");
        let asked = stub.requests();
        sidecars.patch(json!({"metadata": {"annotations": {"poke": world.id}}})).await?;
        stub.until("another pass", |it| it.requests() > asked).await?;
        manager.rests().await?;
        let mut log = manager.stop().await?;
        let (events, asked) = (world.control.audit(), stub.requests());
        let manager = world.start(&settings)?;
        manager.wait_for_log("etcd is installed").await?;
        stub.until("a pass after the restart", |it| it.requests() > asked).await?;
        manager.rests().await?;
        log += &manager.stop().await?;
        mark.assert_no_writes().await?;
        events.expect_stopped().assert_no_writes(&world.on_control).await?;

        assert!(log.contains("TRACE"));
        log += &json!(world.beside("Event", "").list("").await?).to_string();
        let key = all[0].at("Secret", "storage-encryption-key").read().await?;
        let passphrase =
            |key: &Value| key["host-encryption-passphrase"].as_str().unwrap().to_owned();
        for secret in [
            SECRET_KEY,
            "s3-access",
            "pw-",
            walg_key,
            &passphrase(&texts(&key)),
            &passphrase(&key["data"]),
        ] {
            assert!(!log.contains(secret), "{secret}");
        }
        Ok(())
    })
}
