//! An order, and the places of its objects.

use anyhow::{Context, Result};
use kube_manager_testkit::eventually;
use serde_json::{Value, json};

use crate::{
    objects::{At, FIREWALL, at, label, merged},
    world::World,
};

pub(crate) const NOBODY: &str = "255.255.255.255/32";

pub(crate) struct Database<'a> {
    world: &'a World,
    pub(crate) order: At,
    pub(crate) uid: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    /// The labels that tie an object to the order.
    pub(crate) ids: Value,
}

impl World {
    /// Orders a small database, with these changes to its spec.
    pub(crate) async fn order(&self, name: &str, changes: Value) -> Result<Database<'_>> {
        let id = &self.id;
        let spec = json!({
            "partitionID": id, "tenant": id, "projectID": id, "version": "16",
            "size": {"cpu": "1", "memory": "1Gi"},
        });
        let (order, spec) = (self.beside("Postgres", name), merged(spec, changes));
        let created = order.create(json!({"spec": spec})).await?;
        let uid = created["metadata"]["uid"].as_str().unwrap().to_owned();
        let ids = json!({
            label("uid"): uid, label("name"): name,
            label("tenant"): spec["tenant"], label("project-id"): spec["projectID"],
        });
        let (namespace, name) = (format!("{id}-{name}"), format!("pg{id}-{name}"));
        Ok(Database { world: self, order, uid, namespace, name, ids })
    }
}

/// The spec of a standby of the order `peer`.
pub(crate) fn standby_of(peer: &str) -> Value {
    json!({"connection": {
        "postgresID": peer, "secretName": format!("{peer}-passwords"),
        "ip": "198.51.100.10", "port": 32007,
    }})
}

impl Database<'_> {
    /// An object in its namespace. `*` in the name stands for the database's.
    pub(crate) fn at(&self, kind: &'static str, name: &str) -> At {
        let namespace = if kind == FIREWALL { "firewall" } else { &self.namespace };
        at(&self.world.service, kind, namespace, &name.replace('*', &self.name))
    }

    pub(crate) fn own_namespace(&self) -> At {
        at(&self.world.service, "Namespace", "", &self.namespace)
    }

    pub(crate) fn postgresql(&self) -> At {
        self.at("postgresql", "*")
    }

    pub(crate) fn shared(&self) -> At {
        self.at("Service", "*-external")
    }

    pub(crate) fn subject(&self) -> Value {
        json!({"kind": "ServiceAccount", "name": "postgres-operator", "namespace": self.namespace})
    }

    pub(crate) async fn edit(&self, spec: Value) -> Result<()> {
        self.order.patch(json!({"spec": spec})).await
    }

    /// Waits until the order shows a port and the firewall has its rule, which is written last.
    pub(crate) async fn port(&self) -> Result<i64> {
        let order = self.order.until(|it| it["status"]["socket"]["port"].is_number()).await?;
        let port = order["status"]["socket"]["port"].as_i64().unwrap();
        self.at(FIREWALL, "*").shows("/spec/ingress/0/ports/0/port", port).await?;
        Ok(port)
    }

    pub(crate) async fn events(&self) -> Result<Vec<Value>> {
        let mut events = self.world.beside("Event", "").list("").await?;
        events.retain(|event| event["involvedObject"]["uid"] == self.uid);
        Ok(events)
    }

    /// Waits for an event whose message holds `text`.
    pub(crate) async fn told(&self, reason: &str, text: &str) -> Result<()> {
        let what = format!("{reason}: {text}");
        let event = eventually(&what, async || {
            let events = self.events().await?;
            let mut about =
                events.iter().filter(|it| it["message"].as_str().unwrap().contains(text));
            let found = about.find(|it| it["reason"] == reason).cloned();
            found.with_context(|| {
                format!("{:#?}", events.iter().map(|it| &it["message"]).collect::<Vec<_>>())
            })
        });
        let event = event.await?;
        assert_eq!(event["type"], if reason == "Reconciled" { "Normal" } else { "Warning" });
        assert_eq!(event["source"]["component"], "PostgresController");
        Ok(())
    }

    /// As the operator, makes a user's Secret.
    pub(crate) async fn add_user(&self, user: &str, password: &str) -> Result<At> {
        let secret = self.at("Secret", &format!("{}.*.credentials", user.replace('_', "-")));
        let texts = json!({"username": user, "password": password});
        secret.create(json!({"metadata": {"labels": self.ids}, "stringData": texts})).await?;
        Ok(secret)
    }

    /// As the operator and the kubelet, starts a pod.
    pub(crate) async fn add_pod(&self, number: u8, role: &str, ip: &str) -> Result<At> {
        self.own_namespace().appears().await?;
        let pod = self.at("Pod", &format!("*-{number}"));
        let labels = json!({"application": "spilo", "spilo-role": role});
        let spec = json!({"containers": [{"name": "postgres", "image": "spilo"}]});
        pod.create(json!({"metadata": {"labels": labels}, "spec": spec})).await?;
        pod.set_status(json!({"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}]})).await?;
        Ok(pod)
    }
}
