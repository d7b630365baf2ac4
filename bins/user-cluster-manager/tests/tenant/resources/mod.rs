//! The platform's components in the user cluster.

mod certificates;
mod flatcar;
mod installing;
mod switches;

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube_manager_testkit::{Audit, eventually};
use serde_json::Value;

use crate::tenant::{NAMESPACE, Tenant};

const GATEWAY: &str = "-mla-gateway-url=https://gateway.example.test";

/// Every switch. They leave namespaces behind, so they are for a `fresh_scenario`.
const EVERYTHING: &[&str] = &[
    "-opa-integration",
    "-enable-mutation",
    "-user-cluster-monitoring",
    "-user-cluster-logging",
    GATEWAY,
    "-node-local-dns-cache",
    "-enable-ssh-key-agent",
    "-enable-network-policies",
    "-tunneling-agent-ip=100.64.30.10",
    "-cloud-provider-name=openstack",
];

fn on_seed(name: &str) -> String {
    format!("{NAMESPACE}/{name}")
}

/// An entry of a Secret.
fn entry(secret: &Value, key: &str) -> String {
    let bytes = STANDARD.decode(secret["data"][key].as_str().unwrap_or_default()).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// The paths of the objects that the manager has created, but for Events and its Lease.
async fn created(tenant: &Tenant, since: &Audit) -> Result<Vec<String>> {
    let mut writes = since.writes(&tenant.on_user).await?;
    writes.retain(|it| it.verb == "create" && it.resource != "events" && it.resource != "leases");
    Ok(writes
        .iter()
        .map(|it| format!("{}/{}", it.uri.split('?').next().unwrap(), it.name))
        .collect())
}

/// The paths that have one of these parts, which must be `count`.
#[track_caller]
fn having(paths: &[String], parts: &[&str], count: usize) -> Vec<String> {
    let mut found = paths.to_vec();
    found.retain(|path| parts.iter().any(|part| path.contains(part)));
    assert_eq!(found.len(), count, "{found:#?}");
    found
}

/// Waits until all of the objects exist, or until none does. Namespaces never finish
/// terminating here, so one that has begun counts as gone.
async fn until_all(tenant: &Tenant, paths: &[String], exist: bool) -> Result<()> {
    for path in paths {
        let what = format!("{path} to come or go");
        let settled = eventually(&what, async || {
            let request = http::Request::get(path).body(Vec::new())?;
            let exists = match tenant.user.client().request::<Value>(request).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => false,
                live => live?["metadata"]["deletionTimestamp"].is_null(),
            };
            ensure!(exists == exist, "it exists: {exists}");
            Ok(())
        });
        settled.await?;
    }
    Ok(())
}
