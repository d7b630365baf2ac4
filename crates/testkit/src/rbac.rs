//! Granting rules, and knowing when they are in force.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::ControlPlane;
use crate::rest::{Rest, explain, items, segment};
use crate::wait::retry;

/// The namespace of the kit's own objects.
pub(crate) const HOME: &str = "kube-system";
pub(crate) const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Debug)]
pub(crate) struct Rule {
    namespace: Option<String>,
    body: Value,
}

impl Rule {
    pub(crate) fn new(
        namespace: Option<&str>,
        group: &str,
        resources: &[&str],
        verbs: &[&str],
    ) -> Self {
        let body = json!({"apiGroups": [group], "resources": resources, "verbs": verbs});
        Self { namespace: namespace.map(str::to_owned), body }
    }
}

impl ControlPlane {
    pub(crate) async fn grant(&self, rest: &Rest, user: &str, rules: &[Rule]) -> Result<()> {
        for rule in rules {
            (self.bind(rest, user, rule).await)
                .with_context(|| format!("cannot allow {user} {}", rule.body))?;
        }
        if !rules.is_empty() {
            self.sync_rbac(rest).await?;
        }
        let rules: Vec<Value> = rules.iter().map(|rule| rule.body.clone()).collect();
        self.wait_for_owner_kinds(&rules).await
    }

    /// Waits until the authorizer has seen every earlier change to RBAC.
    ///
    /// It watches four kinds, each in order. So once a new object of each kind
    /// has had its effect, all earlier ones have.
    pub(crate) async fn sync_rbac(&self, rest: &Rest) -> Result<()> {
        let user = self.unique("testkit-barrier");
        let probes = [(None, "everywhere"), (Some(HOME), "here")];
        let mut made = Vec::new();
        for (namespace, resource) in probes {
            let rule = Rule::new(namespace, "testkit", &[resource], &["get"]);
            made.extend(self.bind(rest, &user, &rule).await?);
        }
        for (namespace, resource) in probes {
            let review = json!({"spec": {"user": user, "resourceAttributes": {
                "namespace": namespace, "group": "testkit", "resource": resource, "verb": "get",
            }}});
            retry(self.timeout, "RBAC to take effect", || async {
                let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
                let response = rest.create(path, &review).await.map_err(explain)?;
                ensure!(response["status"]["allowed"] == true, "a new role still allows nothing");
                Ok(())
            })
            .await?;
        }
        for path in made.iter().rev() {
            rest.delete(path).await.map_err(explain)?;
        }
        Ok(())
    }

    /// The rules of the roles that are bound to a ServiceAccount by name. Asking as the account
    /// itself would put a request of its own into the audit log.
    pub(crate) async fn rules_of(
        &self,
        rest: &Rest,
        space: &str,
        name: &str,
    ) -> Result<Vec<Value>> {
        let (base, mut rules) = (format!("/apis/{GROUP}/v1"), Vec::new());
        let is_ours = |subject: &Value| {
            subject["name"] == name && subject["namespace"].as_str().is_none_or(|it| it == space)
        };
        for scope in [String::new(), format!("/namespaces/{}", segment(space))] {
            let kind = if scope.is_empty() { "clusterrolebindings" } else { "rolebindings" };
            let bindings = rest.get(&format!("{base}{scope}/{kind}")).await.map_err(explain)?;
            let roles: Vec<String> = items(&bindings["items"])
                .filter(|binding| items(&binding["subjects"]).any(is_ours))
                .map(|binding| {
                    let role = segment(binding["roleRef"]["name"].as_str().unwrap_or_default());
                    match binding["roleRef"]["kind"].as_str() {
                        Some("Role") => format!("{base}{scope}/roles/{role}"),
                        _ => format!("{base}/clusterroles/{role}"),
                    }
                })
                .collect();
            for role in roles {
                // A binding may name a role that does not exist.
                let role = rest.get(&role).await.unwrap_or_default();
                rules.extend(items(&role["rules"]).cloned());
            }
        }
        Ok(rules)
    }

    /// Creates a role and its binding, and returns their paths.
    async fn bind(&self, rest: &Rest, user: &str, rule: &Rule) -> Result<[String; 2]> {
        let name = self.unique("testkit");
        let (kind, stem) = match &rule.namespace {
            Some(space) => ("Role", format!("/apis/{GROUP}/v1/namespaces/{}/role", segment(space))),
            None => ("ClusterRole", format!("/apis/{GROUP}/v1/clusterrole")),
        };
        let role = json!({"metadata": {"name": name}, "rules": [rule.body]});
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"apiGroup": GROUP, "kind": kind, "name": name},
            "subjects": [{"apiGroup": GROUP, "kind": "User", "name": user}],
        });
        rest.create(&format!("{stem}s"), &role).await.map_err(explain)?;
        rest.create(&format!("{stem}bindings"), &binding).await.map_err(explain)?;
        Ok([format!("{stem}s/{name}"), format!("{stem}bindings/{name}")])
    }
}
