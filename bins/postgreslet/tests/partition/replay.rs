//! A recording of fi-ts/postgreslet on a server that is both clusters.

use anyhow::Result;
use corpus::{recorded, stored::Stored};
use kube_manager_testkit::{Audit, ControlPlane};
use serde_json::{Value, json};

use crate::{
    objects::{At, at, label},
    world::{POD_MONITORS_CRD, Running, World},
};

/// Who wrote the inputs, and played the operator and the load balancer.
const RECORDER: &str = "Python-urllib";

/// The server has upstream's CRDs, and the binary its built-in manifests.
pub(crate) struct Replay {
    pub(crate) world: World,
    pub(crate) recording: Value,
    pub(crate) settings: Value,
    pub(crate) objects: Vec<Value>,
}

impl Replay {
    pub(crate) async fn new(name: &str) -> Result<Self> {
        let recording = recorded::read(&format!("postgreslet-{name}.json"))?;
        let (plane, corpus) = (ControlPlane::start().await?, corpus::require().join("postgreslet"));
        let named = ["control", "service"].map(|it| recording["crds"][it].as_array());
        let mut crds =
            Vec::from_iter(named.iter().flatten().copied().flatten().map(|it| text(it, "")));
        if crds.is_empty() {
            crds = vec!["crds", POD_MONITORS_CRD];
        }
        for path in crds {
            plane.install_crds_from(corpus.join(path)).await?;
        }
        let world = World::new(None, &plane, &plane).await?;
        let (script, inputs) = ("postgreslet-postgres-initdbjob", recording["inputs"].as_array());
        if inputs.is_some_and(|all| all.iter().all(|it| it["metadata"]["name"] != script)) {
            world.home("ConfigMap", script).delete().await?;
        }
        Ok(Self {
            world,
            objects: recorded::objects(&recording, &["control", "service", "objects"]),
            settings: recording.get("settings").unwrap_or(&recording["environment"]).clone(),
            recording,
        })
    }

    /// Puts these states in the place of the objects of their names, and forgets the `absent` ones.
    pub(crate) fn revise(&mut self, states: &Value, absent: &Value) {
        let states = recorded::objects(&json!({"all": states}), &["all"]);
        let name =
            |it: &Value| json!([it["kind"], it["metadata"]["namespace"], it["metadata"]["name"]]);
        let absent = absent.as_array().into_iter().flatten();
        let absent = absent.map(|it| json!([it["kind"], it["namespace"], it["name"]]));
        let replaced = Vec::from_iter(absent.chain(states.iter().map(name)));
        self.objects.retain(|it| !replaced.contains(&name(it)));
        self.objects.extend(states);
    }

