//! How does an object at home follow many clusters?
//!
//! Every cluster with a kubeconfig Secret in the namespace `fleet` gets a ConfigMap
//! there, which says whether it is connected and how many Namespaces it has.

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::core::{Expression, ObjectMeta, PartialObjectMeta};
use kube_manager::{
    Action, Cluster, Context, Controller, Key, Manager, Pool,
    flags::{Logging, Syntax},
};

const HOME: &str = "fleet";
const KUBECONFIG_LABEL: &str = "sigs.k8s.io/multicluster-runtime-kubeconfig";

/// Counts the Namespaces of a fleet.
#[derive(clap::Parser)]
struct Args {
    /// Let kubeconfigs run credential plugins: whoever writes a Secret can then run anything
    #[arg(long)]
    trust_secrets: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Syntax::Pflag.parse::<Args>();
    Logging::new().init();
    let home = Cluster::infer().await?.in_namespace(HOME);
    // A status board should notice an outage sooner than the defaults do.
    let mut pool = Pool::multicluster_runtime(&home)
        .probe(Duration::from_secs(2), Duration::from_secs(2), 3)
        .retry_interval(Duration::from_secs(5))
        .notify_after(Duration::from_secs(10))
        .configure(|config| config.user_agent("census").timeout(Duration::from_secs(5)));
    if args.trust_secrets {
        pool = pool.allow_programs_and_files();
    }
    let pool = pool.start()?;

    let members = home.watch().labels(Expression::Equal(KUBECONFIG_LABEL.into(), "true".into()));
    let census = Controller::<PartialObjectMeta<Secret>>::new(members)
        .watches_changes::<Namespace>(&pool, |change| vec![Key::new(HOME, change.cluster())])
        .triggered_by(pool.changes().map(|name| Key::new(HOME, &name)))
        .with_state(pool);
    Manager::new("census").add(census.run(count)).run().await
}

async fn count(member: PartialObjectMeta<Secret>, cx: Context<Pool>) -> Result<Action> {
    let (key, value) = match cx.state().get(cx.key().name()) {
        Ok(cluster) => ("namespaces", cluster.list::<Namespace>().await?.len().to_string()),
        Err(error) => ("problem", error.to_string()),
    };
    let report = ConfigMap {
        metadata: ObjectMeta { name: member.metadata.name, ..ObjectMeta::default() },
        data: Some([(key.into(), value)].into()),
        ..ConfigMap::default()
    };
    cx.cluster().apply(&report).await?;
    Ok(Action::await_change())
}
