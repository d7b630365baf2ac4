//! Untyped requests for the kit's own use.

use http::{Method, Request, header::CONTENT_TYPE};
use kube::{Client, Error};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub(crate) struct Rest(pub(crate) Client);

impl Rest {
    pub(crate) async fn get(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::GET, path, "application/json", None).await
    }

    pub(crate) async fn create(&self, path: &str, object: &Value) -> kube::Result<Value> {
        self.send(Method::POST, path, "application/json", Some(object)).await
    }

    pub(crate) async fn apply(&self, path: &str, object: &Value) -> kube::Result<Value> {
        let path =
            format!("{path}?fieldManager=kube-manager-testkit&force=true&fieldValidation=Strict");
        let send = || self.send(Method::PATCH, &path, "application/apply-patch+yaml", Some(object));
        let mut outcome = send().await;
        // Two tests may race to create the same object.
        for _ in 0..5 {
            if code(&outcome) == Some(409) {
                outcome = send().await;
            }
        }
        outcome
    }

    pub(crate) async fn replace(&self, path: &str, object: &Value) -> kube::Result<Value> {
        self.send(Method::PUT, path, "application/json", Some(object)).await
    }

    pub(crate) async fn merge(&self, path: &str, patch: &Value) -> kube::Result<Value> {
        self.send(Method::PATCH, path, "application/merge-patch+json", Some(patch)).await
    }

    pub(crate) async fn delete(&self, path: &str) -> kube::Result<Value> {
        self.send(Method::DELETE, path, "application/json", None).await
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> kube::Result<Value> {
        let body = body.map(|body| body.to_string().into_bytes()).unwrap_or_default();
        let request =
            Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type);
        self.0.request(request.body(body).map_err(Error::HttpError)?).await
    }
}

/// The HTTP status of a request that the server turned down.
pub(crate) fn code<T>(outcome: &kube::Result<T>) -> Option<u16> {
    match outcome {
        Err(Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

/// The server's own words, without the debug dump that kube appends to them.
pub(crate) fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Api(status) => anyhow::anyhow!("{} ({})", status.message, status.code),
        other => other.into(),
    }
}

/// Escapes a name for use as one segment of a path.
pub(crate) fn segment(name: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(name, ESCAPED).to_string()
}

/// The elements of a JSON array; none for any other value.
pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
