//! What users and the other agents do to objects, and what they expect to see.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Service;
use kube_manager_mcs_api::{
    keys::DERIVED_SERVICE_LABEL,
    member::{MultiClusterService, ServiceImport},
};
use kube_manager_testkit::Objects;
use serde_json::{Value, json};

use crate::fleet::{Fleet, SYSTEM};

pub(crate) type Mcs = MultiClusterService;

/// A time that the API server stores and that our types cannot hold.
pub(crate) const UNDECODABLE_TIME: &str = "9999-12-31T23:59:59Z";

/// Selects the Services and Leases that are not the API server's own.
pub(crate) const OURS: &str = "component!=apiserver,!apiserver.kubernetes.io/identity";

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
