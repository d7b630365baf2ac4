use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;

use crate::{custody::Custodian, fence::Fence, own_writes::OwnWrites};

tokio::task_local! {
    static CURRENT: Scope;
}

/// On whose behalf a task uses clusters.
///
/// It travels with the task, not with the handle, so that a `Cluster` kept in
/// a reconciler's own state is fenced like the one its context hands out. A task
/// without one is subject to the managers that the cluster was given to.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Checked before each write.
    pub fence: Option<Arc<Fence>>,
    /// The source of events.
    pub component: Option<Arc<str>>,
    /// Labels that children take from the object being reconciled.
    pub inheritance: Option<Arc<Inheritance>>,
    /// The manager, which is given each cluster that is cloned or written in this scope.
    pub custodian: Option<Arc<Custodian>>,
    /// Where a reconcile's writes are noted.
    pub writes: Option<Arc<OwnWrites>>,
}

impl Scope {
    /// For work that every replica does, such as serving requests.
    pub fn every_replica() -> Self {
        Self { fence: Some(Arc::default()), ..Self::default() }
    }

    /// Runs `work` within this scope.
    pub fn enter<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    /// The scope of the running task.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Looks at the scope of the running task, if it has one.
    pub(crate) fn peek<T>(look: impl FnOnce(&Self) -> T) -> Option<T> {
        CURRENT.try_with(look).ok()
    }

    /// Reads in this scope need a list that began no earlier than this.
    pub(crate) fn horizon(&self) -> Option<Instant> {
        self.fence.as_ref()?.elected()
    }
}

/// Labels that every object owned by `owner` shares with it.
#[derive(Debug)]
pub struct Inheritance {
    /// The owner's uid.
    pub owner: String,
    /// Each label, and its value unless the owner lacks it.
    pub labels: Vec<(String, Option<String>)>,
}

impl Inheritance {
    pub(crate) fn label(&self, object: &mut Value) {
        let Some(meta) = object.get_mut("metadata").and_then(Value::as_object_mut) else { return };
        let owners = meta.get("ownerReferences").and_then(Value::as_array);
        if !owners.into_iter().flatten().any(|owner| owner["uid"] == self.owner) {
            return;
        }
        let mut labels = match meta.remove("labels") {
            Some(Value::Object(labels)) => labels,
            _ => Default::default(),
        };
        for (name, value) in &self.labels {
            match value {
                Some(value) => labels.insert(name.clone(), value.as_str().into()),
                None => labels.remove(name),
            };
        }
        if !labels.is_empty() {
            meta.insert("labels".into(), labels.into());
        }
    }
}
