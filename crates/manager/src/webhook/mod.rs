//! Admission and conversion webhooks.

mod admission;
mod conversion;
mod lost;
mod server;

use std::{fmt, sync::Arc};

use anyhow::Result;
use futures::FutureExt;
use kube::{Resource, core::admission::Operation};
use kube_manager_cluster::{Kind, Object, internal};

pub(crate) use self::server::Serving;
pub use self::{admission::Admission, server::Webhooks};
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
        Self { path: default_path::<K>("validate"), action: Action::Admit(admit) }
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
        Self { path: default_path::<K>("mutate"), action: Action::Admit(admit) }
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
        Self { path: Some("/convert".into()), action: Action::Convert(Step::new(convert)) }
    }

    /// Responds at `/convert` that objects cannot be converted, and what to do instead.
    ///
    /// It suits CRDs that still name a conversion webhook for versions long gone. Beside
    /// [`converting`](Self::converting) hooks, it adds its advice to their failures.
    pub fn refusing_conversions(advice: impl Into<String>) -> Self {
        Self { path: Some("/convert".into()), action: Action::Advise(advice.into()) }
    }

    /// Serves it at this path instead.
    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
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
