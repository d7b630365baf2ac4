//! Keeps the rights of a project's groups `owners`, `editors` and `viewers`.
//!
//! Each has a ClusterRole and a binding named `system:kubermatic:<group>`.

use anyhow::Result;
use kube_manager::{Action, Cluster, Context, Controller, Manager};

pub use crate::roles::Options;
use crate::{
    components::{Component, build::*},
    installer,
};

const NAME: &str = "rbac-user-cluster-controller";

/// What viewers may read, by API group. Secrets are left out on purpose.
const VIEWABLE: [(&str, &str); 12] = [
    ("cluster.k8s.io", "machinedeployments machinesets machines"),
    ("apps.kubermatic.k8c.io", "applicationinstallations"),
    (
        "",
        "configmaps endpoints persistentvolumeclaims pods replicationcontrollers \
         replicationcontrollers/scale serviceaccounts services nodes namespaces",
    ),
    (
        "",
        "bindings events limitranges namespaces/status pods/log pods/status \
         replicationcontrollers/status resourcequotas resourcequotas/status",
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
    ("velero.io", "backups restores schedules"),
];

/// Mounts the controller, with a readiness check that its first good pass satisfies.
pub fn add(manager: Manager, user: &Cluster, options: Options) -> Manager {
    let components = ["owners", "editors", "viewers"].map(component);
    let controller = installer::watching(Controller::single(NAME, user), user, &components)
        .paused_by(&options.pause)
        .ready_after_first_pass(format!("{NAME}-reconciled_successfully_once"));
    manager.add(controller.with_state(components).run_single(reconcile))
}

async fn reconcile(cx: Context<[Component; 3]>) -> Result<Action> {
    installer::install(&cx, cx.state()).await;
    Ok(Action::await_change())
}

fn component(group: &'static str) -> Component {
    let rules = match group {
        "viewers" => VIEWABLE.map(|(api, resources)| rule(api, resources, "list get watch")).into(),
        _ => vec![rule("*", "*", "*")],
    };
    let name = format!("system:kubermatic:{group}");
    Component::new(group).keep(grant(CLUSTER, &name, Subject::Group(group), rules))
}
