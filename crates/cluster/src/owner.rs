use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;

use serde::Deserialize;
use serde_json::Value;

use crate::{Error, ErrorKind, Key, Result};

/// Owner references on any object.
pub trait Owned: Resource + Sized {
    /// The owner that controls this object.
    fn controller(&self) -> Option<&OwnerReference> {
        self.meta().owner_references.iter().flatten().find(|owner| owner.controller == Some(true))
    }

    /// Whether `owner` controls this object. A predecessor of the same name does not count.
    fn is_controlled_by(&self, owner: &impl Resource) -> bool {
        self.controller().is_some_and(|ours| Some(&ours.uid) == owner.meta().uid.as_ref())
    }

    /// Makes `owner` the controller, with `blockOwnerDeletion`, and keeps other owners.
    ///
    /// It takes the place of a predecessor of the same kind and name, and fails
    /// if anything else controls the object. Its result is one that an editing closure may return:
    /// `ensure(&child, |child| child.set_controller(&owner))` then fails with
    /// [`Conflict`](ErrorKind::Conflict). An object without a namespace must be written to the owner's.
    fn set_controller<O: Resource<DynamicType = ()>>(&mut self, owner: &O) -> anyhow::Result<()> {
        let key = Key::of(self);
        let refuse = |kind, cause: &str| {
            let (owner_kind, owner) = (O::kind(&()), Key::of(owner));
            Error::new(kind, format!("{owner_kind} {owner} cannot control {key}: {cause}"))
        };
        let reference = owner
            .controller_owner_ref(&())
            .ok_or_else(|| refuse(ErrorKind::Config, "the owner has no uid"))?;
        if key.namespace().zip(owner.meta().namespace.as_deref()).is_some_and(|(a, b)| a != b) {
            return Err(refuse(ErrorKind::Config, "they are in different namespaces").into());
        }
        let is_owner = |other: &OwnerReference| is_namesake(other, &reference);
        if let Some(other) = self.controller().filter(|other| !is_owner(other)) {
            let cause = format!("{} {} controls it", other.kind, other.name);
            return Err(refuse(ErrorKind::Conflict, &cause).into());
        }
        let ours = OwnerReference { block_owner_deletion: Some(true), ..reference.clone() };
        let owners = self.meta_mut().owner_references.get_or_insert_default();
        match owners.iter_mut().find(|other| is_owner(other)) {
            Some(old) => *old = ours,
            None => owners.push(ours),
        }
        Ok(())
    }
}

impl<K: Resource> Owned for K {}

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
