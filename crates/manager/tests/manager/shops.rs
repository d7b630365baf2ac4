//! A kind with conditions, for the tests of the pass.

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, CustomResourceExt};
use kube_manager::{Controller, Source};
use kube_manager_testkit::Objects;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::world::World;

#[derive(Clone, CustomResource, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[kube(
    group = "pass.example.com",
    version = "v1",
    kind = "Shop",
    namespaced,
    status = "ShopStatus"
)]
#[serde(default)]
pub(crate) struct ShopSpec {
    /// What the test's reconciler is to do.
    pub(crate) mode: String,
    pub(crate) items: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ShopStatus {
    pub(crate) count: usize,
    pub(crate) note: String,
    pub(crate) observed_generation: i64,
    pub(crate) conditions: Vec<Condition>,
}

pub(crate) fn reporting(source: impl Into<Source<Shop>>) -> Controller<Shop> {
    Controller::new(source).reports(|shop| &mut shop.status.get_or_insert_default().conditions)
}

pub(crate) fn condition<'a>(shop: &'a Value, type_: &str) -> &'a Value {
    let mut all = shop["status"]["conditions"].as_array().into_iter().flatten();
    all.find(|it| it["type"] == type_).unwrap_or(&Value::Null)
}

pub(crate) fn message(shop: &Value) -> &str {
    condition(shop, "Ready")["message"].as_str().unwrap_or_default()
}

impl World {
    pub(crate) async fn with_shops() -> Result<Self> {
        static CRD: OnceCell<()> = OnceCell::const_new();
        let world = Self::new().await?;
        CRD.get_or_try_init(|| world.plane.install_crds([Shop::crd()])).await?;
        Ok(world)
    }

    pub(crate) fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    /// Creates or changes a shop, and waits for `Ready` to have this reason about its new spec.
    pub(crate) async fn shop(&self, name: &str, spec: Value, reason: &str) -> Result<Value> {
        let (key, body) = (self.key(name), json!({"spec": spec}));
        match self.plane.read::<Shop>(&key).await? {
            Value::Null => drop(self.plane.create::<Shop>(&key, body).await?),
            _ => self.plane.patch::<Shop>(&key, body).await?,
        }
        self.says(name, reason).await
    }

    pub(crate) async fn says(&self, name: &str, reason: &str) -> Result<Value> {
        let says = |shop: &Value| {
            let ready = condition(shop, "Ready");
            ready["reason"] == reason
                && ready["observedGeneration"] == shop["metadata"]["generation"]
        };
        self.plane.until::<Shop>(&self.key(name), says).await
    }

    pub(crate) async fn remove_shop(&self, name: &str) -> Result<()> {
        self.plane.delete::<Shop>(&self.key(name)).await?;
        self.plane.until::<Shop>(&self.key(name), Value::is_null).await.map(drop)
    }
}
