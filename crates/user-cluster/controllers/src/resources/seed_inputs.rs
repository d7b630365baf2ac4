//! The Secrets of the control plane's namespace that the user cluster's objects are made from.
//!
//! Each has an informer of its own, which keeps the control plane's other Secrets out of memory.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube_manager::{Cluster, Controller, Watch};

use crate::{
    certificates::Signer,
    components::{Input, Inputs},
};

const CA: &str = "ca";
const OPENVPN_CA: &str = "openvpn-ca";
const MLA_GATEWAY_CA: &str = "mla-gateway-ca";
const CLOUD_CONFIG: &str = "cloud-config";
const CSI_CLOUD_CONFIG: &str = "cloud-config-csi";
const SSH_KEYS: &str = "usersshkeys";

/// Has the controller run whenever one of them changes. `seed` is limited to the namespace.
pub(super) fn watching<K>(controller: Controller<K>, seed: &Cluster) -> Controller<K> {
    let names = [CA, OPENVPN_CA, MLA_GATEWAY_CA, CLOUD_CONFIG, CSI_CLOUD_CONFIG, SSH_KEYS];
    names.into_iter().map(|name| watch(seed, name)).fold(controller, Controller::rerun_on)
}

/// What is missing or bad is no error yet, since the components that need it may be off.
pub(super) async fn read(seed: &Cluster) -> Inputs {
    Inputs {
        ca: input(signer(seed, CA).await),
        openvpn_ca: input(signer(seed, OPENVPN_CA).await),
        mla_gateway_ca: input(signer(seed, MLA_GATEWAY_CA).await),
        cloud_config: input(cloud_config(seed, CLOUD_CONFIG).await),
        csi_cloud_config: input(cloud_config(seed, CSI_CLOUD_CONFIG).await),
        ssh_keys: input(entries(seed, SSH_KEYS).await.map(Option::unwrap_or_default)),
        ..Inputs::default()
    }
}

async fn signer(seed: &Cluster, name: &str) -> Result<Arc<Signer>> {
    let (entries, key) = (entries(seed, name).await?, key(seed, name));
    let entries = entries.with_context(|| format!("the seed has no Secret {key}"))?;
    let entry = |name| entries.get(name).map_or(&[][..], Vec::as_slice);
    let signer = Signer::parse(entry("ca.crt"), entry("ca.key")).map(Arc::new);
    signer.with_context(|| format!("the seed's Secret {key} is no authority"))
}

async fn cloud_config(seed: &Cluster, name: &str) -> Result<Vec<u8>> {
    let config = entries(seed, name).await?.and_then(|mut entries| entries.remove("config"));
    config
        .with_context(|| format!("the seed has no Secret {} with the key config", key(seed, name)))
}

async fn entries(seed: &Cluster, name: &str) -> Result<Option<BTreeMap<String, Vec<u8>>>> {
    let Some(secret) = watch(seed, name).get(name).await? else { return Ok(None) };
    Ok(Some(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()))
}

fn watch(seed: &Cluster, name: &str) -> Watch<Secret> {
    seed.watch().field("metadata.name", name)
}

fn key(seed: &Cluster, name: &str) -> String {
    format!("{}/{name}", seed.namespace().unwrap_or_default())
}

fn input<T>(read: Result<T>) -> Input<T> {
    read.map_err(|error| format!("{error:#}"))
}
