//! Single requests about one object, for `kube-manager-apply`, which decides for itself what to send.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use serde_json::{Value, json};

use super::{Part, Propagation, Target, Write};
use crate::{
    Cluster, Error, ErrorKind, Key, Kind, Result,
    cache::{Intake, unreadable},
};

/// An object as JSON with its `managedFields`. Reads go to the server; writes take the path of
/// every other. An error does not name the object.
pub struct Untyped<'a> {
    target: Target<'a>,
    /// The resource version of the last response.
    version: AtomicU64,
}

impl<'a> Untyped<'a> {
    /// Sends no request.
    pub fn new(cluster: &'a Cluster, kind: Kind, key: Key) -> Result<Self> {
        let target = Target::named(cluster, "write", kind, key)?;
        Ok(Self { target, version: AtomicU64::new(0) })
    }

    /// The object's kind.
    pub fn kind(&self) -> &Kind {
        &self.target.kind
    }

    /// `None` if it does not exist.
    pub async fn get(&self) -> Result<Option<Value>> {
        let Target { cluster, kind, key, .. } = &self.target;
        match cluster.fetch_json(kind, key).await {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            response => self.read(&response?).map(Some),
        }
    }

    /// Gives `object` the labels that it inherits from the object being reconciled.
    pub fn inherit(&self, object: &mut Value) {
        self.target.inherit(object);
    }

    /// A forced server-side apply.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        self.send(Write::apply(Part::Main, object)).await
    }

    /// A JSON merge patch.
    pub async fn merge(&self, patch: &Value) -> Result<Value> {
        self.send(Write::patch(Part::Main, patch)).await
    }

    /// What [`apply`](Self::apply) would give.
    pub async fn dry_run_apply(&self, object: &Value) -> Result<Value> {
        let response = self.target.dry_run(Write::apply(Part::Main, object)).await?;
        serde_json::from_slice(&response).map_err(unreadable)
    }

    /// Fails as creating `object` would.
    pub async fn dry_run_create(&self, object: &Value) -> Result<()> {
        self.target.dry_run(Write::create(object)).await.map(drop)
    }

    /// Deletes the object with this uid. It is no error if that one is gone.
    pub async fn delete(&self, uid: &Value) -> Result<()> {
        let Target { cluster, kind, key, .. } = &self.target;
        let seen = json!({"metadata": {
            "name": key.name(),
            "namespace": key.namespace().unwrap_or_default(),
            "uid": uid,
            "resourceVersion": self.version.load(Ordering::Relaxed).to_string(),
        }});
        let seen = Intake::one(kind, &cluster.shared.managers, seen.to_string().as_bytes())?;
        self.target.delete(&Arc::new(seen), false, Propagation::Background).await.map(drop)
    }

    async fn send(&self, write: Write<'_>) -> Result<Value> {
        self.read(&self.target.exchange(write, self.version.load(Ordering::Relaxed)).await?.1)
    }

    fn read(&self, response: &[u8]) -> Result<Value> {
        let object: Value = serde_json::from_slice(response).map_err(|_| {
            Error::new(ErrorKind::Undecodable, "the stored object holds malformed text or numbers")
        })?;
        let version = object["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok());
        self.version.store(version.unwrap_or(0), Ordering::Relaxed);
        Ok(object)
    }
}
