//! What people and other programs do to objects, and what they expect to see.

use anyhow::{Result, ensure};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch},
};
use kube_manager_testkit::{ControlPlane, eventually};
use serde_json::{Value, json};

pub(crate) trait Kind: Resource<DynamicType = ()> {}
impl<K: Resource<DynamicType = ()>> Kind for K {}

/// The administrator's verbs, on JSON. A key is `namespace/name`, or a name alone.
pub(crate) trait Objects {
    fn api<K: Kind>(&self, namespace: &str) -> Api<DynamicObject>;

    fn at<'a, K: Kind>(&self, key: &'a str) -> (Api<DynamicObject>, &'a str) {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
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
        match api.get(name).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
            found => Ok(json!(found?)),
        }
    }

    /// Waits with `Value::is_object` for an object to come, and with `Value::is_null` to go.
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

    /// The objects in all namespaces that match a label selector, which may be empty.
    async fn all<K: Kind>(&self, labels: &str) -> Result<Vec<DynamicObject>> {
        match self.api::<K>("").list(&ListParams::default().labels(labels)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
            found => Ok(found?.items),
        }
    }

    /// Removes them, whatever their finalizers.
    async fn purge<K: Kind>(&self, labels: &str) -> Result<()> {
        for object in self.all::<K>(labels).await? {
            let key = format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any());
            if !object.finalizers().is_empty() {
                self.patch::<K>(&key, json!({"metadata": {"finalizers": null}})).await?;
            }
            if object.metadata.deletion_timestamp.is_none() {
                self.delete::<K>(&key).await?;
            }
        }
        Ok(())
    }

    /// Waits for an Event about the object of this name, and returns it.
    async fn event(&self, name: &str, reason: &str) -> Result<Value> {
        let api = self.api::<k8s_openapi::api::core::v1::Event>("");
        let fields = format!("involvedObject.name={name},reason={reason}");
        eventually(&format!("Event {reason} about {name}"), async || {
            let found = api.list(&ListParams::default().fields(&fields)).await?.items;
            ensure!(!found.is_empty(), "there is none");
            Ok(json!(found[0]))
        })
        .await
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