    /// With a namespace for each database, where the recording leaves that out.
    pub(crate) async fn load_all(&self) -> Result<()> {
        let mut objects = self.objects.clone();
        for name in self.of_kind("postgresql").map(|it| text(it, "/metadata/namespace")) {
            if !self.of_kind("Namespace").any(|it| it["metadata"]["name"] == name) {
                let metadata = json!({"name": name, "uid": format!("uid of {name}"), "labels": {label("managed-by"): "postgreslet"}});
                objects
                    .push(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
            }
        }
        self.load(objects).await
    }

    async fn load(&self, objects: Vec<Value>) -> Result<()> {
        let mut stored = Stored::default().cluster("both", &self.world.service).await?;
        stored.replay([objects]).await
    }

    /// Gives the manager the inputs alone, and plays the operator and the load balancer.
    pub(crate) async fn build(&self) -> Result<Running> {
        let is_input = |it: &&Value| {
            it["metadata"]["managedFields"][0]["manager"] == RECORDER
                && matches!(text(it, "/kind"), "ConfigMap" | "Secret")
        };
        let (users, inputs): (Vec<_>, Vec<_>) = (self.objects.iter().filter(is_input).cloned())
            .partition(|it| text(it, "/metadata/name").ends_with(".credentials"));
        self.load(inputs).await?;
        // The lower ports went to databases that the recording leaves out.
        let port = |order: &Value| order["status"]["socket"]["port"].as_u64();
        let shared =
            self.of_kind("Service").filter(|it| text(it, "/metadata/name").ends_with("-external"));
        let first = shared.filter_map(|it| it["spec"]["ports"][0]["port"].as_u64()).min().unwrap();
        let manager = self.start(&[("PORT_RANGE_START", &first.to_string())]).await?;

        let mut orders: Vec<_> = self.of_kind("Postgres").collect();
        orders.sort_by_key(|it| {
            (
                text(it, "/metadata/creationTimestamp"),
                port(it)
                    .or(Some(u64::MAX))
                    .filter(|_| it["spec"]["partitionID"] == self.settings["PARTITION_ID"]),
            )
        });
        for order in orders {
            let placed = self.place("Postgres", order);
            placed.create(json!({"spec": order["spec"]})).await?;
            let name = text(order, "/status/childName");
            for kind in ["postgresql", "Service"] {
                let made =
                    self.of_kind(kind).filter(|it| text(it, "/metadata/name").starts_with(name));
                for object in made.filter(|_| !name.is_empty()) {
                    let place = self.place(kind, object);
                    place.shows("/spec/type", object["spec"]["type"].clone()).await?;
                    place.set_status(object["status"].clone()).await?;
                }
            }
            if let Some(port) = port(order) {
                placed.shows("/status/socket/port", port).await?;
            }
            // A clone needs its source's users.
            let own = users
                .iter()
                .filter(|it| it["metadata"]["labels"][label("name")] == order["metadata"]["name"]);
            for user in self.with_todays_uids(&Vec::from_iter(own.cloned())).await? {
                let body = json!({"metadata": {"labels": user["metadata"]["labels"]}, "data": user["data"]});
                self.place("Secret", &user).create(body).await?;
            }
        }
        manager.rests().await?;
        Ok(manager)
    }

    /// The recorded settings, but for the kubeconfigs and listeners.
    pub(crate) fn variables(&self) -> Vec<(&str, &str)> {
        let recorded = self.settings.as_object().unwrap().iter();
        let recorded = recorded.filter(|(name, _)| !name.ends_with("KUBECONFIG"));
        let mut settings: Vec<_> = recorded.map(|(name, it)| (&**name, text(it, ""))).collect();
        settings.push(("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "false"));
        settings.push(("ENABLE_POD_TOPOLOGY_SPREAD_CONSTRAINT_WEBHOOK", "false"));
        settings
    }

    pub(crate) async fn start(&self, changes: &[(&str, &str)]) -> Result<Running> {
        let manager = self.world.start(&[&self.variables(), changes].concat())?;
        if self.settings["DEPLOY_ETCD"] == "true" {
            manager.wait_for_log("etcd is installed").await?;
        }
        Ok(manager)
    }

    /// The manager's writes, sorted, without those that supply what the recording leaves out.
    pub(crate) async fn writes(&self, audit: &Audit) -> Result<Vec<String>> {
        let mut writes = audit.writes(&self.world.on_control).await?;
        writes.extend(audit.writes(&self.world.on_service).await?);
        let is_whole = |namespace: &str| {
            self.of_kind("Deployment").any(|it| it["metadata"]["namespace"] == namespace)
        };
        let partial =
            self.of_kind("postgresql").filter(|it| !is_whole(text(it, "/metadata/namespace")));
        for database in partial {
            let (namespace, name) =
                (text(database, "/metadata/namespace"), text(database, "/metadata/name"));
            writes.retain(|it| {
                it.namespace != namespace || ["postgresqls", "namespaces"].contains(&&*it.resource)
            });
            let order = database["metadata"]["labels"][label("name")].as_str().unwrap();
            writes.retain(|it| it.name != format!("{order}-passwords"));
            writes.retain(|it| {
                !(it.verb == "create" && it.namespace == "firewall" && it.name == name)
            });
        }
        let has_etcd = self.of_kind("StatefulSet").next().is_some();
        writes.retain(|it| has_etcd || !(it.verb == "create" && it.name.starts_with("etcd-")));
        // Of two workers that change a shared role, one may meet a conflict.
        let writes = writes.iter().filter(|it| it.resource != "events" && it.code != Some(409));
        let mut lines =
            Vec::from_iter(writes.map(|it| format!("{} {} {}", it.verb, it.resource, it.name)));
        lines.sort();
        Ok(lines)
    }

    /// How the objects differ from the recorded ones, but for the namespaces' label and a Job's own uid.
    pub(crate) async fn differences(&self) -> Result<Vec<String>> {
        let objects = self.with_todays_uids(&self.objects).await?;
        let mut lines = recorded::differences(&self.world.service, &objects).await?;
        lines.retain(|it| !(it.starts_with("Namespace ") && it.contains("/uid from null to ")));
        lines.retain(|it| !it.contains("controller-uid from "));
        Ok(lines)
    }

    pub(crate) async fn assert_statuses(&self) -> Result<()> {
        for order in self.of_kind("Postgres") {
            assert_eq!(self.place("Postgres", order).read().await?["status"], order["status"]);
        }
        Ok(())
    }

    async fn with_todays_uids(&self, objects: &[Value]) -> Result<Vec<Value>> {
        let mut all = json!(objects).to_string();
        for order in self.of_kind("Postgres") {
            let today = self.place("Postgres", order).read().await?;
            all = all.replace(text(order, "/metadata/uid"), text(&today, "/metadata/uid"));
        }
        Ok(serde_json::from_str(&all)?)
    }

    pub(crate) fn of_kind(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(move |it| it["kind"] == kind)
    }

    pub(crate) fn place(&self, kind: &'static str, it: &Value) -> At {
        at(&self.world.service, kind, text(it, "/metadata/namespace"), text(it, "/metadata/name"))
    }
}

pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
