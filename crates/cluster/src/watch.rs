use std::{
    fmt,
    marker::PhantomData,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
};

use futures::{Stream, stream};
use kube::core::Selector;

use crate::{
    Cluster, Error, ErrorKind, Key, List, Object, Result,
    cache::{Found, Indexer, Informer, Lookup, Pages, Running, Selection, Share, Stored},
};

/// A cached set of objects: one kind within one scope, perhaps narrowed by selectors.
///
/// It starts with its first use, by a read or by a controller, and runs until
/// the last clone is dropped. Equal watches on a cluster are one watch on the
/// server, whichever Rust types view them. `PartialObjectMeta<K>` as the type
/// makes it a metadata-only watch, unless a whole one is there to serve it.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Pod;
/// # use kube::core::Expression;
/// # async fn example(home: kube_manager_cluster::Cluster) -> kube_manager_cluster::Result<()> {
/// let pods = home.watch::<Pod>().labels(Expression::Exists("app".into()));
/// let by_node = pods.index(|pod| pod.spec.as_ref()?.node_name.clone());
///
/// for pod in by_node.list("node-1").await?.readable() {
///     // ...
/// }
/// # Ok(()) }
/// ```
#[must_use]
#[doc(alias = "informer", alias = "reflector")]
pub struct Watch<K> {
    pub(crate) cluster: Cluster,
    pub(crate) selection: Result<Selection>,
    running: Arc<OnceLock<Arc<Running>>>,
    view: PhantomData<fn() -> K>,
}

impl Cluster {
    /// Declares that a kind is to be cached, within this handle's scope.
    pub fn watch<K: Object>(&self) -> Watch<K> {
        let (cluster, selection) = (self.clone(), self.selection::<K>());
        Watch { cluster, selection, running: Arc::default(), view: PhantomData }
    }
}

impl<K: Object> Watch<K> {
    /// Narrows the watch to objects with these labels.
    pub fn labels(self, selector: impl Into<Selector>) -> Self {
        self.narrow(|selection| _ = selection.labels.extend(selector.into()))
    }

    /// Narrows the watch to objects whose field has this value, such as
    /// `metadata.name` or a Pod's `spec.nodeName`. The server must be able to select by it.
    pub fn field(self, path: &str, value: &str) -> Self {
        self.narrow(|selection| drop(selection.fields.insert(path.into(), value.into())))
    }

    fn narrow(mut self, change: impl FnOnce(&mut Selection)) -> Self {
        if let Ok(selection) = &mut self.selection {
            change(selection);
            if let Err(error) = selection.check_labels() {
                let what =
                    format!("cannot watch {} in cluster {}", selection.kind, self.cluster.name());
                self.selection = Err(error.during(what));
            }
        }
        Self { running: Arc::default(), ..self }
    }

    /// The cluster that it watches.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// One object, or `None` if it does not exist or is outside the selectors.
    pub async fn get(&self, key: impl Into<Key>) -> Result<Option<K>> {
        let (informer, object) = self.find(key.into()).await?;
        object.map(|object| informer.decode(&object)).transpose()
    }

    pub(crate) async fn find(&self, key: Key) -> Result<(&Arc<Informer>, Option<Arc<Stored>>)> {
        let informer = self.informer()?;
        let selection = &informer.selection;
        let key = self.cluster.resolve(&selection.kind, key)?;
        let horizon = self.cluster.horizon();
        let lookup = if selection.share.is_some() && !informer.is_synced(horizon) {
            Lookup::Invalidated
        } else {
            informer.readable(horizon).await?;
            informer.get(&key)
        };
        let object = match lookup {
            Lookup::Known(object) => object,
            Lookup::Invalidated => {
                let live = self.cluster.fetch(&selection.kind, &key).await?;
                live.filter(|object| selection.matches(object))
            }
        };
        Ok((informer, object))
    }

    /// Every object that the watch selects.
    pub async fn list(&self) -> Result<List<K>> {
        let informer = self.informer()?;
        self.cluster.catch_up(informer, None).await?;
        let kind = informer.selection.kind.clone();
        Ok(List::new(kind, Some(informer.clone()), informer.list(None), Vec::new()))
    }

    /// Lists what the watch selects from the server, 500 objects at a time, without starting the
    /// watch or caching anything. The pages are of one moment, which expires after some minutes.
    ///
    /// ```no_run
    /// # use futures::TryStreamExt;
    /// # use k8s_openapi::api::core::v1::Pod;
    /// # async fn example(home: kube_manager_cluster::Cluster) -> kube_manager_cluster::Result<()> {
    /// let mut pages = home.watch::<Pod>().field("spec.nodeName", "node-1").pages();
    /// while let Some(page) = pages.try_next().await? {
    ///     page.readable().for_each(|pod| println!("{:?}", pod.metadata.name));
    /// }
    /// # Ok(()) }
    /// ```
    pub fn pages(&self) -> impl Stream<Item = Result<List<K>>> + Send + Unpin + use<K> {
        let start = (self.clone(), Some(String::new()));
        Box::pin(stream::try_unfold(start, async |(watch, token): (Self, Option<String>)| {
            let Some(token) = token else { return Ok(None) };
            let (page, next) = watch.page(&token).await?;
            Ok(Some((page, (watch, Some(next).filter(|next| !next.is_empty())))))
        }))
    }

