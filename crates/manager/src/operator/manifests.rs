//! Everything that installs an operator, from its wiring.

use anyhow::Result;
use kube_manager_cluster::{Kind, internal};
use serde_json::{Value, json};

use super::Operator;
use crate::{
    Manager, checked,
    manifests::{self, Account, Base, Callers, Rights, WebhookService, Workload, object},
};

const CERTIFICATES: &str = "/etc/webhook";

/// Prints everything that installs this operator. Flags for the operator itself follow `--`.
#[derive(clap::Parser)]
#[command(name = "manifests")]
pub(super) struct Request {
    /// The operator's image
    #[arg(long, value_parser = checked::word)]
    image: String,
    /// The namespace that it runs in
    #[arg(long, value_parser = checked::namespace)]
    pub(super) namespace: String,
    /// Write a kustomize base here instead, with the Namespace and the CRDs in a base `data` within it
    #[arg(long, value_name = "DIRECTORY")]
    output: Option<std::path::PathBuf>,
    /// Have cert-manager issue the webhooks' certificate
    #[arg(long)]
    cert_manager: bool,
}

impl Request {
    /// The Deployment's arguments.
    pub(super) fn arguments(&self, own: Vec<String>) -> Vec<String> {
        let always = ["--leader-elect", "--metrics-bind-address=:8443"].map(Into::into);
        let files = self.cert_manager.then(|| format!("--webhook-cert-path={CERTIFICATES}"));
        always.into_iter().chain(files).chain(own).collect()
    }

    pub(super) fn write(&self, mut operator: Operator, arguments: &[String]) -> Result<()> {
        let manager = operator.assemble();
        let workload =
            self.workload(&operator).arguments(arguments).stops_within(manager.grace_period);
        let name = operator.webhook_name();
        let certificate = self.cert_manager.then(|| name.clone());
        let service = WebhookService { namespace: self.namespace.clone(), name, certificate };
        let objects = objects(&operator, &manager, &workload, &service)?;
        for crd in operator.crds.iter_mut().filter(|it| super::is_converted(it)) {
            service.convert(crd);
        }
        let base = Base::at("").file("objects.yaml", objects).data(&self.namespace, &operator.crds);
        match &self.output {
            Some(directory) => base.write(directory, None),
            None => manifests::print(&base),
        }
    }

    fn workload(&self, operator: &Operator) -> Workload {
        let Operator { name, namespace, flags, .. } = operator;
        let mut workload = Workload::new(Account::new(namespace, name), name, &self.image)
            .port("health", &flags.health_probe_bind_address, Callers::Kubelet)
            .port("metrics", &flags.metrics_bind_address, Callers::Scrapers)
            .probes("health")
            .resources("10m", "32Mi", "512Mi");
        if operator.serves_webhooks() {
            workload = workload.port("webhook", &flags.webhook_bind_address, Callers::Anyone);
            if self.cert_manager {
                let secret = json!({"secret": {"secretName": operator.webhook_name()}});
                workload = workload.mount("webhook", CERTIFICATES, secret);
            }
        }
        match flags.leader_elect {
            true => workload.replicas(2),
            false => workload.strategy(json!({"type": "Recreate"})),
        }
    }
}

fn objects(
    operator: &Operator,
    manager: &Manager,
    workload: &Workload,
    service: &WebhookService,
) -> Result<Vec<Value>> {
    let Operator { name, namespace, flags, home, .. } = operator;
    let qualified = operator.qualified_name();
    let rights = Rights::of(std::slice::from_ref(manager), home, namespace)?;
    let mut objects = workload.account.with(&rights, [&qualified; 3]);
    if workload.has_port("metrics") {
        objects.extend(flags.metrics_secure.then(|| metrics_reader(&qualified)));
        objects.push(workload.service(&format!("{name}-metrics"), &[("metrics", 8443, "metrics")]));
    }
    if workload.has_port("webhook") {
        let name = &service.name;
        objects.push(service.object(workload, "webhook"));
        objects.extend(service.issued_by(name, name));
        // The operator fills an empty Secret, and so needs no right to create any.
        let is_kept = flags.webhook_tls().is_none();
        objects.extend(is_kept.then(|| object("v1", "Secret", namespace, name, json!({}))));
    }
    objects.extend([
        workload.deployment(),
        workload.disruption_budget(),
        workload.network_policy(),
    ]);
    // Last, since they refuse requests until the operator runs.
    let describe = |path: &str, kind: &Kind, _| hook(operator, path, kind);
    objects.extend(service.configurations(&qualified, manager, describe)?);
    Ok(objects)
}

fn hook(operator: &Operator, path: &str, kind: &Kind) -> Value {
    let term = |operator, values: Value| json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": values});
    let mut terms = Vec::new();
    if !operator.flags.namespaces.is_empty() {
        terms.push(term("In", json!(operator.flags.namespaces)));
    }
    // While the operator is down, it could refuse what it needs to come up.
    if internal::is_built_in(kind.group()) {
        terms.push(term("NotIn", json!(["kube-system", operator.namespace])));
    }
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    json!({
        "name": format!("{}.{}", Vec::from_iter(words).join("-").to_lowercase(), operator.qualified_name()),
        "namespaceSelector": (!terms.is_empty()).then(|| json!({"matchExpressions": terms})),
    })
}

/// What a scraper must be bound to.
fn metrics_reader(name: &str) -> Value {
    let rules = json!({"rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]});
    object(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        "",
        &format!("{name}.metrics-reader"),
        rules,
    )
}
