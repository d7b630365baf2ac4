use std::sync::Arc;

use super::{ATTEMPTS, Effect, Target, Write, Written};
use crate::{Cluster, ErrorKind, Object, Result, cache::Stored};

impl Cluster {
    /// Creates an object, under its `generateName` if it has no name, and returns it as stored.
    ///
    /// It never overwrites: an existing object gives
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists).
    pub async fn create<K: Object>(&self, object: &K) -> Result<K> {
        let target = Target::of(self, "create", object)?;
        let created = target.create(target.render(object)?).await.map_err(|e| target.failed(e))?;
        created.decode(&target.kind)
    }

    /// Creates an object unless one has its name, which is then returned as it is.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Secret;
    /// # async fn example(home: kube_manager_cluster::Cluster, fresh: Secret) -> kube_manager_cluster::Result<()> {
    /// let password = home.create_once(&fresh).await?;
    /// # Ok(()) }
    /// ```
    pub async fn create_once<K: Object>(&self, object: &K) -> Result<Written<K>> {
        let target = Target { uid: None, version: 0, ..Target::of(self, "create", object)? };
        let mut attempt = 0;
        loop {
            if let Some(hit) = target.current(attempt).await? {
                return target.written(&hit.object, Effect::Unchanged);
            }
            match target.create(target.render(object)?).await {
                Ok(created) => return target.written(&created, Effect::Created),
                Err(error) if error.is(ErrorKind::AlreadyExists) && attempt < ATTEMPTS => {
                    attempt += 1
                }
                Err(error) => return Err(target.failed(error)),
            }
        }
    }
}

impl Target<'_> {
    pub(super) async fn create(&self, mut body: serde_json::Value) -> Result<Arc<Stored>> {
        super::merge::remove_server_fields(&mut body);
        self.send(Write::create(&body), 0).await
    }
}
