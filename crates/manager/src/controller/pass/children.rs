//! Declaring children, and writing them.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, anyhow, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::core::{Expression, ObjectMeta};
use kube_manager_apply::{Health, State};
use kube_manager_cluster::{Cluster, Key, Kind, Object, Verdict, Written, internal};
use serde_json::json;

use super::{
    Meta, Owner,
    indexes::Indexes,
    marks::{CONTROLLER, Keeper, Mark, OWNER, PRUNE, WITH_OWNER},
    prune,
    references::resolve,
};
use crate::controller::{
    Context, Controller, NotReady, Primary, Source, driver::Driver, source::Origin, terminal,
};

/// How a controller keeps the children of one kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChildOptions {
    /// Whether a child that is no longer asked for is deleted. By default it is, unless it is
    /// unlabelled or holds data: a PersistentVolumeClaim, a PersistentVolume, a Namespace or a CRD.
    pub prune: Option<bool>,
    /// Takes over an object of a child's name that has no owner. By default that is a conflict.
    pub adopt: bool,
    /// Gives a child an owner reference and nothing else, so it must be beside its owner, and the
    /// watch cannot be narrowed to our own.
    pub unlabelled: bool,
    /// `Ready` does not wait for these.
    pub ignore_health: bool,
}

/// One kind of child in one cluster or pool.
pub(in crate::controller) struct Declared {
    pub(super) kind: Kind,
    pub(super) origin: Origin,
    /// Whether its source is in the same cluster or pool as the owners.
    pub(super) is_beside_owners: bool,
    pub(super) options: ChildOptions,
    pub(super) keeper: Keeper,
    /// The children by their owner's key.
    pub(super) by_owner: Indexes<Meta>,
}

impl Declared {
    /// Whether these children can have no reference to owners of that kind, who get a finalizer instead.
    pub(in crate::controller) fn is_apart_from(&self, owners: &Kind) -> bool {
        !self.is_beside_owners || (owners.is_namespaced() && !self.kind.is_namespaced())
    }
}

impl<K: Object, S> Controller<K, S> {
    /// Declares that the reconciler makes children of kind `T` in a cluster or a pool, through
    /// [`Context::child`] and its kin. They are watched, owned and pruned, and `Ready` waits for them.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::{apps::v1::Deployment, core::v1::Service};
    /// # use kube_manager::{Action, Cluster, Context, Controller};
    /// # fn service_for(_: &Deployment) -> Service { Service::default() }
    /// # fn example(home: &Cluster) {
    /// Controller::<Deployment>::new(home).children::<Service>(home).run(async |app, cx| {
    ///     cx.child(service_for(&app)).await?;
    ///     Ok(Action::await_change())
    /// });
    /// # }
    /// ```
    #[doc(alias = "dependent", alias = "Owns")]
    pub fn children<T: Object>(self, source: impl Into<Source<T>>) -> Self {
        self.children_with(source, ChildOptions::default())
    }

