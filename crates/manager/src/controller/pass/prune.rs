//! Deleting the children that are no longer wanted, and those that no garbage collector would.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    time::Duration,
};

use anyhow::Result;
use kube::ResourceExt;
use kube_manager_cluster::{IgnoreNotFound, Key, Kind, Owned, internal};

use super::{
    Declared, Meta, Owner,
    children::owner_of,
    marks::{PRUNE, WITH_OWNER},
};
use crate::controller::{Action, Context, NotReady, source::Origin};

/// How often a deletion looks for a cluster that is not connected.
const RECONNECT: Duration = Duration::from_secs(30);

/// Before a child is written that no owner reference can hold: gives the owner the finalizer, and
/// a note of the pool's member if it is not the owner's own.
pub(super) async fn hold(owner: &Owner, declared: &Declared, member: Option<&str>) -> Result<()> {
    let (finalizer, note) = (declared.keeper.finalizer(), &declared.keeper.members());
    let member = member.filter(|it| !declared.is_own_member(owner, it));
    let stored: Meta = owner.stored.decode()?;
    let held = owner.cluster.edit(&stored, |owner| {
        if !owner.finalizers().contains(&finalizer) {
            owner.finalizers_mut().push(finalizer.clone());
        }
        let mut members = members_of(owner.annotations(), note);
        if member.is_some_and(|member| members.insert(member.into())) {
            note_members(owner, note, members);
        }
    });
    Ok(held.await.map(drop)?)
}

fn members_of(annotations: &BTreeMap<String, String>, note: &str) -> BTreeSet<String> {
    let names = annotations.get(note).into_iter().flat_map(|it| it.split(','));
    names.map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect()
}

fn note_members(owner: &mut Meta, note: &str, members: BTreeSet<String>) {
    match Vec::from_iter(members).join(",") {
        none if none.is_empty() => owner.annotations_mut().remove(note),
        members => owner.annotations_mut().insert(note.into(), members),
    };
}

impl Declared {
    fn is_own_member(&self, owner: &Owner, member: &str) -> bool {
        self.is_beside_owners && owner.member.as_deref() == Some(member)
    }

    fn prunes(&self) -> bool {
        let holds_data = matches!(
            (self.kind.group(), self.kind.name()),
            ("", "PersistentVolumeClaim" | "PersistentVolume" | "Namespace")
                | ("apiextensions.k8s.io", "CustomResourceDefinition")
        );
        self.options.prune.unwrap_or(!holds_data && !self.options.unlabelled)
    }
}

/// What is left after a sweep.
#[derive(Default)]
struct Left {
    /// The noted members that still have children, and those that are not connected.
    occupied: BTreeSet<String>,
    unreached: BTreeSet<String>,
    /// A child that is being deleted.
    terminating: Option<String>,
}

/// Deletes the owner's children that are not `wanted` and for which `is_due` holds, where their
/// declaration allows it.
async fn sweep<S>(
    cx: &Context<S>,
    noted: &BTreeSet<String>,
    wanted: &HashSet<(Kind, String, Key)>,
    is_due: impl Fn(&Meta) -> bool,
) -> Result<Left> {
    let (owner, mut left) = (cx.pass.owner()?, Left::default());
    let mut unreached = noted.clone();
    for declared in &cx.pass.wiring.children {
        let members: BTreeSet<Option<&str>> = match &declared.origin {
            Origin::One(_) => [None].into(),
            Origin::Each(_) => {
                let own = owner.member.as_deref().or(cx.key.namespace());
                let own = own.filter(|_| declared.is_beside_owners);
                noted.iter().map(String::as_str).chain(own).map(Some).collect()
            }
        };
        for member in members {
            let Some(indexed) = declared.by_owner.get(member) else { continue };
            member.map(|member| unreached.remove(member));
            let cluster = cx.bind(&indexed.cluster).of_kind(declared.kind.clone());
            let key = declared.owner_key(owner, &cx.key, member);
            let host = internal::host(&cluster);
            let is_wanted =
                |key: &Key| wanted.contains(&(declared.kind.clone(), host.into(), key.clone()));
            let is_due = |child: &Meta| {
                owner_of(&child.metadata, owner.stored.kind(), declared.options).as_ref()
                    == Some(&key)
                    && declared.prunes()
                    && !is_wanted(&Key::of(child))
                    && is_due(child)
            };
            let children = indexed.index.list(&key.to_string()).await?;
            if children.keys().all(is_wanted) {
                left.occupied.extend(member.filter(|_| !children.is_empty()).map(Into::into));
                continue;
            }
            for child in children.readable() {
                let name = format!("{} {}", declared.kind.name(), Key::of(&child));
                if is_due(&child) {
                    if cluster.delete_if(&child, is_due).await? {
                        tracing::info!(cluster = cluster.name(), "pruned {name}");
                    }
                    if !cluster.get::<Meta>(Key::of(&child)).await?.is_some_and(|it| is_due(&it)) {
                        continue;
                    }
                    left.terminating = Some(name);
                }
                left.occupied.extend(member.map(Into::into));
            }
        }
    }
    Ok(Left { unreached, ..left })
}

/// After a reconcile that finished.
pub(super) async fn unwanted<S>(cx: &Context<S>) -> Result<()> {
    let Some(declared) = cx.pass.wiring.children.first() else { return Ok(()) };
    let note = &declared.keeper.members();
    let (owner, wanted) = (cx.pass.owner()?, std::mem::take(&mut cx.pass.notes.lock().wanted));
    let annotations = owner.stored.meta("annotations").unwrap_or_default();
    let noted = members_of(&annotations, note);
    let left = sweep(cx, &noted, &wanted, |child| !child.annotations().contains_key(PRUNE));
    let Left { occupied, unreached, .. } = left.await?;
    let is_empty = |member: &String| {
        noted.contains(member) && !occupied.contains(member) && !unreached.contains(member)
    };
    if noted.iter().any(is_empty) {
        let stored: Meta = owner.stored.decode()?;
        let forgotten = owner.cluster.edit(&stored, |owner| {
            let members = members_of(owner.annotations(), note)
                .into_iter()
                .filter(|it| !is_empty(it))
                .collect();
            note_members(owner, note, members);
        });
        forgotten.await.ignore_not_found()?;
    }
    Ok(())
}

/// For an owner that is being deleted. Its finalizer stays until the children are gone.
pub(super) async fn with_owner<S>(cx: &Context<S>) -> Result<()> {
    let Some(declared) = cx.pass.wiring.children.first() else { return Ok(()) };
    let (owner, finalizer) = (cx.pass.owner()?, declared.keeper.finalizer());
    let stored: Meta = owner.stored.decode()?;
    if !stored.finalizers().contains(&finalizer) {
        return Ok(());
    }
    let note = &declared.keeper.members();
    let noted = members_of(stored.annotations(), note);
    let none = HashSet::new();
    let left = sweep(cx, &noted, &none, |child| {
        child.controller().is_none()
            && child.annotations().get(PRUNE).is_none_or(|it| it == WITH_OWNER)
    });
    let Left { unreached, terminating, .. } = left.await?;
    let wait = |message: String| NotReady::waiting(message).reason("Deleting");
    if let Some(member) = unreached.first() {
        let message = format!(
            "{member} has children of it and is not connected; \
             to leave them, take it out of the annotation {note}"
        );
        return Err(wait(message).then(Action::requeue(RECONNECT)).into());
    }
    if let Some(child) = terminating {
        return Err(wait(format!("{child} is not gone yet")).into());
    }
    Ok(owner.cluster.remove_finalizer(&stored, &finalizer).await.map(drop)?)
}
