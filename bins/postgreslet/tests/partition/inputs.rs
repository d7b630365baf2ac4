//! Inputs that are missing, bad or changed.

use anyhow::Result;
use serde_json::json;

use crate::{
    objects::{FIREWALL, at, texts},
    world::scenario,
};

#[test]
fn a_missing_backup_secret_holds_the_database_back_and_a_rotated_one_is_followed() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[])?;
        let db = world.order("a", json!({"backupSecretRef": "s3"})).await?;
        db.told("Error", &format!("the backup Secret {}/s3 does not exist", world.id)).await?;
        world.secret("s3", json!({"config": "{\"s3secretkey\": hunter2}"})).await?;
        db.told("Error", "its config is no JSON object").await?;
        manager.rests().await?;
        db.postgresql().assert_absent().await?;

        world.backup("s3", json!({})).await?;
        db.port().await?;
        manager.rests().await?;
        world.backup("s3", json!({"s3secretkey": "rotated"})).await?;
        let secret = db.at("Secret", "postgres-pod-secret");
        let rotated = secret.until(|it| texts(it)["AWS_SECRET_ACCESS_KEY"] == "rotated").await?;

        db.edit(json!({"backupSecretRef": null, "numberOfInstances": 2})).await?;
        db.postgresql().shows("/spec/numberOfInstances", 2).await?;
        assert_eq!(secret.read().await?, rotated);
        assert!(!manager.log().contains("hunter2"));
        Ok(())
    })
}

#[test]
fn the_walg_key_must_have_32_bytes_and_only_backups_need_it() -> Result<()> {
    scenario(async |world| {
        let full = format!("full-{}", world.id);
        let _manager =
            world.start(&[("ENABLE_WALG_ENCRYPTION", "true"), ("POSTGRESLET_FULLNAME", &full)])?;
        world.backup("s3", json!({})).await?;
        let db = world.order("a", json!({"backupSecretRef": "s3"})).await?;
        db.told("Error", &format!("{full}-walg-encryption does not exist")).await?;
        world.order("b", json!({})).await?.port().await?;

        let key = world.home("Secret", &format!("{full}-walg-encryption"));
        key.create(json!({"stringData": {"key": "k".repeat(33)}})).await?;
        db.told("Error", "its key has 33 bytes").await?;
        db.postgresql().assert_absent().await?;
        key.patch(json!({"stringData": {"key": "k".repeat(32)}})).await?;
        db.port().await?;
        let secret = texts(&db.at("Secret", "postgres-pod-secret").read().await?);
        assert_eq!(
            (&secret["WALG_LIBSODIUM_KEY"], secret.as_object().unwrap().len()),
            (&json!("k".repeat(32)), 3)
        );
        Ok(())
    })
}

#[test]
fn bad_sidecars_freeze_the_postgresql_but_not_the_firewall() -> Result<()> {
    scenario(async |world| {
        let name = format!("sidecars-{}", world.id);
        let _manager = world.start(&[("SIDECARS_CONFIGMAP_NAME", &name)])?;
        let (db, sidecars) = (world.order("a", json!({})).await?, world.home("ConfigMap", &name));
        db.told("Error", &format!("{name} does not exist")).await?;
        db.postgresql().assert_absent().await?;
        sidecars.create(json!({"data": {"sidecars": "- {name: one, image: ' a '}"}})).await?;
        let one = json!([{"name": "one", "image": "a"}]);
        let before = db.postgresql().shows("/spec/sidecars", one).await?;
        let files = db.at("ConfigMap", "postgres-sidecars-configmap").read().await?;

        let sidecar =
            |fields: &str| json!({"sidecars": format!("[{{name: one, image: a}}, {{{fields}}}]")});
        let volume = |fields: &str| json!({"sidecars": null, "additional-volumes": format!("- {{{fields}}}")});
        for (data, complaint) in [
            (sidecar("name: bare"), r#"no Pod can have the sidecar "bare": "#),
            (sidecar("name: Big, image: a"), r#"the sidecar "Big""#),
            (sidecar("name: postgres, image: a"), r#"the sidecar "postgres""#),
            (
                sidecar("name: port, image: a, ports: [{containerPort: 70000}]"),
                r#"the sidecar "port""#,
            ),
            (
                sidecar("name: cpu, image: a, resources: {limits: {cpu: lots}}"),
                r#"the sidecar "cpu""#,
            ),
            (
                volume("name: map, mountPath: /m, volumeSource: {configMap: {}}"),
                r#"the volume "map""#,
            ),
            (
                volume("name: path, mountPath: '', volumeSource: {emptyDir: {}}"),
                r#"the volume "path""#,
            ),
            (json!({"additional-volumes": null, "queries.yaml": "?"}), "queries.yaml is no text"),
        ] {
            sidecars.patch(json!({"data": data})).await?;
            db.told("Error", complaint).await?;
        }
        assert_eq!(db.at("ConfigMap", "postgres-sidecars-configmap").read().await?, files);

        sidecars.patch(json!({"data": {"sidecars": "- name: [two", "queries.yaml": null}})).await?;
        db.told("Error", "is not usable: its key sidecars").await?;
        db.edit(json!({"accessList": {"sourceRanges": ["192.0.2.0/24"]}})).await?;
        db.at(FIREWALL, "*").shows("/spec/ingress/0/from/0/cidr", "192.0.2.0/24").await?;
        assert_eq!(db.postgresql().read().await?, before);

        sidecars.patch(json!({"data": {"sidecars": "- {name: two, image: b}"}})).await?;
        db.postgresql().shows("/spec/sidecars/0/name", "two").await.map(drop)
    })
}

#[test]
fn upstreams_samples_are_served() -> Result<()> {
    scenario(async |world| {
        // The set-up has said so if there is no corpus.
        let Some(corpus) = &world.corpus else { return Ok(()) };
        let sample = |name| std::fs::read_to_string(corpus.join(format!("samples/{name}.yaml")));
        world.service.apply_yaml(&sample("service-10-sidecars")?).await?;
        for name in ["control-00-base", "control-20-replication", "control-40-dedicated"] {
            world.control.apply_yaml(&sample(name)?).await?;
        }
        let manager = world.start(&[("PARTITION_ID", "sample-partition")])?;
        at(&world.service, FIREWALL, "firewall", "pgacmecorp-ledgera-standby-ingress")
            .appears()
            .await?;
        let reports = at(&world.service, "postgresql", "finance-reports", "pgacmecorp-reports");
        let secret = "/spec/sidecars/0/env/2/valueFrom/secretKeyRef/name";
        let object = reports.shows(secret, "monitoring.pgacmecorp-reports.credentials").await?;
        assert_eq!(
            object["spec"]["sidecars"][1]["resources"]["limits"],
            json!({"cpu": "500m", "memory": "256M"})
        );
        assert_eq!(object["spec"]["additionalVolumes"][0]["volumeSource"], json!({"emptyDir": {}}));
        manager.rests().await?;
        assert!(!manager.log().contains("ERROR"), "{}", manager.log());
        Ok(())
    })
}
