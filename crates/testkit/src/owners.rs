//! Waiting for the admission plugin `OwnerReferencesPermissionEnforcement` to learn of a kind.
//!
//! The plugin maps an owner's kind to its resource through a cache that it drops every 30 s.
//! Until then it refuses `blockOwnerDeletion` on a kind that is newer than that cache.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::apply::CRDS;
use crate::rest::{Rest, code, explain, items, segment};
use crate::wait::{DEFAULT_TIMEOUT, retry};
use crate::{ControlPlane, endpoint};

impl ControlPlane {
    /// Waits for each custom resource whose `finalizers` one of these RBAC rules names.
    pub(crate) async fn wait_for_owner_kinds(&self, rules: &[Value]) -> Result<()> {
        let mut names = Vec::new();
        for rule in rules {
            for resource in items(&rule["resources"]).filter_map(Value::as_str) {
                let Some(plural) = resource.strip_suffix("/finalizers") else { continue };
                let groups = items(&rule["apiGroups"]).filter_map(Value::as_str);
                names.extend(groups.map(|group| format!("{plural}.{group}")));
            }
        }
        for name in names {
            let crd = self.rest().get(&format!("{CRDS}/{}", segment(&name))).await;
            if code(&crd) != Some(404) {
                let (crd, what) = (crd.map_err(explain)?, format!("admission to know of {name}"));
                retry(DEFAULT_TIMEOUT, &what, || self.check_mapped(&crd["spec"])).await?;
            }
        }
        Ok(())
    }

    /// Asks as a user without rights, by a request that anyone may send and that stores nothing.
    async fn check_mapped(&self, spec: &Value) -> Result<()> {
        let mut config = self.config();
        config.auth_info.impersonate = Some("testkit-barrier".to_owned());
        let group = spec["group"].as_str().unwrap_or_default();
        let owners: Vec<Value> = (items(&spec["versions"]).filter(|it| it["served"] == true))
            .filter_map(|version| version["name"].as_str())
            .map(|version| {
                json!({
                    "apiVersion": format!("{group}/{version}"), "kind": spec["names"]["kind"],
                    "name": "none", "uid": version, "blockOwnerDeletion": true,
                })
            })
            .collect();
        let review = json!({"metadata": {"ownerReferences": owners}});
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        match Rest(endpoint::client(config)).create(path, &review).await {
            Err(kube::Error::Api(status)) if status.message.contains("RESTMapping") => {
                bail!("{}", status.message)
            }
            Ok(_) | Err(kube::Error::Api(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}
