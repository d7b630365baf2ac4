//! AdmissionReviews: what a handler is asked, and how its outcome is answered.

use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use futures::{FutureExt, future::BoxFuture};
use json_patch::Patch;
use k8s_openapi::api::authentication::v1::UserInfo;
use kube::core::{GroupVersionKind, Status, admission::Operation, response::StatusSummary};
use kube_manager_cluster::{Key, Object, internal};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json, value::RawValue};

use crate::{controller::panic_error, metrics::Counter};

const V1: &str = "admission.k8s.io/v1";
const V1BETA1: &str = "admission.k8s.io/v1beta1";

/// A handler with its type erased.
pub(super) type Admit =
    Box<dyn Fn(Admission) -> BoxFuture<'static, Result<Option<Patch>>> + Send + Sync>;

/// The request that a validating or defaulting [`Webhook`](crate::Webhook) is asked about.
#[derive(Clone)]
pub struct Admission(Arc<Asked>);

struct Asked {
    request: Request,
    warnings: Mutex<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: Option<String>,
    request: Option<Request>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    operation: Operation,
    kind: Option<GroupVersionKind>,
    namespace: Option<String>,
    name: Option<String>,
    sub_resource: Option<String>,
    #[serde(default)]
    user_info: UserInfo,
    dry_run: Option<bool>,
    object: Option<Box<RawValue>>,
    old_object: Option<Box<RawValue>>,
}

impl Admission {
    /// What is being done to the object.
    pub fn operation(&self) -> Operation {
        self.0.request.operation.clone()
    }

    /// Who is doing it.
    pub fn user(&self) -> &UserInfo {
        &self.0.request.user_info
    }

    /// Whether nothing will be stored. The handler must then have no side effect.
    pub fn is_dry_run(&self) -> bool {
        self.0.request.dry_run == Some(true)
    }

    /// The object's name. It is empty while it has yet to be generated.
    pub fn name(&self) -> &str {
        self.0.request.name.as_deref().unwrap_or_default()
    }

    /// The object's namespace, if it has one.
    pub fn namespace(&self) -> Option<&str> {
        self.0.request.namespace.as_deref().filter(|it| !it.is_empty())
    }

    /// The subresource that is written or connected to, such as `status` or `exec`.
    pub fn subresource(&self) -> Option<&str> {
        self.0.request.sub_resource.as_deref().filter(|it| !it.is_empty())
    }

    pub(super) fn group_and_kind(&self) -> (&str, &str) {
        self.0.request.kind.as_ref().map_or(("", "object"), |it| (&it.group, &it.kind))
    }

    /// The object's namespace and name.
    pub(super) fn key(&self) -> Key {
        Key::new(self.namespace().unwrap_or_default(), self.name())
    }

    /// The stored object, on an update or a delete.
    ///
    /// # Errors
    ///
    /// If it does not fit `K`. Returned from the handler, that error denies with code 400.
    pub fn old<K: Object>(&self) -> Result<Option<K>> {
        self.0.request.old_object.as_deref().map(|old| self.decode("oldObject", old)).transpose()
    }

    /// Shows the user a warning, whether or not the request is allowed.
    pub fn warn(&self, warning: impl fmt::Display) {
        // The API server drops a warning that has a control character.
        let warning = warning.to_string().replace(char::is_control, " ");
        self.0.warnings.lock().push(warning);
    }

    /// The object that is to be stored or deleted.
    pub(super) fn subject<K: Object>(&self) -> Result<K> {
        let (field, object) = match &self.0.request {
            Request { operation: Operation::Delete, old_object, .. } => ("oldObject", old_object),
            Request { object, .. } => ("object", object),
        };
        let missing = || bad_request(format_args!("the request has no {field}"));
        self.decode(field, object.as_deref().ok_or_else(missing)?)
    }

    /// The object that is to be stored, with the fields that no type knows.
    pub(super) fn whole(&self) -> Result<Value> {
        let json = self.0.request.object.as_deref().map_or("null", RawValue::get);
        Ok(serde_json::from_str(json).map_err(bad_request)?)
    }