    /// Like [`children`](Self::children), with options.
    pub fn children_with<T: Object>(
        mut self,
        source: impl Into<Source<T>>,
        options: ChildOptions,
    ) -> Self {
        let source = source.into();
        let (Primary::Objects(primary), Ok(kind)) =
            (&self.primary, internal::kind_of(&source.watch(None, None)))
        else {
            // The feed reports what is wrong with the source.
            return self.reads(source);
        };
        let (home, is_beside_owners) =
            (primary.origin.home().clone(), primary.origin.is_same(&source.origin));
        if options.unlabelled && !is_beside_owners {
            self.problem = Some(format!(
                "its children of kind {kind} are in another cluster, so they need labels"
            ));
        }
        self.driver.needs.extend(source.needs(crate::controller::WRITE));
        // The label has the controller's name, which may be given later.
        self.children.push(Box::new(move |driver: &mut Driver| {
            let keeper = Keeper { home, controller: driver.name.clone() };
            let (owners, label) = (driver.shape.kind.clone(), keeper.clone());
            let source = source.map(move |watch| match options.unlabelled {
                true => watch,
                false => watch.labels(Expression::Equal(CONTROLLER.into(), label.label())),
            });
            let (rule, of) = (
                format!("its owner of kind {owners}, by reference: {}", options.unlabelled),
                owners.clone(),
            );
            let source =
                source.following(rule, move |it| Vec::from_iter(owner_of(it, &of, options)));
            let origin = source.origin.clone();
            let (of, metadata) = (owners.clone(), source.clone().view::<Meta>());
            let (by_owner, feed) = Indexes::new(metadata, false, move |child| {
                Vec::from_iter(owner_of(&child.metadata, &of, options).map(|it| it.to_string()))
            });
            driver.feeds.push(feed);
            // Children are not sharded, since those in other clusters would not follow their owner.
            driver.feeds.push(source.into_feed(false, move |change| {
                let namespace = change.key().namespace();
                if options.unlabelled {
                    let lists =
                        internal::metadata::<Vec<OwnerReference>, _>(change, "ownerReferences");
                    return lists
                        .filter_map(|it| controller_key(&it, &owners, namespace))
                        .collect();
                }
                let maps = internal::metadata::<BTreeMap<String, String>, _>(change, "annotations");
                maps.filter_map(|it| Mark::owner(it.get(OWNER)?, &owners, namespace))
                    .collect::<Vec<_>>()
            }));
            Declared { kind, origin, is_beside_owners, options, keeper, by_owner }
        }));
        self
    }
}

fn controller(owners: &[OwnerReference]) -> Option<&OwnerReference> {
    owners.iter().find(|it| it.controller == Some(true))
}

/// The controlling owner, if it is of this kind.
fn controller_key(owners: &[OwnerReference], kind: &Kind, namespace: Option<&str>) -> Option<Key> {
    let owner = controller(owners).filter(|it| crate::controller::is_of_kind(it, kind))?;
    Some(resolve(Key::named(&owner.name), kind.is_namespaced(), namespace))
}

/// Whose child an object is, among the owners of a kind.
pub(super) fn owner_of(child: &ObjectMeta, kind: &Kind, options: ChildOptions) -> Option<Key> {
    let (namespace, owners) =
        (child.namespace.as_deref(), child.owner_references.as_deref().unwrap_or(&[]));
    if options.unlabelled {
        return controller_key(owners, kind, namespace);
    }
    let marked = Mark::owner(child.annotations.as_ref()?.get(OWNER)?, kind, namespace)?;
    // Some controllers copy their object's labels and annotations to what they make.
    let is_controlled = controller_key(owners, kind, namespace).is_some_and(|it| it == marked);
    (is_controlled || controller(owners).is_none()).then_some(marked)
}

impl Declared {
    /// Whether a child in this member is in the same cluster as its owner.
    pub(super) fn shares_cluster(&self, owner: &Owner, member: Option<&str>) -> bool {
        self.is_beside_owners
            && (!self.origin.spans_clusters() || member == owner.member.as_deref())
    }

    /// The owner's key as a child in this member knows it.
    pub(super) fn owner_key(&self, owner: &Owner, key: &Key, member: Option<&str>) -> Key {
        match self.shares_cluster(owner, member) {
            true => Key::new(key.namespace().unwrap_or(""), key.name()),
            false => key.clone(),
        }
    }
}

/// Where one child goes, and how it is tied to its owner.
struct Placement<'a> {
    declared: &'a Declared,
    owner: &'a Owner,
    cluster: Cluster,
    key: Key,
    owner_key: Key,
    member: Option<Arc<str>>,
    /// Whether an owner reference can hold.
    is_local: bool,
}

