use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use serde_json::{Value, json};

use super::{CLUSTER, words};
use crate::components::{Input, Inputs, Object, Options};

/// An admission webhook. It fails closed, and sees creations and updates.
#[must_use]
pub(crate) struct Webhook {
    fields: Value,
    ca: Option<Input<String>>,
}

impl Webhook {
    /// One that a Service of the control plane serves. `rest` is the URL's port and path.
    pub(crate) fn on_seed(name: &str, options: &Options, service: &str, rest: &str) -> Self {
        let url = format!("https://{}.{rest}", options.seed_service(service));
        Self::new(name, json!({"url": url}))
    }

    /// One that a Service of the user cluster serves.
    pub(crate) fn in_cluster(name: &str, namespace: &str, service: &str, path: &str) -> Self {
        let service = json!({"namespace": namespace, "name": service, "path": path, "port": 443});
        Self::new(name, json!({"service": service}))
    }

    fn new(name: &str, client: Value) -> Self {
        let fields = json!({
            "name": name,
            "clientConfig": client,
            "admissionReviewVersions": ["v1", "v1beta1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "matchPolicy": "Exact",
            "timeoutSeconds": 10,
            "namespaceSelector": {},
            "objectSelector": {},
            "matchConditions": [],
        });
        Self { fields, ca: None }
    }

    /// Its server has a certificate from the cluster's authority.
    pub(crate) fn trusted(self, inputs: &Inputs) -> Self {
        Self { ca: Some(inputs.cluster_ca()), ..self }
    }

    pub(crate) fn on(self, group: &str, versions: &str, resources: &str) -> Self {
        let rule = json!({
            "apiGroups": [group],
            "apiVersions": words(versions),
            "resources": words(resources),
            "operations": ["CREATE", "UPDATE"],
            "scope": "*",
        });
        self.set("rules", [rule])
    }

    /// Changes the operations and the scope of what [`on`](Self::on) has chosen.
    pub(crate) fn at(mut self, operations: &str, scope: &str) -> Self {
        for rule in self.fields["rules"].as_array_mut().into_iter().flatten() {
            (rule["operations"], rule["scope"]) = (words(operations).into(), scope.into());
        }
        self
    }

    pub(crate) fn timeout(self, seconds: i32) -> Self {
        self.set("timeoutSeconds", seconds)
    }

    /// It also sees requests for other versions of its resources.
    pub(crate) fn equivalent(self) -> Self {
        self.set("matchPolicy", "Equivalent")
    }

    pub(crate) fn set(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.fields[field] = value.into();
        self
    }

    fn add_to(mut self, configuration: Object) -> Object {
        configuration.given(self.ca.transpose(), |configuration, ca| {
            if let Some(ca) = ca {
                self.fields["clientConfig"]["caBundle"] = STANDARD.encode(ca).into();
            }
            configuration.with(json!({"webhooks": [self.fields]}))
        })
    }
}

pub(crate) fn validating(name: &str, webhooks: impl IntoIterator<Item = Webhook>) -> Object {
    let empty = Object::new::<ValidatingWebhookConfiguration>(CLUSTER, name);
    webhooks.into_iter().fold(empty, |configuration, webhook| webhook.add_to(configuration))
}

pub(crate) fn mutating(name: &str, webhooks: impl IntoIterator<Item = Webhook>) -> Object {
    let empty = Object::new::<MutatingWebhookConfiguration>(CLUSTER, name);
    webhooks.into_iter().fold(empty, |configuration, mut webhook| {
        if webhook.fields["reinvocationPolicy"].is_null() {
            webhook = webhook.set("reinvocationPolicy", "Never");
        }
        webhook.add_to(configuration)
    })
}