    fn decode<K: Object>(&self, field: &str, object: &RawValue) -> Result<K> {
        if let Some((ours, theirs)) = K::static_kind().zip(self.0.request.kind.as_ref())
            && (ours.group(), ours.name()) != (&theirs.group, &theirs.kind)
        {
            let theirs = &theirs.kind;
            return Err(bad_request(format_args!("this path is for {ours}, not {theirs}")).into());
        }
        let undecodable = |cause| bad_request(format_args!("the {field} does not decode: {cause}"));
        Ok(internal::decode(object.get()).map_err(undecodable)?)
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("operation", &self.operation())
            .field("key", &self.key())
            .finish_non_exhaustive()
    }
}

/// Responds to the AdmissionReview in `body`.
pub(super) async fn review(admit: &Admit, body: Vec<u8>, panics: &Counter) -> Value {
    let (version, request) = match parse(&body) {
        Ok(parsed) => parsed,
        Err(cause) => return refusal(400, &cause),
    };
    drop(body);
    let admission = Admission(Arc::new(Asked { request, warnings: Mutex::default() }));
    let object = admission.key();
    let outcome = match AssertUnwindSafe(admit(admission.clone())).catch_unwind().await {
        Ok(outcome) => outcome.map_err(|error| denial(&error)),
        Err(panic) => {
            panics.inc();
            tracing::error!(%object, "the webhook panicked");
            Err(failure(500, panic_error(&*panic)))
        }
    };
    // A denial's text may quote the object, so it goes to the user alone.
    let code = outcome.as_ref().map_or_else(|status| status.code, |_| 200);
    tracing::debug!(%object, operation = ?admission.operation(), code, "reviewed");

    let mut reviewed = respond(version, &admission.0.request.uid, outcome);
    let warnings = std::mem::take(&mut *admission.0.warnings.lock());
    if !warnings.is_empty() {
        reviewed["response"]["warnings"] = warnings.into();
    }
    reviewed
}

fn parse(body: &[u8]) -> Result<(&'static str, Request), String> {
    let review: Review = super::server::parse("an AdmissionReview", body)?;
    let version = match review.api_version.as_deref() {
        None | Some("" | V1) => V1,
        Some(V1BETA1) => V1BETA1,
        Some(_) => return Err(format!("the apiVersion must be {V1} or {V1BETA1}")),
    };
    Ok((version, review.request.ok_or("the AdmissionReview has no request")?))
}

/// The response to a request that could not be read.
pub(super) fn refusal(code: u16, cause: &str) -> Value {
    tracing::warn!(code, "refusing a request: {cause}");
    respond(V1, "", Err(failure(code, cause)))
}

fn respond(version: &str, uid: &str, outcome: Result<Option<Patch>, Box<Status>>) -> Value {
    let mut response = json!({"uid": uid, "allowed": outcome.is_ok(), "status": {"code": 200}});
    match outcome {
        Ok(None) => {}
        Ok(Some(patch)) => {
            response["patch"] = STANDARD.encode(json!(patch).to_string()).into();
            response["patchType"] = "JSONPatch".into();
        }
        Err(status) => response["status"] = json!(status),
    }
    json!({"apiVersion": version, "kind": "AdmissionReview", "response": response})
}

fn denial(error: &anyhow::Error) -> Box<Status> {
    let carried = error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(&**status),
        _ => cause.downcast_ref().or_else(|| cause.downcast_ref::<Box<Status>>().map(|s| &**s)),
    });
    match carried {
        Some(status) => {
            let code = if status.code < 400 { 403 } else { status.code };
            Status { status: Some(StatusSummary::Failure), code, ..status.clone() }.boxed()
        }
        None => failure(403, format_args!("{error:#}")),
    }
}

fn failure(code: u16, message: impl fmt::Display) -> Box<Status> {
    let reason = match code {
        400 => "BadRequest",
        403 => "Forbidden",
        413 => "RequestEntityTooLarge",
        _ => "InternalError",
    };
    Status::failure(&message.to_string(), reason).with_code(code).boxed()
}

fn bad_request(message: impl fmt::Display) -> Box<Status> {
    failure(400, message)
}

pub(super) fn would_lose<K>(field: &str) -> Box<Status> {
    let name = std::any::type_name::<K>();
    failure(
        500,
        format_args!("the webhook's change would lose the field {field}, which {name} lacks"),
    )
}

pub(super) fn to_json(object: &impl Serialize) -> Result<Value> {
    let unfit = |cause| failure(500, format_args!("the object does not serialize: {cause}"));
    Ok(serde_json::to_value(object).map_err(unfit)?)
}
