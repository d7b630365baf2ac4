//! Standbys and clones.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    database::{NOBODY, standby_of},
    objects::{FIREWALL, merged, texts},
    world::{SECRET_KEY, World, place, scenario},
};

const WALG_KEY: &str = "0123456789abcdef0123456789abcdef";

pub(crate) fn passwords() -> Value {
    json!({"postgres": "pw-postgres", "standby": "pw-standby", "monitoring": "pw-monitoring", "shop_owner": "pw-owner"})
}

pub(crate) async fn add_walg_key(world: &World) -> Result<&'static str> {
    let secret = world.home("Secret", &format!("{}-walg-encryption", world.id));
    secret.create(json!({"stringData": {"key": WALG_KEY}})).await.map(|_| WALG_KEY)
}

#[test]
fn a_standby_has_its_credentials_first_and_a_promotion_undoes_the_rest() -> Result<()> {
    scenario(async |world| {
        add_walg_key(world).await?;
        world.backup("own", json!({})).await?;
        world.backup("far", json!({"s3endpoint": "http://far:9000"})).await?;
        let peer =
            world.order("peer", json!({"partitionID": "far", "backupSecretRef": "far"})).await?;
        let mark = world.mark();
        let manager =
            world.start(&[("ENABLE_WALG_ENCRYPTION", "true"), ("ENABLE_NETPOL", "true")])?;
        let db =
            world.order("a", merged(standby_of("peer"), json!({"backupSecretRef": "own"}))).await?;
        db.told("Error", "peer-passwords does not exist").await?;
        world.secret("peer-passwords", json!({"postgres": "pw-postgres"})).await?;
        db.told("Error", "it has no key standby").await?;
        db.postgresql().assert_absent().await?;

        world.secret("peer-passwords", passwords()).await?;
        let port = db.port().await?;
        let writes = mark.service_writes().await?;
        let places = [
            "secrets shop-owner.*.credentials",
            "secrets standby.*.credentials",
            "clusterwidenetworkpolicies *-standby-egress",
            "postgresqls *",
        ]
        .map(|what| place(&writes, &format!("create {}", what.replace('*', &db.name))));
        assert!(places.is_sorted(), "{writes:#?}");
        let owner = db.at("Secret", "shop-owner.*.credentials").read().await?;
        assert_eq!(texts(&owner), json!({"username": "shop_owner", "password": "pw-owner"}));
        assert_eq!(owner["metadata"]["labels"], db.ids);
        let standby = json!({
            "standby_method": "streaming_host", "standby_host": "198.51.100.10", "standby_port": "32007",
            "standby_secret_name": format!("standby.{}.credentials", db.name), "standby_application_name": "a",
        });
        db.postgresql().shows("/spec/standby", standby).await?;
        db.shared().shows("/spec/selector/spilo-role", "standby_leader").await?;
        db.at("ConfigMap", "postgres-initdb").shows("/data/initdb.sql", "SELECT 'NOOP';").await?;
        let tcp = |port| json!([{"protocol": "TCP", "port": port}]);
        let (ingress, egress) =
            (db.at(FIREWALL, "*-standby-ingress"), db.at(FIREWALL, "*-standby-egress"));
        ingress
            .shows("/spec", json!({"ingress": [{"ports": tcp(port), "from": [{"cidr": NOBODY}]}]}))
            .await?;
        egress
            .shows(
                "/spec",
                json!({"egress": [{"ports": tcp(32007), "to": [{"cidr": "198.51.100.10/32"}]}]}),
            )
            .await?;
        let policy = db.at("NetworkPolicy", "*-egress");
        policy
            .shows(
                "/spec/egress/3",
                json!({"ports": tcp(32007), "to": [{"ipBlock": {"cidr": "198.51.100.10/32"}}]}),
            )
            .await?;

        let own = json!({"AWS_ACCESS_KEY_ID": "own-access", "AWS_SECRET_ACCESS_KEY": SECRET_KEY, "WALG_LIBSODIUM_KEY": WALG_KEY});
        let far = "https+path://far:9000";
        let seeding = json!({
            "STANDBY_WALG_LIBSODIUM_KEY": WALG_KEY, "STANDBY_AWS_ACCESS_KEY_ID": "far-access",
            "STANDBY_AWS_SECRET_ACCESS_KEY": SECRET_KEY, "STANDBY_AWS_REGION": "eu-1",
            "STANDBY_AWS_ENDPOINT": "http://far:9000", "STANDBY_AWS_WALG_S3_ENDPOINT": far,
            "STANDBY_WALE_S3_ENDPOINT": far, "STANDBY_WALG_S3_ENDPOINT": far,
            "STANDBY_WALG_S3_PREFIX": format!("s3://far/{}", peer.name), "STANDBY_WALG_S3_SSE": "",
            "STANDBY_AWS_S3_FORCE_PATH_STYLE": "true", "STANDBY_USE_WALG_BACKUP": "true",
            "STANDBY_USE_WALG_RESTORE": "true", "STANDBY_WALG_DISABLE_S3_SSE": "true", "STANDBY_WITH_WALG": "true",
        });
        let (secret, config) =
            (db.at("Secret", "postgres-pod-secret"), db.at("ConfigMap", "postgres-pod-config"));
        assert_eq!(texts(&secret.read().await?), merged(own.clone(), seeding));
        config.shows("/data/STANDBY_WALG_UPLOAD_DISK_CONCURRENCY", "1").await?;

        world.secret("peer-passwords", json!({"shop_owner": "changed"})).await?;
        manager.rests().await?;
        world.backup("far", json!({"s3region": "eu-2"})).await?;
        secret.until(|it| texts(it)["STANDBY_AWS_REGION"] == "eu-2").await?;
        assert_eq!(db.at("Secret", "shop-owner.*.credentials").read().await?, owner);
        world.beside("Secret", "peer-passwords").delete().await?;
        db.edit(json!({"numberOfInstances": 2})).await?;
        db.postgresql().shows("/spec/numberOfInstances", 2).await?;

        let monitor = db.at("ServiceMonitor", "postgres-exporter");
        monitor.shows("/spec/targetLabels/1", "is_primary=false").await?;
        db.edit(json!({"connection": null})).await?;
        monitor.shows("/spec/targetLabels/1", "is_primary=true").await?;
        db.postgresql().shows("/spec/standby", Value::Null).await?;
        db.shared().shows("/spec/selector/spilo-role", "master").await?;
        tokio::try_join!(
            ingress.goes(),
            egress.goes(),
            policy.shows("/spec/egress/3", Value::Null)
        )?;
        assert_eq!(texts(&secret.read().await?), own);
        assert!(!config.read().await?["data"].to_string().contains("STANDBY_"));
        db.at("Job", "postgres-initdb").assert_absent().await
    })
}

