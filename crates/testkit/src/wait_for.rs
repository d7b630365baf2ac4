//! Waits for an object, whose failures show it as it was last seen.

use anyhow::{Context, Result, anyhow};
use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ControlPlane;
use crate::rest::{explain, segment};
use crate::wait::retry;

impl ControlPlane {
    /// Waits until the object exists and `accept` likes it, and returns it.
    ///
    /// The namespace of a cluster-scoped object is `""`. A failure shows the
    /// object as last seen, with a Secret's values hidden.
    pub async fn wait_for<K>(
        &self,
        namespace: &str,
        name: &str,
        accept: impl Fn(&K) -> bool,
    ) -> Result<K>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let (path, label) = locate::<K>(namespace, name);
        let rest = self.rest();
        retry(self.timeout, &label, || async {
            let seen = rest.get(&path).await.map_err(explain)?;
            match K::deserialize(&seen) {
                Ok(object) if accept(&object) => Ok(object),
                Ok(_) => Err(anyhow!("last seen as\n{}", show(seen))),
                Err(error) => Err(anyhow!("cannot decode it ({error}):\n{}", show(seen))),
            }
        })
        .await
    }

    /// Waits until the object does not exist. A terminating object still does.
    ///
    /// A kind that the server does not serve at that scope is an error, so that
    /// a slip in the test cannot pass for a deletion.
    pub async fn wait_gone<K>(&self, namespace: &str, name: &str) -> Result<()>
    where
        K: Resource<DynamicType = ()>,
    {
        let (path, label) = locate::<K>(namespace, name);
        let rest = self.rest();
        retry(self.timeout, &format!("{label} to go"), || async {
            match rest.get(&path).await {
                Ok(seen) => Err(anyhow!("last seen as\n{}", show(seen))),
                Err(kube::Error::Api(status)) if status.code == 404 => status
                    .details
                    .filter(|details| !details.name.is_empty())
                    .map(drop)
                    .with_context(|| format!("nothing is served at {path}; check CRD and scope")),
                Err(error) => Err(explain(error)),
            }
        })
        .await
    }
}

/// An object's path, and its name for people.
fn locate<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> (String, String) {
    let scope = (!namespace.is_empty()).then(|| segment(namespace));
    let path = format!("{}/{}", K::url_path(&(), scope.as_deref()), segment(name));
    let slash = if scope.is_some() { "/" } else { "" };
    (path, format!("{} {namespace}{slash}{name}", K::kind(&())))
}

fn show(mut object: Value) -> String {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    if object["kind"] == "Secret" {
        // Annotations too: kubectl keeps a copy of the data in one.
        for pointer in ["/data", "/metadata/annotations"] {
            let map = object.pointer_mut(pointer).and_then(Value::as_object_mut);
            map.into_iter().flatten().for_each(|(_, value)| *value = "(hidden)".into());
        }
    }
    serde_saphyr::to_string(&object).unwrap_or_else(|_| object.to_string())
}
