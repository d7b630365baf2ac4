//! ConversionReviews, and the way from one version of a kind to another.

use std::{collections::VecDeque, panic::AssertUnwindSafe, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{FutureExt, future::BoxFuture};
use kube::Resource;
use kube_manager_cluster::{Key, Object, internal};
use serde::{Deserialize, Serialize};
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};

use super::lost;
use crate::{controller::panic_error, metrics::Counter};

const V1: &str = "apiextensions.k8s.io/v1";
const V1BETA1: &str = "apiextensions.k8s.io/v1beta1";

/// Lists can be long, so objects wait their turn as text.
type Json = Box<RawValue>;

/// One handler, with its types erased.
pub(super) struct Step {
    from: Version,
    to: Version,
    convert: Box<dyn Fn(Json) -> BoxFuture<'static, Result<Json>> + Send + Sync>,
}

#[derive(PartialEq)]
struct Version {
    api_version: String,
    kind: String,
}

impl Version {
    fn of<K: Resource<DynamicType = ()>>() -> Self {
        Self { api_version: K::api_version(&()).into(), kind: K::kind(&()).into() }
    }

    fn group_kind(&self) -> (&str, &str) {
        (self.api_version.rsplit_once('/').map_or("", |(group, _)| group), &self.kind)
    }
}

impl Step {
    pub(super) fn new<A, B, F>(convert: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: Object + Resource<DynamicType = ()>,
        B: Object + Resource<DynamicType = ()>,
        F: Future<Output = Result<B>> + Send + 'static,
    {
        let convert = Arc::new(convert);
        let convert = Box::new(move |json: Json| {
            let convert = convert.clone();
            async move {
                let object: A = internal::decode(json.get())
                    .map_err(|cause| anyhow!("it does not decode: {cause}"))?;
                let (whole, view) =
                    (serde_json::from_str(json.get())?, serde_json::to_value(&object)?);
                if let Some(field) = lost::in_conversion::<A>(whole, &view)? {
                    let name = std::any::type_name::<A>();
                    bail!("it has the field {field}, which {name} lacks and would lose");
                }
                let Value::Object(mut fields) = serde_json::to_value(convert(object).await?)?
                else {
                    return Err(anyhow!("the result does not serialize as an object"));
                };
                fields.insert("apiVersion".into(), B::api_version(&()).into());
                fields.insert("kind".into(), B::kind(&()).into());
                Ok(to_raw_value(&fields)?)
            }
            .boxed()
        });
        Self { from: Version::of::<A>(), to: Version::of::<B>(), convert }
    }
}

/// The conversions at one path.
#[derive(Default)]
pub(super) struct Conversions {
    steps: Vec<Step>,
    /// The end of every failure's message.
    pub(super) advice: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Review {
    api_version: Option<String>,
    request: Option<Request>,
}

#[derive(Deserialize)]
struct Request {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    objects: Option<Vec<Json>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    #[serde(default)]
    metadata: Names,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    namespace: String,
    name: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ConversionResponse {
    api_version: &'static str,
    kind: &'static str,
    response: Response,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    uid: String,
    converted_objects: Vec<Json>,
    result: Value,
}

impl Conversions {
    pub(super) fn add(&mut self, step: Step) -> Result<()> {
        let Step { from, to, .. } = &step;
        let what = format!("{} {} to {} {}", from.api_version, from.kind, to.api_version, to.kind);
        ensure!(
            from.group_kind() == to.group_kind() && from != to,
            "a conversion of {what} is not between two versions of one kind"
        );
        let is_taken = self.steps.iter().any(|other| (&other.from, &other.to) == (from, to));
        ensure!(!is_taken, "two webhooks convert {what}");
        self.steps.push(step);
        Ok(())
    }

    /// Responds to the ConversionReview in `body`, or says why it is none.
    pub(super) async fn review(
        &self,
        body: Vec<u8>,
        panics: &Counter,
    ) -> Result<ConversionResponse, String> {
        let review: Review = super::server::parse("a ConversionReview", &body)?;
        drop(body);
        let api_version = match review.api_version.as_deref() {
            None | Some("" | V1) => V1,
            Some(V1BETA1) => V1BETA1,
            Some(_) => return Err(format!("the apiVersion must be {V1} or {V1BETA1}")),
        };
        let Request { uid, desired, objects } =
            review.request.ok_or("the ConversionReview has no request")?;

        let (mut converted_objects, mut result) = (Vec::new(), json!({"status": "Success"}));
        for object in objects.unwrap_or_default() {
            match self.convert(object, &desired, panics).await {
                Ok(object) => converted_objects.push(object),
                Err(error) => {
                    // The outermost error names the object. A handler's own may quote it.
                    tracing::warn!("{error}");
                    converted_objects.clear();
                    result = json!({"status": "Failure", "message": format!("{error:#}{}", self.advice)});
                    break;
                }
            }
            tokio::task::coop::consume_budget().await;
        }
        let response = Response { uid, converted_objects, result };
        Ok(ConversionResponse { api_version, kind: "ConversionReview", response })
    }

    async fn convert(&self, mut object: Json, desired: &str, panics: &Counter) -> Result<Json> {
        let Head { api_version, kind, metadata } = serde_json::from_str(object.get())
            .ok()
            .context("cannot convert an object without apiVersion, kind and metadata")?;
        let from = Version { api_version, kind };
        let what = || {
            let key = Key::new(&metadata.namespace, &metadata.name);
            format!("cannot convert {} {key} from {} to {desired}", from.kind, from.api_version)
        };
        let route = self.route(&from, desired).context("no webhook converts that way");
        for step in route.with_context(what)? {
            let ended = AssertUnwindSafe((step.convert)(object)).catch_unwind().await;
            let ended = ended.unwrap_or_else(|panic| {
                panics.inc();
                Err(panic_error(&*panic))
            });
            object = ended.with_context(what)?;
        }
        Ok(object)
    }

    /// The fewest steps.
    fn route(&self, from: &Version, desired: &str) -> Option<Vec<&Step>> {
        let (mut seen, mut routes) = (vec![from], VecDeque::from([(from, Vec::new())]));
        while let Some((at, route)) = routes.pop_front() {
            if at.api_version == desired {
                return Some(route);
            }
            for step in &self.steps {
                if step.from == *at && !seen.contains(&&step.to) {
                    seen.push(&step.to);
                    routes.push_back((&step.to, [&route[..], &[step]].concat()));
                }
            }
        }
        None
    }
}
