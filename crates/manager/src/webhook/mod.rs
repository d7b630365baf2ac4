//! Admission and conversion webhooks.

mod admission;
mod conversion;
mod field_errors;
mod lost;
mod server;

use std::{fmt, sync::Arc};

use anyhow::{Context, Result};
use futures::FutureExt;
use kube::{Resource, core::admission::Operation};
use kube_manager_cluster::{Kind, Object, internal};
use serde_json::Value;

pub(crate) use self::server::Serving;
pub use self::{admission::Admission, field_errors::FieldErrors, server::Webhooks};
use self::{admission::Admit, conversion::Step};

/// A handler for [`Webhooks`] to serve.
///
/// An admission handler denies by returning an error, whose text the user sees with
/// code 403. An error that is or wraps a [`Status`](kube::core::Status) is sent as that.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::ConfigMap;
/// # use kube_manager::{Admission, Webhook};
/// let webhook = Webhook::validating(async |map: ConfigMap, _: Admission| {
///     anyhow::ensure!(map.binary_data.is_none(), "binaryData is not allowed here");
///     Ok(())
/// });
/// ```
#[must_use = "a webhook does nothing until it is added to a server"]
pub struct Webhook {
    /// `None` for a type without a kind of its own, until a path is given.
    path: Option<String>,
    action: Action,
    /// `None` for a conversion, or a type without a kind of its own.
    subject: Option<Subject>,
}

/// The requests that an admission webhook is to get.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) kind: Kind,
    pub(crate) mutates: bool,
    pub(crate) operations: Vec<Operation>,
    pub(crate) subresource: Option<String>,
}

enum Action {
    Admit(Admit),
    Convert(Step),
    Advise(String),
}

impl Webhook {
    /// Allows or denies creates, updates and deletes. On a delete it gets the stored object.
    ///
    /// Its path is `/validate-GROUP-VERSION-KIND`, in lower case and with dashes for dots.
    pub fn validating<K: Object, F>(
        validate: impl Fn(K, Admission) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let validate = Arc::new(validate);
        let admit: Admit = Box::new(move |request| {
            let validate = validate.clone();
            async move {
                if request.operation() != Operation::Connect {
                    validate(request.subject()?, request).await?;
                }
                Ok(None)
            }
            .boxed()
        });
        Self::admitting::<K>(false, admit)
    }

