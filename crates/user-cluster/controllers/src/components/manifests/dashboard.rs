//! What the Kubernetes dashboard needs. It runs on the seed, and its metrics scraper here.

use k8s_openapi::api::rbac::v1::Role;
use serde_json::json;

use crate::components::{Component, Inputs, Object, Options, build::*};

const NAME: &str = "kubernetes-dashboard";
const NAMESPACE: &str = NAME;
const SCRAPER: &str = "dashboard-metrics-scraper";
/// The dashboard fills these in.
const SECRETS: &str = "kubernetes-dashboard-key-holder kubernetes-dashboard-csrf";

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let on = inputs.cluster.spec.kubernetes_dashboard.as_ref().is_none_or(|it| it.enabled);
    let rules = [
        rule(CORE, "secrets", "get update delete").named(SECRETS),
        rule(CORE, "configmaps", "get update").named("kubernetes-dashboard-settings"),
        rule(CORE, "services", "proxy").named(SCRAPER),
        rule(CORE, "services/proxy", "get").named(&format!("{SCRAPER} http:{SCRAPER}")),
    ];
    let user = Subject::User("kubermatic:kubernetes-dashboard");
    let (scraper, metrics) =
        (Subject::Account(NAMESPACE, SCRAPER), [rule("metrics.k8s.io", "pods nodes", READ)]);
    let [role, binding] = grant(NAMESPACE, "system:kubernetes-dashboard", user, rules);
    Component::new(NAME)
        // The dashboard's own manifests have no Role of this name, so a tenant's copy is spared.
        .marked_by(Object::new::<Role>(NAMESPACE, role.key.name()))
        .switch(on, secured(bare_namespace(NAMESPACE), BASELINE))
        .switch(on, of_app(NAME, words(SECRETS).into_iter().map(|name| secret(NAMESPACE, name))))
        .switch(on, of_app(SCRAPER, scraper_objects(options, inputs)))
        .switch(
            on,
            of_app(SCRAPER, grant(CLUSTER, "system:dashboard-metrics-scraper", scraper, metrics)),
        )
        .switch(on, of_app(NAME, [binding, role]))
}

fn scraper_objects(options: &Options, inputs: &Inputs) -> [Object; 3] {
    let image = options.image("docker.io/kubernetesui/metrics-scraper:v1.0.8");
    let container = Container::new(SCRAPER, image)
        .command("/metrics-sidecar")
        .port(8000)
        .mount("tmp-volume", "/tmp")
        .locked()
        .capabilities("ALL", "")
        .security(json!({"runAsNonRoot": true, "runAsUser": 1001, "runAsGroup": 2001}))
        .requests("50m", "32Mi")
        .limits("100m", "64Mi");
    let ports = json!([{"port": 8000, "targetPort": 8000, "protocol": "TCP"}]);
    [
        service_account(NAMESPACE, SCRAPER),
        service(NAMESPACE, SCRAPER, &[("app", SCRAPER)], ports)
            .with(ip_families(inputs.is_dual_stack())),
        Workload::deployment(NAMESPACE, SCRAPER, 2)
            .account(SCRAPER)
            .container(container)
            .scratch_volume("tmp-volume")
            .evictable("tmp-volume")
            .build(),
    ]
}
