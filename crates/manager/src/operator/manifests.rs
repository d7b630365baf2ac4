//! Everything that installs an operator, from its wiring.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use kube_manager_cluster::{Overlay, internal};
use kube_manager_flags::Address;
use serde_json::{Value, json};

use super::{Operator, crd::APPLY_LIMIT, rbac};
use crate::{checked, needs::Need};

const HEADER: &str = "# Written by the operator's command `manifests`; do not edit.\n";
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

    pub(super) fn write(
        &self,
        operator: &Operator,
        needs: &[Need],
        arguments: &[String],
    ) -> Result<()> {
        let install = Install { request: self, operator };
        let (data, rest) = (install.data(), install.workload(needs, arguments));
        for crd in data.iter().filter(|it| it.to_string().len() > APPLY_LIMIT) {
            eprintln!(
                "warning: {} is so large that it needs kubectl apply --server-side",
                crd["metadata"]["name"]
            );
        }
        let Some(directory) = &self.output else {
            return Ok(std::io::stdout().write_all(yaml(&[data, rest].concat())?.as_bytes())?);
        };
        base(&directory.join("data"), &data).and_then(|()| base(directory, &rest))
    }
}

fn base(directory: &Path, objects: &[Value]) -> Result<()> {
    let index = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": ["objects.yaml"]});
    for (name, objects) in [("kustomization.yaml", &[index][..]), ("objects.yaml", objects)] {
        let path = directory.join(name);
        let is_ours =
            fs::read(&path).map_or(true, |it| it.starts_with(HEADER.trim_end().as_bytes()));
        ensure!(is_ours, "{} was not written by this command; move it away", path.display());
        let text = yaml(objects)?;
        let written = fs::create_dir_all(directory).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn yaml(objects: &[Value]) -> Result<String> {
    let documents = objects.iter().map(|object| {
        let mut without_nulls = Value::Null;
        Overlay::new().lay(&mut without_nulls, object);
        serde_saphyr::to_string(&without_nulls)
    });
    Ok(format!("{HEADER}{}", documents.collect::<Result<Vec<_>, _>>()?.join("---\n")))
}

struct Install<'a> {
    request: &'a Request,
    operator: &'a Operator,
}

impl Install<'_> {
    /// What takes users' objects with it when it is deleted.
    fn data(&self) -> Vec<Value> {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.request.namespace}});
        let crds = self.operator.crds.iter().cloned().map(|mut crd| {
            if super::is_converted(&crd) {
                let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client("/convert")});
                crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
                self.ask_for_injection(&mut crd);
            }
            crd
        });
        [namespace].into_iter().chain(crds).collect()
    }

    fn workload(&self, needs: &[Need], arguments: &[String]) -> Vec<Value> {
        let Operator { name, namespace, flags, .. } = self.operator;
        let (qualified, serving) = (self.operator.qualified_name(), self.operator.webhook_name());
        let account = json!({"kind": "ServiceAccount", "name": name, "namespace": namespace});
        let selector = json!({"matchLabels": self.labels()});
        let ports = self.ports();
        let has = |port: &str| ports.iter().any(|it| it.0 == port);
        let service = |name: &str, port: u16, target: &str| {
            let ports = [json!({"name": target, "port": port, "targetPort": target})];
            self.object(
                "v1",
                "Service",
                name,
                json!({"spec": {"selector": self.labels(), "ports": ports}}),
            )
        };

        let mut objects = vec![self.object("v1", "ServiceAccount", name, json!({}))];
        objects.extend(rbac::objects(needs, &qualified, &account));
        let mut ingress = Vec::new();
        if has("metrics") {
            objects.extend(flags.metrics_secure.then(|| rbac::metrics_reader(&qualified)));
            objects.push(service(&format!("{name}-metrics"), 8443, "metrics"));
            let scrapers = json!({"namespaceSelector": {"matchLabels": {"metrics": "enabled"}}});
            ingress.push(json!({"ports": [{"port": "metrics"}], "from": [scrapers]}));
        }
        if has("webhook") {
            objects.push(service(&serving, 443, "webhook"));
            objects.extend(self.certificate());
            // No selector can name the API server.
            ingress.push(json!({"ports": [{"port": "webhook"}]}));
        }
        objects.extend([
            self.object("apps/v1", "Deployment", name, json!({"spec": {
                "replicas": if flags.leader_elect { 2 } else { 1 },
                "strategy": (!flags.leader_elect).then(|| json!({"type": "Recreate"})),
                "selector": selector,
                "template": {"metadata": {"labels": self.labels()}, "spec": self.pod(arguments)},
            }})),
            self.object("policy/v1", "PodDisruptionBudget", name, json!({"spec": {
                "selector": selector, "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow",
            }})),
            self.object("networking.k8s.io/v1", "NetworkPolicy", name, json!({"spec": {
                "podSelector": selector, "policyTypes": ["Ingress"], "ingress": ingress,
            }})),
        ]);
        // Last, since they refuse requests until the operator runs.
        if has("webhook") {
            objects.extend(
                [true, false].into_iter().filter_map(|mutates| self.configuration(mutates)),
            );
        }
        objects
    }

    fn pod(&self, arguments: &[String]) -> Value {
        let ports = self.ports();
        let probe = |path| {
            ports
                .iter()
                .any(|it| it.0 == "health")
                .then(|| json!({"httpGet": {"path": path, "port": "health"}}))
        };
        let is_mounted = self.request.cert_manager && self.operator.serves_webhooks();
        let mount = |it: Value| is_mounted.then_some([it]);
        // The kubelet would expand `$(NAME)`.
        let arguments = Vec::from_iter(arguments.iter().map(|it| it.replace('$', "$$")));
        json!({
            "serviceAccountName": self.operator.name,
            // No user is named, since OpenShift assigns one.
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "topologySpreadConstraints": [{
                "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": {"matchLabels": self.labels()},
            }],
            "containers": [{
                "name": "manager",
                "image": self.request.image,
                "args": arguments,
                "ports": Vec::from_iter(ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port}))),
                "livenessProbe": probe("/healthz"),
                "readinessProbe": probe("/readyz"),
                "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": mount(json!({"name": "webhook", "mountPath": CERTIFICATES, "readOnly": true})),
            }],
            "volumes": mount(json!({"name": "webhook", "secret": {"secretName": self.operator.webhook_name()}})),
        })
    }

    fn ports(&self) -> Vec<(&'static str, u16)> {
        let flags = &self.operator.flags;
        let port = |(name, address): (_, &Address)| Some((name, address.port()?));
        let webhook =
            self.operator.serves_webhooks().then_some(("webhook", &flags.webhook_bind_address));
        let others = [
            ("health", &flags.health_probe_bind_address),
            ("metrics", &flags.metrics_bind_address),
        ];
        others.into_iter().chain(webhook).filter_map(port).collect()
    }

    /// The operator fills an empty Secret, and so needs no right to create any.
    fn certificate(&self) -> Vec<Value> {
        let name = self.operator.webhook_name();
        if !self.request.cert_manager {
            let is_kept = self.operator.flags.webhook_tls().is_none();
            return Vec::from_iter(is_kept.then(|| self.object("v1", "Secret", &name, json!({}))));
        }
        let host = format!("{name}.{}.svc", self.request.namespace);
        let spec = json!({"secretName": name, "dnsNames": [host], "issuerRef": {"name": name}});
        vec![
            self.object("cert-manager.io/v1", "Issuer", &name, json!({"spec": {"selfSigned": {}}})),
            self.object("cert-manager.io/v1", "Certificate", &name, json!({"spec": spec})),
        ]
    }

    fn configuration(&self, mutates: bool) -> Option<Value> {
        let Operator { namespace, flags, subjects, .. } = self.operator;
        let qualified = self.operator.qualified_name();
        let hooks = subjects.iter().filter(|(_, it)| it.mutates == mutates).map(|(path, it)| {
            let term = |operator, values: Value| {
                json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": values})
            };
            let mut terms = Vec::new();
            if !flags.namespaces.is_empty() {
                terms.push(term("In", json!(flags.namespaces)));
            }
            // While the operator is down, it could refuse what it needs to come up.
            if internal::is_built_in(it.kind.group()) {
                terms.push(term("NotIn", json!(["kube-system", namespace])));
            }
            let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
            let resource = [it.kind.plural()].into_iter().chain(it.subresource.as_deref());
            json!({
                "name": format!("{}.{qualified}", Vec::from_iter(words).join("-").to_lowercase()),
                "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
                "clientConfig": self.client(path),
                "namespaceSelector": (!terms.is_empty()).then(|| json!({"matchExpressions": terms})),
                "rules": [{
                    "apiGroups": [it.kind.group()], "apiVersions": [it.kind.api_version().rsplit('/').next()],
                    "resources": [Vec::from_iter(resource).join("/")], "operations": it.operations,
                }],
            })
        });
        let hooks = Some(Vec::from_iter(hooks)).filter(|it| !it.is_empty())?;
        let mut object = json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": super::configuration(mutates).name(),
            "metadata": {"name": qualified}, "webhooks": hooks,
        });
        self.ask_for_injection(&mut object);
        Some(object)
    }

    fn client(&self, path: &str) -> Value {
        json!({"service": {"namespace": self.request.namespace, "name": self.operator.webhook_name(), "path": path}})
    }

    fn ask_for_injection(&self, object: &mut Value) {
        if self.request.cert_manager {
            let from = format!("{}/{}", self.request.namespace, self.operator.webhook_name());
            object["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] = from.into();
        }
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": self.operator.name})
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, mut object: Value) -> Value {
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object["metadata"] =
            json!({"name": name, "namespace": self.request.namespace, "labels": self.labels()});
        object
    }
}
