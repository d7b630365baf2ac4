//! The command `manifests`, which writes `deploy/user-cluster-manager`. The namespaces and the CRDs
//! are the platform's, or the manager's own work.

use anyhow::Result;
use kube_manager::{
    Manager,
    flags::Syntax,
    manifests::{Account, Base, Callers, Request, Rights, nowhere},
};
use kube_manager_user_cluster_controllers::platform::Platform;
use serde_json::json;

use crate::{checks, controllers, settings::Settings};

const NAME: &str = "user-cluster-manager";
const INFRA: &str = "user-cluster-manager-infra";

pub(crate) async fn bases(request: &Request) -> Result<Vec<Base>> {
    let namespace = request.namespace_or("cluster-demo");
    let tenant = namespace.strip_prefix("cluster-").unwrap_or(namespace);
    let arguments = request.arguments(&[
        "-kubeconfig=/etc/tenant/kubeconfig",
        "-ca-bundle=/etc/tenant/ca-bundle.pem",
        "-application-cache=/var/cache/applications",
        "-metrics-listen-address=:8085",
        "-health-listen-address=:8086",
        &format!("-namespace={namespace}"),
        &format!("-cluster-name={tenant}"),
        &format!("-cluster-url=https://{tenant}.example.com:6443"),
        "-version=1.35.7",
        "-dns-cluster-ip=10.240.16.10",
        "-konnectivity-enabled",
        &format!("-konnectivity-server-host=konnectivity-server.{tenant}.example.com"),
    ]);
    let mut settings: Settings = Request::settings(Syntax::Go, &arguments, &[]);
    checks::check(&settings)?;

    // The rights allow every controller. The CRDs' directory is in the Pod.
    (settings.components.opa_integration, settings.components.ccm_migration) = (true, true);
    settings.crd_dir.clear();
    let tenant = &settings.components.cluster_name;
    let (user, seed, infra) = (nowhere().await?, nowhere().await?, nowhere().await?);
    let platform = async { Ok(Platform::supported(&seed, tenant)) };
    let clusters = (&user, &seed, Some(&infra));
    let managers =
        [controllers::mount(Manager::new(NAME), &settings, clusters, String::new(), platform)
            .await?];

    let workload = (request.workload(Account::new(namespace, NAME), NAME))
        // A standby is never ready, so a rollout must not wait for one.
        .strategy(json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}))
        .pod(&Request::file_group())
        .arguments(&arguments)
        .port("metrics", &settings.metrics_listen_address, Callers::Scrapers)
        .port("health", &settings.health_listen_address, Callers::Kubelet)
        .probes("health")
        // Most of it is for Helm, of which four may run at once.
        .resources("10m", "48Mi", "512Mi")
        .mount("tenant", "/etc/tenant", json!({"secret": {"secretName": NAME}}))
        .mount(
            "applications",
            "/var/cache/applications",
            json!({"emptyDir": {"sizeLimit": "2Gi"}}),
        );
    let (on_seed, wide) = (Rights::of(&managers, &seed, namespace)?, format!("{NAME}:{tenant}"));
    let on_infra = Rights::of(&managers, &infra, namespace)?;
    let vms = Some(&*settings.kv_infra_namespace).filter(|it| !it.is_empty()).unwrap_or(namespace);
    Ok(vec![
        Base::at("")
            .file("seed-rbac.yaml", workload.account.with(&on_seed, [&wide, &wide, NAME]))
            .file("deployment.yaml", request.deployment(&workload)),
        // It binds others to cluster-admin and installs any Helm chart, so no narrower role would limit it.
        Base::at("user")
            .file("rbac.yaml", Account::new("kube-system", NAME).as_administrator(NAME)),
        Base::at("infra").file("rbac.yaml", Account::new(vms, INFRA).with(&on_infra, [INFRA; 3])),
    ])
}
