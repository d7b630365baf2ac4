//! A manager's Deployment, and the objects that select its Pods.

use std::time::Duration;

use kube_manager_flags::Address;
use serde_json::{Value, json};

use super::{Account, object};

/// What Kubernetes gives a Pod that names no period.
const POD_GRACE_SECONDS: u64 = 30;

/// Whom a NetworkPolicy lets reach a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callers {
    /// No policy keeps the kubelet out, so none need let it in.
    Kubelet,
    /// Pods in namespaces with the label `metrics: enabled`.
    Scrapers,
    /// Such as the API server, which no selector can name.
    Anyone,
}

/// A Deployment with one container, which meets the Pod Security level `restricted`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    pub account: Account,
    app: String,
    replicas: u32,
    strategy: Value,
    pod: Value,
    container: Value,
    ports: Vec<(&'static str, u16, Callers)>,
}

impl Workload {
    /// It is named like its account. `app` is its `app.kubernetes.io/name`, which cannot change.
    pub fn new(account: Account, app: &str, image: &str) -> Self {
        let pod = json!({
            "serviceAccountName": account.name,
            // No user is named, since OpenShift assigns one.
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        });
        let container = json!({"name": "manager", "image": image, "securityContext": {
            "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        }});
        let (app, strategy, ports) = (app.into(), Value::Null, Vec::new());
        Self { account, app, replicas: 1, strategy, pod, container, ports }
    }

    /// Several are spread over the nodes.
    pub fn replicas(self, replicas: u32) -> Self {
        Self { replicas, ..self }
    }

    pub fn strategy(self, strategy: Value) -> Self {
        Self { strategy, ..self }
    }

    /// Merges fields into the Pod's spec.
    pub fn pod(mut self, fields: &Value) -> Self {
        json_patch::merge(&mut self.pod, fields);
        self
    }

    /// Merges fields into the container.
    pub fn container(mut self, fields: &Value) -> Self {
        json_patch::merge(&mut self.container, fields);
        self
    }

    pub fn arguments(self, arguments: &[String]) -> Self {
        // The kubelet would expand `$(NAME)`.
        let arguments = Vec::from_iter(arguments.iter().map(|it| it.replace('$', "$$")));
        self.container(&json!({"args": (!arguments.is_empty()).then_some(arguments)}))
    }

    pub fn variables(mut self, variables: &[(&str, &str)]) -> Self {
        for (name, value) in variables {
            push(&mut self.container["env"], json!({"name": name, "value": value}));
        }
        self
    }

    pub fn variable_from(mut self, name: &str, source: &Value) -> Self {
        push(&mut self.container["env"], json!({"name": name, "valueFrom": source}));
        self
    }

    /// A variable with a field of the Pod's metadata.
    pub fn variable_from_pod(self, name: &str, field: &str) -> Self {
        self.variable_from(name, &json!({"fieldRef": {"fieldPath": format!("metadata.{field}")}}))
    }

    /// Mounts a volume. Only an `emptyDir` can be written.
    pub fn mount(mut self, name: &str, path: &str, mut volume: Value) -> Self {
        let read_only = volume["emptyDir"].is_null().then_some(true);
        let mount = json!({"name": name, "mountPath": path, "readOnly": read_only});
        push(&mut self.container["volumeMounts"], mount);
        volume["name"] = name.into();
        push(&mut self.pod["volumes"], volume);
        self
    }

    /// Names the port of a listener, unless that is off.
    pub fn port(mut self, name: &'static str, address: &Address, callers: Callers) -> Self {
        self.ports.extend(address.port().map(|port| (name, port, callers)));
        self
    }

    pub fn has_port(&self, name: &str) -> bool {
        self.ports.iter().any(|it| it.0 == name)
    }

    /// Probes `/healthz` and `/readyz`, if it has this port.
    pub fn probes(self, port: &str) -> Self {
        self.probe("livenessProbe", port, "/healthz").probe("readinessProbe", port, "/readyz")
    }

    pub fn probe(mut self, probe: &str, port: &str, path: &str) -> Self {
        if self.has_port(port) {
            self.container[probe] = json!({"httpGet": {"path": path, "port": port}});
        }
        self
    }

    /// Lets it take this long to pass the liveness probe for the first time.
    pub fn starts_within(mut self, limit: Duration) -> Self {
        if let Some(mut probe) = self.container.get("livenessProbe").cloned() {
            (probe["periodSeconds"], probe["failureThreshold"]) =
                (json!(2), json!(limit.as_secs() / 2));
            self.container["startupProbe"] = probe;
        }
        self
    }

    /// Gives the Pod the manager's [grace period](crate::Manager::grace_period), and two seconds
    /// to release its Leases.
    pub fn stops_within(self, period: Duration) -> Self {
        let seconds = period.as_secs() + u64::from(period.subsec_nanos() > 0) + 2;
        let seconds = Some(seconds).filter(|it| *it != POD_GRACE_SECONDS);
        self.pod(&json!({"terminationGracePeriodSeconds": seconds}))
    }

    pub fn resources(self, cpu: &str, memory: &str, memory_limit: &str) -> Self {
        self.container(&json!({"resources": {
            "requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory_limit},
        }}))
    }

    pub fn deployment(&self) -> Value {
        let (mut pod, mut container) = (self.pod.clone(), self.container.clone());
        for (name, port, _) in &self.ports {
            push(&mut container["ports"], json!({"name": name, "containerPort": port}));
        }
        pod["containers"] = json!([container]);
        if self.replicas > 1 {
            pod["topologySpreadConstraints"] = json!([{
                "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": self.selector(),
            }]);
        }
        let spec = json!({
            "replicas": self.replicas, "strategy": self.strategy, "selector": self.selector(),
            "template": {"metadata": {"labels": self.labels()}, "spec": pod},
        });
        self.object("apps/v1", "Deployment", &self.account.name, &spec)
    }

    /// Each port is a name, a number and the name of the container's port.
    pub fn service(&self, name: &str, ports: &[(&str, u16, &str)]) -> Value {
        let ports = ports.iter().filter(|it| self.has_port(it.2));
        let ports =
            ports.map(|(name, port, to)| json!({"name": name, "port": port, "targetPort": to}));
        let spec = json!({"selector": self.labels(), "ports": Vec::from_iter(ports)});
        self.object("v1", "Service", name, &spec)
    }

    pub(crate) fn disruption_budget(&self) -> Value {
        let spec = json!({"selector": self.selector(), "maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"});
        self.object("policy/v1", "PodDisruptionBudget", &self.account.name, &spec)
    }

    pub(crate) fn network_policy(&self) -> Value {
        let scrapers = json!([{"namespaceSelector": {"matchLabels": {"metrics": "enabled"}}}]);
        let ingress = self.ports.iter().filter(|it| it.2 != Callers::Kubelet).map(|(name, _, callers)| {
            json!({"ports": [{"port": name}], "from": (*callers == Callers::Scrapers).then_some(&scrapers)})
        });
        let spec = json!({"podSelector": self.selector(), "policyTypes": ["Ingress"], "ingress": Vec::from_iter(ingress)});
        self.object("networking.k8s.io/v1", "NetworkPolicy", &self.account.name, &spec)
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": self.app})
    }

    fn selector(&self) -> Value {
        json!({"matchLabels": self.labels()})
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
        let fields = json!({"metadata": {"labels": self.labels()}, "spec": spec});
        object(api_version, kind, &self.account.namespace, name, fields)
    }
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        absent => *absent = Value::Array(vec![item]),
    }
}
