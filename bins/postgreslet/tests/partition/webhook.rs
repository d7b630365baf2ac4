//! The pod webhook.

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube_manager_testkit::{eventually, free_port};
use serde_json::{Value, json};

use crate::{
    objects::{at, send},
    world::scenario,
};

#[test]
fn one_field_of_a_pod_with_an_fs_group_is_patched() -> Result<()> {
    scenario(async |world| {
        let (directory, certificate) = (tempfile::tempdir()?, world.service.serving_certificate()?);
        std::fs::write(directory.path().join("tls.crt"), certificate.cert_pem())?;
        std::fs::write(directory.path().join("tls.key"), certificate.key_pem())?;
        let address = format!("127.0.0.1:{}", free_port()?);
        let _manager = world.start(&[
            ("ENABLE_FSGROUP_CHANGE_POLICY_WEBHOOK", ""),
            ("WEBHOOK_ADDR", &address),
            ("WEBHOOK_CERT_DIR", &directory.path().to_string_lossy()),
        ])?;
        let mut config = kube::Config::new(format!("https://{address}").parse()?);
        config.root_cert = world.service.config().root_cert;
        config.root_cert_file = world.service.config().root_cert_file;
        let client = kube::Client::try_from(config)?;
        let review = async |spec: Value| {
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "a"}, "spec": spec, "novel": 1});
            let request = json!({
                "uid": "1", "operation": "CREATE", "userInfo": {}, "object": pod,
                "kind": {"group": "", "version": "v1", "kind": "Pod"},
                "resource": {"group": "", "version": "v1", "resource": "pods"},
            });
            let body = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
            let response = eventually("the webhook", async || {
                send(&client, "POST", "/mutate-v1-pod", &body).await
            });
            anyhow::Ok(response.await?["response"].take())
        };

        let path = "/spec/securityContext/fsGroupChangePolicy";
        let patch = |op| json!([{"op": op, "path": path, "value": "OnRootMismatch"}]);
        for (context, expected) in [
            (json!({"fsGroup": 0, "novel": 1}), patch("add")),
            (json!({"fsGroup": 103, "fsGroupChangePolicy": "Always"}), patch("replace")),
            (json!({"fsGroup": 103, "fsGroupChangePolicy": "OnRootMismatch"}), Value::Null),
            (json!({"runAsUser": 1}), Value::Null),
            (Value::Null, Value::Null),
        ] {
            let response = review(json!({"securityContext": context, "novel": [1]})).await?;
            let patch = response["patch"].as_str().map(|text| STANDARD.decode(text).unwrap());
            let patch = patch.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).unwrap());
            assert_eq!((&response["allowed"], patch), (&json!(true), expected));
        }
        let refused = review(json!({"securityContext": {"fsGroup": "wheel"}})).await?;
        assert_eq!((&refused["allowed"], &refused["status"]["code"]), (&json!(false), &json!(400)));

        let hook = json!({"webhooks": [{
            "name": "fsgroup.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://{address}/mutate-v1-pod"), "caBundle": STANDARD.encode(certificate.ca_pem())},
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
