//! Reaches a FluxInstance's artifact.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube_manager::{Cluster, Key};
use kube_manager_flux_api::FluxInstance;

use crate::json::given;
use crate::registry::{
    Artifact, Keychain, Reference, Repository,
    http::{Client, Tls},
};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The layer stays in memory, compressed, during a build.
const MAX_LAYER: usize = 16 << 20;
const USER_AGENT: &str = concat!("flux-operator/v", env!("CARGO_PKG_VERSION"));

pub(crate) struct Remote {
    repository: Repository,
    pub(crate) reference: Reference,
}

impl Remote {
    /// None for an instance without an artifact.
    pub(crate) async fn open(cluster: &Cluster, instance: &FluxInstance) -> Result<Option<Self>> {
        let distribution = &instance.spec.distribution;
        let Some(address) = given(&distribution.artifact) else {
            return Ok(None);
        };
        let reference: Reference = address.trim().parse().context("spec.distribution.artifact")?;
        let mut keychain = Keychain::default();
        if let Some(name) = given(&distribution.artifact_pull_secret) {
            let key = Key::new(&instance.namespace().unwrap_or_default(), name);
            let secret = cluster.get::<Secret>(&key).await?;
            let secret = secret.with_context(|| format!("the pull Secret {key} does not exist"))?;
            keychain.add_secret(&secret).with_context(|| format!("the pull Secret {key}"))?;
        }
        let client = &Client::new(USER_AGENT, &Tls::default())?;
        let repository = Repository::new(client, &reference, keychain.login(&reference))?
            .or_plain_http(instance, false);
        Ok(Some(Self { repository, reference }))
    }

    pub(crate) async fn pull(&self) -> Result<Artifact> {
        self.in_time(self.repository.pull(self.reference.version(), MAX_LAYER)).await
    }

    pub(crate) async fn digest(&self) -> Result<String> {
        self.in_time(self.repository.digest(self.reference.version())).await
    }

    async fn in_time<T>(&self, fetch: impl Future<Output = Result<T>>) -> Result<T> {
        let response = tokio::time::timeout(TIMEOUT, fetch).await.context("it took over 30 s");
        response.flatten().with_context(|| format!("cannot fetch the artifact {}", self.reference))
    }
}
