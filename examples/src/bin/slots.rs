//! How do replicas share the work by themselves?
//!
//! Start as many as you like. Each logs when it worked on which Claim.

use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use examples::Claim;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube_manager::{
    Action, Cluster, Context, Controller, Lease, Manager,
    flags::{GoDuration, Logging, Syntax},
};

#[derive(Parser)]
struct Flags {
    /// The namespace of the Claims and of the Leases
    #[arg(long, default_value = "default")]
    namespace: String,
    /// How long the slots of a replica that has died stay idle
    #[arg(long, default_value = "15s")]
    lease_duration: GoDuration,
}

#[tokio::main]
async fn main() -> Result<()> {
    let flags: Flags = Syntax::Pflag.parse();
    Logging::default().init();
    let (home, term) =
        (Cluster::infer().await?.in_namespace(&flags.namespace), flags.lease_duration.get());
    let lease = Lease::new(&home, "slots").in_namespace(&flags.namespace);
    let claims = Controller::<Claim>::new(&home).children::<ConfigMap>(&home).workers(4);
    Manager::new("slots")
        .elect(lease.timing(term, term * 2 / 3, term / 8))
        .slots::<Claim>()
        .add(claims.run(reconcile))
        .run()
        .await
}

async fn reconcile(claim: Claim, cx: Context) -> Result<Action> {
    let (name, from) = (claim.name_any(), Timestamp::now().as_microsecond());
    let data = Some([("purpose".into(), claim.spec.purpose)].into());
    cx.child(ConfigMap { data, ..ConfigMap::default() }).await?;
    // Stands for a slow call to a system outside Kubernetes.
    tokio::time::sleep(Duration::from_millis(200)).await;

    let until = Timestamp::now().as_microsecond();
    cx.leadership().check()?;
    tracing::info!("worked on {name} {from} {until} .");
    Ok(Action::await_change())
}
