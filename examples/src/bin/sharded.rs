//! How do replicas split the work?
//!
//! `--shard=blue` takes the Claims labelled `example.com/shard=blue`, and a replica
//! without the flag takes those without the label. Each shard elects its own leader.
//! The flag can be repeated, for a manager of each shard in one process.

use anyhow::Result;
use clap::Parser;
use examples::Claim;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::core::{Expression, ObjectMeta};
use kube_manager::{
    Action, Cluster, Context, Controller, Gone, Lease, Manager, Owned, Shard,
    flags::{Logging, Syntax},
};

const LABEL: &str = "example.com/shard";

#[derive(Parser)]
struct Flags {
    /// The namespace of the Claims and of the Leases
    #[arg(long, default_value = "default")]
    namespace: String,
    /// A value of the shard label to take
    #[arg(long)]
    shard: Vec<String>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let flags: Flags = Syntax::Pflag.parse();
    Logging::default().init();
    let home = Cluster::infer().await?.in_namespace(&flags.namespace);
    let labelled =
        |value: &String| Shard::new(value, Expression::Equal(LABEL.into(), value.clone()));
    let mut shards: Vec<Shard> = flags.shard.iter().map(labelled).collect();
    if shards.is_empty() {
        shards.push(Shard::new("unlabelled", Expression::DoesNotExist(LABEL.into())));
    }

    let manager = |shard: &Shard| {
        let claims = Controller::<Claim>::new(&home).owns::<ConfigMap>(&home).shard(shard);
        Manager::new("sharded")
            .elect(Lease::new(&home, "sharded").in_namespace(&flags.namespace).shard(shard))
            .add(claims.on_gone(forget).run(reconcile))
    };
    Manager::run_all(shards.iter().map(manager)).await
}

async fn reconcile(claim: Claim, cx: Context) -> Result<Action> {
    let mut child = ConfigMap {
        metadata: ObjectMeta { name: claim.metadata.name.clone(), ..ObjectMeta::default() },
        data: Some([("purpose".into(), claim.spec.purpose.clone())].into()),
        ..ConfigMap::default()
    };
    // Being owned by the Claim is what gives the child its shard label.
    child.set_controller(&claim)?;
    cx.cluster().apply(&child).await?;
    Ok(Action::await_change())
}

async fn forget(gone: Gone, _: Context) -> Result<Action> {
    tracing::info!("no longer ours: {gone:?}");
    Ok(Action::await_change())
}