impl<S> Context<S> {
    /// Applies a child that is wholly ours, and returns it as stored.
    ///
    /// Without a namespace it gets its owner's, and without a name its owner's. Beside its owner it
    /// gets an owner reference. In another namespace or cluster, the owner gets a finalizer that
    /// deletes it. An object of that name that is not this owner's child is a conflict.
    pub async fn child<T: Object>(&self, mut child: T) -> Result<Written<T>> {
        let place = self.place::<T>(Key::of(&child)).await?;
        place.mark(child.meta_mut())?;
        let applied =
            internal::apply_unless(&place.cluster, &child, &|it| place.objection(it)).await?;
        self.check_health(&place, &*applied);
        Ok(applied)
    }

    /// Like [`child`](Self::child), for one that others write too: [`Cluster::ensure`] with our marks.
    #[doc(alias = "CreateOrUpdate", alias = "CreateOrPatch")]
    pub async fn edit_child<T: Object, V: Verdict>(
        &self,
        mut initial: T,
        mut change: impl FnMut(&mut T) -> V,
    ) -> Result<Written<T>> {
        let place = self.place::<T>(Key::of(&initial)).await?;
        place.mark(initial.meta_mut())?;
        let edited = place.cluster.ensure(&initial, |child| {
            if let Some(objection) = place.objection(child.meta()) {
                bail!(objection);
            }
            change(child).into_result()?;
            place.mark(child.meta_mut())
        });
        let edited = edited.await?;
        self.check_health(&place, &*edited);
        Ok(edited)
    }

    /// A child that is made once and never changed, such as a password. `make` runs only if there
    /// is none, and pruning spares it for as long as its owner lives.
    ///
    /// One that a person has put there, without an owner, is used as it is and never deleted.
    pub async fn child_once<T: Object>(
        &self,
        key: impl Into<Key>,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let place = self.place::<T>(key.into()).await?;
        let child = match place.cluster.get::<T>(&place.key).await? {
            Some(existing) => existing,
            None => {
                let mut child = make()?;
                place.mark(child.meta_mut())?;
                let annotations = child.meta_mut().annotations.get_or_insert_default();
                annotations.entry(PRUNE.into()).or_insert(WITH_OWNER.into());
                place.cluster.create_once(&child).await?.into_inner()
            }
        };
        if let Some(rival) = place.rival(child.meta()) {
            bail!("cannot use {} {}: {rival}", place.declared.kind, place.key);
        }
        self.check_health(&place, &child);
        Ok(child)
    }

    /// The same context with another [`cluster`](Self::cluster). It chooses among several that
    /// have [children](Self::child) or [references](Self::require) of one kind, as in a pool.
    #[must_use]
    pub fn on(&self, cluster: &Cluster) -> Self {
        Self { cluster: self.bind(cluster), is_retargeted: true, ..self.clone() }
    }

    async fn place<T: Object>(&self, key: Key) -> Result<Placement<'_>> {
        let (owner, kind) = (self.pass.owner()?, internal::kind_of(&self.cluster.watch::<T>())?);
        let name = if key.name().is_empty() { self.key.name() } else { key.name() };
        let key = Key::new(key.namespace().unwrap_or(""), name);
        let key = resolve(key, kind.is_namespaced(), self.key.namespace());
        if owner.stored.is_terminating() {
            return Err(NotReady::waiting("it is being deleted").reason("Deleting").into());
        }

