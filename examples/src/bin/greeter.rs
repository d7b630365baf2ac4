//! A complete operator: each Greeting gets a ConfigMap and a status.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResource, CustomResourceExt, core::ObjectMeta};
use kube_manager::{Action, Cluster, Context, Controller, Lease, Manager, Owned, flags::Logging};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced, status = "Status")]
struct GreetingSpec {
    name: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
struct Status {
    text: String,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Logging::default().init();
    let home = Cluster::infer().await?;
    kube_manager::install_crds(&home, [Greeting::crd()]).await?;

    Manager::new("greeter")
        .elect(Lease::new(&home, "greeter").in_namespace("default"))
        .metrics(std::env::var("METRICS_ADDRESS").unwrap_or(":8080".into()))
        .health(std::env::var("HEALTH_ADDRESS").unwrap_or(":8081".into()))
        .add(Controller::<Greeting>::new(&home).owns::<ConfigMap>(&home).run(reconcile))
        .run()
        .await
}

async fn reconcile(greeting: Greeting, cx: Context) -> anyhow::Result<Action> {
    let text = format!("Hello, {}!", greeting.spec.name);
    let ObjectMeta { name, namespace, .. } = greeting.metadata.clone();
    let mut map = ConfigMap {
        metadata: ObjectMeta { name, namespace, ..Default::default() },
        data: Some([("text".into(), text.clone())].into()),
        ..Default::default()
    };
    map.set_controller(&greeting)?;

    // Neither call sends anything once the cluster is as wanted.
    cx.cluster().apply(&map).await?;
    cx.cluster().edit(&greeting, |g| g.status = Some(Status { text: text.clone() })).await?;
    Ok(Action::await_change())
}
