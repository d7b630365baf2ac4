//! A control plane under test: what a run has changed on it, and putting that back.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::state::{Kind, content, metadata};
use crate::FaultProxy;
use crate::rest::{Rest, code, explain, items, segment};
use crate::wait::Deadline;

/// Written at their own pace, or by the API server for itself.
const UNTRACKED: [&str; 4] =
    ["events", "ipaddresses", "flowschemas", "prioritylevelconfigurations"];

/// A kind, a namespace and a name.
type Key = (Kind, String, String);
type Objects = BTreeMap<Key, Value>;

pub(super) struct Cluster {
    pub(super) proxy: FaultProxy,
    number: usize,
    rest: Rest,
    /// The path of each kind's group and version.
    served: BTreeMap<Kind, String>,
    /// The kinds that any run has changed. Listing all takes longer than a short rerun.
    active: BTreeSet<Kind>,
    baseline: Objects,
}

/// Which kinds to look at.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Everything,
    /// Those that are known to change, and these.
    Active(&'a BTreeSet<Kind>),
}

impl Cluster {
    pub(super) fn new(proxy: FaultProxy, number: usize) -> Self {
        let (served, active, baseline) = Default::default();
        Self { rest: proxy.plane.rest(), proxy, number, served, active, baseline }
    }

    pub(super) async fn take_baseline(&mut self) -> Result<()> {
        self.discover().await?;
        self.baseline = self.list(self.served.keys()).await?;
        Ok(())
    }

    /// What differs from the baseline, by address. What a garbage collector would take is left out.
    pub(super) async fn changes(&mut self, scope: Scope<'_>) -> Result<Vec<(String, Value)>> {
        let (mut objects, changed) = self.survey(scope).await?;
        self.collect_garbage(&mut objects);
        let changes =
            changed.into_iter().filter(|key| key.0.plural != "leases").filter_map(|key| {
                let deleted = || self.baseline.contains_key(&key).then(|| json!({"deleted": true}));
                Some((key.0.address(&key.1, &key.2), objects.remove(&key).or_else(deleted)?))
            });
        Ok(changes.collect())
    }

    /// Spares a new process the wait for the Leases of the one that was killed.
    pub(super) async fn expire_leases(&self) -> Result<()> {
        let leases = self.list(self.served.keys().filter(|it| it.plural == "leases")).await?;
        for (key @ (kind, namespace, name), lease) in &leases {
            if !self.baseline.contains_key(key) && !is_the_servers(lease) {
                let path = format!("{}/{}", self.path(kind, namespace), segment(name));
                self.rest.delete(&path).await.map_err(explain)?;
            }
        }
        Ok(())
    }

    /// Deletes what is new, whatever its finalizers, and restores what was changed or deleted.
    pub(super) async fn wipe(&mut self, mut scope: Scope<'_>) -> Result<()> {
        let (mut deadline, none) = (Deadline::after(self.proxy.plane.timeout), BTreeSet::new());
        loop {
            let (objects, mut changed) = self.survey(scope).await?;
            changed.retain(|key| key.0.plural != "leases" || !self.baseline.contains_key(key));
            let Some(first) = changed.first().cloned() else { return Ok(()) };
            // A namespace must outlast its content, or that could not be reached any more.
            if changed.iter().any(|key| key.0.plural != "namespaces") {
                changed.retain(|key| key.0.plural != "namespaces" || !objects.contains_key(key));
            }
            let mut problem = format!("{} stays", first.0.address(&first.1, &first.2));
            for key in changed {
                if let Err(error) = self.put_back(&key, objects.get(&key)).await {
                    problem = format!("{}: {}", key.0.address(&key.1, &key.2), explain(error));
                }
            }
            if !deadline.pause().await {
                bail!("cannot put the control plane back as it was: {problem}");
            }
            scope = Scope::Active(&none);
        }
    }

    async fn put_back(&mut self, key: &Key, now: Option<&Value>) -> kube::Result<()> {
        let (rest, collection) = (&self.rest, self.path(&key.0, &key.1));
        let path = format!("{collection}/{}", segment(&key.2));
        let is_deleting = now.is_some_and(|it| it["metadata"]["deletionTimestamp"].is_string());
        let mut restored = match (self.baseline.get(key), now) {
            (Some(old), None) => {
                let mut old = content(old);
                old["metadata"]["uid"].take();
                rest.create(&collection, &old).await?
            }
            (Some(old), Some(now)) if !is_deleting && uid(old) == uid(now) => {
                rest.replace(&path, &based_on(old, now)).await?
            }
            (_, Some(now)) => {
                if now["metadata"]["finalizers"].is_array() {
                    rest.merge(&path, &json!({"metadata": {"finalizers": null}})).await?;
                }
                if !is_deleting {
                    rest.delete(&format!(
                        "{path}?gracePeriodSeconds=0&propagationPolicy=Background"
                    ))
                    .await?;
                } else if key.0.plural == "namespaces" {
                    let done = json!({"metadata": {"name": key.2}, "spec": {"finalizers": []}});
                    rest.replace(&format!("{path}/finalize"), &done).await?;
                }
                return Ok(());
            }
            (None, None) => return Ok(()),
        };
        let old = &self.baseline[key];
        if restored["status"] != old["status"] {
            let mut wanted = restored.clone();
            wanted["status"] = old["status"].clone();
            restored = rest.replace(&format!("{path}/status"), &wanted).await?;
        }
        self.baseline.insert(key.clone(), restored);
        Ok(())
    }

