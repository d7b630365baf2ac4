//! The default entitlement.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube_manager_flux_api::keys;
use kube_manager_flux_controllers::entitlement::{self, Options, Vendor};
use kube_manager_testkit::{ControlPlane, Objects, User};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::world::Running;

/// A runtime namespace on the shared plane.
pub(crate) struct Home {
    pub(crate) plane: ControlPlane,
    pub(crate) uid: String,
    pub(crate) secret: String,
    namespace: String,
    user: User,
}

impl Home {
    pub(crate) async fn new() -> Result<Self> {
        let plane = ControlPlane::shared().await?;
        let namespace = plane.namespace("entitled").await?;
        let user = (plane.user("entitled").allow("", &["namespaces"], &["get", "list", "watch"]))
            .allow_in(&namespace, "", &["secrets"], &["get", "create", "patch", "delete"])
            .allow_in(&namespace, keys::GROUP, &["fluxreports"], &["get", "patch"])
            .await?;
        let uid = plane.read::<Namespace>(&namespace).await?["metadata"]["uid"].take();
        let secret = format!("{namespace}/flux-operator-entitlement");
        Ok(Self { plane, uid: uid.as_str().unwrap().into(), secret, namespace, user })
    }

    pub(crate) async fn run(&self, vendor: Vendor) -> Result<Running> {
        let options = Options { namespace: self.namespace.clone(), vendor };
        Running::start(self.user.config(), |manager, it| entitlement::add(manager, it, options))
            .await
    }

    pub(crate) async fn holding(&self, vendor: &str, token: &str) -> Result<Value> {
        let data = json!({"vendor": STANDARD.encode(vendor), "token": STANDARD.encode(token)});
        self.plane.until::<Secret>(&self.secret, |it| it["data"] == data).await
    }

    /// Changes a value, and has the controller look.
    pub(crate) async fn tamper(&self, key: &str, value: &str) -> Result<()> {
        self.plane.patch::<Secret>(&self.secret, json!({"stringData": {key: value}})).await?;
        let poke = json!({"metadata": {"annotations": {"poke": format!("{key}={value}")}}});
        self.plane.patch::<Namespace>(&self.namespace, poke).await
    }
}

#[tokio::test]
async fn the_token_is_as_specified_and_is_replaced_when_tampered_with() -> Result<()> {
    let home = Home::new().await?;
    let hash = Sha256::digest(format!("controlplane-{}", home.uid));
    let token: String = hash.iter().map(|it| format!("{it:02x}")).collect();
    let manager = home.run(Vendor::default()).await?;
    let mut secret = home.holding("controlplane", &token).await?;
    let labels = json!({
        "app.kubernetes.io/name": "flux-operator",
        "app.kubernetes.io/managed-by": "flux-operator",
        "app.kubernetes.io/component": "entitlement",
    });
    assert_eq!(secret["metadata"]["labels"], labels);

    for (key, value) in [("token", "forged"), ("vendor", "controlplane-aws")] {
        home.tamper(key, value).await?;
        let replaced = home.holding("controlplane", &token).await?;
        assert_ne!(replaced["metadata"]["uid"], secret["metadata"]["uid"]);
        secret = replaced;
    }

    manager.stop().await?;
    let (audit, manager) = (home.plane.audit(), home.run(Vendor::default()).await?);
    manager.reconciled("namespace", "requeue_after").await?;
    audit.assert_no_writes(&home.user).await
}
