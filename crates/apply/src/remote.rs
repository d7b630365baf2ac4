//! Requests about one object, past the cache and with the server's whole answer.

use std::fmt;

use bytes::Bytes;
use http::{Method, Request, header};
use kube_manager_cluster::{Cluster, ErrorKind, Kind, internal};
use serde_json::{Value, json};

use crate::{Error, Id};

const JSON: &str = "application/json";

pub(crate) type Answer<T> = Result<T, Refusal>;

/// A failed request.
pub(crate) struct Refusal {
    /// Free of a Secret's values.
    text: String,
    kind: Option<ErrorKind>,
    /// The server's Status, which may quote a Secret: for deciding, never for showing.
    pub(crate) status: Value,
}

impl Refusal {
    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.kind == Some(kind)
    }

    pub(crate) fn message(&self) -> &str {
        self.status["message"].as_str().unwrap_or_default()
    }

    pub(crate) fn during(self, verb: &str, id: &Id) -> Error {
        Error::new(format!("cannot {verb} {id}: {self}")).transient(self.is(ErrorKind::Unavailable))
    }

    fn other(text: impl fmt::Display) -> Self {
        Self { text: text.to_string(), kind: None, status: Value::Null }
    }
}

impl From<kube_manager_cluster::Error> for Refusal {
    fn from(error: kube_manager_cluster::Error) -> Self {
        Self { kind: Some(error.kind()), ..Self::other(error) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Where the server keeps one object.
pub(crate) struct Remote<'a> {
    cluster: &'a Cluster,
    kind: Kind,
    path: String,
}

impl<'a> Remote<'a> {
    pub(crate) async fn locate(cluster: &'a Cluster, id: &Id, version: &str) -> Answer<Self> {
        let kind = cluster.discover(&id.api_version(version), id.kind()).await?;
        let path = internal::object_path(cluster, &kind, id.key())?;
        Ok(Self { cluster, kind, path })
    }

    /// An object that was applied as `version`, in any version that is still served.
    pub(crate) async fn find(
        cluster: &'a Cluster,
        id: &Id,
        version: &str,
    ) -> Answer<Option<(Self, Value)>> {
        let read = async |version: &str| {
            let remote = Self::locate(cluster, id, version).await?;
            Ok(remote.get().await?.map(|live| (remote, live)))
        };
        let is_unserved = |answer: &Answer<_>| {
            answer.as_ref().is_err_and(|refusal| refusal.is(ErrorKind::MissingKind))
        };
        let answer = read(version).await;
        if !is_unserved(&answer) {
            return answer;
        }
        for other in served_versions(cluster, id.group()).await? {
            let answer = read(&other).await;
            if !is_unserved(&answer) {
                return answer;
            }
        }
        Ok(None)
    }

    pub(crate) fn is_namespaced(&self) -> bool {
        self.kind.is_namespaced()
    }

    pub(crate) async fn get(&self) -> Answer<Option<Value>> {
        match self.send(Method::GET, self.path.clone(), JSON, None).await {
            Err(refusal) if refusal.is(ErrorKind::NotFound) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub(crate) async fn apply(&self, object: &Value, dry_run: bool) -> Answer<Value> {
        let url =
            self.url(&self.path, if dry_run { "&force=true&dryRun=All" } else { "&force=true" });
        self.send(Method::PATCH, url, "application/apply-patch+yaml", Some(object)).await
    }

    pub(crate) async fn merge(&self, patch: &Value) -> Answer<Value> {
        let url = self.url(&self.path, "");
        self.send(Method::PATCH, url, "application/merge-patch+json", Some(patch)).await
    }

    pub(crate) async fn dry_run_create(&self, object: &Value) -> Answer<Value> {
        let collection = self.path.rsplit_once('/').map_or("", |(collection, _)| collection);
        self.send(Method::POST, self.url(collection, "&dryRun=All"), JSON, Some(object)).await
    }

    /// Deletes the object with this uid. It is no error if that one is gone.
    pub(crate) async fn delete(&self, uid: &Value) -> Answer<()> {
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Background",
            "preconditions": {"uid": uid},
        });
        match self.send(Method::DELETE, self.path.clone(), JSON, Some(&options)).await {
            Err(refusal) if refusal.is(ErrorKind::NotFound) => Ok(()),
            answer => answer.map(drop),
        }
    }

    fn url(&self, path: &str, options: &str) -> String {
        format!("{path}?fieldManager={}{options}", internal::field_manager(self.cluster).1)
    }

    async fn send(
        &self,
        method: Method,
        url: String,
        content_type: &str,
        body: Option<&Value>,
    ) -> Answer<Value> {
        let request = Request::builder().method(method).uri(url);
        let request = request.header(header::CONTENT_TYPE, content_type);
        exchange(self.cluster, &self.kind, request, body).await
    }
}

async fn served_versions(cluster: &Cluster, group: &str) -> Answer<Vec<String>> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
    if !group.starts_with(char::is_alphanumeric) || !group.chars().all(is_name) {
        return Ok(Vec::new());
    }
    let request = Request::get(format!("/apis/{group}"));
    match exchange(cluster, &Kind::new("v1", "APIGroup", ""), request, None).await {
        Err(refusal) if refusal.is(ErrorKind::MissingKind) => Ok(Vec::new()),
        answer => Ok((answer?["versions"].as_array().into_iter().flatten())
            .filter_map(|version| Some(version["version"].as_str()?.to_owned()))
            .collect()),
    }
}

async fn exchange(
    cluster: &Cluster,
    kind: &Kind,
    request: http::request::Builder,
    body: Option<&Value>,
) -> Answer<Value> {
    let body = body.map(serde_json::to_vec).transpose().map_err(Refusal::other)?;
    let request = request.header(header::ACCEPT, JSON).body(Bytes::from(body.unwrap_or_default()));
    let (code, answer) = internal::exchange(cluster, request.map_err(Refusal::other)?).await?;
    let parsed = serde_json::from_slice(&answer);
    if (200..300).contains(&code) {
        return parsed.map_err(|error| Refusal::other(format!("the answer is no JSON: {error}")));
    }
    let status = parsed.unwrap_or_default();
    Err(Refusal { status, ..internal::refusal(kind, code, &answer).into() })
}
