//! An operator in which one of three faults can be planted.
//!
//! For each ConfigMap labelled `order` it keeps an entry in a registry outside Kubernetes, a Secret
//! with a password, and a child with a generated name.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use futures::{StreamExt, TryFutureExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ListParams, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::{Value, from_value, json};

pub(crate) async fn operate() -> Result<()> {
    let client = Client::try_default().await?;
    let maps = Api::<ConfigMap>::namespaced(client.clone(), "default");
    let reconcile = |order: Arc<ConfigMap>, _| {
        let retry = |error| async move {
            eprintln!("{error}");
            Ok::<_, Infallible>(Action::requeue(Duration::from_millis(20)))
        };
        reconcile(order, client.clone()).map_ok(|()| Action::await_change()).or_else(retry)
    };
    let controller = Controller::new(maps, watcher::Config::default().labels("order"));
    controller.run(reconcile, |_, never, _| match *never {}, Arc::new(())).count().await;
    Ok(())
}

async fn reconcile(order: Arc<ConfigMap>, client: Client) -> Result<()> {
    let (fault, name) = (env::var("FAULT")?, order.name_any());
    let maps = Api::<ConfigMap>::namespaced(client.clone(), "default");
    let secrets = Api::<Secret>::namespaced(client, "default");
    let entry = Path::new(&env::var("REGISTRY")?).join(&name);
    let edit = async |metadata: Value| {
        maps.patch(&name, &Default::default(), &Patch::Merge(json!({"metadata": metadata}))).await
    };

    if order.meta().deletion_timestamp.is_some() {
        if entry.exists() {
            fs::remove_file(entry)?;
        }
        return Ok(edit(json!({"finalizers": null})).await.map(drop)?);
    }
    if order.annotations().contains_key("ready") {
        return Ok(());
    }
    if order.finalizers().is_empty() {
        if fault == "late finalizer" {
            fs::write(&entry, "")?;
        }
        return Ok(edit(json!({"finalizers": ["example.com/registry"]})).await.map(drop)?);
    }
    fs::write(&entry, "")?;

    let owners = [order.controller_owner_ref(&())];
    if fault == "new password" || secrets.get_opt(&name).await?.is_none() {
        let password: String = (0..16).map(|_| fastrand::alphanumeric()).collect();
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": name, "ownerReferences": owners}, "stringData": {"password": password},
        });
        secrets.patch(&name, &PatchParams::apply("planted"), &Patch::Apply(secret)).await?;
    }
    let children = maps.list(&ListParams::default().labels("child")).await?;
    if fault == "second child" || children.items.is_empty() {
        let metadata =
            json!({"generateName": "child-", "labels": {"child": ""}, "ownerReferences": owners});
        maps.create(&Default::default(), &from_value(json!({"metadata": metadata}))?).await?;
    }
    Ok(edit(json!({"annotations": {"ready": ""}})).await.map(drop)?)
}
