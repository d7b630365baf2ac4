//! The command `manifests`, which writes `deploy/postgreslet`.

use anyhow::Result;
use kube_manager::{
    flags::Syntax,
    manifests::{Account, Base, Callers, Request, Rights, WebhookService, nowhere, object},
};
use kube_manager_postgreslet_api::{crds, keys};
use serde_json::{Value, json};

use crate::{GRACE_PERIOD, settings::Settings, wire};

const NAME: &str = "postgreslet";
const SYSTEM: &str = "postgreslet-system";
const CONTROL: &str = "postgreslet-control";
const WEBHOOK: &str = "postgreslet-webhook";
const CERTIFICATES: &str = "/var/run/webhook";

pub(crate) async fn bases(request: &Request) -> Result<Vec<Base>> {
    let (namespace, arguments) = (request.namespace_or(SYSTEM), request.arguments(&[]));
    let mut variables =
        vec![("ENABLE_LEADER_ELECTION", "true"), ("WEBHOOK_CERT_DIR", CERTIFICATES)];
    variables.extend((namespace != SYSTEM).then_some(("POSTGRESLET_NAMESPACE", namespace)));
    // The other settings are in the user's ConfigMap, so the controllers declare the rights for all.
    let settings: Settings = Request::settings(Syntax::Env, &arguments, &variables);
    let (control, service) = (nowhere().await?, nowhere().await?);
    let managers = [wire(&settings, &control, &service)?];

    let kubeconfig = settings.controlplane_kubeconfig.parent().unwrap_or("/".as_ref());
    let workload = (request.workload(Account::new(namespace, NAME), NAME))
        .replicas(2)
        .arguments(&arguments)
        .container(&json!({"envFrom": [{"configMapRef": {"name": NAME}}]}))
        .variables(&variables)
        .port("metrics", &settings.metrics_addr_svc_mgr, Callers::Scrapers)
        .port("webhook", &settings.webhook_addr, Callers::Anyone)
        // It has no listener for probes.
        .probe("livenessProbe", "metrics", "/metrics")
        .probe("readinessProbe", "metrics", "/metrics")
        .stops_within(GRACE_PERIOD)
        .resources("10m", "64Mi", "256Mi")
        .mount("control", &kubeconfig.to_string_lossy(), json!({"secret": {"secretName": CONTROL}}))
        .mount(
            "webhook",
            CERTIFICATES,
            json!({"secret": {"secretName": WEBHOOK, "optional": true}}),
        );

    let hooks = WebhookService {
        namespace: namespace.into(),
        name: WEBHOOK.into(),
        certificate: Some(WEBHOOK.into()),
    };
    let webhook = [
        vec![hooks.object(&workload, "webhook")],
        hooks.issued_by(WEBHOOK, WEBHOOK),
        hooks.configurations(NAME, &managers[0], |_, _, _| pod_webhook())?,
    ];
    let rights = Rights::of(&managers, &service, namespace)?;
    let for_service = Base::at("")
        .data(namespace, &[(); 0])
        .file("service-rbac.yaml", workload.account.with(&rights, [NAME; 3]))
        .file("confinement.yaml", confinement())
        .file("deployment.yaml", request.deployment(&workload))
        .file("webhook.yaml", webhook.concat());

    // The Lease is in the namespace that is named like the Pod's, so installations that share a
    // control cluster each have a binding of their own.
    let rights = Rights::of(&managers, &control, namespace)?;
    let names = [CONTROL, &format!("{CONTROL}-{namespace}"), CONTROL];
    let for_control = Base::at("control")
        .data(namespace, &crds())
        .file("rbac.yaml", Account::new(namespace, CONTROL).with(&rights, names));
    Ok(vec![for_service, for_control])
}

fn database_namespaces() -> Value {
    json!({"matchLabels": {keys::MANAGED_BY_LABEL: keys::MANAGER}})
}

fn pod_webhook() -> Value {
    json!({
        "name": "fsgroupchangepolicy.postgres.database.fits.cloud",
        // A database that starts slowly is better than one that cannot start.
        "failurePolicy": "Ignore",
        "timeoutSeconds": 5,
        "namespaceSelector": database_namespaces(),
        "objectSelector": {"matchLabels": {"application": "spilo"}},
    })
}

/// A tenant can run programs in a database's Pod, whose account may write Pods, ConfigMaps and
/// Services beside the operator's. This keeps it to what Patroni writes.
fn confinement() -> [Value; 2] {
    let validations = [
        (
            "variables.subject.metadata.name.startsWith('pg')",
            "a database may write only objects that are named after it",
        ),
        (
            "request.kind.kind != 'Pod' || (request.operation == 'UPDATE' && object.spec == oldObject.spec)",
            "a database may change only the metadata of its Pods",
        ),
        (
            "request.kind.kind != 'Service' || object == null || \
             (object.spec.?clusterIP.orValue('') == 'None' && !has(object.spec.externalIPs))",
            "a database may create only headless Services",
        ),
    ];
    let policy = json!({
        "matchConstraints": {"namespaceSelector": database_namespaces(), "resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods", "configmaps", "services"],
            "operations": ["CREATE", "UPDATE", "DELETE"],
        }]},
        "matchConditions": [
            {"name": "a-database-asks", "expression": "request.userInfo.username.endsWith(':postgres-pod')"},
        ],
        "variables": [{"name": "subject", "expression": "oldObject == null ? object : oldObject"}],
        "validations": validations.map(|(holds, or)| json!({"expression": holds, "message": or})),
    });
    let (api, name) = ("admissionregistration.k8s.io/v1", "postgreslet-database-pods");
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| object(api, kind, "", name, json!({"spec": spec})))
}
