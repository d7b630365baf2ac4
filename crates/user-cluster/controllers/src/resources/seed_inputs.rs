//! The Secrets of the control plane's namespace that the user cluster's objects are made from.
//!
//! Each has an informer of its own, which keeps the control plane's other Secrets out of memory.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube_manager::{Cluster, Controller, Object, Watch};

use crate::{
    components::{Authority, Input, Inputs},
    installer::{Authorities, Signer},
};

const AUTHORITIES: [Authority; 3] = [Authority::Cluster, Authority::OpenVpn, Authority::MlaGateway];
const CLOUD_CONFIG: &str = "cloud-config";
const CSI_CLOUD_CONFIG: &str = "cloud-config-csi";
const SSH_KEYS: &str = "usersshkeys";

/// The seed, limited to the namespace.
pub(super) struct SeedInputs(pub(super) Cluster);

impl SeedInputs {
    /// Has the controller run whenever one of them changes.
    pub(super) fn trigger<K>(&self, mut controller: Controller<K>) -> Controller<K> {
        let configs = [CLOUD_CONFIG, CSI_CLOUD_CONFIG];
        for name in
            AUTHORITIES.map(Authority::secret_name).iter().chain(&configs).chain(&[SSH_KEYS])
        {
            controller = controller.rerun_on(self.watch::<Secret>(name));
        }
        configs.iter().fold(controller, |it, name| it.rerun_on(self.watch::<ConfigMap>(name)))
    }

    /// What is missing or bad is no error yet, since the components that need it may be off.
    pub(super) async fn read(&self, inputs: &mut Inputs) -> Authorities {
        let mut authorities = Authorities::new();
        for authority in AUTHORITIES {
            authorities.insert(authority, input(self.signer(authority.secret_name()).await));
        }
        inputs.cluster_ca = authorities[&Authority::Cluster].clone().map(|it| it.pem.clone());
        inputs.cloud_config = input(self.cloud_config(CLOUD_CONFIG).await);
        inputs.csi_cloud_config = input(self.cloud_config(CSI_CLOUD_CONFIG).await);
        inputs.ssh_keys = input(self.entries(SSH_KEYS).await.map(Option::unwrap_or_default));
        authorities
    }

    async fn signer(&self, name: &str) -> Result<Arc<Signer>> {
        let (entries, key) = (self.entries(name).await?, self.key(name));
        let entries = entries.with_context(|| format!("the seed has no Secret {key}"))?;
        let entry = |name| entries.get(name).map_or(&[][..], Vec::as_slice);
        let signer = Signer::parse(entry("ca.crt"), entry("ca.key")).map(Arc::new);
        signer.with_context(|| format!("the seed's Secret {key} is no authority"))
    }

    /// Older control planes have a ConfigMap in place of the Secret.
    async fn cloud_config(&self, name: &str) -> Result<Vec<u8>> {
        let (kind, config) = if let Some(mut entries) = self.entries(name).await? {
            ("Secret", entries.remove("config"))
        } else if let Some(map) = self.watch::<ConfigMap>(name).get(name).await? {
            ("ConfigMap", map.data.unwrap_or_default().remove("config").map(String::into_bytes))
        } else {
            bail!("the seed has no Secret or ConfigMap {}", self.key(name));
        };
        config.with_context(|| format!("the seed's {kind} {} has no key config", self.key(name)))
    }

    async fn entries(&self, name: &str) -> Result<Option<BTreeMap<String, Vec<u8>>>> {
        let Some(secret) = self.watch::<Secret>(name).get(name).await? else { return Ok(None) };
        Ok(Some(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()))
    }

    fn watch<K: Object>(&self, name: &str) -> Watch<K> {
        self.0.watch().field("metadata.name", name)
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.0.namespace().unwrap_or_default())
    }
}

fn input<T>(read: Result<T>) -> Input<T> {
    read.map_err(|error| format!("{error:#}"))
}
