use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, core::ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, ErrorKind, Key, Kind, Result};

/// Owner references on any object.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::{ConfigMap, Secret};
/// # use kube_manager_cluster::Owned;
/// # fn example(owner: &ConfigMap) -> anyhow::Result<()> {
/// let mut child = Secret::default();
/// child.set_controller(owner)?;
/// assert!(child.is_controlled_by(owner));
/// # Ok(()) }
/// ```
pub trait Owned: Resource + Sized {
    /// The owner that controls this object.
    fn controller(&self) -> Option<&OwnerReference> {
        self.meta().owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
    }

    /// Whether `owner` controls this object. A predecessor of the same name does not count.
    fn is_controlled_by(&self, owner: &impl Resource) -> bool {
        self.controller().is_some_and(|ours| Some(&ours.uid) == owner.meta().uid.as_ref())
    }

    /// Whether `owner` is among the owners, controlling or not.
    fn is_owned_by(&self, owner: &impl Resource) -> bool {
        let mut owners = self.meta().owner_references.iter().flatten();
        owners.any(|ours| Some(&ours.uid) == owner.meta().uid.as_ref())
    }

    /// Adds an owner that does not control the object, which then lives until all its owners are
    /// gone. It takes the place of a predecessor of the same kind and name.
    #[doc(alias = "SetOwnerReference")]
    fn add_owner<O: Resource<DynamicType = ()>>(&mut self, owner: &O) -> anyhow::Result<()> {
        if !self.is_owned_by(owner) {
            set_owner(self.meta_mut(), &Kind::of_owner::<O>(), owner.meta(), false)?;
        }
        Ok(())
    }

    /// Removes the references to `owner`, and says whether there was one.
    fn remove_owner(&mut self, owner: &impl Resource) -> bool {
        let is_owner = |it: &mut OwnerReference| Some(&it.uid) == owner.meta().uid.as_ref();
        let owners = self.meta_mut().owner_references.as_mut();
        owners.is_some_and(|owners| owners.extract_if(.., is_owner).count() > 0)
    }

    /// Makes `owner` the controller, with `blockOwnerDeletion`, and keeps other owners.
    ///
    /// It takes the place of a predecessor of the same kind and name, and fails
    /// if anything else controls the object. Its result is one that an editing closure may return:
    /// `ensure(&child, |child| child.set_controller(&owner))` then fails with
    /// [`Conflict`](ErrorKind::Conflict). An object without a namespace must be written to the owner's.
    #[doc(alias = "SetControllerReference")]
    fn set_controller<O: Resource<DynamicType = ()>>(&mut self, owner: &O) -> anyhow::Result<()> {
        Ok(set_owner(self.meta_mut(), &Kind::of_owner::<O>(), owner.meta(), true)?)
    }
}

impl<K: Resource> Owned for K {}

impl Kind {
    /// Good for an owner reference alone, which says nothing of the scope.
    fn of_owner<O: Resource<DynamicType = ()>>() -> Self {
        Self::new(&O::api_version(&()), &O::kind(&()), &O::plural(&()))
    }
}

/// Adds or replaces the reference to an owner of this kind.
pub fn set_owner(
    child: &mut ObjectMeta,
    kind: &Kind,
    owner: &ObjectMeta,
    controls: bool,
) -> Result<()> {
    let (key, owner_key) = (Key::of_metadata(child), Key::of_metadata(owner));
    let refuse = |class, cause: &str| {
        let verb = if controls { "control" } else { "own" };
        Error::new(class, format!("{} {owner_key} cannot {verb} {key}: {cause}", kind.name()))
    };
    let reference = OwnerReference {
        api_version: kind.api_version(),
        kind: kind.name().into(),
        name: owner_key.name().into(),
        uid: owner.uid.clone().ok_or_else(|| refuse(ErrorKind::Config, "the owner has no uid"))?,
        controller: controls.then_some(true),
        block_owner_deletion: controls.then_some(true),
    };
    if key.namespace().zip(owner_key.namespace()).is_some_and(|(a, b)| a != b) {
        return Err(refuse(ErrorKind::Config, "they are in different namespaces"));
    }
    let is_rival =
        |it: &&OwnerReference| it.controller == Some(true) && !is_namesake(it, &reference);
    if let Some(other) = child.owner_references.iter().flatten().find(is_rival).filter(|_| controls)
    {
        return Err(refuse(
            ErrorKind::Conflict,
            &format!("{} {} controls it", other.kind, other.name),
        ));
    }
    let owners = child.owner_references.get_or_insert_default();
    match owners.iter_mut().find(|other| is_namesake(other, &reference)) {
        Some(old) => *old = reference,
        None => owners.push(reference),
    }
    Ok(())
}

/// Whether both refer to one owner, or to an owner and its successor of the same name.
fn is_namesake(a: &OwnerReference, b: &OwnerReference) -> bool {
    fn group(owner: &OwnerReference) -> &str {
        owner.api_version.rsplit_once('/').map_or("", |(group, _)| group)
    }
    group(a) == group(b) && a.kind == b.kind && a.name == b.name
}

/// The controlling owner of an object in JSON.
pub(crate) fn controller_of(object: &Value) -> Option<OwnerReference> {
    let owners = object["metadata"]["ownerReferences"].as_array()?;
    OwnerReference::deserialize(owners.iter().find(|owner| owner["controller"] == true)?).ok()
}

/// Fails if applying `wanted` would take `live` from the owner that controls it. Both owners'
/// applies come from one field manager, so the server sees no conflict.
pub fn check_controller(wanted: &Value, live: &Value) -> Result<()> {
    match controller_of(wanted).and_then(|ours| Some((ours, controller_of(live)?))) {
        Some((ours, theirs)) if !is_namesake(&ours, &theirs) => {
            let OwnerReference { kind, name, .. } = ours;
            let cause = format!("{} {} controls it", theirs.kind, theirs.name);
            Err(Error::new(
                ErrorKind::Conflict,
                format!("{kind} {name} cannot control it: {cause}"),
            ))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ConfigMap;
    use kube::core::ObjectMeta;

    use super::*;

    fn object(namespace: &str, name: &str, uid: &str) -> ConfigMap {
        let (namespace, name, uid) = (Some(namespace.into()), Some(name.into()), Some(uid.into()));
        ConfigMap {
            metadata: ObjectMeta { namespace, name, uid, ..Default::default() },
            ..Default::default()
        }
    }

    #[test]
    fn only_a_successor_of_the_controller_may_take_its_place() {
        let mut child = object("a", "child", "0");
        child.set_controller(&object("a", "parent", "1")).unwrap();
        let refused = |child: &mut ConfigMap, owner| {
            child.set_controller(&owner).unwrap_err().downcast::<Error>().unwrap().kind()
        };
        assert_eq!(refused(&mut child, object("a", "rival", "2")), ErrorKind::Conflict);
        assert_eq!(refused(&mut child, object("b", "parent", "3")), ErrorKind::Config);

        let successor = object("a", "parent", "4");
        assert!(!child.is_controlled_by(&successor));
        child.set_controller(&successor).unwrap();
        assert!(child.is_controlled_by(&successor));
        assert_eq!(child.metadata.owner_references.unwrap().len(), 1);
    }
}
