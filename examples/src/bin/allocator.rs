//! How do I hand out something unique, and survive faults?
//!
//! Each Claim gets the lowest free port, and one ConfigMap with a generated name.
//! No lock or ledger is needed: only the leader writes, one worker decides, and its
//! reads show its own writes and those of the leader before it.

use anyhow::{Context as _, Result};
use clap::Parser;
use examples::{Claim, ClaimStatus};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{
    Action, Cluster, Context, Controller, Index, Lease, Manager, Owned,
    flags::{GoDuration, KlogFlags, Syntax},
};

const FINALIZER: &str = "example.com/allocator";

#[derive(Parser)]
struct Flags {
    /// The namespace of the Claims and of the Lease
    #[arg(long, default_value = "default")]
    namespace: String,
    /// How long a silent leader keeps the Lease
    #[arg(long, default_value = "15s")]
    lease_duration: GoDuration,
    #[command(flatten)]
    log: KlogFlags,
}

#[tokio::main]
async fn main() -> Result<()> {
    let flags: Flags = Syntax::Go.parse();
    flags.log.logging().init();
    let home = Cluster::infer().await?.in_namespace(&flags.namespace);
    let maps = home.watch::<ConfigMap>();
    let by_owner = maps.index(|map| map.controller().map(|owner| owner.uid.clone()));

    let term = flags.lease_duration.get();
    let lease = Lease::new(&home, "allocator").in_namespace(&flags.namespace);
    let claims = Controller::<Claim>::new(&home).owns(&maps).with_state(by_owner);
    Manager::new("allocator")
        .elect(lease.timing(term, term * 2 / 3, term * 2 / 15))
        .add(claims.run(reconcile))
        .run()
        .await
}

async fn reconcile(claim: Claim, cx: Context<Index<ConfigMap>>) -> Result<Action> {
    let cluster = cx.cluster();
    let by_owner = cx.state().in_namespace(&claim.namespace().unwrap_or_default());
    let children = by_owner.list(&claim.uid().unwrap_or_default()).await?.all()?;
    if claim.metadata.deletion_timestamp.is_some() {
        for child in &children {
            cluster.delete(child).await?;
        }
        cluster.remove_finalizer(&claim, FINALIZER).await?;
        return Ok(Action::await_change());
    }

    let mut claim = cluster.add_finalizer(&claim, FINALIZER).await?;
    if claim.status.is_none() {
        // `all` fails rather than overlook a claim that does not decode, and with it its port.
        let claims = cluster.list::<Claim>().await?.all()?;
        let taken: Vec<u16> = claims.into_iter().filter_map(|c| Some(c.status?.port)).collect();
        let port = (30000..32768).find(|port| !taken.contains(port)).context("no port is free")?;
        let allocate = |claim: &mut Claim| _ = claim.status.get_or_insert(ClaimStatus { port });
        claim = cluster.edit(&claim, allocate).await?.into_inner();
    }

    let port = claim.status.as_ref().context("the status was not stored")?.port.to_string();
    let data = Some([("port".into(), port), ("purpose".into(), claim.spec.purpose.clone())].into());
    match children.first() {
        Some(child) => drop(cluster.edit(child, |child| child.data.clone_from(&data)).await?),
        None => {
            let generate_name = Some(format!("{}-", claim.name_any()));
            let metadata = ObjectMeta { generate_name, ..ObjectMeta::default() };
            let mut child = ConfigMap { metadata, data, ..ConfigMap::default() };
            child.set_controller(&claim)?;
            cluster.create(&child).await?;
        }
    }
    Ok(Action::await_change())
}
