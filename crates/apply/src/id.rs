//! What identifies an object, and the order in which objects are applied.

use std::{cmp::Ordering, fmt};

use kube_manager_cluster::Key;

use crate::{Error, Result};

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";
pub(crate) const EXTENSIONS: &str = "apiextensions.k8s.io";

/// Within a stage, these kinds go first.
const FIRST: &[&str] = &[
    "CustomResourceDefinition",
    "Namespace",
    "ClusterRole",
    "ClusterClass",
    "RuntimeClass",
    "PriorityClass",
    "StorageClass",
    "VolumeSnapshotClass",
    "IngressClass",
    "GatewayClass",
    "ClusterRoleBinding",
    "ResourceQuota",
    "ServiceAccount",
    "Role",
    "RoleBinding",
    "ConfigMap",
    "Secret",
    "Service",
    "LimitRange",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
/// These go last, or they would block what follows until their servers run.
const LAST: &[&str] = &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// An object's identity, whatever its API version.
///
/// It prints as `Kind/namespace/name`, and sorts in the order of applying.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Id {
    // The first two follow from the kind.
    stage: Stage,
    rank: usize,
    group: Box<str>,
    kind: Box<str>,
    namespace: Box<str>,
    name: Box<str>,
}

/// Objects that can be dry-run together, because none needs another of them to exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Stage {
    Definitions,
    Classes,
    /// Whoever lacks the verb `bind` can bind only a Role that exists.
    Roles,
    Rest,
}

impl Id {
    /// The group is empty for the core group, and the namespace for a cluster-scoped object.
    pub(crate) fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        let stage = match (group, kind) {
            (EXTENSIONS, "CustomResourceDefinition")
            | ("", "Namespace")
            | (RBAC, "ClusterRole") => Stage::Definitions,
            _ if kind.ends_with("Class") => Stage::Classes,
            (RBAC, "Role") => Stage::Roles,
            _ => Stage::Rest,
        };
        let among = |kinds: &[&str]| kinds.iter().position(|other| *other == kind);
        let rank = among(FIRST).unwrap_or(FIRST.len() + among(LAST).map_or(0, |at| at + 1));
        let [group, kind, namespace, name] = [group, kind, namespace, name].map(Box::from);
        Self { stage, rank, group, kind, namespace, name }
    }

    /// Reads the [stored](Self::to_stored) form.
    pub fn from_stored(text: &str) -> Result<Self> {
        let parts = || {
            let (namespace, rest) = text.split_once('_')?;
            let (rest, kind) = rest.rsplit_once('_')?;
            let (name, group) = rest.rsplit_once('_')?;
            (!name.is_empty() && !kind.is_empty()).then_some((group, kind, namespace, name))
        };
        let (group, kind, namespace, name) = parts().ok_or_else(|| {
            Error::new(format!("the inventory entry {text:?} is not namespace_name_group_Kind"))
        })?;
        Ok(match group {
            RBAC => Self::new(group, kind, namespace, &name.replace("__", ":")),
            _ => Self::new(group, kind, namespace, name),
        })
    }

    /// `namespace_name_group_Kind`, as kubectl's and Flux's inventories have it.
    /// A `:` in the name of an RBAC object is written `__`.
    pub fn to_stored(&self) -> String {
        let Self { group, kind, namespace, name, .. } = self;
        let name = if &**group == RBAC { &name.replace(':', "__") } else { &**name };
        format!("{namespace}_{name}_{group}_{kind}")
    }

    /// The API group; empty for the core group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The kind.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The namespace; empty if it has none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn stage(&self) -> Stage {
        self.stage
    }

    pub(crate) fn is(&self, group: &str, kind: &str) -> bool {
        (self.group(), self.kind()) == (group, kind)
    }

    pub(crate) fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub(crate) fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.to_owned() } else { format!("{}/{version}", self.group) }
    }

    pub(crate) fn without_namespace(&self) -> Self {
        Self { namespace: Box::default(), ..self.clone() }
    }

    /// The stored form does not tell the RBAC name `a:b` from `a__b`, and reads as the first.
    pub(crate) fn stored_namesake(&self) -> Option<Self> {
        (self.group() == RBAC && self.name.contains(':'))
            .then(|| Self { name: self.name.replace(':', "__").into(), ..self.clone() })
    }

    fn order(&self) -> impl Ord {
        (self.stage, self.rank, &self.group, &self.kind, &self.namespace, &self.name)
    }
}

impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        self.order().cmp(&other.order())
    }
}

impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            "" => write!(f, "{}/{}", self.kind, self.name),
            namespace => write!(f, "{}/{namespace}/{}", self.kind, self.name),
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    pub(crate) fn seeded() -> ProptestConfig {
        let (rng_seed, failure_persistence) = (RngSeed::Fixed(7), None);
        ProptestConfig { rng_seed, failure_persistence, ..Default::default() }
    }

    #[test]
    fn ids_sort_by_stage_then_kind_then_place() {
        let order = [
            "_widgets.example.com_apiextensions.k8s.io_CustomResourceDefinition",
            "_apps__Namespace",
            "_system__view_rbac.authorization.k8s.io_ClusterRole",
            "_fast_storage.k8s.io_StorageClass",
            "_big_example.com_WidgetClass",
            "apps_editor_rbac.authorization.k8s.io_Role",
            "_all_rbac.authorization.k8s.io_ClusterRoleBinding",
            "apps_web__ServiceAccount",
            "apps_editor_rbac.authorization.k8s.io_RoleBinding",
            "a_z__Service",
            "b_a__Service",
            "b_b__Service",
            "apps_web_apps_Deployment",
            "apps_web__Pod",
            "apps_web_batch_Job",
            "apps_web_example.com_Widget",
            "_hook_admissionregistration.k8s.io_MutatingWebhookConfiguration",
            "_hook_admissionregistration.k8s.io_ValidatingWebhookConfiguration",
        ];
        let mut ids: Vec<_> = order.iter().rev().map(|id| Id::from_stored(id).unwrap()).collect();
        ids.sort();
        assert_eq!(ids.iter().map(Id::to_stored).collect::<Vec<_>>(), order);
        assert_eq!(ids[2].to_string(), "ClusterRole/system:view");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_stored_form_reads_back(
            group in "|apps|rbac\\.authorization\\.k8s\\.io", kind in "[A-Z][a-z]{0,5}",
            namespace in "[a-z-]{0,5}", name in "[a-z]([:_.]?[a-z]){0,5}",
        ) {
            let id = Id::new(&group, &kind, &namespace, &name);
            prop_assert_eq!(Id::from_stored(&id.to_stored()).unwrap(), id);
        }

        #[test]
        fn whatever_is_read_is_written_the_same(text in "[aé_]{0,9}") {
            match Id::from_stored(&text) {
                Ok(id) => prop_assert_eq!(id.to_stored(), text),
                Err(error) => prop_assert!(error.to_string().contains(&text)),
            }
        }
    }
}
