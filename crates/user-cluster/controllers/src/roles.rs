//! What the controllers of roles and bindings share.

use k8s_openapi::api::rbac::v1::{RoleRef, Subject};
use kube::{
    ResourceExt,
    core::{Expression, ObjectMeta},
};

/// The label by which the platform's dashboard finds what it offers for editing.
pub(crate) const COMPONENT: &str = "component";
pub(crate) const ROLE: &str = "userClusterRole";
pub(crate) const BINDING: &str = "userClusterBinding";

const GROUP: &str = "rbac.authorization.k8s.io";

pub(crate) fn component(value: &str) -> Expression {
    Expression::Equal(COMPONENT.into(), value.into())
}

pub(crate) fn is_offered(role: &impl ResourceExt) -> bool {
    role.labels().get(COMPONENT).is_some_and(|value| value == ROLE)
        && role.meta().deletion_timestamp.is_none()
}

pub(crate) fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

pub(crate) fn cluster_role(name: &str) -> RoleRef {
    RoleRef { api_group: GROUP.into(), kind: "ClusterRole".into(), name: name.into() }
}

/// A `User` or a `Group`.
pub(crate) fn subject(kind: &str, name: &str) -> Subject {
    Subject { api_group: Some(GROUP.into()), kind: kind.into(), name: name.into(), namespace: None }
}
