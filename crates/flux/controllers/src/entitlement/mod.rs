//! Keeps the token that says who issued this installation. Nothing depends on it.

#[cfg(feature = "aws")]
mod aws;

use std::time::Duration;

use anyhow::{Context as _, Result};
use k8s_openapi::{
    ByteString,
    api::core::v1::{Namespace, Secret},
};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Action, Context, Controller, Desired, Key, Leadership, Manager, Source};
use kube_manager_flux_api::keys;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::lifecycle::{Lifecycle, request_report};

const SECRET: &str = "flux-operator-entitlement";
const INTERVAL: Duration = Duration::from_secs(30 * 60);

/// Settings for [`add`].
#[derive(Clone, Debug)]
pub struct Options {
    /// Where the Secret is kept. The default is `flux-system`.
    pub namespace: String,
    /// Who issues the token.
    pub vendor: Vendor,
}

impl Default for Options {
    fn default() -> Self {
        Self { namespace: crate::DEFAULT_NAMESPACE.into(), vendor: Vendor::default() }
    }
}

/// An issuer of tokens. The default one works them out from the namespace's uid.
#[derive(Clone, Debug, Default)]
pub struct Vendor(Issuer);

#[derive(Clone, Debug, Default)]
enum Issuer {
    #[default]
    Local,
    #[cfg(feature = "aws")]
    Aws(aws::Marketplace),
}

impl Vendor {
    /// AWS Marketplace, with the PEM file of the key that verifies its tokens. It needs the
    /// crate's feature `aws`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or holds no RSA public key.
    #[cfg(feature = "aws")]
    pub fn aws_marketplace(public_key: impl AsRef<std::path::Path>) -> Result<Self> {
        Ok(Self(Issuer::Aws(aws::Marketplace::new(public_key.as_ref())?)))
    }

    /// For tests: talks to this origin, and looks for no credentials and no region.
    #[doc(hidden)]
    #[cfg(feature = "aws")]
    pub fn stand_in(mut self, origin: &str) -> Self {
        if let Issuer::Aws(marketplace) = &mut self.0 {
            marketplace.stand_in = Some(origin.into());
        }
        self
    }

    fn name(&self) -> &'static str {
        match self.0 {
            Issuer::Local => "controlplane",
            #[cfg(feature = "aws")]
            Issuer::Aws(_) => "controlplane-aws",
        }
    }

    #[cfg_attr(not(feature = "aws"), expect(unused_variables))]
    async fn register(&self, uid: &str, leadership: &Leadership) -> Result<String> {
        match &self.0 {
            Issuer::Local => Ok(local_token(uid)),
            #[cfg(feature = "aws")]
            Issuer::Aws(marketplace) => {
                leadership.check_for("RegisterUsage at AWS Marketplace")?;
                marketplace.register(uid).await
            }
        }
    }

    fn accepts(&self, token: &[u8], uid: &str) -> bool {
        match &self.0 {
            Issuer::Local => token == local_token(uid).as_bytes(),
            #[cfg(feature = "aws")]
            Issuer::Aws(marketplace) => marketplace.verify(token, uid).is_ok(),
        }
    }
}

fn local_token(uid: &str) -> String {
    hex::encode(Sha256::digest(format!("controlplane-{uid}")))
}

/// Mounts the controller `namespace`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let cluster = &lifecycle.cluster;
    let namespace =
        cluster.watch::<PartialObjectMeta<Namespace>>().field("metadata.name", &options.namespace);
    let annotated = Source::<PartialObjectMeta<Namespace>>::from(namespace)
        .filter(|change| change.differs(|it| it.metadata.annotations));
    let controller = lifecycle
        .tune(Controller::single("namespace", cluster))
        .rerun_on::<PartialObjectMeta<Namespace>>(annotated);
    manager.add(controller.with_state(options).run_single(reconcile))
}

async fn reconcile(cx: Context<Options>) -> Result<Action> {
    let (cluster, Options { namespace, vendor }) = (cx.cluster(), cx.state());
    let Some(home) = cluster.get::<PartialObjectMeta<Namespace>>(Key::named(namespace)).await?
    else {
        tracing::warn!("there is no entitlement until the namespace {namespace} exists");
        return Ok(Action::await_change());
    };
    let uid = home.uid().context("the namespace has no uid")?;

    if let Some(secret) = cluster.get::<Secret>(Key::new(namespace, SECRET)).await? {
        let value = |key| Some(&secret.data.as_ref()?.get(key)?.0[..]).filter(|it| !it.is_empty());
        let is_ours = value("vendor") == Some(vendor.name().as_bytes());
        match value("token") {
            None if is_ours => {}
            Some(token) if is_ours && vendor.accepts(token, &uid) => {
                return Ok(Action::requeue(INTERVAL));
            }
            _ => {
                tracing::warn!(
                    "the Secret {SECRET} holds no token of {}, and is replaced",
                    vendor.name()
                );
                cluster.delete(&secret).await?;
            }
        }
    }

    let labels =
        [("name", keys::MANAGER), ("managed-by", keys::MANAGER), ("component", "entitlement")];
    let holding = |key: &str, value: &str| {
        Desired::of::<Secret>((namespace, SECRET), json!({"data": {key: ByteString(value.into())}}))
            .labels(labels.map(|(key, value)| (format!("app.kubernetes.io/{key}"), value)))
    };
    cluster.keep(&holding("vendor", vendor.name())).await?;
    let token = vendor.register(&uid, cx.leadership()).await?;
    cluster.keep_existing(&holding("token", &token)).await?;
    tracing::info!("the entitlement is issued by {}", vendor.name());
    request_report(cluster, namespace).await;
    Ok(Action::requeue(INTERVAL))
}
