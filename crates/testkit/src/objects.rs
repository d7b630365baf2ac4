//! What people and other programs do to objects, and what they expect to see.

use anyhow::{Result, bail, ensure};
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ListParams, Patch},
};
use serde_json::{Value, json};

use crate::{ControlPlane, eventually};

/// The administrator's verbs, on JSON. A key is `namespace/name`, or a name alone.
#[expect(async_fn_in_trait, reason = "it has one implementation")]
pub trait Objects {
    /// The kind's objects in a namespace, or with `""` in all.
    fn api<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Api<DynamicObject>;

    /// The API and the name for a key.
    fn at<'a, K: Resource<DynamicType = ()>>(&self, key: &'a str) -> (Api<DynamicObject>, &'a str) {
        let (namespace, name) = key.split_once('/').unwrap_or(("", key));
        (self.api::<K>(namespace), name)
    }

    /// Creates an object from `body`, which needs no API version, kind or name.
    async fn create<K: Resource<DynamicType = ()>>(
        &self,
        key: &str,
        mut body: Value,
    ) -> Result<Value> {
        let (api, name) = self.at::<K>(key);
        body["metadata"]["name"] = name.into();
        (body["apiVersion"], body["kind"]) = (K::api_version(&()).into(), K::kind(&()).into());
        Ok(json!(api.create(&Default::default(), &serde_json::from_value(body)?).await?))
    }

    /// Null for an object that does not exist.
    async fn read<K: Resource<DynamicType = ()>>(&self, key: &str) -> Result<Value> {
        let (api, name) = self.at::<K>(key);
        match api.get(name).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Value::Null),
            found => Ok(json!(found?)),
        }
    }

    /// Waits with `Value::is_object` for an object to come, and with `Value::is_null` to go.
    async fn until<K: Resource<DynamicType = ()>>(
        &self,
        key: &str,
        accept: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(&format!("{} {key}", K::kind(&())), async || {
            let object = self.read::<K>(key).await?;
            if !accept(&object) {
                let hidden = K::kind(&()) == "Secret" && object.is_object();
                bail!(
                    "last seen as {}",
                    if hidden { &object["metadata"]["resourceVersion"] } else { &object }
                );
            }
            Ok(object)
        })
        .await
    }

    /// Sends a merge patch.
    async fn patch<K: Resource<DynamicType = ()>>(&self, key: &str, patch: Value) -> Result<()> {
        let (api, name) = self.at::<K>(key);
        Ok(api.patch(name, &Default::default(), &Patch::Merge(patch)).await.map(drop)?)
    }

    /// Merges `status` into the object's.
    async fn set_status<K: Resource<DynamicType = ()>>(
        &self,
        key: &str,
        status: Value,
    ) -> Result<()> {
        let ((api, name), patch) = (self.at::<K>(key), Patch::Merge(json!({"status": status})));
        Ok(api.patch_status(name, &Default::default(), &patch).await.map(drop)?)
    }

    /// Deletes an object, and does not wait for it to go.
    async fn delete<K: Resource<DynamicType = ()>>(&self, key: &str) -> Result<()> {
        let (api, name) = self.at::<K>(key);
        Ok(api.delete(name, &Default::default()).await.map(drop)?)
    }

    /// The objects in all namespaces that match a label selector, which may be empty.
    async fn all<K: Resource<DynamicType = ()>>(&self, labels: &str) -> Result<Vec<DynamicObject>> {
        match self.api::<K>("").list(&ListParams::default().labels(labels)).await {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
            found => Ok(found?.items),
        }
    }

    /// Removes them, whatever their finalizers.
    async fn purge<K: Resource<DynamicType = ()>>(&self, labels: &str) -> Result<()> {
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
    fn api<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Api<DynamicObject> {
        let resource = ApiResource::erase::<K>(&());
        match namespace {
            "" => Api::all_with(self.client(), &resource),
            _ => Api::namespaced_with(self.client(), namespace, &resource),
        }
    }
}
