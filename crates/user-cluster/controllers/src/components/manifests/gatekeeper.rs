//! The policy engine.

use serde_json::json;

use crate::components::{
    Component, Inputs, Object, Options, Policy,
    build::*,
    crds::{self, GATEKEEPER_LABEL},
};

const NAMESPACE: &str = "gatekeeper-system";
const ACCOUNT: &str = "gatekeeper-admin";
const ROLE: &str = "gatekeeper-manager-role";
const CONTROLLER: &str = "gatekeeper-controller-manager";
const AUDIT: &str = "gatekeeper-audit";
const SERVICE: &str = "gatekeeper-webhook-service";
/// Gatekeeper fills this Secret in, and the webhooks' `caBundle`.
const CERTIFICATE: &str = "gatekeeper-webhook-server-cert";
const VALIDATING: &str = "gatekeeper-validating-webhook-configuration";
const MUTATING: &str = "gatekeeper-mutating-webhook-configuration";

const IGNORE: &str = "admission.gatekeeper.sh/ignore";
/// The label of a namespace whose objects Gatekeeper does not see.
pub(super) const EXEMPT: (&str, &str) = (IGNORE, "true");
const CRUD: &str = "create delete get list patch update watch";
const CONTROLLER_PODS: Labels<'_> = &[
    ("app", CONTROLLER),
    GATEKEEPER_LABEL,
    ("control-plane", "controller-manager"),
    ("gatekeeper.sh/operation", "webhook"),
];
const AUDIT_PODS: Labels<'_> = &[
    ("app", AUDIT),
    GATEKEEPER_LABEL,
    ("control-plane", "audit"),
    ("gatekeeper.sh/operation", "audit"),
];

pub(super) fn component(options: &Options, inputs: &Inputs) -> Component {
    let on = options.opa_integration;
    let namespace = bare_namespace(NAMESPACE).labels(&[EXEMPT]);
    let labelled = |object: Object| object.labels(&[GATEKEEPER_LABEL]);
    let bind =
        |namespace, account| binding(namespace, "gatekeeper-manager-rolebinding", ROLE, account);
    let ports = json!([{"port": 443, "targetPort": 8443, "protocol": "TCP"}]);
    let objects = [
        service_account(NAMESPACE, ACCOUNT),
        role(NAMESPACE, ROLE, [rule(CORE, "events", "create patch"), rule(CORE, "secrets", CRUD)]),
        role(CLUSTER, ROLE, cluster_rules()),
        secret(NAMESPACE, CERTIFICATE).app(CONTROLLER),
        service(NAMESPACE, SERVICE, &CONTROLLER_PODS[1..], ports).app(CONTROLLER),
        // It has one Pod, so a budget that selected it would block every drain of its node.
        disruption_budget(NAMESPACE, CONTROLLER, &[]),
        controller(options, inputs),
        audit(options, inputs),
        validating_webhooks(options),
    ];
    let mutation = webhook(options, "mutation.gatekeeper.sh", "/v1/mutate").on("*", "*", "*");
    Component::new("gatekeeper")
        // Gatekeeper's own manifests give this label another value, so a tenant's copy is spared.
        .marked_by(namespace.clone())
        .switch(on, secured(namespace, PRIVILEGED))
        .switch(
            on,
            crds::gatekeeper()
                .iter()
                .map(|crd| labelled(crds::object(options, crd, Policy::Create))),
        )
        .switch(on, objects.map(labelled))
        .switch(
            on,
            [
                bind(NAMESPACE, Subject::Local(ACCOUNT)),
                bind(CLUSTER, Subject::Account(NAMESPACE, ACCOUNT)),
            ],
        )
        .switch(on && options.enable_mutation, [labelled(mutating(MUTATING, [mutation]))])
}

fn cluster_rules() -> Vec<Rule> {
    let (templates, admission) = ("templates.gatekeeper.sh", "admissionregistration.k8s.io");
    vec![
        rule(CORE, "events", "create patch"),
        rule("*", "*", READ),
        rule(admission, "mutatingwebhookconfigurations", "get list patch update watch")
            .named(MUTATING),
        rule("apiextensions.k8s.io", "customresourcedefinitions", CRUD),
        rule("config.gatekeeper.sh", "configs", CRUD),
        rule("config.gatekeeper.sh", "configs/status", "get patch update"),
        rule("constraints.gatekeeper.sh", "*", CRUD),
        rule("externaldata.gatekeeper.sh", "providers", CRUD),
        rule("mutations.gatekeeper.sh", "*", CRUD),
        rule("status.gatekeeper.sh", "*", CRUD),
        rule(templates, "constrainttemplates", CRUD),
        rule(templates, "constrainttemplates/finalizers", "delete get patch update"),
        rule(templates, "constrainttemplates/status", "get patch update"),
        rule(admission, "validatingwebhookconfigurations", CRUD).named(VALIDATING),
    ]
}