        let mut places = Vec::new();
        for declared in self.pass.wiring.children.iter().filter(|it| it.kind == kind) {
            let member = declared.origin.member_for(&self.cluster, &key);
            let Some(indexed) = declared.by_owner.get(member.as_deref()) else { continue };
            let limit = indexed.cluster.namespace().filter(|_| kind.is_namespaced());
            let is_ours = internal::same_server(&indexed.cluster, &self.cluster);
            if (is_ours || !self.is_retargeted)
                && limit.is_none_or(|limit| key.namespace().is_none_or(|it| it == limit))
            {
                places.push((!is_ours, declared, member, self.bind(&indexed.cluster)));
            }
        }
        let Some((_, declared, member, cluster)) = places.into_iter().min_by_key(|it| it.0) else {
            bail!("no Controller::children covers {kind} {key} in cluster {}", self.cluster.name());
        };
        let key = resolve(key, kind.is_namespaced(), cluster.namespace());
        let is_local = declared.shares_cluster(owner, member.as_deref())
            && self.key.namespace().is_none_or(|it| key.namespace() == Some(it));
        if declared.options.unlabelled && !is_local {
            return Err(terminal(anyhow!(
                "{kind} {key} is not beside its owner, so it needs labels"
            )));
        }
        let owner_key = declared.owner_key(owner, &self.key, member.as_deref());
        let wanted = (kind, internal::host(&cluster).to_owned(), key.clone());
        self.pass.notes.lock().wanted.insert(wanted);
        let place = Placement { declared, owner, cluster, key, owner_key, member, is_local };
        if !is_local {
            Box::pin(prune::hold(owner, declared, place.member.as_deref())).await?;
        }
        Ok(place)
    }

    fn check_health<T: Object>(&self, place: &Placement<'_>, child: &T) {
        let Declared { kind, options, .. } = place.declared;
        if !self.pass.wiring.is_reported || options.ignore_health {
            return;
        }
        let mut child = serde_json::to_value(child).unwrap_or_else(|_| json!({}));
        (child["apiVersion"], child["kind"]) = (kind.api_version().into(), kind.name().into());
        let health = Health::of(&child);
        let message = || format!("{} {}: {}", kind.name(), place.key, health.message());
        self.pass.notes.lock().unhealthy.extend(match health.state() {
            State::Current => None,
            State::Failed => {
                Some(NotReady::stalled(anyhow!(message())).reason("ChildFailed").into())
            }
            _ => Some(NotReady::waiting(message()).reason("ChildNotReady").into()),
        });
    }
}

impl Placement<'_> {
    fn mark(&self, child: &mut ObjectMeta) -> Result<()> {
        child.name = Some(self.key.name().into());
        child.namespace = self.key.namespace().map(Into::into);
        if !self.declared.options.unlabelled {
            let label = self.declared.keeper.label();
            child.labels.get_or_insert_default().insert(CONTROLLER.into(), label);
            child.annotations.get_or_insert_default().insert(OWNER.into(), self.mark_text());
        }
        if self.is_local {
            let stored = &self.owner.stored;
            let [name, namespace, uid] = ["name", "namespace", "uid"].map(|it| stored.meta(it));
            let owner = ObjectMeta { name, namespace, uid, ..ObjectMeta::default() };
            internal::set_owner(child, stored.kind(), &owner, true)?;
        }
        Ok(())
    }

    fn mark_text(&self) -> String {
        Mark::text(self.owner.stored.kind(), &self.owner_key, self.key.namespace())
    }

    /// Whose child the object is, if it is another's.
    fn rival(&self, stored: &ObjectMeta) -> Option<String> {
        let (kind, namespace) = (self.owner.stored.kind(), self.key.namespace());
        let owners = stored.owner_references.as_deref().unwrap_or(&[]);
        if let Some(other) = controller(owners) {
            let is_ours = self.is_local
                && controller_key(owners, kind, namespace).as_ref() == Some(&self.owner_key);
            return (!is_ours).then(|| format!("{} {} controls it", other.kind, other.name));
        }
        let mark = stored.annotations.as_ref()?.get(OWNER)?;
        let is_ours = Mark::owner(mark, kind, namespace).as_ref() == Some(&self.owner_key);
        (!is_ours).then(|| format!("its annotation {OWNER} names another owner"))
    }

    /// Why the object must not be made our child.
    fn objection(&self, stored: &ObjectMeta) -> Option<String> {
        let has_owner = controller(stored.owner_references.as_deref().unwrap_or(&[])).is_some()
            || stored.annotations.as_ref().is_some_and(|it| it.contains_key(OWNER));
        if has_owner || self.declared.options.adopt {
            return self.rival(stored);
        }
        let mark = self.mark_text();
        Some(format!(
            "it exists and is not ours; delete it, or give it the annotation {OWNER}={mark}"
        ))
    }
}
