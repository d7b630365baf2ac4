//! The platform's components in the user cluster.

mod certificates;
mod flatcar;
mod installing;
mod switches;

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube::{
    Api,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use kube_manager_testkit::eventually;
use kube_manager_user_cluster_controllers::components::{
    Component, Inputs, Object, Policy, Settings, Tunnel, components,
};
use serde_json::Value;

use crate::tenant::{NAME, NAMESPACE, Tenant};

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

/// The components under the scenarios' usual flags, and what `change` adds to those.
fn components_with(change: impl FnOnce(&mut Settings)) -> Vec<Component> {
    let mut settings = Settings::new(NAME, NAMESPACE);
    settings.tunnel = Tunnel::Konnectivity("demo.example.test".into(), 6443);
    change(&mut settings);
    components(&settings, &Inputs::default())
}

/// The objects that the manager itself creates for these components.
fn created_for<'a>(components: impl IntoIterator<Item = &'a Component>) -> Vec<Object> {
    let kept = components.into_iter().flat_map(|it| &it.kept);
    kept.filter(|object| object.policy != Policy::Amend).cloned().collect()
}

/// Waits until all of the objects exist, or until none does. Namespaces never finish
/// terminating here, so one that has begun counts as gone.
async fn until_all(tenant: &Tenant, objects: &[Object], exist: bool) -> Result<()> {
    ensure!(!objects.is_empty(), "there is nothing to wait for");
    for object in objects {
        let kind = GroupVersionKind::try_from(object.blank().types.unwrap())?;
        let (client, resource) = (tenant.user.client(), ApiResource::from_gvk(&kind));
        let api: Api<DynamicObject> = match object.key.namespace() {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        let what = format!("{object} to come or go");
        let settled = eventually(&what, async || {
            let live = api.get_opt(object.key.name()).await?;
            let exists = live.is_some_and(|live| live.metadata.deletion_timestamp.is_none());
            ensure!(exists == exist, "it exists: {exists}");
            Ok(())
        });
        settled.await?;
    }
    Ok(())
}
