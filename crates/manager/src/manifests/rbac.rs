//! Roles and their bindings, from what the wiring needs.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use k8s_openapi::{
    api::{
        authentication::v1::TokenReview, authorization::v1::SubjectAccessReview,
        coordination::v1::Lease, core::v1::Event,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use kube_manager_cluster::{Cluster, Kind, internal};
use serde_json::{Value, json};

use super::object;
use crate::{
    Manager,
    needs::{self, Need, Reach, Right},
};

const GROUP: &str = "rbac.authorization.k8s.io";
const API: &str = "rbac.authorization.k8s.io/v1";

/// What an account must be allowed in one cluster.
#[derive(Clone, Debug)]
pub struct Rights(BTreeSet<Right>);

impl Rights {
    /// What any of these managers needs in `cluster`, from a Pod in `namespace`. Give one for each
    /// choice of flags that the rights are to allow. It fails for one that is badly wired.
    pub fn of(managers: &[Manager], cluster: &Cluster, namespace: &str) -> Result<Self> {
        let mut all = Vec::new();
        for manager in managers {
            all.extend(needs_of(manager, namespace)?);
        }
        all.retain(|need| internal::same_cluster(&need.cluster, cluster));
        Ok(Self::narrowed(all.into_iter().map(|need| need.right).collect()))
    }

    /// Without those that a wider one covers.
    fn narrowed(all: BTreeSet<Right>) -> Self {
        let is_needed = |it: &&Right| !all.iter().any(|wide| wide != *it && wide.covers(it));
        Self(all.iter().filter(is_needed).cloned().collect())
    }

    /// Those that `other` has too.
    pub fn shared_with(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    /// Those that `other` lacks.
    pub fn without(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }

    /// The same in every namespace, for namespaces that need not exist.
    pub fn everywhere(self) -> Self {
        Self::narrowed(self.0.into_iter().map(|it| Right { namespace: None, ..it }).collect())
    }

    /// The rules for each namespace. Names and resources with the same verbs share one.
    fn rules(&self) -> BTreeMap<Option<&str>, Vec<Value>> {
        let verbs = grouped(self.0.iter().map(|it| {
            ((it.namespace.as_deref(), &it.group, &it.resource, it.name.as_ref()), &it.verb)
        }));
        let names = grouped(verbs.into_iter().map(|((place, group, resource, name), verbs)| {
            ((place, group, resource, name.is_some(), verbs), name)
        }));
        let rules =
            grouped(names.into_iter().map(|((place, group, resource, _, verbs), names)| {
                ((place, group, Option::<Vec<_>>::from_iter(names), verbs), resource)
            }));
        grouped(rules.into_iter().map(|((place, group, names, verbs), resources)| {
            (place, json!({"apiGroups": [group], "resources": resources, "resourceNames": names, "verbs": verbs}))
        }))
    }
}

fn grouped<K: Ord, V>(pairs: impl Iterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups = BTreeMap::<K, Vec<V>>::new();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn needs_of(manager: &Manager, namespace: &str) -> Result<Vec<Need>> {
    let mut all = Vec::new();
    for task in &manager.tasks {
        if let Some(problem) = &task.problem {
            bail!("controller {}: {problem}", task.name);
        }
        all.extend(task.needs.iter().cloned());
    }
    if let Some(problem) = &manager.problem {
        bail!("{problem}");
    }
    all.extend(manager.pools.iter().flat_map(needs::of_pool));
    let mut need =
        |cluster: &Cluster, kind, verbs| all.extend(Reach::new(cluster, kind).needs(verbs));
    for (at, lease) in manager.leases.iter().enumerate() {
        let beside = lease.cluster.in_namespace(lease.namespace.as_deref().unwrap_or(namespace));
        need(&beside, Kind::of::<Lease>(), &["get", "watch", "create", "update"]);
        need(&beside, Kind::of::<Event>(), &["create", "patch"]);
        if at == 0 && !manager.slotted.is_empty() {
            need(&beside, Kind::of::<Lease>(), &["list", "delete"]);
        }
    }
    for reviewer in manager.diagnostics.iter().filter_map(|it| it.reviewer.as_ref()) {
        need(reviewer, Kind::of::<TokenReview>(), &["create"]);
        need(reviewer, Kind::of::<SubjectAccessReview>(), &["create"]);
    }
    Ok(all)
}

/// A ServiceAccount.
#[derive(Clone, Debug)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Account {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn object(&self) -> Value {
        object("v1", "ServiceAccount", &self.namespace, &self.name, json!({}))
    }

    /// A ClusterRole and its binding if any right is cluster-wide, and a Role and its binding in
    /// each namespace that has rights. `names` are those of the first two, and of the rest.
    pub fn roles(&self, rights: &Rights, [wide, binding, local]: [&str; 3]) -> Vec<Value> {
        let pairs = rights.rules().into_iter().flat_map(|(namespace, rules)| {
            let (kind, role, binding) = match namespace {
                None => ("ClusterRole", wide, binding),
                Some(_) => ("Role", local, local),
            };
            let namespace = namespace.unwrap_or_default();
            [
                object(API, kind, namespace, role, json!({"rules": rules})),
                self.binding(namespace, binding, kind, role),
            ]
        });
        pairs.collect()
    }

    /// The account, and its [roles](Self::roles).
    pub fn with(&self, rights: &Rights, names: [&str; 3]) -> Vec<Value> {
        [vec![self.object()], self.roles(rights, names)].concat()
    }

    /// The account bound to `cluster-admin`, for a manager whose job is to apply any kind.
    pub fn as_administrator(&self, binding: &str) -> Vec<Value> {
        vec![self.object(), self.binding("", binding, "ClusterRole", "cluster-admin")]
    }

    fn binding(&self, namespace: &str, name: &str, kind: &str, role: &str) -> Value {
        let fields = json!({
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace}],
        });
        object(API, &format!("{kind}Binding"), namespace, name, fields)
    }
}

/// A ClusterRole that adds verbs on these CRDs' objects to the roles that aggregate `label`.
pub fn aggregated_role<'a>(
    name: &str,
    label: &str,
    crds: impl IntoIterator<Item = &'a CustomResourceDefinition>,
    verbs: &[&str],
) -> Value {
    let groups = grouped(crds.into_iter().map(|it| (&it.spec.group, &it.spec.names.plural)));
    let rule = |(group, all)| json!({"apiGroups": [group], "resources": all, "verbs": verbs});
    let rules = Vec::from_iter(groups.into_iter().map(rule));
    let fields = json!({"metadata": {"labels": {label: "true"}}, "rules": rules});
    object(API, "ClusterRole", "", name, fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn slots_add_the_rights_to_list_and_delete_leases() -> Result<()> {
        let home = crate::ClusterConfig::for_server("http://127.0.0.1:0")?.connect().await?;
        let manager = Manager::new("a").elect(crate::Lease::new(&home, "a"));
        let on_leases = |manager: &Manager| {
            let needs = needs_of(manager, "shop").into_iter().flatten();
            Vec::from_iter(needs.filter(|it| it.right.resource == "leases").map(|it| it.right.verb))
                .join(" ")
        };
        assert_eq!(on_leases(&manager), "get watch create update");
        assert_eq!(on_leases(&manager.slots::<Event>()), "get watch create update list delete");
        Ok(())
    }
}
