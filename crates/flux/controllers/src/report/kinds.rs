//! The kinds of Flux, and ours.

use kube::{Client, Error, core::ApiResource, error::DiscoveryError};
use kube_manager_flux_api::keys;

/// A namespaced kind whose version depends on the Flux that is installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FluxKind {
    /// The API group.
    pub group: &'static str,
    /// The name in an object's `kind` field.
    pub name: &'static str,
}

const SOURCE: &str = "source.toolkit.fluxcd.io";
const NOTIFICATION: &str = "notification.toolkit.fluxcd.io";
const IMAGE: &str = "image.toolkit.fluxcd.io";

/// The kinds that Flux's controllers serve.
pub const FLUX_KINDS: &[FluxKind] = &[
    FluxKind { group: "kustomize.toolkit.fluxcd.io", name: "Kustomization" },
    FluxKind { group: "helm.toolkit.fluxcd.io", name: "HelmRelease" },
    FluxKind { group: SOURCE, name: "GitRepository" },
    FluxKind { group: SOURCE, name: "OCIRepository" },
    FluxKind { group: SOURCE, name: "Bucket" },
    FluxKind { group: SOURCE, name: "HelmRepository" },
    FluxKind { group: SOURCE, name: "HelmChart" },
    FluxKind { group: SOURCE, name: "ExternalArtifact" },
    FluxKind { group: NOTIFICATION, name: "Alert" },
    FluxKind { group: NOTIFICATION, name: "Provider" },
    FluxKind { group: NOTIFICATION, name: "Receiver" },
    FluxKind { group: IMAGE, name: "ImageRepository" },
    FluxKind { group: IMAGE, name: "ImagePolicy" },
    FluxKind { group: IMAGE, name: "ImageUpdateAutomation" },
    FluxKind { group: "source.extensions.fluxcd.io", name: "ArtifactGenerator" },
];

/// The kinds that flux-manager serves.
pub const OWN_KINDS: &[FluxKind] = &[
    FluxKind { group: keys::GROUP, name: "FluxInstance" },
    FluxKind { group: keys::GROUP, name: "ResourceSet" },
    FluxKind { group: keys::GROUP, name: "ResourceSetInputProvider" },
    FluxKind { group: keys::GROUP, name: "FluxReport" },
];

impl FluxKind {
    /// The kind at the best version that the cluster serves, or `None` if it serves none.
    pub async fn discover(&self, client: &Client) -> kube::Result<Option<ApiResource>> {
        // The kinds of one group need not share a version.
        let served = match kube::discovery::group(client, self.group).await {
            Err(Error::Discovery(DiscoveryError::MissingApiGroup(_))) => return Ok(None),
            Err(Error::Api(status)) if status.code == 404 => return Ok(None),
            group => group?.resources_by_stability(),
        };
        Ok(served.into_iter().map(|(kind, _)| kind).find(|kind| kind.kind == self.name))
    }
}
