//! The Secrets of the control plane's namespace that the user cluster's objects are made from.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager::{Cluster, Controller, Object, Watch};
use kube_manager_user_cluster_components::internal::{Authority, Input, Inputs};

use crate::furnish::{Authorities, Signer};

type Entries = BTreeMap<String, Vec<u8>>;

/// A watch for each, which keeps the control plane's other Secrets out of memory.
pub(super) struct SeedInputs {
    authorities: [(Authority, Named<Secret>); 3],
    cloud_config: CloudConfig,
    csi_cloud_config: CloudConfig,
    ssh_keys: Named<Secret>,
}

impl SeedInputs {
    /// `seed` must be limited to the namespace.
    pub(super) fn new(seed: &Cluster) -> Self {
        let config =
            |name| CloudConfig { secret: Named::new(seed, name), map: Named::new(seed, name) };
        let authorities = [Authority::Cluster, Authority::OpenVpn, Authority::MlaGateway];
        Self {
            authorities: authorities.map(|it| (it, Named::new(seed, it.secret_name()))),
            cloud_config: config("cloud-config"),
            csi_cloud_config: config("cloud-config-csi"),
            ssh_keys: Named::new(seed, "usersshkeys"),
        }
    }

    /// Has the controller run whenever one of them changes.
    pub(super) fn trigger<K>(&self, mut controller: Controller<K>) -> Controller<K> {
        for (_, secret) in &self.authorities {
            controller = controller.rerun_on(&secret.watch);
        }
        for config in [&self.cloud_config, &self.csi_cloud_config] {
            controller = controller.rerun_on(&config.secret.watch).rerun_on(&config.map.watch);
        }
        controller.rerun_on(&self.ssh_keys.watch)
    }

    /// What is missing or bad is no error yet, since the components that need it may be off.
    pub(super) async fn read(&self, inputs: &mut Inputs) -> Authorities {
        let mut authorities = Authorities::default();
        for (authority, secret) in &self.authorities {
            authorities.insert(*authority, input(secret.signer().await));
        }
        inputs.cluster_ca =
            authorities.get(Authority::Cluster).map(|it| it.certificate_pem().into());
        inputs.cloud_config = input(self.cloud_config.read().await);
        inputs.csi_cloud_config = input(self.csi_cloud_config.read().await);
        inputs.ssh_keys = input(self.ssh_keys.entries().await.map(Option::unwrap_or_default));
        authorities
    }
}

fn input<T>(read: Result<T>) -> Input<T> {
    read.map_err(|error| format!("{error:#}"))
}

struct Named<K> {
    name: &'static str,
    watch: Watch<K>,
}

impl<K: Object> Named<K> {
    fn new(seed: &Cluster, name: &'static str) -> Self {
        Self { name, watch: seed.watch().field("metadata.name", name) }
    }

    fn key(&self) -> String {
        format!("{}/{}", self.watch.cluster().namespace().unwrap_or_default(), self.name)
    }
}

impl Named<Secret> {
    async fn entries(&self) -> Result<Option<Entries>> {
        let Some(secret) = self.watch.get(self.name).await? else { return Ok(None) };
        Ok(Some(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()))
    }

    async fn signer(&self) -> Result<Signer> {
        let entries = self.entries().await?;
        let entries = entries.with_context(|| format!("the seed has no Secret {}", self.key()))?;
        let entry = |name| entries.get(name).map_or(&[][..], Vec::as_slice);
        Signer::parse(entry("ca.crt"), entry("ca.key"))
            .with_context(|| format!("the seed's Secret {} is no authority", self.key()))
    }
}

/// Older control planes have a ConfigMap in place of the Secret.
struct CloudConfig {
    secret: Named<Secret>,
    map: Named<ConfigMap>,
}

impl CloudConfig {
    async fn read(&self) -> Result<Vec<u8>> {
        let (kind, config) = if let Some(mut entries) = self.secret.entries().await? {
            ("Secret", entries.remove("config"))
        } else if let Some(map) = self.map.watch.get(self.map.name).await? {
            ("ConfigMap", map.data.unwrap_or_default().remove("config").map(String::into_bytes))
        } else {
            bail!("the seed has no Secret or ConfigMap {}", self.secret.key());
        };
        config.with_context(|| format!("the seed's {kind} {} has no key config", self.secret.key()))
    }
}
