//! The command `manifests`, which writes `deploy/vsphere-manager`.

use std::time::Duration;

use anyhow::Result;
use kube_manager::{
    Kind, Manager,
    flags::{Address, Syntax},
    manifests::{
        Account, Base, Callers, Request, Rights, WebhookService, Workload, aggregated_role, nowhere,
    },
};
use kube_manager_vsphere_api::crds;
use kube_manager_vsphere_controllers::{Modes, Provider};
use serde_json::{Value, json};

use crate::{GRACE_PERIOD, settings::Settings, wire};

/// Those that mount other controllers, or watch other kinds.
const GATES: [&str; 3] = ["NodeAntiAffinity", "NamespaceScopedZones", "NodeAutoPlacement"];

pub(crate) async fn bases(request: &Request) -> Result<Vec<Base>> {
    let (namespace, arguments) = (request.namespace_or("capv-system"), request.arguments(&[]));
    let settings = settings(&arguments, namespace);
    settings.check()?;
    let workload = workload(request, namespace, &settings).arguments(&arguments);
    let hooks = WebhookService {
        namespace: namespace.into(),
        name: "capv-webhook-service".into(),
        certificate: Some("capv-serving-cert".into()),
    };

    let govmomi = wired(Modes::GOVMOMI, &arguments, namespace).await?;
    let supervisor = wired(Modes::SUPERVISOR, &arguments, namespace).await?;
    let shared = govmomi.1.shared_with(&supervisor.1);
    let names = ["capv-manager", &format!("{namespace}-manager"), "capv-election"];
    let mut certificate = vec![hooks.object(&workload, "webhook-server")];
    certificate.extend(hooks.issued_by("capv-selfsigned-issuer", "capv-webhook-service-cert"));
    let common = Base::at("common")
        .file("rbac.yaml", workload.account.with(&shared, names))
        .file("deployment.yaml", request.deployment(&workload))
        .file("certificate.yaml", certificate);

    // Cluster API's own role covers only govmomi mode's group.
    let kinds = crds::supervisor();
    let for_cluster_api = aggregated_role(
        "capv-supervisor-for-cluster-api",
        "cluster.x-k8s.io/aggregate-to-manager",
        kinds.iter().filter(|it| it.spec.names.kind.starts_with("VSphere")),
        &["get", "list", "watch", "create", "update", "patch", "delete"],
    );
    let modes = [
        ("", "govmomi", govmomi, crds::govmomi(), None),
        ("supervisor", "supervisor", supervisor, kinds, Some(for_cluster_api)),
    ];
    let bases = modes.map(|(path, mode, (managers, rights), crds, other_role)| {
        let mut crds = Vec::from_iter(crds.iter().map(|it| json!(it)));
        let converted =
            crds.iter_mut().filter(|it| it["spec"]["conversion"]["webhook"].is_object());
        converted.for_each(|crd| hooks.convert(crd));
        // A Role needs its namespace, and only NSX has vmware-system-nsx.
        let rights = rights.without(&shared).everywhere();
        let (role, binding) =
            (format!("capv-manager-{mode}"), format!("{namespace}-manager-{mode}"));
        let mut rbac = workload.account.roles(&rights, [&role, &binding, &role]);
        rbac.extend(other_role);
        let webhooks = hooks.configurations(&format!("capv-{mode}"), &managers[0], webhook)?;
        Ok(Base::at(path)
            .data(namespace, &crds)
            .including(&common)
            .file(&format!("rbac-{mode}.yaml"), rbac)
            .file(&format!("webhooks-{mode}.yaml"), webhooks))
    });
    bases.into_iter().collect()
}

fn settings(arguments: &[String], namespace: &str) -> Settings {
    Request::settings(Syntax::PflagNormalized, arguments, &[("POD_NAMESPACE", namespace)])
}

/// A manager for each network provider, with the gates off and on, and the rights of them all.
async fn wired(
    modes: Modes,
    arguments: &[String],
    namespace: &str,
) -> Result<(Vec<Manager>, Rights)> {
    let (home, mut managers) = (nowhere().await?, Vec::new());
    for network in Provider::NETWORK_PROVIDERS {
        for is_on in [false, true] {
            let gates = GATES.map(|gate| format!("{gate}={is_on}")).join(",");
            let flags = [
                format!("--network-provider={network}"),
                format!("--feature-gates={gates}"),
                "--credentials-file=/dev/null".into(),
            ];
            let settings = settings(&[arguments, &flags].concat(), namespace);
            managers.push(wire(&settings, &home, modes, None).await?);
        }
    }
    let rights = Rights::of(&managers, &home, namespace)?;
    Ok((managers, rights))
}

fn workload(request: &Request, namespace: &str, settings: &Settings) -> Workload {
    let certificate = json!({"secretName": "capv-webhook-service-cert"});
    let credentials = json!({"secretName": "capv-manager-bootstrap-credentials", "optional": true});
    (request.workload(Account::new(namespace, "capv-controller-manager"), "vsphere-manager"))
        .replicas(2)
        .variable_from_pod("POD_NAMESPACE", "namespace")
        .variable_from_pod("POD_NAME", "name")
        .variable_from_pod("POD_UID", "uid")
        .port("webhook-server", &Address::new(None, settings.webhook_port), Callers::Anyone)
        .port("healthz", &settings.health_addr, Callers::Kubelet)
        .port("metrics", &settings.diagnostics_address, Callers::Scrapers)
        .probes("healthz")
        // It listens only once it has found its CRDs, for which it waits up to 30 s.
        .starts_within(Duration::from_secs(60))
        .stops_within(GRACE_PERIOD)
        .resources("10m", "64Mi", "512Mi")
        .mount(
            "cert",
            settings.webhook_cert_dir.trim_end_matches('/'),
            json!({"secret": certificate}),
        )
        .mount("credentials", "/etc/capv", json!({"secret": credentials}))
}

fn webhook(_path: &str, kind: &Kind, mutates: bool) -> Value {
    let job = if mutates { "default" } else { "validation" };
    let name = format!("{job}.{}.{}", kind.name().to_lowercase(), kind.group());
    json!({"name": name, "matchPolicy": "Equivalent"})
}
