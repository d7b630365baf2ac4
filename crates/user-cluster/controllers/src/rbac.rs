//! Keeps the rights of a project's groups `owners`, `editors` and `viewers`.
//!
//! Each has a ClusterRole and a binding named `system:kubermatic:<group>`.

use anyhow::Result;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule};
use kube_manager::{Action, Cluster, Context, Controller, Manager, Object, Pause, Source};

use crate::roles;

const NAME: &str = "rbac-user-cluster-controller";
const PREFIX: &str = "system:kubermatic:";
const GROUPS: [&str; 3] = ["owners", "editors", "viewers"];

/// What viewers may read, by API group. Secrets are left out on purpose.
const VIEWABLE: [(&str, &str); 10] = [
    ("cluster.k8s.io", "machinedeployments machinesets machines"),
    ("apps.kubermatic.k8c.io", "applicationinstallations"),
    (
        "",
        "configmaps endpoints persistentvolumeclaims pods replicationcontrollers \
         replicationcontrollers/scale serviceaccounts services nodes namespaces bindings events \
         limitranges namespaces/status pods/log pods/status replicationcontrollers/status \
         resourcequotas resourcequotas/status",
    ),
    (
        "apps",
        "controllerrevisions daemonsets deployments deployments/scale replicasets \
         replicasets/scale statefulsets statefulsets/scale",
    ),
    ("autoscaling", "horizontalpodautoscalers"),
    ("batch", "cronjobs jobs"),
    ("networking.k8s.io", "ingresses networkpolicies"),
    ("templates.gatekeeper.sh", "constrainttemplates"),
    ("constraints.gatekeeper.sh", "*"),
    ("config.gatekeeper.sh", "configs"),
];

/// Settings of the controller.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    pause: Option<Pause>,
}

impl Options {
    /// Writes nothing while the pause holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }
}

/// Mounts the controller, with a readiness check that its first good pass satisfies.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let controller = Controller::single(NAME, user)
        .rerun_on(ours::<ClusterRole>(user))
        .rerun_on(ours::<ClusterRoleBinding>(user))
        .paused_by(options.pause.as_ref())
        .ready_after_first_pass(format!("{NAME}-reconciled_successfully_once"));
    manager.add(controller.run_single(reconcile))
}

fn ours<K: Object>(user: &Cluster) -> Source<K> {
    Source::from(user).filter(|change| {
        change.key().name().strip_prefix(PREFIX).is_some_and(|group| GROUPS.contains(&group))
    })
}

async fn reconcile(cx: Context) -> Result<Action> {
    let mut outcome = Ok(());
    for group in GROUPS {
        outcome = outcome.and(keep(cx.cluster(), group).await);
    }
    outcome.map(|()| Action::await_change())
}

async fn keep(user: &Cluster, group: &str) -> Result<()> {
    let name = format!("{PREFIX}{group}");
    let role = ClusterRole { metadata: roles::named(&name), ..Default::default() };
    user.ensure(&role, |role| {
        // With one, Kubernetes would overwrite the rules.
        role.aggregation_rule = None;
        role.rules = Some(rules(group));
    })
    .await?;

    let role_ref = roles::cluster_role(&name);
    let binding = ClusterRoleBinding { metadata: role.metadata, role_ref, subjects: None };
    // A binding's role cannot be changed.
    user.delete_if(&binding, |found| found.role_ref != binding.role_ref).await?;
    user.ensure(&binding, |found| found.subjects = Some(vec![roles::subject("Group", group)]))
        .await?;
    Ok(())
}

fn rules(group: &str) -> Vec<PolicyRule> {
    let words = |text: &str| text.split(' ').map(str::to_owned).collect();
    let rule = |api_group: &str, resources, verbs| PolicyRule {
        api_groups: Some(vec![api_group.into()]),
        resources: Some(words(resources)),
        verbs: words(verbs),
        ..Default::default()
    };
    match group {
        "viewers" => VIEWABLE.map(|(api, resources)| rule(api, resources, "list get watch")).into(),
        _ => vec![rule("*", "*", "*")],
    }
}