    async fn page(&self, token: &str) -> Result<(List<K>, String)> {
        let selection = self.selection.clone()?;
        let kind = selection.kind.clone();
        let listed = self.cluster.list_live(&selection, Pages::One(token)).await;
        let (objects, next) = listed.map_err(|error| {
            error.during(format_args!("cannot list {kind} in cluster {}", self.cluster.name()))
        })?;
        Ok((List::new(kind, None, objects, Vec::new()), next))
    }

    /// The keys known so far, without waiting.
    ///
    /// This is for mapping triggers. There a response from before the first list
    /// does no harm, because that list triggers every key.
    pub fn known_keys(&self) -> Vec<Key> {
        let objects = self.informer().map(|informer| informer.list(None)).unwrap_or_default();
        objects.iter().map(|object| object.key.clone()).collect()
    }

    /// An index that files each object under the strings that `values` gives.
    ///
    /// `values` runs while the watch is locked, so it must be quick and must not read the cache.
    pub fn index<I>(&self, values: impl Fn(&K) -> I + Send + Sync + 'static) -> Index<K>
    where
        I: IntoIterator<Item = String>,
    {
        let indexer: Indexer = Arc::new(move |object| {
            let unfiled = |cause| Error::new(ErrorKind::Undecodable, cause);
            let view = object.body.decode().map_err(|cause| unfiled(cause.to_string()))?;
            catch_unwind(AssertUnwindSafe(|| values(&view).into_iter().collect()))
                .map_err(|_| unfiled("the index function panicked".into()))
        });
        Index { watch: self.clone(), indexer, namespace: None }
    }

    pub(crate) fn running(&self) -> Result<&Arc<Running>> {
        let selection = self.selection.as_ref().map_err(Error::clone)?;
        let shared = &self.cluster.shared;
        let start = || shared.cache.start(selection, &shared.transport, &shared.managers);
        Ok(self.running.get_or_init(start))
    }

    fn informer(&self) -> Result<&Arc<Informer>> {
        self.running().map(|running| &running.informer)
    }
}

/// Narrows a watch to a replica's slots.
pub fn share<K: Object>(watch: Watch<K>, share: Share) -> Watch<K> {
    watch.narrow(|selection| selection.share = Some(share))
}

/// Says that this watch will be started, so that none need be for its metadata alone.
pub fn expect<K>(watch: &Watch<K>) {
    watch.selection.iter().for_each(|selection| watch.cluster.shared.cache.expect(selection));
}

/// The same watch, seen through another type.
pub fn view<K, T>(watch: &Watch<K>) -> Watch<T> {
    let Watch { cluster, selection, running, .. } = watch.clone();
    Watch { cluster, selection, running, view: PhantomData }
}

impl<K> Clone for Watch<K> {
    fn clone(&self) -> Self {
        let (cluster, selection) = (self.cluster.clone(), self.selection.clone());
        Self { cluster, selection, running: self.running.clone(), view: PhantomData }
    }
}

impl<K> fmt::Debug for Watch<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.cluster).field(&self.selection).finish()
    }
}

/// Finds a [`Watch`]'s objects by a value, without decoding the others.
///
/// It is built on its first use and kept current until the last clone is dropped.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::Pod;
/// # async fn example(home: kube_manager_cluster::Cluster) -> kube_manager_cluster::Result<()> {
/// let by_account = home.watch::<Pod>().index(|pod| pod.spec.as_ref()?.service_account_name.clone());
/// let users = by_account.in_namespace("shop").list("backup").await?.all()?;
/// # Ok(()) }
/// ```
#[must_use]
#[doc(alias = "FieldIndexer")]
pub struct Index<K> {
    watch: Watch<K>,
    indexer: Indexer,
    namespace: Option<Arc<str>>,
}

impl<K: Object> Index<K> {
    /// The same index, for look-ups within one namespace. The empty name is that of cluster-scoped objects.
    ///
    /// A name is unique only within its namespace. So look up a value that is a name, such as an
    /// owner's or a Secret's, through this, or one tenant gets another's objects.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self.clone() }
    }

    fn find(&self, informer: &Informer, value: &str) -> Found {
        let mut found = informer.find(&self.indexer, value);
        if let Some(namespace) = self.namespace.as_deref() {
            for objects in [&mut found.objects, &mut found.undecodable] {
                objects.retain(|object| object.key.namespace().unwrap_or("") == namespace);
            }
        }
        found
    }

    /// The objects filed under `value`, in every namespace of the watch unless
    /// [one is chosen](Self::in_namespace).
    pub async fn list(&self, value: &str) -> Result<List<K>> {
        let informer = self.watch.informer()?;
        let namespace = self.namespace.as_deref().filter(|it| !it.is_empty());
        self.watch.cluster.catch_up(informer, namespace).await?;
        let found = self.find(informer, value);
        for object in &found.undecodable {
            // Decoding is what reports it.
            let _ = informer.decode::<K>(object);
        }
        let kind = informer.selection.kind.clone();
        Ok(List::new(kind, Some(informer.clone()), found.objects, found.undecodable))
    }

    /// The keys filed under `value` so far, without waiting. See [`Watch::known_keys`].
    pub fn known_keys(&self, value: &str) -> Vec<Key> {
        let found = self.watch.informer().map(|informer| self.find(informer, value));
        found.unwrap_or_default().objects.iter().map(|object| object.key.clone()).collect()
    }
}

impl<K> Clone for Index<K> {
    fn clone(&self) -> Self {
        let (watch, indexer) = (self.watch.clone(), self.indexer.clone());
        Self { watch, indexer, namespace: self.namespace.clone() }
    }
}

impl<K> fmt::Debug for Index<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Index").field(&self.watch).finish()
    }
}