#[test]
fn a_standby_is_not_seeded_where_that_is_off() -> Result<()> {
    scenario(async |world| {
        world.backup("s3", json!({})).await?;
        world.secret("peer-passwords", passwords()).await?;
        world.order("peer", json!({"partitionID": "far", "backupSecretRef": "s3"})).await?;
        let _manager = world.start(&[("ENABLE_BOOTSRTAP_STANDBY_FROM_S3", "false")])?;
        let db =
            world.order("a", merged(standby_of("peer"), json!({"backupSecretRef": "s3"}))).await?;
        db.port().await?;
        for object in
            [db.at("Secret", "postgres-pod-secret"), db.at("ConfigMap", "postgres-pod-config")]
        {
            let data = object.read().await?["data"].to_string();
            assert!(data.contains("AWS_") && !data.contains("STANDBY_"), "{data}");
        }
        Ok(())
    })
}

#[test]
fn a_clone_waits_for_its_source_and_gets_its_bucket_access_and_users() -> Result<()> {
    scenario(async |world| {
        add_walg_key(world).await?;
        world.backup("own", json!({})).await?;
        world.backup("far", json!({"s3secretkey": "far-secret"})).await?;
        world.secret("source-passwords", passwords()).await?;
        let manager = world.start(&[("ENABLE_WALG_ENCRYPTION", "true")])?;
        let db = world
            .order("a", json!({"backupSecretRef": "own", "restore": {"postgresID": "source"}}))
            .await?;
        db.told("Error", "to restore from does not exist").await?;
        manager.rests().await?;
        db.postgresql().assert_absent().await?;

        let source =
            world.order("source", json!({"partitionID": "far", "backupSecretRef": "far"})).await?;
        let clone = db.postgresql().appears().await?["spec"]["clone"].take();
        let expected = json!({
            "cluster": source.name, "timestamp": clone["timestamp"], "s3_force_path_style": true,
            "s3_endpoint": "https://s3.example", "s3_access_key_id": "far-access", "s3_secret_access_key": "far-secret",
        });
        assert_eq!(clone, expected);
        assert!(clone["timestamp"].as_str().unwrap().ends_with("+00:00"));
        let config = db.at("ConfigMap", "postgres-pod-config");
        let environment = config.read().await?["data"].take();
        assert_eq!(environment["CLONE_WALG_S3_PREFIX"], "s3://far/$(CLONE_SCOPE)");
        assert_eq!(environment["WALG_S3_PREFIX"], "s3://own/$(SCOPE)");
        let users = merged(passwords(), json!({"standby": null}));
        world.beside("Secret", "a-passwords").until(|it| texts(it) == users).await?;
        assert_eq!(
            texts(&db.at("Secret", "postgres-pod-secret").read().await?)["CLONE_WALG_LIBSODIUM_KEY"],
            WALG_KEY
        );
        db.port().await?;
        db.at("Job", "postgres-initdb").assert_absent().await?;

        // The clock must reach another second for a new timestamp to show.
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        db.edit(json!({"numberOfInstances": 2})).await?;
        assert_eq!(
            db.postgresql().shows("/spec/numberOfInstances", 2).await?["spec"]["clone"],
            clone
        );
        db.edit(json!({"restore": {"timestamp": "2024-10-01T08:30:00+02:00"}})).await?;
        db.postgresql().shows("/spec/clone/timestamp", "2024-10-01T08:30:00+02:00").await?;
        source.order.delete().await?;
        db.edit(json!({"numberOfInstances": 3})).await?;
        let database = db.postgresql().shows("/spec/numberOfInstances", 3).await?;
        assert_eq!(database["spec"]["clone"]["cluster"], clone["cluster"]);
        config.delete().await?;
        assert_eq!(config.appears().await?["data"], environment);
        db.edit(json!({"restore": null})).await?;
        db.postgresql().shows("/spec/clone", Value::Null).await.map(drop)
    })
}

#[test]
fn a_clone_without_backups_of_its_own_can_read_its_sources() -> Result<()> {
    scenario(async |world| {
        add_walg_key(world).await?;
        world.backup("far", json!({})).await?;
        world.secret("source-passwords", passwords()).await?;
        world.order("source", json!({"partitionID": "far", "backupSecretRef": "far"})).await?;
        let _manager = world.start(&[("ENABLE_WALG_ENCRYPTION", "true")])?;
        let db = world.order("a", json!({"restore": {"postgresID": "source"}})).await?;
        db.postgresql().appears().await?;
        let expected = json!({"CLONE_USE_WALG_RESTORE": "true", "CLONE_WALG_S3_PREFIX": "s3://far/$(CLONE_SCOPE)"});
        assert_eq!(db.at("ConfigMap", "postgres-pod-config").read().await?["data"], expected);
        let secret = db.at("Secret", "postgres-pod-secret").read().await?;
        assert_eq!(texts(&secret), json!({"CLONE_WALG_LIBSODIUM_KEY": WALG_KEY}));
        Ok(())
    })
}
