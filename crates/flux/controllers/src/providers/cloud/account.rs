//! The ServiceAccount that a cloud knows a provider by.

use std::fmt;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, ResourceExt, api::PostParams};
use serde_json::{Value, json};

use crate::providers::fetch::Fetch;

pub(super) struct Account {
    api: Api<ServiceAccount>,
    pub(super) object: ServiceAccount,
}

impl Account {
    /// The one that the provider names, or else the default one, if either is set.
    pub(super) async fn of(fetch: &Fetch<'_>) -> Result<Option<Self>> {
        let (tenancy, spec) = (&fetch.shared.options.cloud_tenancy, &fetch.provider.spec);
        let Some(name) = tenancy.account(&fetch.namespace, &spec.service_account_name)? else {
            return Ok(None);
        };
        let object = fetch.account(name).await?;
        Ok(Some(Self { api: Api::namespaced(fetch.cluster.client(), &fetch.namespace), object }))
    }

    /// Changes whenever the account may stand for somebody else.
    pub(super) fn identity(&self) -> String {
        format!("{:?} {:?}", self.object.uid(), self.object.annotations())
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&str> {
        self.object.annotations().get(key).map(|it| it.trim()).filter(|it| !it.is_empty())
    }

    pub(super) fn required(&self, key: &str) -> Result<&str> {
        self.annotation(key).with_context(|| format!("it has no annotation {key}"))
    }

    /// A token for the account that only this audience accepts.
    pub(super) async fn token(&self, audience: &str) -> Result<String> {
        // As JSON, since the typed fields differ between the versions that k8s-openapi offers.
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"audiences": [audience], "expirationSeconds": 3600},
        });
        let (name, params) = (self.object.name_any(), PostParams::default());
        let granted = self.api.create_subresource("token", &name, &params, &request).await;
        let granted: Value = granted.context("cannot request its token")?;
        Ok(granted["status"]["token"].as_str().context("the API server gave no token")?.to_owned())
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let namespace = self.object.namespace().unwrap_or_default();
        write!(f, "ServiceAccount {namespace}/{}", self.object.name_any())
    }
}
