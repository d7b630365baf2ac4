//! A database operator: four children, a reference, a finalizer and `Ready`.

use anyhow::Result;
use k8s_openapi::{
    api::{
        apps::v1::StatefulSet,
        core::v1::{ConfigMap, Secret, Service},
    },
    apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{CustomResource, CustomResourceExt, ResourceExt};
use kube_manager::{
    Action, Cluster, Context, Controller, Desired, Lease, Manager, RolledBy, flags::Logging,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, from_value, json};

#[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Database", namespaced, status = "Status")]
struct DatabaseSpec {
    replicas: i32,
    /// The ConfigMap with its settings.
    config: String,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    ready_replicas: i32,
    observed_generation: i64,
    conditions: Vec<Condition>,
}

#[tokio::main]
async fn main() -> Result<()> {
    Logging::default().init();
    let home = Cluster::infer().await?;
    kube_manager::install_crds(&home, [Database::crd()]).await?;

    let databases = Controller::<Database>::new(&home)
        .children::<StatefulSet>(&home)
        .children::<Service>(&home)
        .children::<Secret>(&home)
        .refers_to::<ConfigMap, _>(&home, |db| [db.spec.config.clone()])
        .reports(|db| &mut db.status.get_or_insert_default().conditions)
        .finalizer("example.com/registry", async |db, cx| register(&db, None, &cx).await)
        .run(reconcile);
    let lease = Lease::new(&home, "databases").in_namespace("default");
    Manager::new("databases").elect(lease).add(databases).run().await
}

async fn reconcile(db: Database, cx: Context) -> Result<Action> {
    let config = cx.require::<ConfigMap>(&db.spec.config).await?;
    cx.child_once(auth_name(&db), secret).await?;
    let service = cx.child(service(&db)?).await?;
    let set = cx.child(stateful_set(&db)?.rolled_by(&config)).await?;
    let ready = set.status.as_ref().and_then(|status| status.ready_replicas);
    cx.status(&db, |status| status.ready_replicas = ready.unwrap_or(0));
    register(&db, Some(&service.name_any()), &cx).await?;
    Ok(Action::await_change())
}

// What follows knows nothing of controllers.

/// A registry outside the database's namespace, which no garbage collector cleans.
async fn register(db: &Database, service: Option<&str>, cx: &Context) -> Result<()> {
    let entry = format!("{}.{}", db.namespace().unwrap_or_default(), db.name_any());
    let data = json!({"data": {entry: service}});
    cx.cluster().keep(&Desired::of::<ConfigMap>(("default", "databases"), data)).await?;
    Ok(())
}

fn auth_name(db: &Database) -> String {
    format!("{}-auth", db.name_any())
}

fn secret() -> Result<Secret> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    let password = format!("{:032x}", u128::from_le_bytes(bytes));
    Ok(from_value(json!({"stringData": {"POSTGRES_PASSWORD": password}}))?)
}

fn labels(db: &Database) -> Value {
    json!({"example.com/database": db.name_any()})
}

fn service(db: &Database) -> Result<Service> {
    let spec = json!({"clusterIP": "None", "selector": labels(db), "ports": [{"port": 5432}]});
    Ok(from_value(json!({"spec": spec}))?)
}

fn stateful_set(db: &Database) -> Result<StatefulSet> {
    let sources = json!([
        {"secretRef": {"name": auth_name(db)}},
        {"configMapRef": {"name": db.spec.config}},
    ]);
    let container = json!({"name": "postgres", "image": "postgres:17", "envFrom": sources});
    Ok(from_value(json!({"spec": {
        "serviceName": db.name_any(),
        "replicas": db.spec.replicas,
        "selector": {"matchLabels": labels(db)},
        "template": {"metadata": {"labels": labels(db)}, "spec": {"containers": [container]}},
    }}))?)
}
