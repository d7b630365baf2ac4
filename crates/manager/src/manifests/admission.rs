//! How an API server reaches a manager's webhooks.

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube_manager_cluster::Kind;
use serde_json::{Value, json};

use super::{Workload, object};
use crate::{Manager, Webhook};

/// The Service in front of the webhooks.
#[derive(Clone, Debug)]
pub struct WebhookService {
    pub namespace: String,
    pub name: String,
    /// The name of cert-manager's Certificate, unless the manager keeps its own.
    pub certificate: Option<String>,
}

impl WebhookService {
    /// The Service, for the container's port of this name.
    pub fn object(&self, workload: &Workload, port: &str) -> Value {
        workload.service(&self.name, &[("webhook", 443, port)])
    }

    /// What has cert-manager fill a Secret with a self-signed certificate.
    pub fn issued_by(&self, issuer: &str, secret: &str) -> Vec<Value> {
        let Self { namespace, name, certificate: Some(certificate) } = self else {
            return Vec::new();
        };
        let host = format!("{name}.{namespace}.svc");
        let spec = json!({"secretName": secret, "dnsNames": [host], "issuerRef": {"name": issuer}});
        [("Issuer", issuer, json!({"selfSigned": {}})), ("Certificate", certificate, spec)]
            .map(|(kind, name, spec)| {
                object("cert-manager.io/v1", kind, namespace, name, json!({"spec": spec}))
            })
            .into()
    }

    /// The configurations of the manager's admission webhooks. `describe` gets each one's path,
    /// its kind and whether it mutates, and gives its `name` and any other fields.
    pub fn configurations(
        &self,
        name: &str,
        manager: &Manager,
        describe: impl Fn(&str, &Kind, bool) -> Value,
    ) -> Result<Vec<Value>> {
        let served = manager.webhooks.iter().flat_map(|server| &server.hooks);
        let subjects = served.map(Webhook::subject).collect::<Result<Vec<_>>>()?;
        let of = |mutates: bool| {
            let hooks = subjects.iter().flatten().filter(|it| it.1.mutates == mutates);
            let hooks = Vec::from_iter(hooks.map(|(path, it)| {
                let resource = [it.kind.plural()].into_iter().chain(it.subresource.as_deref());
                let mut hook = json!({
                    "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
                    "clientConfig": self.client(path),
                    "rules": [{
                        "apiGroups": [it.kind.group()], "apiVersions": [it.kind.api_version().rsplit('/').next()],
                        "resources": [Vec::from_iter(resource).join("/")], "operations": it.operations,
                    }],
                });
                json_patch::merge(&mut hook, &describe(path, &it.kind, mutates));
                hook
            }));
            let (kind, hooks) = (configuration(mutates), Some(hooks).filter(|it| !it.is_empty())?);
            let mut object =
                object(&kind.api_version(), kind.name(), "", name, json!({"webhooks": hooks}));
            self.ask_for_injection(&mut object);
            Some(object)
        };
        Ok([true, false].into_iter().filter_map(of).collect())
    }

    /// Has a CRD's conversions sent here.
    pub fn convert(&self, crd: &mut Value) {
        let webhook =
            json!({"conversionReviewVersions": ["v1"], "clientConfig": self.client("/convert")});
        crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        self.ask_for_injection(crd);
    }

    fn client(&self, path: &str) -> Value {
        json!({"service": {"namespace": self.namespace, "name": self.name, "path": path}})
    }

    fn ask_for_injection(&self, object: &mut Value) {
        if let Some(certificate) = &self.certificate {
            let from = format!("{}/{certificate}", self.namespace);
            object["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] = from.into();
        }
    }
}

pub(crate) fn configuration(mutates: bool) -> Kind {
    match mutates {
        true => Kind::of::<MutatingWebhookConfiguration>(),
        false => Kind::of::<ValidatingWebhookConfiguration>(),
    }
}
