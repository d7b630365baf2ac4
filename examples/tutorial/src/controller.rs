//! Keeps web servers for each Site.

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Controller, Operator, RolledBy};
use serde_json::{from_value, json};

use crate::{Site, directory};

/// What the controller watches, makes and reports. Its RBAC rules follow from this.
pub fn new(operator: &Operator) -> Controller<Site, Cluster> {
    let home = operator.cluster().in_namespace(operator.namespace());
    Controller::<Site>::new(operator)
        .may::<ConfigMap>(&home, &["get", "create", "patch"])
        .with_state(home)
        .finalizer("example.com/directory", directory::remove)
        .children::<ConfigMap>(operator)
        .children::<Deployment>(operator)
        .children::<Service>(operator)
        .reports(|site| &mut site.status.get_or_insert_default().conditions)
}

/// Runs when a Site or one of its children changes.
pub async fn reconcile(site: Site, cx: Context<Cluster>) -> Result<Action> {
    let data = Some([("index.html".into(), site.spec.message.clone())].into());
    let page = cx.child(ConfigMap { data, ..Default::default() }).await?;
    let servers = cx.child(servers(&site)?.rolled_by(&*page)).await?;
    let ready = servers.status.as_ref().and_then(|status| status.ready_replicas);
    cx.status(&site, |status| status.ready_replicas = ready.unwrap_or(0));
    cx.child(service(&site)?).await?;
    directory::add(&site, cx.state()).await?;
    Ok(Action::await_change())
}

fn servers(site: &Site) -> Result<Deployment> {
    let labels = json!({"example.com/site": site.name_any()});
    let pod = json!({
        "containers": [{
            "name": "web",
            "image": "nginxinc/nginx-unprivileged:1.28",
            "volumeMounts": [{"name": "page", "mountPath": "/usr/share/nginx/html"}],
        }],
        "volumes": [{"name": "page", "configMap": {"name": site.name_any()}}],
    });
    Ok(from_value(json!({"spec": {
        "replicas": site.spec.replicas.unwrap_or(1),
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }}))?)
}

fn service(site: &Site) -> Result<Service> {
    Ok(from_value(json!({"spec": {
        "selector": {"example.com/site": site.name_any()},
        "ports": [{"port": 80, "targetPort": 8080}],
    }}))?)
}