    /// Changes objects as they are created or updated.
    ///
    /// Only what the handler changed is patched. Fields that `K` lacks stay where they
    /// are, also inside list items that it moves, so `K` may be a partial type. A change
    /// that would lose one, as to the only field that `K` has of an item, is denied.
    ///
    /// Its path is `/mutate-GROUP-VERSION-KIND`, in lower case and with dashes for dots.
    pub fn defaulting<K: Object, F>(
        default: impl Fn(K, Admission) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<K>> + Send + 'static,
    {
        let default = Arc::new(default);
        let admit: Admit = Box::new(move |request| {
            let default = default.clone();
            async move {
                if matches!(request.operation(), Operation::Delete | Operation::Connect) {
                    return Ok(None);
                }
                let object: K = request.subject()?;
                let before = admission::to_json(&object)?;
                let after = admission::to_json(&default(object, request.clone()).await?)?;
                if before == after {
                    return Ok(None);
                }
                let whole = request.whole()?;
                let merged = internal::merge(&whole, &before, after);
                let patch = json_patch::diff(&whole, &merged);
                if let Some(field) = lost::in_mutation::<K>(whole, &before, &merged)? {
                    return Err(admission::would_lose::<K>(&field).into());
                }
                Ok(Some(patch).filter(|patch| !patch.0.is_empty()))
            }
            .boxed()
        });
        Self::admitting::<K>(true, admit)
    }

    /// Gets each request about a `K` undecoded, whatever its operation: the new object, or null
    /// if there is none. It returns the object that is to be stored, and the difference is the patch.
    ///
    /// Its path is that of [`defaulting`](Self::defaulting).
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::Pod;
    /// # use kube_manager::{Admission, Webhook, kube::core::admission::Operation};
    /// let no_shells = Webhook::raw::<Pod, _>(async |options, request: Admission| {
    ///     anyhow::ensure!(options["tty"] != true, "no shells in {}", request.name());
    ///     Ok(options)
    /// });
    /// let no_shells = no_shells.operations([Operation::Connect]).subresource("exec");
    /// ```
    pub fn raw<K: Object, F>(handle: impl Fn(Value, Admission) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        let handle = Arc::new(handle);
        let admit: Admit = Box::new(move |request| {
            let handle = handle.clone();
            async move {
                let before = request.whole()?;
                let patch = json_patch::diff(&before, &handle(before.clone(), request).await?);
                Ok(Some(patch).filter(|patch| !patch.0.is_empty()))
            }
            .boxed()
        });
        Self::admitting::<K>(true, admit)
    }

    fn admitting<K: Object>(mutates: bool, admit: Admit) -> Self {
        let operations = vec![Operation::Create, Operation::Update];
        Self {
            path: default_path::<K>(if mutates { "mutate" } else { "validate" }),
            action: Action::Admit(admit),
            subject: K::static_kind().map(|kind| Subject {
                kind,
                mutates,
                operations,
                subresource: None,
            }),
        }
    }

    /// Converts one version of a custom resource to another. Add one for each direction.
    ///
    /// Conversions share the path `/convert` and are chained, so each version needs
    /// only a way to and from one hub version. An object with a field that `A` lacks is
    /// refused, since its result would be stored without that field.
    pub fn converting<A, B, F>(convert: impl Fn(A) -> F + Send + Sync + 'static) -> Self
    where
        A: Object + Resource<DynamicType = ()>,
        B: Object + Resource<DynamicType = ()>,
        F: Future<Output = Result<B>> + Send + 'static,
    {
        Self {
            path: Some("/convert".into()),
            action: Action::Convert(Step::new(convert)),
            subject: None,
        }
    }

    /// Responds at `/convert` that objects cannot be converted, and what to do instead.
    ///
    /// It suits CRDs that still name a conversion webhook for versions long gone. Beside
    /// [`converting`](Self::converting) hooks, it adds its advice to their failures.
    pub fn refusing_conversions(advice: impl Into<String>) -> Self {
        Self { path: Some("/convert".into()), action: Action::Advise(advice.into()), subject: None }
    }

    /// Serves it at this path instead.
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// The operations that an [`Operator`](crate::Operator)'s manifests send to it. The default is
    /// create and update.
    pub fn operations(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        if let Some(subject) = &mut self.subject {
            subject.operations = operations.into_iter().collect();
        }
        self
    }

    /// Has those manifests send it the requests for this subresource, and not for the object.
    pub fn subresource(mut self, name: impl Into<String>) -> Self {
        if let Some(subject) = &mut self.subject {
            subject.subresource = Some(name.into());
        }
        self
    }

    /// With its path. `None` for a conversion.
    pub(crate) fn subject(&self) -> Result<Option<(String, Subject)>> {
        if !matches!(self.action, Action::Admit(_)) {
            return Ok(None);
        }
        let known = self.path.clone().zip(self.subject.clone());
        known.map(Some).context("an operator's webhook needs a type with a kind of its own")
    }
}

fn default_path<K: Object>(verb: &str) -> Option<String> {
    K::static_kind().map(|kind: Kind| {
        let api_version = kind.api_version();
        let version = api_version.rsplit('/').next().unwrap_or_default();
        format!(
            "/{verb}-{}-{version}-{}",
            kind.group().replace('.', "-"),
            kind.name().to_lowercase()
        )
    })
}

impl fmt::Debug for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhook").field("path", &self.path).finish_non_exhaustive()
    }
}
