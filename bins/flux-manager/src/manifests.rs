//! The command `manifests`, which writes `deploy/flux-manager`.

use anyhow::Result;
use kube_manager::{
    flags::{Address, Syntax},
    manifests::{Account, Base, Callers, Request, aggregated_role},
};
use kube_manager_flux_api::{crds, keys::MANAGER};
use serde_json::json;

use crate::settings::Settings;

pub(crate) async fn bases(request: &Request) -> Result<Vec<Base>> {
    let (namespace, arguments) = (request.namespace_or("flux-system"), request.arguments(&[]));
    let variables = [("RUNTIME_NAMESPACE", namespace)];
    let settings: Settings = Request::settings(Syntax::Pflag, &arguments, &variables);
    let settings = settings.with_variables_winning();
    settings.check()?;

    // It applies whatever a ResourceSet holds, and installs Flux, which is bound to cluster-admin.
    let account = Account::new(namespace, MANAGER);
    let mut rbac = account.as_administrator("flux-operator-cluster-admin");
    // Writing them is not handed out: without a default account, a set acts as the manager.
    let crds = crds();
    let sets = crds.iter().filter(|it| it.spec.names.kind.starts_with("ResourceSet"));
    let view = "rbac.authorization.k8s.io/aggregate-to-view";
    rbac.push(aggregated_role("flux-operator-view", view, sets, &["get", "list", "watch"]));

    let mut workload = (request.workload(account, MANAGER))
        .arguments(&arguments)
        .variable_from_pod("RUNTIME_NAMESPACE", "namespace")
        .port("http-metrics", &settings.metrics_addr, Callers::Scrapers)
        .port("http-health", &settings.health_addr, Callers::Kubelet)
        .probes("http-health")
        .stops_within(settings.grace_period())
        // Room for templates that use their whole budget.
        .resources("50m", "64Mi", "1Gi")
        .mount("temp", "/tmp", json!({"emptyDir": {}}));
    if settings.web_server_port != 0 {
        let web = Address::new(None, settings.web_server_port);
        workload = workload.port("http-web", &web, Callers::Anyone);
    }
    let ports = [("http", 8080, "http-metrics"), ("http-web", 9080, "http-web")];
    let base = Base::at("")
        .data(namespace, &crds)
        .file("rbac.yaml", rbac)
        .file("deployment.yaml", request.deployment(&workload))
        .file("service.yaml", [workload.service(MANAGER, &ports)]);
    Ok(vec![base])
}
