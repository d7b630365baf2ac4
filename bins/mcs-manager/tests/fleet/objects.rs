//! What users and the other agents do to objects, and what they expect to see.

use anyhow::{Context, Result, ensure};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Service};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, Patch},
};
use kube_manager_mcs_api::{
    keys::DERIVED_SERVICE_LABEL,
    member::{MultiClusterService, ServiceImport},
};
use kube_manager_testkit::{ControlPlane, eventually};
use serde_json::{Value, json};

use crate::fleet::{Fleet, SYSTEM};

pub(crate) type Mcs = MultiClusterService;

/// A time that the API server stores and that our types cannot hold.
pub(crate) const UNDECODABLE_TIME: &str = "9999-12-31T23:59:59Z";

pub(crate) trait Kind: Resource<DynamicType = (), Scope = NamespaceResourceScope> {}
impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>> Kind for K {}

/// The administrator's verbs, on JSON. A key is `namespace/name`.
pub(crate) trait Objects {
    fn api<K: Kind>(&self, namespace: &str) -> Api<DynamicObject>;

    fn at<'a, K: Kind>(&self, key: &'a str) -> (Api<DynamicObject>, &'a str) {
        let (namespace, name) = key.split_once('/').unwrap();
        (self.api::<K>(namespace), name)
    }

    async fn create<K: Kind>(&self, key: &str, mut body: Value) -> Result<Value> {
        let (api, name) = self.at::<K>(key);
        body["metadata"]["name"] = name.into();
        (body["apiVersion"], body["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        Ok(json!(api.create(&Default::default(), &serde_json::from_value(body)?).await?))
    }

    /// Null for an object that does not exist.
    async fn read<K: Kind>(&self, key: &str) -> Result<Value> {
        let (api, name) = self.at::<K>(key);
        Ok(json!(api.get_opt(name).await?))
    }

    async fn until<K: Kind>(&self, key: &str, accept: impl Fn(&Value) -> bool) -> Result<Value> {
        eventually(&format!("{} {key}", K::kind(&())), async || {
            let object = self.read::<K>(key).await?;
            ensure!(accept(&object), "last seen as {object}");
            Ok(object)
        })
        .await
    }

    async fn patch<K: Kind>(&self, key: &str, patch: Value) -> Result<()> {
        let (api, name) = self.at::<K>(key);
        Ok(api.patch(name, &Default::default(), &Patch::Merge(patch)).await.map(drop)?)
    }

    async fn set_status<K: Kind>(&self, key: &str, status: Value) -> Result<()> {
        let ((api, name), patch) = (self.at::<K>(key), Patch::Merge(json!({"status": status})));
        Ok(api.patch_status(name, &Default::default(), &patch).await.map(drop)?)
    }

    async fn delete<K: Kind>(&self, key: &str) -> Result<()> {
        let (api, name) = self.at::<K>(key);
        Ok(api.delete(name, &Default::default()).await.map(drop)?)
    }

    /// All objects of a kind, but for the API server's own.
    async fn all<K: Kind>(&self) -> Result<Vec<DynamicObject>> {
        let mut all = self.api::<K>("").list(&Default::default()).await?.items;
        all.retain(|it| !matches!(it.namespace().as_deref(), Some("default" | "kube-system")));
        Ok(all)
    }

    async fn purge<K: Kind>(&self) -> Result<()> {
        for object in self.all::<K>().await? {
            let key = format!("{}/{}", object.namespace().unwrap(), object.name_any());
            if !object.finalizers().is_empty() {
                self.patch::<K>(&key, json!({"metadata": {"finalizers": null}})).await?;
            }
            if object.metadata.deletion_timestamp.is_none() {
                self.delete::<K>(&key).await?;
            }
        }
        Ok(())
    }
}

impl Objects for ControlPlane {
    fn api<K: Kind>(&self, namespace: &str) -> Api<DynamicObject> {
        let resource = ApiResource::erase::<K>(&());
        match namespace {
            "" => Api::all_with(self.client(), &resource),
            _ => Api::namespaced_with(self.client(), namespace, &resource),
        }
    }
}

impl Fleet {
    pub(crate) async fn ask_for(&self, mcs: &str, import: &str) -> Result<Value> {
        self.member.create::<Mcs>(mcs, json!({"spec": {"serviceImport": {"name": import}}})).await
    }

    /// Plays the agent that fills in an import, once that exists.
    pub(crate) async fn export(&self, import: &str, ports: Value) -> Result<()> {
        self.member.until::<ServiceImport>(import, Value::is_object).await?;
        let status = json!({"clusters": [{"cluster": "west"}], "ports": ports});
        self.member.set_status::<ServiceImport>(import, status).await
    }

    /// Makes an MCS with an exporter, and returns its Service.
    pub(crate) async fn imported(&self, mcs: &str, import: &str) -> Result<Value> {
        self.ask_for(mcs, import).await?;
        let namespace = mcs.split_once('/').unwrap().0;
        self.export(&format!("{namespace}/{import}"), json!([{"port": 80}])).await?;
        self.service_of(mcs).await
    }

    pub(crate) async fn service_of(&self, mcs: &str) -> Result<Value> {
        let mcs = self.until_valid(mcs, "True").await?;
        let name = mcs["metadata"]["labels"][DERIVED_SERVICE_LABEL].as_str().context("no label")?;
        self.member.until::<Service>(&format!("{SYSTEM}/{name}"), Value::is_object).await
    }

    /// Waits for the `Valid` condition of the current generation.
    pub(crate) async fn until_valid(&self, mcs: &str, status: &str) -> Result<Value> {
        let reason = if status == "True" { "FoundServiceImport" } else { "UnknownServiceImport" };
        let says = |mcs: &Value| {
            let it = &mcs["status"]["conditions"][0];
            it["type"] == "Valid"
                && it["status"] == status
                && it["reason"] == reason
                && it["observedGeneration"] == mcs["metadata"]["generation"]
        };
        self.member.until::<Mcs>(mcs, says).await
    }
}

pub(crate) fn uid(object: &Value) -> &Value {
    &object["metadata"]["uid"]
}
