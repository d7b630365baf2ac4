use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use serde_json::{Value, json};

use super::{CLUSTER, words};
use crate::components::Object;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

pub(crate) const CORE: &str = "";
pub(crate) const READ: &str = "get list watch";
pub(crate) const DISCOVERY: &str = "discovery.k8s.io";

pub(crate) struct Rule(Value);

pub(crate) fn rule(group: &str, resources: &str, verbs: &str) -> Rule {
    Rule(json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)}))
}

/// Allows to scrape the API server.
pub(crate) fn metrics_url_rule() -> Rule {
    Rule(json!({"nonResourceURLs": ["/metrics"], "verbs": ["get"]}))
}

impl Rule {
    /// Limits it to objects of these names.
    pub(crate) fn named(mut self, names: &str) -> Self {
        self.0["resourceNames"] = words(names).into();
        self
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    User(&'a str),
    Group(&'a str),
    /// A ServiceAccount, by namespace and name.
    Account(&'a str, &'a str),
    /// A ServiceAccount in the binding's own namespace.
    Local(&'a str),
}

/// A Role, or in [`CLUSTER`] a ClusterRole.
pub(crate) fn role(namespace: &str, name: &str, rules: impl IntoIterator<Item = Rule>) -> Object {
    let rules: Value = rules.into_iter().map(|rule| rule.0).collect();
    let role = match namespace {
        CLUSTER => Object::new::<ClusterRole>(CLUSTER, name).with(json!({"aggregationRule": null})),
        _ => Object::new::<Role>(namespace, name),
    };
    role.with(json!({"rules": rules}))
}

/// A RoleBinding to a Role, or in [`CLUSTER`] a ClusterRoleBinding.
pub(crate) fn binding(namespace: &str, name: &str, role: &str, subject: Subject<'_>) -> Object {
    let (binding, kind) = match namespace {
        CLUSTER => (Object::new::<ClusterRoleBinding>(CLUSTER, name), "ClusterRole"),
        _ => (Object::new::<RoleBinding>(namespace, name), "Role"),
    };
    binding
        .with(json!({"roleRef": {"apiGroup": RBAC_GROUP, "kind": kind, "name": role}}))
        .subject(subject)
}

impl Object {
    /// Adds a subject to a binding.
    pub(crate) fn subject(self, subject: Subject<'_>) -> Self {
        let subject = match subject {
            Subject::User(name) => json!({"apiGroup": RBAC_GROUP, "kind": "User", "name": name}),
            Subject::Group(name) => json!({"apiGroup": RBAC_GROUP, "kind": "Group", "name": name}),
            Subject::Account(namespace, name) => {
                json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
            }
            Subject::Local(name) => json!({"kind": "ServiceAccount", "name": name}),
        };
        self.with(json!({"subjects": [subject]}))
    }
}

/// A role and its binding under one name.
pub(crate) fn grant(
    namespace: &str,
    name: &str,
    subject: Subject<'_>,
    rules: impl IntoIterator<Item = Rule>,
) -> [Object; 2] {
    [role(namespace, name, rules), binding(namespace, name, name, subject)]
}
