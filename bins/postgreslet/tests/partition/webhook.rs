//! The pod webhook.

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube_manager_testkit::{eventually, free_port};
use serde_json::{Value, json};

use crate::{
    objects::{at, send},
    world::{Running, World, scenario},
};

/// The manager with its webhook, and a client for that.
pub(crate) struct Reviewer {
    client: kube::Client,
    address: String,
    authority: String,
    _running: (Running, tempfile::TempDir),
}

impl Reviewer {
    pub(crate) fn start(world: &World, settings: &[(&str, &str)]) -> Result<Self> {
        let (directory, certificate) = (tempfile::tempdir()?, world.service.serving_certificate()?);
        std::fs::write(directory.path().join("tls.crt"), certificate.cert_pem())?;
        std::fs::write(directory.path().join("tls.key"), certificate.key_pem())?;
        let (address, path) =
            (format!("127.0.0.1:{}", free_port()?), directory.path().to_string_lossy());
        let listener = [("WEBHOOK_ADDR", &*address), ("WEBHOOK_CERT_DIR", &path)];
        let manager = world.start(&[settings, &listener].concat())?;
        let mut config = kube::Config::new(format!("https://{address}").parse()?);
        config.root_cert = world.service.config().root_cert;
        config.root_cert_file = world.service.config().root_cert_file;
        let authority = STANDARD.encode(certificate.ca_pem());
        Ok(Self { client: config.try_into()?, address, authority, _running: (manager, directory) })
    }

    async fn review(&self, pod: &Value) -> Result<Value> {
        let request = json!({
            "uid": "1", "operation": "CREATE", "userInfo": {}, "object": pod,
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
        });
        let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let response = eventually("the webhook", async || {
            send(&self.client, "POST", "/mutate-v1-pod", &body).await
        });
        Ok(response.await?["response"].take())
    }

    /// The patch with which a pod is allowed.
    pub(crate) async fn patch(&self, pod: &Value) -> Result<Value> {
        let response = self.review(pod).await?;
        ensure!(response["allowed"] == true, "{response}");
        let Some(patch) = response["patch"].as_str() else { return Ok(json!([])) };
        Ok(serde_json::from_slice(&STANDARD.decode(patch)?)?)
    }
}

#[test]
fn one_field_of_a_pod_with_an_fs_group_is_patched() -> Result<()> {
    scenario(async |world| {
        let reviewer = Reviewer::start(world, &[("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", "")])?;
        let Reviewer { address, authority, .. } = &reviewer;
        let pod = |spec: Value| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "a"}, "spec": spec, "novel": 1});

        let path = "/spec/securityContext/fsGroupChangePolicy";
        let patch = |op| json!([{"op": op, "path": path, "value": "OnRootMismatch"}]);
        for (context, expected) in [
            (json!({"fsGroup": 0, "novel": 1}), patch("add")),
            (json!({"fsGroup": 103, "fsGroupChangePolicy": "Always"}), patch("replace")),
            (json!({"fsGroup": 103, "fsGroupChangePolicy": "OnRootMismatch"}), json!([])),
            (json!({"runAsUser": 1}), json!([])),
            (Value::Null, json!([])),
        ] {
            let pod = pod(json!({"securityContext": context, "novel": [1]}));
            assert_eq!(reviewer.patch(&pod).await?, expected);
        }
        let refused =
            reviewer.review(&pod(json!({"securityContext": {"fsGroup": "wheel"}}))).await?;
        assert_eq!((&refused["allowed"], &refused["status"]["code"]), (&json!(false), &json!(400)));

        let hook = json!({"webhooks": [{
            "name": "fsgroup.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://{address}/mutate-v1-pod"), "caBundle": authority},
            "objectSelector": {"matchLabels": {"hooked": world.id}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        }]});
        at(&world.service, "MutatingWebhookConfiguration", "", &world.id).create(hook).await?;
        let spec = json!({"securityContext": {"fsGroup": 103}, "containers": [{"name": "a", "image": "a"}]});
        let pod = world.home("Pod", &world.id);
        eventually("the API server to call it", async || {
            let created = pod
                .create(json!({"metadata": {"labels": {"hooked": world.id}}, "spec": spec}))
                .await?;
            pod.delete().await?;
            ensure!(created.pointer(path) == Some(&json!("OnRootMismatch")), "{created}");
            Ok(())
        })
        .await
    })
}
