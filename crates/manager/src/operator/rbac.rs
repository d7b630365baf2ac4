//! Roles and their bindings, from what the wiring needs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::needs::Need;

const API: &str = "rbac.authorization.k8s.io";

/// A ClusterRole and a Role in each namespace that needs one, all called `name`, bound to `account`.
pub(super) fn objects(needs: &[Need], name: &str, account: &Value) -> Vec<Value> {
    let covers = |wide: &Need, it: &Need| {
        (&wide.group, &wide.resource, &wide.verb) == (&it.group, &it.resource, &it.verb)
            && (&wide.namespace, &wide.name) != (&it.namespace, &it.name)
            && (wide.namespace.is_none() || wide.namespace == it.namespace)
            && (wide.name.is_none() || wide.name == it.name)
    };
    let mut roles = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    for need in needs.iter().filter(|it| !needs.iter().any(|wide| covers(wide, it))) {
        let rules = roles.entry(&need.namespace).or_default();
        rules.entry((&need.group, &need.resource, &need.name)).or_default().insert(&need.verb);
    }
    let mut objects = Vec::new();
    for (namespace, rules) in roles {
        let rules = Vec::from_iter(rules.into_iter().map(|((group, resource, name), verbs)| {
            let names = name.as_ref().map(|it| [it]);
            json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs})
        }));
        let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
        let (api, metadata) = (format!("{API}/v1"), json!({"name": name, "namespace": namespace}));
        objects
            .push(json!({"apiVersion": api, "kind": kind, "metadata": metadata, "rules": rules}));
        objects.push(json!({
            "apiVersion": api, "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": API, "kind": kind, "name": name},
            "subjects": [account],
        }));
    }
    objects
}

/// What a scraper must be bound to.
pub(super) fn metrics_reader(name: &str) -> Value {
    json!({
        "apiVersion": format!("{API}/v1"), "kind": "ClusterRole",
        "metadata": {"name": format!("{name}.metrics-reader")},
        "rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}],
    })
}
