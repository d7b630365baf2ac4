//! The objects as the plan's writes have left them. It does no I/O.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::{Notify, OwnedMutexGuard};

use super::{
    Progress, Record,
    address::{Id, Resource},
};

/// Planned resource versions start beyond any that etcd reaches, so that caches take them for newer.
const FIRST_VERSION: u64 = 1 << 60;
/// A longer value of a Secret, such as a Helm release, is not looked for in other objects.
const LONGEST_SECRET: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Shadow {
    state: Mutex<State>,
    /// Fires with each step.
    pub(super) stepped: Notify,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) entries: BTreeMap<Id, Entry>,
    pub(super) steps: Vec<Step>,
    /// By a list's planned resource version: the server's own, and the steps that the list shows.
    pub(super) lists: HashMap<String, (String, usize)>,
    pub(super) refused: BTreeMap<Id, (String, String)>,
    pub(super) skipped: BTreeSet<String>,
    secrets: BTreeSet<String>,
    turns: BTreeMap<Id, Arc<tokio::sync::Mutex<()>>>,
    versions: u64,
    beyond_status: usize,
    in_flight: usize,
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) planned: Planned,
    /// The last apply, by field manager and subresource.
    pub(super) applied: HashMap<(String, String), Value>,
    /// Whether the status is the plan's, where a write to the object itself would give the server's.
    pub(super) has_own_status: bool,
}

/// An object that a plan wrote.
#[derive(Clone, Debug)]
pub struct Planned {
    /// The name of its cluster.
    pub cluster: Arc<str>,
    /// Its kind's plural.
    pub resource: String,
    /// As it is stored.
    pub before: Option<Arc<Value>>,
    /// As it would be.
    pub after: Option<Arc<Value>>,
    /// As the last write that did not delete it left it.
    pub last: Arc<Value>,
    /// Whether any of the writes changed more than the status and the field managers.
    pub is_beyond_status: bool,
    /// Whether the server defaulted and validated it. It cannot for a kind whose CRD is planned.
    pub is_checked: bool,
}

/// A change, as a watch tells of it.
#[derive(Clone)]
pub(super) struct Step {
    pub(super) id: Id,
    pub(super) old: Option<Arc<Value>>,
    /// With the step's resource version, also if it is gone.
    pub(super) new: Arc<Value>,
    pub(super) is_gone: bool,
}

impl Shadow {
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn progress(&self) -> Progress {
        let State { steps, beyond_status, in_flight, .. } = &*self.state();
        Progress { writes: steps.len(), beyond_status: *beyond_status, in_flight: *in_flight }
    }

    pub(super) fn record(&self) -> Record {
        let state = self.state();
        Record {
            objects: state.entries.values().map(|it| it.planned.clone()).collect(),
            refused: state.refused.values().cloned().collect(),
            skipped: state.skipped.iter().cloned().collect(),
            secrets: state.secrets.iter().cloned().collect(),
        }
    }

    /// Counts a request until this is dropped.
    pub(super) fn in_flight(&self) -> impl Drop + '_ {
        struct InFlight<'a>(&'a Shadow);
        impl Drop for InFlight<'_> {
            fn drop(&mut self) {
                self.0.state().in_flight -= 1;
            }
        }
        self.state().in_flight += 1;
        InFlight(self)
    }

    /// Lets one write to an object run at a time.
    pub(super) async fn turn(&self, id: &Id) -> OwnedMutexGuard<()> {
        let turn = self.state().turns.entry(id.clone()).or_default().clone();
        turn.lock_owned().await
    }

    /// Makes `object` the successor of `old`, under a new resource version, and returns its entry.
    pub(super) fn step(
        &self,
        (cluster, id): (&Arc<str>, Id),
        old: Option<Arc<Value>>,
        mut object: Value,
        is_gone: bool,
        change: impl FnOnce(&mut Entry),
    ) -> Arc<Value> {
        let state = &mut *self.state();
        object["metadata"]["resourceVersion"] = state.next_version().into();
        state.saw(&id.resource, &object);
        let is_beyond_status = is_gone || old.as_deref().map(substance) != Some(substance(&object));
        let new = Arc::new(object);
        let entry = state.entries.entry(id.clone()).or_insert_with(|| Entry {
            planned: Planned {
                cluster: cluster.clone(),
                resource: id.resource.plural.clone(),
                before: old.clone(),
                after: None,
                last: new.clone(),
                is_beyond_status,
                is_checked: true,
            },
            applied: HashMap::new(),
            has_own_status: false,
        });
        if old.is_none() {
            (entry.applied, entry.has_own_status) = Default::default();
        }
        (entry.planned.after, entry.planned.last) = ((!is_gone).then(|| new.clone()), new.clone());
        entry.planned.is_beyond_status |= is_beyond_status;
        change(entry);
        state.beyond_status += usize::from(is_beyond_status);
        state.steps.push(Step { id, old, new: new.clone(), is_gone });
        self.stepped.notify_waiters();
        new
    }
}