    /// The objects in scope, and the keys of those that are new, changed or gone.
    async fn survey(&mut self, scope: Scope<'_>) -> Result<(Objects, Vec<Key>)> {
        let kinds = match scope {
            Scope::Everything => {
                self.discover().await?;
                self.served.keys().cloned().collect()
            }
            Scope::Active(written) => {
                let ours = written.iter().filter(|it| it.cluster == self.number);
                let known = self.active.len();
                self.active.extend(ours.cloned());
                if self.active.len() > known {
                    self.discover().await?;
                }
                self.active.clone()
            }
        };
        let objects = self.list(kinds.iter().filter(|it| self.served.contains_key(it))).await?;
        let gone =
            self.baseline.keys().filter(|it| kinds.contains(&it.0) && !objects.contains_key(it));
        let differs = |key: &&Key| {
            self.baseline.get(key).is_none_or(|old| {
                let now = &objects[key];
                metadata(old, "resourceVersion") != metadata(now, "resourceVersion")
                    && content(old) != content(now)
            })
        };
        let new = objects.keys().filter(differs);
        let changed: Vec<Key> = (new.filter(|key| !is_the_servers(&objects[key])))
            .chain(gone.filter(|key| !is_the_servers(&self.baseline[key])))
            .cloned()
            .collect();
        self.active.extend(changed.iter().map(|key| key.0.clone()));
        Ok((objects, changed))
    }

    /// No collector need run, and one that runs need not have caught up.
    fn collect_garbage(&self, objects: &mut Objects) {
        loop {
            let unlisted = self.baseline.iter().filter(|(key, _)| !self.active.contains(&key.0));
            let alive: BTreeSet<String> =
                unlisted.chain(&*objects).map(|(_, it)| uid(it).to_owned()).collect();
            let ending: BTreeSet<String> = (objects.iter())
                .filter(|(key, it)| {
                    key.0.plural == "namespaces" && it["status"]["phase"] == "Terminating"
                })
                .map(|(key, _)| key.2.clone())
                .collect();
            let before = objects.len();
            objects.retain(|(_, namespace, _), object| {
                let owners = &object["metadata"]["ownerReferences"];
                let is_alive = |it: &Value| alive.contains(it["uid"].as_str().unwrap_or_default());
                let is_orphan = owners.is_array() && !items(owners).any(is_alive);
                object["metadata"]["finalizers"].is_array()
                    || !(is_orphan || ending.contains(namespace))
            });
            if objects.len() == before {
                objects.retain(|key, _| key.0.plural != "namespaces" || !ending.contains(&key.2));
                return;
            }
        }
    }

    async fn list(&self, kinds: impl Iterator<Item = &Kind>) -> Result<Objects> {
        let lists = stream::iter(kinds).map(async |kind| {
            let path = self.path(kind, "");
            let list = self.rest.get(&path).await;
            let mut list = match code(&list) {
                // Its CRD has just gone.
                Some(404) => json!({}),
                _ => list.map_err(explain).with_context(|| format!("cannot list {path}"))?,
            };
            let objects = std::mem::take(list["items"].as_array_mut().unwrap_or(&mut Vec::new()));
            let name = list["kind"].as_str().and_then(|it| it.strip_suffix("List"));
            let objects = objects.into_iter().map(|mut object| {
                // The items of built-in kinds lack these.
                if object["kind"].is_null() {
                    (object["apiVersion"], object["kind"]) =
                        (list["apiVersion"].clone(), name.into());
                }
                let [namespace, name] =
                    ["namespace", "name"].map(|it| metadata(&object, it).to_owned());
                ((kind.clone(), namespace, name), object)
            });
            anyhow::Ok(objects.collect::<Objects>())
        });
        lists.buffer_unordered(4).try_concat().await
    }

    async fn discover(&mut self) -> Result<()> {
        let client = &self.rest.0;
        let (core, named) = tokio::try_join!(
            client.list_core_api_versions_aggregated(),
            client.list_api_groups_aggregated()
        )?;
        self.served.clear();
        for group in core.items.into_iter().chain(named.items) {
            let name = group.metadata.and_then(|it| it.name).unwrap_or_default();
            let root = if name.is_empty() { "/api".to_owned() } else { format!("/apis/{name}") };
            // The preferred version comes first.
            for version in group.versions {
                let path = format!("{root}/{}", version.version.unwrap_or_default());
                for resource in version.resources {
                    let plural = resource.resource.unwrap_or_default();
                    let can = |verb: &str| resource.verbs.iter().any(|it| it == verb);
                    if can("list") && can("delete") && !UNTRACKED.contains(&&*plural) {
                        let kind = Kind { cluster: self.number, plural, group: name.clone() };
                        self.served.entry(kind).or_insert_with(|| path.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn path(&self, kind: &Kind, namespace: &str) -> String {
        let root = self.served.get(kind).map_or("", String::as_str);
        match namespace {
            "" => format!("{root}/{}", kind.plural),
            _ => format!("{root}/namespaces/{}/{}", segment(namespace), kind.plural),
        }
    }
}

fn uid(object: &Value) -> &str {
    metadata(object, "uid")
}

fn based_on(old: &Value, now: &Value) -> Value {
    let mut old = old.clone();
    old["metadata"]["resourceVersion"] = now["metadata"]["resourceVersion"].clone();
    old
}

/// Such as the Service `kubernetes`, which may come a moment after the server is ready.
fn is_the_servers(object: &Value) -> bool {
    let managers = &object["metadata"]["managedFields"];
    managers.is_array() && items(managers).all(|it| it["manager"] == "kube-apiserver")
}
