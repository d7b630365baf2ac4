use k8s_openapi::api::core::v1::ResourceRequirements;
use serde_json::{Value, json};

use super::words;
use crate::components::overlay::merge;

#[must_use]
pub(crate) struct Container {
    pub(super) name: String,
    pub(super) fields: Value,
    pub(super) resource_override: Option<ResourceRequirements>,
}

impl Container {
    pub(crate) fn new(name: &str, image: String) -> Self {
        let fields = json!({
            "name": name,
            "image": image,
            "imagePullPolicy": "IfNotPresent",
            "command": [],
            "args": [],
            "env": [],
            "resources": {},
        });
        Self { name: name.into(), fields, resource_override: None }
    }

    pub(crate) fn with(mut self, fields: Value) -> Self {
        merge(&mut self.fields, fields);
        self
    }

    pub(crate) fn always_pull(self) -> Self {
        self.with(json!({"imagePullPolicy": "Always"}))
    }

    /// Adds to the command. For fixed text only, which is split at spaces.
    pub(crate) fn command(self, command: &'static str) -> Self {
        self.with(json!({"command": words(command)}))
    }

    /// Adds arguments. For fixed text only, which is split at spaces.
    pub(crate) fn args(self, args: &'static str) -> Self {
        self.with(json!({"args": words(args)}))
    }

    pub(crate) fn arg(self, arg: impl Into<String>) -> Self {
        self.with(json!({"args": [arg.into()]}))
    }

    /// Sets a variable, unless its value is empty.
    pub(crate) fn env(self, name: &str, value: &str) -> Self {
        if value.is_empty() {
            return self;
        }
        self.with(json!({"env": [{"name": name, "value": value}]}))
    }

    /// Sets a variable to a field of the Pod.
    pub(crate) fn env_from(self, name: &str, path: &str) -> Self {
        self.with(json!({"env": [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}]}))
    }

    pub(crate) fn port(self, port: u16) -> Self {
        self.with(json!({"ports": [{"containerPort": port, "protocol": "TCP"}]}))
    }

    pub(crate) fn named_port(self, name: &str, port: u16, protocol: &str) -> Self {
        self.with(json!({"ports": [{"name": name, "containerPort": port, "protocol": protocol}]}))
    }

    pub(crate) fn mount(self, volume: &str, path: &str) -> Self {
        self.with(json!({"volumeMounts": [{"name": volume, "mountPath": path, "readOnly": null}]}))
    }

    pub(crate) fn mount_read_only(self, volume: &str, path: &str) -> Self {
        self.with(json!({"volumeMounts": [{"name": volume, "mountPath": path, "readOnly": true}]}))
    }

    pub(crate) fn liveness(self, probe: Probe) -> Self {
        self.with(json!({"livenessProbe": probe.0}))
    }

    pub(crate) fn readiness(self, probe: Probe) -> Self {
        self.with(json!({"readinessProbe": probe.0}))
    }

    /// Quantities must be spelled as the server stores them.
    pub(crate) fn requests(self, cpu: &str, memory: &str) -> Self {
        self.with(json!({"resources": {"requests": {"cpu": cpu, "memory": memory}}}))
    }

    pub(crate) fn limits(self, cpu: &str, memory: &str) -> Self {
        self.with(json!({"resources": {"limits": {"cpu": cpu, "memory": memory}}}))
    }

    /// The requests and the limits that the Cluster gives, if it does, replace the others.
    pub(crate) fn overridden_by(self, resources: Option<&ResourceRequirements>) -> Self {
        Self { resource_override: resources.cloned(), ..self }
    }

    pub(crate) fn security(self, context: Value) -> Self {
        self.with(json!({"securityContext": context}))
    }

    pub(crate) fn locked(self) -> Self {
        self.security(json!({"readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false}))
    }

    /// Drops all capabilities but these. The platform spells `all` in two ways, and another
    /// spelling would restart the Pods.
    pub(crate) fn capabilities(self, all: &str, kept: &str) -> Self {
        self.security(json!({"capabilities": {"drop": [all], "add": words(kept)}}))
    }
}

#[must_use]
pub(crate) struct Probe(Value);

impl Probe {
    /// Asks every 10 s from the start, waits for 1 s, and gives up after 3 failures.
    pub(crate) fn http(path: &str, port: impl Into<Value>) -> Self {
        Self(json!({
            "httpGet": {"path": path, "port": port.into(), "scheme": "HTTP"},
            "initialDelaySeconds": null,
            "periodSeconds": 10,
            "timeoutSeconds": 1,
            "failureThreshold": 3,
            "successThreshold": 1,
        }))
    }

    pub(crate) fn https(self) -> Self {
        self.with(json!({"httpGet": {"scheme": "HTTPS"}}))
    }

    pub(crate) fn host(self, host: &str) -> Self {
        self.with(json!({"httpGet": {"host": host}}))
    }

    pub(crate) fn delay(self, seconds: u32) -> Self {
        self.with(json!({"initialDelaySeconds": seconds}))
    }

    pub(crate) fn period(self, seconds: u32) -> Self {
        self.with(json!({"periodSeconds": seconds}))
    }

    pub(crate) fn timeout(self, seconds: u32) -> Self {
        self.with(json!({"timeoutSeconds": seconds}))
    }

    pub(crate) fn failures(self, count: u32) -> Self {
        self.with(json!({"failureThreshold": count}))
    }

    fn with(mut self, fields: Value) -> Self {
        merge(&mut self.0, fields);
        self
    }
}
