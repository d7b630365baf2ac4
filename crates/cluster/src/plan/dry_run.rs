//! The one way from a plan to the API server. It sends no write but as a dry run.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use serde_json::{Value, json};

use super::{address::Id, shadow::Shadow};
use crate::{
    Error, Result,
    cache::unreadable,
    transport::{Body, JSON, Transport, request},
};

pub(super) struct Server<'a> {
    pub(super) transport: &'a Transport,
    pub(super) shadow: &'static Shadow,
    /// Those of the request that is being planned.
    pub(super) headers: HeaderMap,
}

pub(super) type Answer<T = Value> = Result<T, Failure>;

pub(super) enum Failure {
    /// A response that is no success, with its body.
    Refused(StatusCode, Bytes),
    Unanswered(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Unanswered(error)
    }
}

impl Failure {
    /// As the server would refuse.
    pub(super) fn new(code: StatusCode, reason: &str, id: &Id, cause: &str) -> Self {
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure",
            "code": code.as_u16(), "reason": reason,
            "message": format!("{} {:?} {cause}", id.resource.plural, id.name),
            "details": {"name": id.name, "kind": id.resource.plural},
        });
        Self::Refused(code, status.to_string().into())
    }

    pub(super) fn not_found(id: &Id) -> Self {
        Self::new(StatusCode::NOT_FOUND, "NotFound", id, "not found")
    }

    pub(super) fn code(&self) -> u16 {
        match self {
            Self::Refused(code, _) => code.as_u16(),
            Self::Unanswered(_) => 0,
        }
    }

    pub(super) fn error(&self, sensitive: bool) -> Error {
        match self {
            Self::Refused(code, body) => Error::from_response(code.as_u16(), body, sensitive),
            Self::Unanswered(error) => error.clone(),
        }
    }

    pub(super) fn into_response(self) -> Result<Response<Body>> {
        match self {
            Self::Refused(code, body) => Ok(reply(code, body)),
            Self::Unanswered(error) => Err(error),
        }
    }
}

impl Server<'_> {
    /// `None` if the server has no such object, or no such kind.
    pub(super) async fn get(&self, id: &Id) -> Answer<Option<Value>> {
        match self.call(Method::GET, id.path(), JSON, Bytes::new()).await {
            Err(failure) if failure.code() == 404 => Ok(None),
            Err(failure) => Err(failure),
            Ok(object) => {
                self.shadow.state().saw(&id.resource, &object);
                Ok(Some(object))
            }
        }
    }

    /// What a write would give. `query` must not have `dryRun`.
    pub(super) async fn dry_run(
        &self,
        method: Method,
        (path, query): (&str, &str),
        content_type: &str,
        body: &Value,
    ) -> Answer {
        let mut body = body.clone();
        // A deletion that has a body takes its options from there alone.
        if method == Method::DELETE {
            body = json!({"dryRun": ["All"], "propagationPolicy": body["propagationPolicy"]});
        }
        let text = crate::write::as_yaml(&body).into();
        self.call(method, format!("{path}?dryRun=All&{query}"), content_type, text).await
    }

    async fn call(&self, method: Method, url: String, content_type: &str, body: Bytes) -> Answer {
        let mut request = request(method, &url, JSON)?;
        let content_type = HeaderValue::try_from(content_type).map_err(Error::config)?;
        let kept = self.headers.iter().filter(|it| it.0.as_str().starts_with("impersonate-"));
        kept.for_each(|(name, value)| _ = request.headers_mut().append(name, value.clone()));
        request.headers_mut().insert(header::CONTENT_TYPE, content_type);
        *request.body_mut() = body;
        let (head, body) = self.transport.send_on(request, None).await?.into_parts();
        let body = self.transport.collect(body).await?;
        match head.status.is_success() {
            true => Ok(parse(&body)?),
            false => Err(Failure::Refused(head.status, body)),
        }
    }

    /// An object in the form that the request accepts.
    pub(super) fn shaped(headers: &HeaderMap, object: &Value) -> Value {
        let accept = headers.get(header::ACCEPT).and_then(|it| it.to_str().ok());
        match accept.is_some_and(|it| it.contains("as=PartialObjectMetadata")) {
            false => object.clone(),
            true => json!({
                "apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata",
                "metadata": object["metadata"],
            }),
        }
    }
}

/// An object with metadata, so that indexing it cannot panic.
pub(super) fn parse(json: &[u8]) -> Result<Value> {
    let mut object: serde_json::Map<_, _> = serde_json::from_slice(json).map_err(unreadable)?;
    match object.entry("metadata").or_insert(json!({})).is_object() {
        true => Ok(object.into()),
        false => Err(Error::config("an object's metadata is no map")),
    }
}

pub(super) fn reply(code: StatusCode, json: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(Body::Planned(stream::iter([Ok(json.into())]).boxed()));
    *response.status_mut() = code;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