impl State {
    pub(super) fn next_version(&mut self) -> String {
        self.versions += 1;
        (FIRST_VERSION + self.versions).to_string()
    }

    /// Notes the values of a Secret, which the report must not show wherever they are copied.
    pub(super) fn saw(&mut self, resource: &Resource, object: &Value) {
        if resource.is("", "secrets") {
            let values = object["data"].as_object().into_iter().flat_map(|it| it.values());
            let values = values.filter_map(Value::as_str).filter(|it| it.len() <= LONGEST_SECRET);
            self.secrets.extend(values.map(str::to_owned));
        }
    }

    /// The objects on `server` that only the plan has.
    pub(super) fn created<'a>(&'a self, server: &'a str) -> impl Iterator<Item = &'a Id> {
        let is_new = |it: &Planned| it.before.is_none() && it.after.is_some();
        let all = self.entries.iter().filter(move |(id, _)| id.resource.server == server);
        all.filter(move |(_, entry)| is_new(&entry.planned)).map(|(id, _)| id)
    }

    /// The planned CRDs that serve `api_version`, each with that version.
    pub(super) fn definitions(&self, server: &str, api_version: &str) -> Vec<(Arc<Value>, Value)> {
        let crds = self.entries.iter().filter(|(id, _)| {
            id.resource.server == server
                && id.resource.is("apiextensions.k8s.io", "customresourcedefinitions")
        });
        let serving = crds.filter_map(|(_, entry)| {
            let crd = entry.planned.after.clone()?;
            let name =
                api_version.strip_prefix(crd["spec"]["group"].as_str()?)?.strip_prefix('/')?;
            let mut versions = crd["spec"]["versions"].as_array()?.iter();
            let version = versions.find(|it| it["name"] == name && it["served"] == true)?.clone();
            Some((crd, version))
        });
        serving.collect()
    }

    /// The planned CRD that serves a resource.
    pub(super) fn definition(&self, resource: &Resource) -> Option<Arc<Value>> {
        let mut all = self.definitions(&resource.server, &resource.api_version).into_iter();
        all.find(|(crd, _)| crd["spec"]["names"]["plural"] == resource.plural).map(|it| it.0)
    }
}

/// The metadata that only the server sets.
const SERVER_FIELDS: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

/// What a writer can state of an object.
pub(super) fn stated(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|name, _| !SERVER_FIELDS.contains(&&**name));
    }
    object
}

/// Gives `object` the server's metadata of `source`.
pub(super) fn keep_server_fields(object: &mut Value, source: &Value) {
    *object = stated(object);
    for name in SERVER_FIELDS {
        if let Some(value) = source["metadata"].get(name) {
            object["metadata"][name] = value.clone();
        }
    }
}

fn substance(object: &Value) -> (Value, bool) {
    let mut rest = stated(object);
    rest.as_object_mut().map(|it| it.remove("status"));
    (rest, object["metadata"]["deletionTimestamp"].is_null())
}
