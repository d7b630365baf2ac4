//! Taking a database down.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    objects::{FIREWALL, at},
    world::scenario,
};

#[test]
fn the_operator_stays_until_its_work_is_done_and_then_everything_goes() -> Result<()> {
    scenario(async |world| {
        let manager = world.start(&[
            ("ENABLE_RANDOM_STORAGE_ENCRYPTION_SECRET", "true"),
            ("ENABLE_NETPOL", "true"),
        ])?;
        let connection = json!({"localSideIsPrimary": true, "ip": "198.51.100.1", "port": 7});
        let spec = json!({"connection": connection, "dedicatedLoadBalancerIP": "203.0.113.7"});
        let (db, other) = (world.order("a", spec).await?, world.order("b", json!({})).await?);
        tokio::try_join!(db.port(), other.port())?;
        let user = db.add_user("postgres", "one").await?;
        let passwords = world.beside("Secret", "a-passwords");
        passwords.appears().await?;
        let (set, service) = (db.at("StatefulSet", "*"), db.at("Service", "*"));
        let labels = json!({"application": "spilo"});
        let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
        set.create(json!({"metadata": {"labels": labels}, "spec": {"selector": {"matchLabels": labels}, "template": pod}})).await?;
        for service in [&service, &db.at("Service", "*-config")] {
            service.create(json!({"spec": {"ports": [{"port": 5432}]}})).await?;
        }
        let first = [
            db.at(FIREWALL, "*"),
            db.at(FIREWALL, "*-standby-ingress"),
            db.at(FIREWALL, "*-standby-egress"),
            db.shared(),
            db.at("Service", "*-dedicated"),
            db.at("Service", "postgres-exporter"),
            db.postgresql(),
            db.at("NetworkPolicy", "*-egress"),
        ];
        for object in &first {
            object.appears().await?;
        }
        manager.stop().await?;

        // The key is freed whatever the setting is now.
        let manager = world.start(&[])?;
        db.order.delete().await?;
        db.told("Self-Reconciliation", "to remove the StatefulSet").await?;
        for object in &first {
            object.assert_absent().await?;
        }
        db.at("Secret", "storage-encryption-key")
            .shows("/metadata/finalizers", Value::Null)
            .await?;
        user.patch(json!({"stringData": {"password": "two"}})).await?;
        set.delete().await?;
        db.told("Self-Reconciliation", "to remove the Service").await?;
        manager.rests().await?;
        assert_eq!(db.order.read().await?["status"]["description"], "Terminating");
        db.at("Deployment", "postgres-operator").appears().await?;

        db.at("Service", "postgres-operator").delete().await?;
        service.delete().await?;
        db.order.goes().await?;
        manager.rests().await?;
        for kind in ["Deployment", "ServiceAccount", "ConfigMap"] {
            db.at(kind, "postgres-operator").assert_absent().await?;
        }
        db.at("ConfigMap", "postgres-pod-config").assert_absent().await?;
        passwords.assert_absent().await?;
        db.own_namespace().shows("/status/phase", "Terminating").await?;
        let binding = world.binding().read().await?;
        let subjects = binding["subjects"].as_array().unwrap();
        assert!(subjects.contains(&other.subject()) && !subjects.contains(&db.subject()));
        at(&world.service, "ClusterRole", "", "postgres-pod").appears().await.map(drop)
    })
}
