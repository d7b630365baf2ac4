//! Reaches a FluxInstance's artifact.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube_manager::{Cluster, Key};
use kube_manager_flux_api::FluxInstance;
use tokio::sync::OnceCell;

use crate::registry::internal::{
    Artifact, Keychain, Reference, Repository,
    http::{Client, Tls},
};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The layer stays in memory, compressed, during a build.
const MAX_LAYER: usize = 16 << 20;
const USER_AGENT: &str = concat!("flux-operator/v", env!("CARGO_PKG_VERSION"));

/// The client is made on first use, since most instances have no artifact.
#[derive(Default)]
pub(crate) struct Registries(OnceCell<Client>);

impl Registries {
    /// None for an instance without an artifact.
    pub(crate) async fn open(
        &self,
        cluster: &Cluster,
        instance: &FluxInstance,
    ) -> Result<Option<Remote>> {
        let distribution = &instance.spec.distribution;
        let Some(address) = distribution.artifact.as_deref().filter(|it| !it.is_empty()) else {
            return Ok(None);
        };
        let reference: Reference = address.trim().parse().context("spec.distribution.artifact")?;
        let mut keychain = Keychain::default();
        if let Some(name) = distribution.artifact_pull_secret.as_deref().filter(|it| !it.is_empty())
        {
            let key = Key::new(&instance.namespace().unwrap_or_default(), name);
            let secret = cluster.get::<Secret>(&key).await?;
            let secret = secret.with_context(|| format!("the pull Secret {key} does not exist"))?;
            let data = secret.data.unwrap_or_default();
            (keychain.add_secret(|key| data.get(key).map(|value| &value.0[..])))
                .with_context(|| format!("the pull Secret {key}"))?;
        }
        let client =
            self.0.get_or_try_init(async || Client::new(USER_AGENT, &Tls::default())).await?;
        let repository = Repository::new(client, &reference, keychain.login(&reference))?;
        Ok(Some(Remote { repository, reference }))
    }
}

pub(crate) struct Remote {
    repository: Repository,
    reference: Reference,
}

impl Remote {
    pub(crate) async fn pull(&self) -> Result<Artifact> {
        self.in_time(self.repository.pull(self.reference.version(), MAX_LAYER)).await
    }

    pub(crate) async fn digest(&self) -> Result<String> {
        self.in_time(self.repository.digest(self.reference.version())).await
    }

    /// Names it for a message.
    pub(crate) fn describe(&self) -> String {
        let it = &self.reference;
        let mark = if it.digest().is_some() { '@' } else { ':' };
        format!("the artifact oci://{}/{}{mark}{}", it.host(), it.repository(), it.version())
    }

    async fn in_time<T>(&self, fetch: impl Future<Output = Result<T>>) -> Result<T> {
        let response = tokio::time::timeout(TIMEOUT, fetch).await.context("it took over 30 s");
        response.flatten().with_context(|| format!("cannot fetch {}", self.describe()))
    }
}
