//! Places of objects, on which the test kit's verbs work.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures::FutureExt;
use http::Request;
use kube::{
    Api, Resource,
    api::{DeleteParams, DynamicObject, ListParams, PostParams},
};
use kube_manager_testkit::{ControlPlane, Objects};
use serde_json::{Value, json};

use crate::kinds::with_kind;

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

/// Sends JSON to Patroni or to the webhook. A 404 gives null.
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
        response => response.with_context(|| format!("{method} {path}")),
    }
}

impl At {
    fn api(&self) -> Api<DynamicObject> {
        with_kind!(self.kind, self.plane.api::<K>(&self.namespace))
    }

    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// Unlike the test kit's, it writes under the Go program's field manager.
    pub(crate) async fn create(&self, mut body: Value) -> Result<Value> {
        body["apiVersion"] = with_kind!(self.kind, K::api_version(&())).into();
        (body["kind"], body["metadata"]["name"]) = (self.kind.into(), self.name.as_str().into());
        let params = PostParams { field_manager: Some("manager".into()), ..Default::default() };
        Ok(json!(self.api().create(&params, &serde_json::from_value(body)?).await?))
    }

    /// Null for an object that does not exist.
    pub(crate) async fn read(&self) -> Result<Value> {
        let key = &self.key();
        with_kind!(self.kind, self.plane.read::<K>(key).boxed_local()).await
    }

    pub(crate) async fn list(&self, selector: &str) -> Result<Vec<Value>> {
        let list = self.api().list(&ListParams::default().labels(selector)).await?;
        Ok(list.iter().map(|object| json!(object)).collect())
    }

    pub(crate) async fn patch(&self, patch: Value) -> Result<()> {
        let key = &self.key();
        with_kind!(self.kind, self.plane.patch::<K>(key, patch).boxed_local()).await
    }

    pub(crate) async fn set_status(&self, status: Value) -> Result<()> {
        let key = &self.key();
        with_kind!(self.kind, self.plane.set_status::<K>(key, status).boxed_local()).await
    }

    /// In the background, since by default a Job would wait for a garbage collector.
    pub(crate) async fn delete(&self) -> Result<()> {
        Ok(self.api().delete(&self.name, &DeleteParams::background()).await.map(drop)?)
    }

    pub(crate) async fn until(&self, accept: impl Fn(&Value) -> bool) -> Result<Value> {
        self.until_dyn(&accept).await
    }

    /// Compiled once, where `until` is for each closure.
    async fn until_dyn(&self, accept: &dyn Fn(&Value) -> bool) -> Result<Value> {
        let key = &self.key();
        with_kind!(self.kind, self.plane.until::<K>(key, accept).boxed_local()).await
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
