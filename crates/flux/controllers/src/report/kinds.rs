//! The kinds of Flux, and ours.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIGroup;
use kube::{
    Client, Error,
    core::{ApiResource, GroupVersionKind},
};
use kube_manager_flux_api::keys;

/// A namespaced kind whose version depends on the Flux that is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FluxKind {
    group: &'static str,
    name: &'static str,
    plural: &'static str,
}

const SOURCE: &str = "source.toolkit.fluxcd.io";
const NOTIFICATION: &str = "notification.toolkit.fluxcd.io";
const IMAGE: &str = "image.toolkit.fluxcd.io";

/// The kinds that Flux's controllers serve.
pub const FLUX_KINDS: &[FluxKind] = &[
    FluxKind::new("kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations"),
    FluxKind::new("helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases"),
    FluxKind::new(SOURCE, "GitRepository", "gitrepositories"),
    FluxKind::new(SOURCE, "OCIRepository", "ocirepositories"),
    FluxKind::new(SOURCE, "Bucket", "buckets"),
    FluxKind::new(SOURCE, "HelmRepository", "helmrepositories"),
    FluxKind::new(SOURCE, "HelmChart", "helmcharts"),
    FluxKind::new(SOURCE, "ExternalArtifact", "externalartifacts"),
    FluxKind::new(NOTIFICATION, "Alert", "alerts"),
    FluxKind::new(NOTIFICATION, "Provider", "providers"),
    FluxKind::new(NOTIFICATION, "Receiver", "receivers"),
    FluxKind::new(IMAGE, "ImageRepository", "imagerepositories"),
    FluxKind::new(IMAGE, "ImagePolicy", "imagepolicies"),
    FluxKind::new(IMAGE, "ImageUpdateAutomation", "imageupdateautomations"),
    FluxKind::new("source.extensions.fluxcd.io", "ArtifactGenerator", "artifactgenerators"),
];

/// The kinds that flux-manager serves.
pub const OWN_KINDS: &[FluxKind] = &[
    FluxKind::new(keys::GROUP, "FluxInstance", "fluxinstances"),
    FluxKind::new(keys::GROUP, "ResourceSet", "resourcesets"),
    FluxKind::new(keys::GROUP, "ResourceSetInputProvider", "resourcesetinputproviders"),
    FluxKind::new(keys::GROUP, "FluxReport", "fluxreports"),
];

impl FluxKind {
    const fn new(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, name, plural }
    }

    /// The API group.
    pub fn group(&self) -> &'static str {
        self.group
    }

    /// The name in an object's `kind` field.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The name in paths and RBAC rules.
    pub fn plural(&self) -> &'static str {
        self.plural
    }

    /// The kind at the best version that the cluster serves, or `None` if it serves none.
    pub async fn discover(&self, client: &Client) -> kube::Result<Option<ApiResource>> {
        let request = http::Request::get(format!("/apis/{}", self.group)).body(Vec::new());
        let found = async {
            let group: APIGroup = client.request(request.map_err(Error::HttpError)?).await?;
            // The kinds of one group need not share a version.
            for version in group.versions {
                let served = client.list_api_group_resources(&version.group_version).await?;
                if served.resources.iter().any(|resource| resource.name == self.plural) {
                    return Ok(Some(self.at(&version.version)));
                }
            }
            Ok(None)
        };
        match found.await {
            Err(Error::Api(status)) if status.code == 404 => Ok(None),
            found => found,
        }
    }

    pub(crate) fn at(&self, version: &str) -> ApiResource {
        let kind = GroupVersionKind::gvk(self.group, version, self.name);
        ApiResource::from_gvk_with_plural(&kind, self.plural)
    }
}
