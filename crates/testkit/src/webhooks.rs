//! Sending a control plane's webhook calls to loopback.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::rest::explain;
use crate::wait::retry;
use crate::{ControlPlane, rbac, yaml};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
pub(crate) const KINDS: [&str; 2] =
    ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

impl ControlPlane {
    /// Applies the manifests that you ship, with every webhook sent to `127.0.0.1:port` at its
    /// Service's path: those of admission, and a CRD's for conversion.
    ///
    /// Gives a directory with the `tls.crt` and `tls.key` to serve there, which lasts as long as
    /// the plane. When this returns, the API server calls the admission webhooks. They apply to
    /// every test on the plane, so use one of the test's [own](Self::start).
    pub async fn install_webhooks(&self, yaml: &str, port: u16) -> Result<PathBuf> {
        let certificate = self.serving_certificate()?;
        let authority = STANDARD.encode(certificate.ca_pem());
        let (mut manifests, mut found) = (yaml::parse(yaml)?, false);
        for client in manifests.iter_mut().flat_map(|manifest| clients(&mut manifest.object)) {
            let path = client["service"]["path"].as_str().unwrap_or_default();
            let url = format!("https://127.0.0.1:{port}{path}");
            (*client, found) = (json!({"url": url, "caBundle": authority}), true);
        }
        ensure!(found, "the YAML holds no webhook whose clientConfig names a Service");
        self.apply("default", manifests).await?;
        for kind in KINDS {
            self.sync_admission(kind, port).await?;
        }

        let directory = self.inner.dir.join(&self.unique("serving"));
        let written = fs::create_dir(&directory)
            .and_then(|()| fs::write(directory.join("tls.crt"), certificate.cert_pem()))
            .and_then(|()| fs::write(directory.join("tls.key"), certificate.key_pem()));
        written.with_context(|| format!("cannot write to {}", directory.display()))?;
        Ok(directory)
    }

    /// Waits until admission has seen every earlier configuration of this kind.
    ///
    /// It watches them in order. So once a new one refuses a dry run, all earlier ones are in
    /// force. Its condition cannot be evaluated, which refuses the request without any call.
    pub(crate) async fn sync_admission(&self, kind: &str, port: u16) -> Result<()> {
        let (rest, name) = (self.rest(), self.unique("testkit-barrier"));
        let marked = json!({"testkit": name});
        let barrier = json!({"metadata": {"name": name}, "webhooks": [{
            "name": "barrier.testkit.invalid",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": format!("https://127.0.0.1:{port}")},
            "rules": [{
                "apiGroups": [""], "apiVersions": ["v1"],
                "resources": ["podtemplates"], "operations": ["CREATE"],
            }],
            "objectSelector": {"matchLabels": marked},
            "matchConditions": [{"name": "fails", "expression": "object.barrier == 1"}],
        }]});
        let barriers = format!("/apis/{ADMISSION}/{}s", kind.to_lowercase());
        rest.create(&barriers, &barrier).await.map_err(explain)?;

        let path = format!("/api/v1/namespaces/{}/podtemplates?dryRun=All", rbac::HOME);
        let probe = json!({
            "metadata": {"name": name, "labels": marked},
            "template": {"spec": {"containers": [{"name": "none", "image": "none"}]}},
        });
        retry(self.timeout, "webhooks to take effect", || async {
            let Err(error) = rest.create(&path, &probe).await.map_err(explain) else {
                bail!("a new {kind} still refuses nothing");
            };
            // A webhook for every kind may refuse first, and then is in force itself.
            let text = format!("{error:#}");
            ensure!(text.contains("object.barrier") || text.contains("webhook \""), error);
            Ok(())
        })
        .await?;
        rest.delete(&format!("{barriers}/{name}")).await.map_err(explain)?;
        Ok(())
    }
}

/// The object's `clientConfig`s that name a Service.
pub(crate) fn clients(object: &mut Value) -> Vec<&mut Value> {
    let hooks = match object["kind"].as_str() {
        Some(kind) if KINDS.contains(&kind) => {
            object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten().collect()
        }
        Some("CustomResourceDefinition") => {
            Vec::from_iter(object.pointer_mut("/spec/conversion/webhook"))
        }
        _ => Vec::new(),
    };
    let clients = hooks.into_iter().filter_map(|hook| hook.get_mut("clientConfig"));
    clients.filter(|client| client["service"].is_object()).collect()
}
