//! Keeps a controller from acting on an object that it does not understand.

mod fields;
mod gate;
mod stall;

use std::{fmt, marker::PhantomData, sync::Arc};

use anyhow::{Result, anyhow, bail};
use futures::{FutureExt, future::BoxFuture};
use kube::core::DynamicObject;
use kube_manager_cluster::{Cluster, Key, Object, internal};
use serde_json::Value;

use self::fields::Knowledge;
pub(super) use self::gate::{Admitted, Gate};
pub use self::stall::Stall;
use super::Controller;

type Dialect = dyn Fn(&mut Value, Option<&Stall>) + Send + Sync;
type Predicate = dyn Fn(DynamicObject) -> BoxFuture<'static, Result<bool>> + Send + Sync;
type Observer = dyn Fn(&DynamicObject, &Stall) + Send + Sync;

/// How a controller treats an object whose spec has a field or an enum value that `K` lacks.
///
/// The object is stalled: it is not reconciled, its status says `Stalled=True` and `Ready=False`,
/// and it gets a Warning Event. If it is deleted, its finalizer is removed without a clean-up,
/// since the field may be one that protects data. A null is no field.
///
/// A controller of a `kube::CustomResource` does that unasked. Give one of these to
/// [`Controller::strict`] to change the details, or to get it for another type.
///
/// ```
/// # use kube_manager::{Cluster, Controller, Strict};
/// # use k8s_openapi::api::core::v1::Service as Database;
/// # fn example(home: &Cluster) {
/// let strict = Strict::<Database>::new()
///     .finalizer("db.example.com/registry")
///     .ignoring(["spec.displayName"])
///     .one_of("spec.replicas[].role", ["primary", "standby"]);
/// let databases = Controller::<Database>::new(home).strict(strict);
/// # }
/// ```
#[must_use]
pub struct Strict<K> {
    rules: Rules,
    view: PhantomData<fn() -> K>,
}

#[derive(Clone)]
pub(super) struct Rules {
    knowledge: Knowledge,
    finalizers: Vec<String>,
    harmless_to_clean_up: Vec<String>,
    dialect: Arc<Dialect>,
    only: Option<Arc<Predicate>>,
    observer: Option<Arc<Observer>>,
    /// The author has said that the kind is the controller's, and so is its status.
    declared: bool,
}

/// What a controller's author has said of its kind.
#[derive(Clone, Default)]
pub(super) enum Strictness {
    #[default]
    Unsaid,
    Strict(Box<Rules>),
    PartialView,
}

impl<K: Object> Strict<K> {
    /// Knows what `K` knows, and reports in `status.conditions`.
    pub fn new() -> Self {
        let rules = Rules {
            knowledge: Knowledge::of::<K>(),
            finalizers: Vec::new(),
            harmless_to_clean_up: Vec::new(),
            dialect: Arc::new(stall::kstatus),
            only: None,
            observer: None,
            declared: true,
        };
        Self { rules, view: PhantomData }
    }

    /// Fields that ask nothing of this program, as `spec.versions[].logo`.
    pub fn ignoring(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.knowledge.ignored.extend(paths.into_iter().map(|path| (path.into(), None)));
        self
    }

    /// A field that, with this value, asks for what the program does anyway.
    pub fn ignoring_value(mut self, path: &str, value: impl Into<Value>) -> Self {
        self.rules.knowledge.ignored.push((path.to_owned(), Some(value.into())));
        self
    }

    /// The values that the program knows, for an enum that `K` holds as a string.
    pub fn one_of(
        mut self,
        path: &str,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).collect();
        self.rules.knowledge.enums.push((path.to_owned(), values));
        self
    }

    /// A finalizer to remove when a stalled object is deleted. If none is named, those go that
    /// the cluster's field manager added.
    pub fn finalizer(mut self, name: &str) -> Self {
        self.rules.finalizers.push(name.to_owned());
        self
    }

    /// Lets the reconciler clean up after a deleted object whose unknown fields are all at or
    /// under these paths. Name those that protect nothing; `spec` is all.
    pub fn clean_up_despite(mut self, paths: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.harmless_to_clean_up.extend(paths.into_iter().map(Into::into));
        self
    }

    /// Shows a stall in another kind of status. `dialect` gets the status, an empty map if there
    /// is none, and with `None` must take out what it put there. [`Stall::show_in`] helps.
    pub fn status(
        mut self,
        dialect: impl Fn(&mut Value, Option<&Stall>) + Send + Sync + 'static,
    ) -> Self {
        self.rules.dialect = Arc::new(dialect);
        self
    }

    /// For a reconciler that leaves some objects alone, such as another replica's or paused ones.
    /// Those for which `is_ours` says no are still not reconciled, but get no status or Event
    /// and keep their finalizers.
    pub fn only<F>(mut self, is_ours: impl Fn(DynamicObject) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool>> + Send + 'static,
    {
        self.rules.only = Some(Arc::new(move |object| is_ours(object).boxed()));
        self
    }

    /// Calls `observer` with each object that stalls, once its status says so, as for a metric.
    pub fn on_stall(
        mut self,
        observer: impl Fn(&DynamicObject, &Stall) + Send + Sync + 'static,
    ) -> Self {
        self.rules.observer = Some(Arc::new(observer));
        self
    }

    /// [`Cluster::get`] for an object that a reconciler acts on besides its own, such as a
    /// template. One that would be stalled is an error that names it and the field.
    /// A failure to read it is an [`Error`](crate::Error).
    pub async fn get(&self, cluster: &Cluster, key: impl Into<Key>) -> Result<Option<K>> {
        let kind = internal::kind_of(&cluster.watch::<K>())?;
        let found = cluster.of_kind(kind.clone()).get::<DynamicObject>(key).await?;
        let Some(found) = found else { return Ok(None) };
        let (key, object) = (Key::of(&found), serde_json::to_value(found)?);
        if let Some(stall) = Stall::of(&self.rules.knowledge.findings(&object), None) {
            bail!("{} {key}: {}", kind.name(), stall.message());
        }
        let typed = internal::from_value(&object);
        typed.map(Some).map_err(|cause| anyhow!("{kind} {key} does not decode: {cause}"))
    }
}

impl<K: Object> Default for Strict<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K> Clone for Strict<K> {
    fn clone(&self) -> Self {
        Self { rules: self.rules.clone(), view: PhantomData }
    }
}

impl<K> fmt::Debug for Strict<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Strict").finish_non_exhaustive()
    }
}

impl<K: Object, S> Controller<K, S> {
    /// Says that the kind is this controller's, and how to stall an object that `T` does not
    /// understand. `T` is the whole type of the kind, where `K` may be a view of it.
    pub fn strict<T>(mut self, strict: Strict<T>) -> Self {
        self.driver.strictness = Strictness::Strict(Box::new(strict.rules));
        self
    }

    /// Says that `K` leaves fields out on purpose, as for another program's kind. No object is
    /// stalled for them.
    #[doc(alias = "ignore_unknown_fields")]
    pub fn partial_view(mut self) -> Self {
        self.driver.strictness = Strictness::PartialView;
        self
    }
}
