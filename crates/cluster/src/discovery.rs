//! Looks up one API group at a time, so that a broken group harms no other.

use std::time::Duration;

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use tokio::time::Instant;

use crate::{
    Cluster, Error, ErrorKind, Kind, Result,
    cache::unreadable,
    cluster::Resources,
    transport::{JSON, Terms, request},
};

/// A CRD can gain or lose its status subresource.
const FORGET_AFTER: Duration = Duration::from_secs(60);

impl Cluster {
    /// Asks the server for a kind known only at run time, such as `("apps/v1", "Deployment")`.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Kind> {
        let wanted = |resource: &APIResource| resource.kind == kind && !resource.name.contains('/');
        let found = async {
            let resources = self.resources(&Kind::new(api_version, kind, ""), wanted).await?;
            let resource = resources.iter().find(|resource| wanted(resource)).ok_or_else(|| {
                Error::new(ErrorKind::MissingKind, "the server does not serve it; install its CRD")
            })?;
            let kind = Kind::new(api_version, kind, &resource.name);
            Ok(if resource.namespaced { kind } else { kind.cluster_scoped() })
        };
        found.await.map_err(|error: Error| {
            error
                .during(format_args!("cannot find {api_version} {kind} in cluster {}", self.name()))
        })
    }

    pub(crate) async fn has_status_subresource(&self, kind: &Kind) -> Result<bool> {
        let resources = self.resources(kind, |resource| resource.name == kind.plural()).await?;
        let is_status = |name: &str| name.strip_suffix("/status") == Some(kind.plural());
        if !resources.iter().any(|resource| resource.name == kind.plural()) {
            // Discovery trails a new CRD by a moment. A guess could drop a status silently.
            return Err(Error::new(
                ErrorKind::MissingKind,
                "the server does not list this kind yet",
            ));
        }
        Ok(resources.iter().any(|resource| is_status(&resource.name)))
    }

    /// The resources of a kind's group and version, remembered if they include the `wanted` one.
    async fn resources(
        &self,
        kind: &Kind,
        wanted: impl Fn(&APIResource) -> bool,
    ) -> Result<Resources> {
        let (path, groups) = (kind.group_path(), &self.shared.discovery);
        if let Some((fetched, resources)) = groups.lock().get(&path)
            && fetched.elapsed() < FORGET_AFTER
            && resources.iter().any(wanted)
        {
            return Ok(resources.clone());
        }
        let request = request(Method::GET, &path, JSON)?;
        let response = self.shared.transport.call(request, Terms::default()).await?;
        let list: APIResourceList = serde_json::from_slice(&response).map_err(unreadable)?;
        let resources: Resources = list.resources.into();
        groups.lock().insert(path, (Instant::now(), resources.clone()));
        Ok(resources)
    }
}
