//! The administrator's verbs, on JSON.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::Request;
use kube_manager_testkit::{ControlPlane, eventually};
use serde_json::{Value, json};

pub(crate) const FIREWALL: &str = "ClusterwideNetworkPolicy";

/// An object's place. A cluster-scoped one has no namespace, and a collection no name.
#[derive(Clone)]
pub(crate) struct At {
    plane: ControlPlane,
    kind: &'static str,
    namespace: String,
    name: String,
}

pub(crate) fn at(plane: &ControlPlane, kind: &'static str, namespace: &str, name: &str) -> At {
    At { plane: plane.clone(), kind, namespace: namespace.into(), name: name.into() }
}

/// Sends JSON to any server. A 404 gives null.
pub(crate) async fn send(
    client: &kube::Client,
    method: &str,
    path: &str,
    body: &Value,
) -> Result<Value> {
    let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
    let request = Request::builder().method(method).uri(path).header("content-type", media);
    match client.request(request.body(body)?).await {
        Err(kube::Error::Api(status)) if status.code == 404 && method == "GET" => Ok(Value::Null),
        answer => answer.with_context(|| format!("{method} {path}")),
    }
}

impl At {
    fn api_version(&self) -> &'static str {
        match self.kind {
            "Postgres" => "database.fits.cloud/v1",
            "postgresql" => "acid.zalan.do/v1",
            FIREWALL => "metal-stack.io/v1",
            "ServiceMonitor" => "monitoring.coreos.com/v1",
            "Certificate" => "cert-manager.io/v1",
            "Deployment" | "StatefulSet" => "apps/v1",
            "Job" => "batch/v1",
            "Lease" => "coordination.k8s.io/v1",
            "NetworkPolicy" => "networking.k8s.io/v1",
            kind if kind.contains("Role") => "rbac.authorization.k8s.io/v1",
            kind if kind.contains("Admission") || kind.contains("Webhook") => {
                "admissionregistration.k8s.io/v1"
            }
            _ => "v1",
        }
    }

    async fn send(&self, method: &str, rest: &str, body: &Value) -> Result<Value> {
        let plural =
            format!("{}s", self.kind.to_lowercase()).replace("ys", "ies").replace("ress", "res");
        let root = if self.api_version() == "v1" { "api" } else { "apis" };
        let scope = match self.namespace.as_str() {
            "" => String::new(),
            namespace => format!("/namespaces/{namespace}"),
        };
        let path = format!("/{root}/{}{scope}/{plural}{rest}", self.api_version());
        send(&self.plane.client(), method, &path, body).await
    }

    /// It is written under the Go program's field manager.
    pub(crate) async fn create(&self, mut body: Value) -> Result<Value> {
        body["metadata"]["name"] = self.name.as_str().into();
        (body["apiVersion"], body["kind"]) = (self.api_version().into(), self.kind.into());
        self.send("POST", "?fieldManager=manager", &body).await
    }

    /// Null for an object that does not exist.
    pub(crate) async fn read(&self) -> Result<Value> {
        self.send("GET", &format!("/{}", self.name), &Value::Null).await
    }

    pub(crate) async fn list(&self, selector: &str) -> Result<Vec<Value>> {
        let list = self.send("GET", &format!("?labelSelector={selector}"), &Value::Null).await?;
        list["items"].as_array().cloned().context("no list")
    }

    pub(crate) async fn patch(&self, patch: Value) -> Result<Value> {
        self.send("PATCH", &format!("/{}", self.name), &patch).await
    }

    pub(crate) async fn set_status(&self, status: Value) -> Result<Value> {
        self.send("PATCH", &format!("/{}/status", self.name), &json!({"status": status})).await
    }

    pub(crate) async fn delete(&self) -> Result<()> {
        let options = json!({"propagationPolicy": "Background"});
        self.send("DELETE", &format!("/{}", self.name), &options).await.map(drop)
    }

    pub(crate) async fn until(&self, accept: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(&format!("{} {}/{}", self.kind, self.namespace, self.name), async || {
            let object = self.read().await?;
            ensure!(accept(&object), "last seen as {object}");
            Ok(object)
        })
        .await
    }

    pub(crate) async fn appears(&self) -> Result<Value> {
        self.until(Value::is_object).await
    }

    pub(crate) async fn goes(&self) -> Result<()> {
        self.until(Value::is_null).await.map(drop)
    }

    /// Waits until the object exists and has `expected`, or for null nothing, at a JSON pointer.
    pub(crate) async fn shows(&self, pointer: &str, expected: impl Into<Value>) -> Result<Value> {
        let expected = expected.into();
        let shown =
            |it: &Value| it.is_object() && *it.pointer(pointer).unwrap_or(&Value::Null) == expected;
        self.until(shown).await.with_context(|| format!("{pointer} should be {expected}"))
    }

    pub(crate) async fn assert_absent(&self) -> Result<()> {
        let object = self.read().await?;
        ensure!(object.is_null(), "{} {} should not exist: {object}", self.kind, self.name);
        Ok(())
    }
}

/// A Secret's data as text.
pub(crate) fn texts(secret: &Value) -> Value {
    let text = |value: &Value| String::from_utf8(STANDARD.decode(value.as_str().unwrap()).unwrap());
    let data = secret["data"].as_object().into_iter().flatten();
    data.map(|(key, value)| (key, text(value).unwrap())).collect()
}

pub(crate) fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub(crate) fn label(name: &str) -> String {
    format!("postgres.database.fits.cloud/{name}")
}
