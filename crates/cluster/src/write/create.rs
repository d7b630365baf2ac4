use std::sync::Arc;

use super::{Target, Write};
use crate::{Cluster, Object, Result, cache::Stored};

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
}

impl Target<'_> {
    pub(super) async fn create(&self, mut body: serde_json::Value) -> Result<Arc<Stored>> {
        super::merge::remove_server_fields(&mut body);
        self.send(Write::create(&body), 0).await
    }
}
