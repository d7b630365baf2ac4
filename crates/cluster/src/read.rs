//! Reads: from a watch where one can serve them, else from the server.

use std::sync::Arc;

use http::Method;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use crate::{
    Cluster, Error, ErrorKind, Key, Kind, List, Object, Result,
    cache::{self, Informer, Intake, Lookup, Pages, Selection, Stored, from_value},
    transport::{JSON, Terms, request},
};

/// An object, and the watch that it came from, if any.
pub(crate) struct Hit {
    pub(crate) object: Arc<Stored>,
    informer: Option<Arc<Informer>>,
}

impl Hit {
    pub(crate) fn live(object: Arc<Stored>) -> Self {
        Self { object, informer: None }
    }

    pub(crate) fn is_live(&self) -> bool {
        self.informer.is_none()
    }

    pub(crate) fn decode<K: Object>(&self, kind: &Kind) -> Result<K> {
        match &self.informer {
            Some(informer) => informer.decode(&self.object),
            None => self.object.decode(kind),
        }
    }
}

impl Cluster {
    /// One object, or `None` if it does not exist.
    ///
    /// A watch with selectors serves the objects that it holds; for the
    /// rest the server is asked. Before a watch's first list is complete this
    /// waits, for up to two minutes, or fails with the reason why it is not.
    pub async fn get<K: Object>(&self, key: impl Into<Key>) -> Result<Option<K>> {
        let kind = self.kind_of::<K>()?;
        let key = self.resolve(&kind, key.into())?;
        match self.current(&kind, &key, K::metadata_api()).await? {
            Some(hit) => hit.decode(&kind).map(Some),
            None => Ok(None),
        }
    }

    /// Every object of a kind within this handle's scope.
    pub async fn list<K: Object>(&self) -> Result<List<K>> {
        self.list_matching(Selector::default()).await
    }

    /// The objects of a kind within this handle's scope that have these labels.
    pub async fn list_matching<K: Object>(&self, labels: impl Into<Selector>) -> Result<List<K>> {
        let selection = Selection { labels: labels.into(), ..self.selection::<K>()? };
        let (objects, informer) = self.select(&selection).await?;
        Ok(List::new(selection.kind, informer, objects, Vec::new()))
    }

    async fn select(
        &self,
        wanted: &Selection,
    ) -> Result<(Vec<Arc<Stored>>, Option<Arc<Informer>>)> {
        let failed = |error: Error| {
            error.during(format_args!("cannot list {} in cluster {}", wanted.kind, self.name()))
        };
        wanted.check_labels().map_err(failed)?;
        let namespace = wanted.namespace.as_deref();
        let watches = self.shared.cache.freshest(|watch| {
            self.may_read(watch, &wanted.kind, namespace, wanted.metadata_only)
                && watch.fields.is_empty()
                && watch.share.is_none()
                && (watch.labels.selects_all() || watch.labels == wanted.labels)
        });
        if let Some(watch) = watches.first() {
            self.catch_up(&watch.informer, namespace).await?;
            let mut objects = watch.informer.list(namespace);
            objects.retain(|object| cache::has_labels(object, &wanted.labels));
            return Ok((objects, Some(watch.informer.clone())));
        }
        Ok((self.list_live(wanted, Pages::All).await.map_err(failed)?.0, None))
    }

    /// The objects, and the token of the next page.
    pub(crate) async fn list_live(
        &self,
        wanted: &Selection,
        pages: Pages<'_>,
    ) -> Result<(Vec<Arc<Stored>>, String)> {
        let intake = &mut Intake::many(wanted, &self.shared.managers);
        let keep = |objects: &mut Vec<_>, object| objects.push(Arc::new(object));
        let (objects, meta) =
            cache::list(&self.shared.transport, wanted, intake, pages, keep).await?;
        Ok((objects, meta.next_page))
    }

    /// Makes a watch fit to serve a whole namespace, or for all.
    pub(crate) async fn catch_up(
        &self,
        informer: &Informer,
        namespace: Option<&str>,
    ) -> Result<()> {
        informer.readable(self.horizon()).await?;
        for key in informer.invalidated(namespace) {
            self.fetch(&informer.selection.kind, &key).await?;
        }
        Ok(())
    }

    fn may_read(
        &self,
        watch: &Selection,
        kind: &Kind,
        namespace: Option<&str>,
        meta: bool,
    ) -> bool {
        !self.live
            && watch.kind == *kind
            && watch.spans(namespace)
            && (meta || !watch.metadata_only)
    }

    /// The latest that we know of an object, or else what the server has.
    pub(crate) async fn current(&self, kind: &Kind, key: &Key, meta: bool) -> Result<Option<Hit>> {
        let watches =
            self.shared.cache.freshest(|watch| self.may_read(watch, kind, key.namespace(), meta));
        let horizon = self.horizon();
        let mut lacking: Vec<&Selection> = Vec::new();
        for watch in &watches {
            let informer = &watch.informer;
            let complete = !informer.selection.is_filtered();
            if !informer.is_synced(horizon) {
                if !complete {
                    continue;
                }
                Box::pin(informer.readable(horizon)).await?;
            }
            match informer.get(key) {
                Lookup::Known(Some(object)) => {
                    // A fresher watch has seen it leave.
                    if lacking.iter().any(|fresher| fresher.matches(&object)) {
                        break;
                    }
                    return Ok(Some(Hit { object, informer: Some(informer.clone()) }));
                }
                Lookup::Known(None) if informer.selection.covers(key) => return Ok(None),
                Lookup::Known(None) => lacking.push(&informer.selection),
                Lookup::Invalidated => break,
            }
        }
        Ok(self.fetch(kind, key).await?.map(Hit::live))
    }

    /// Whether no watch has the object, although one would if it existed with these labels.
    pub(crate) fn lacks(&self, kind: &Kind, key: &Key, labels: &Value) -> bool {
        let watches = self.shared.cache.select(|it| self.may_read(it, kind, key.namespace(), true));
        let mut informers = watches.iter().map(|watch| &watch.informer);
        informers.clone().all(|it| matches!(it.get(key), Lookup::Known(None)))
            && informers.any(|it| {
                it.selection.fields.is_empty()
                    && it.selection.labels.matches(&from_value(labels).unwrap_or_default())
                    && it.is_synced(self.horizon())
            })
    }

    /// Asks the server. Boxed, so that the futures of cached reads stay small.
    pub(crate) fn fetch<'a>(
        &'a self,
        kind: &'a Kind,
        key: &'a Key,
    ) -> futures::future::BoxFuture<'a, Result<Option<Arc<Stored>>>> {
        Box::pin(self.shared.cache.refresh(kind, key, async move {
            let response = self.fetch_json(kind, key).await;
            match response.and_then(|json| Intake::one(kind, &self.shared.managers, &json)) {
                Ok(object) => Ok(Some(Arc::new(object))),
                Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
                Err(error) => Err(self.failed("get", kind, key, error)),
            }
        }))
    }

    pub(crate) async fn fetch_json(&self, kind: &Kind, key: &Key) -> Result<bytes::Bytes> {
        let request = request(Method::GET, &kind.object_path(key)?, JSON)?;
        self.shared.transport.call(request, Terms::default()).await
    }
}
