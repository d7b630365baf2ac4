//! A complete operator: each Greeting gets a ConfigMap and a status.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResource, CustomResourceExt};
use kube_manager::{Action, Cluster, Context, Controller, Lease, Manager, flags::Logging};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced, status = "Status")]
struct GreetingSpec {
    name: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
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
        .add(Controller::<Greeting>::new(&home).children::<ConfigMap>(&home).run(reconcile))
        .run()
        .await
}

async fn reconcile(greeting: Greeting, cx: Context) -> anyhow::Result<Action> {
    let text = format!("Hello, {}!", greeting.spec.name);
    let data = Some([("text".into(), text.clone())].into());
    // Neither call sends anything once the cluster is as wanted.
    cx.child(ConfigMap { data, ..Default::default() }).await?;
    cx.status(&greeting, |status| status.text = text);
    Ok(Action::await_change())
}