fn controller(options: &Options, inputs: &Inputs) -> Object {
    let container = container(options, CONTROLLER, &[8443, 8888, 9090])
        .args("--port=8443 --logtostderr")
        .args("--exempt-namespace=gatekeeper-system --exempt-namespace=kube-system")
        .arg("--operation=webhook")
        .arg(format!("--enable-mutation={}", options.enable_mutation))
        .args("--admission-events-involved-namespace=false --disable-opa-builtin={http.send}")
        .args("--enable-generator-resource-expansion=false --log-mutations=false")
        .args("--max-serving-threads=-1 --metrics-backend=prometheus --mutation-annotations=false")
        .mount(CERTIFICATE, "/certs")
        .overridden_by(inputs.cluster.spec.opa_integration.controller_resources.as_ref());
    deployment(CONTROLLER, CONTROLLER_PODS)
        .evictable("tmp-volume")
        .container(container)
        .secret_volume(CERTIFICATE, CERTIFICATE)
        .reports_health("gatekeeperController")
        .build()
        .labels(CONTROLLER_PODS)
}

fn audit(options: &Options, inputs: &Inputs) -> Object {
    let container = container(options, AUDIT, &[8888, 9090])
        .args("--logtostderr --operation=audit --operation=status --operation=mutation-status")
        .args("--constraint-violations-limit=20 --audit-events-involved-namespace=false")
        .arg("--audit-match-kind-only=false")
        .arg(format!("--validating-webhook-configuration-name={VALIDATING}"))
        .arg(format!("--mutating-webhook-configuration-name={MUTATING}"))
        .args("--enable-generator-resource-expansion=false --metrics-backend=prometheus")
        .arg("--disable-cert-rotation=true")
        .mount("tmp-volume", "/tmp/audit")
        .mount_read_only(CERTIFICATE, "/certs")
        .overridden_by(inputs.cluster.spec.opa_integration.audit_resources.as_ref());
    deployment(AUDIT, AUDIT_PODS)
        .pod(json!({"automountServiceAccountToken": true}))
        .container(container)
        .scratch_volume("tmp-volume")
        .secret_volume(CERTIFICATE, CERTIFICATE)
        .reports_health("gatekeeperAudit")
        .build()
        .labels(AUDIT_PODS)
}

fn deployment(name: &str, pods: Labels<'_>) -> Workload {
    Workload::deployment(NAMESPACE, name, 1).selecting(pods).account(ACCOUNT).critical().pod(
        json!({
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "terminationGracePeriodSeconds": 60,
        }),
    )
}

fn container(options: &Options, name: &str, ports: &[u16]) -> Container {
    let probe = |path| Probe::http(path, 9090).delay(15).timeout(15);
    let container =
        Container::new(name, options.image("docker.io/openpolicyagent/gatekeeper:v3.12.0"));
    (ports.iter().copied().fold(container, Container::port))
        .always_pull()
        .command("/manager")
        .env("POD_NAMESPACE", NAMESPACE)
        .env_from("POD_NAME", "metadata.name")
        .env("NAMESPACE", NAMESPACE)
        .env("CONTAINER_NAME", "manager")
        .liveness(probe("/healthz"))
        .readiness(probe("/readyz"))
        .locked()
        .capabilities("ALL", "")
        .security(json!({"runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 999}))
        .requests("100m", "512Mi")
        .with(json!({"resources": {"limits": {"memory": "512Mi"}}}))
}

fn validating_webhooks(options: &Options) -> Object {
    let resources = "* pods/ephemeralcontainers pods/exec pods/log pods/eviction pods/portforward
        pods/proxy pods/attach pods/binding deployments/scale replicasets/scale statefulsets/scale
        replicationcontrollers/scale services/proxy nodes/proxy services/status";
    let admit = webhook(options, "validation.gatekeeper.sh", "/v1/admit");
    let label = webhook(options, "check-ignore-label.gatekeeper.sh", "/v1/admitlabel");
    validating(VALIDATING, [admit.on("*", "*", resources), label.on(CORE, "*", "namespaces")])
}

fn webhook(options: &Options, name: &str, path: &str) -> Webhook {
    let not_exempt = json!({"matchExpressions": [
        {"key": "control-plane", "operator": "DoesNotExist"},
        {"key": IGNORE, "operator": "DoesNotExist"},
        {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [NAMESPACE]},
    ]});
    Webhook::in_cluster(name, NAMESPACE, SERVICE, path)
        .set("failurePolicy", "Ignore")
        .set("namespaceSelector", not_exempt)
        .timeout(options.opa_webhook_timeout)
}
