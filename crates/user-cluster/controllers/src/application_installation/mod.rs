//! Turns each ApplicationInstallation of the user cluster into a Helm release, following
//! an ApplicationDefinition on the seed.
//!
//! It runs the programs `helm` (version 4) and `git` from the `PATH`.

mod credentials;
mod digest;
mod git;
mod html;
mod metrics;
mod overrides;
mod plan;
mod quota;
mod reconcile;
mod record;
mod release;
mod repository;
mod scratch;
mod strict;
mod values;

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;

use k8s_openapi::api::core::v1::Secret;
use kube_manager::{
    Action, Amount, Claims, Cluster, Context, Controller, Manager, Pause, Source, Watch,
};
use kube_manager_user_cluster_api::{
    applications::{ApplicationDefinition, ApplicationInstallation, FINALIZER},
    seed::Addon,
};
use tokio::sync::OnceCell;

use self::metrics::Gauges;
use crate::{nodes::Node, seed_cluster::SeedCluster};

const NAME: &str = "kkp-app-installation-controller";
/// Each may run a Helm process, whose memory counts against the Pod's.
const WORKERS: usize = 4;

/// Settings of the controller, which a program can flatten into its flags.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
pub struct Options {
    /// The seed's namespace whose Secrets hold the credentials.
    #[arg(skip)]
    pub seed_namespace: String,
    /// The name of the seed's Cluster, which values can refer to.
    #[arg(skip)]
    pub cluster_name: String,
    /// The registry for the platform's cluster autoscaler, unless it is empty.
    #[arg(skip)]
    pub overwrite_registry: String,
    /// A scratch directory for charts, which no other process uses (required)
    #[arg(long = "application-cache", default_value = "", value_name = "DIR")]
    pub cache: String,
    /// The most that one application's source may take there
    #[arg(long = "application-size-limit", default_value = "256Mi", value_name = "QUANTITY")]
    pub size_limit: Amount,
    /// Uninstall an application when its definition or version is removed from the seed
    #[arg(long = "application-uninstall-withdrawn")]
    pub uninstall_withdrawn: bool,
    /// Writes nothing while this holds.
    #[arg(skip)]
    pub pause: Option<Pause>,
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let edited = Source::<ApplicationInstallation>::from(user).filter(|change| {
        change.generation_changed() || change.differs(|it| it.metadata.annotations)
    });
    let state = State {
        seed: seed.in_namespace(&options.seed_namespace),
        cache: OnceCell::new(),
        options: options.clone(),
        busy: Claims::default(),
        cluster: SeedCluster::new(seed, &options.cluster_name),
        nodes: user.watch(),
        awaits_node: Arc::default(),
        gauges: Gauges::new(),
    };
    let awaited = state.awaits_node.clone();
    let first_node =
        Source::from(&state.nodes).filter(move |_| awaited.swap(false, Ordering::SeqCst));
    manager.add(
        Controller::new(edited)
            .named(NAME)
            .strict(strict::installations())
            .refers_to::<ApplicationDefinition, _>(seed, |it| {
                [it.spec.application_ref.name.clone()]
            })
            .rerun_on(first_node)
            .may(&state.cluster.watch, &["get", "list", "watch"])
            .may::<Secret>(&state.seed, &["get"])
            .may::<Addon>(&state.seed, &["get", "delete"])
            .warns("ApplicationInstallationReconcileFailed")
            .paused_by(&options.pause)
            .workers(WORKERS)
            // Each run of Helm or git has a limit, and an installation may ask for a long one.
            .timeout(Duration::ZERO)
            .backoff(Duration::from_millis(250), Duration::from_secs(1000))
            .with_state(state)
            .only(can_run)
            .on_gone(async |_, cx: Context<State>| {
                cx.state().gauges.remove(cx.key());
                Ok(Action::await_change())
            })
            .finalizer(FINALIZER, reconcile::clean_up)
            .run(reconcile::reconcile),
    )
}

/// Without a Node no Pod runs, and a `wait` would use up its attempts. A deletion needs none.
async fn can_run(installation: ApplicationInstallation, cx: Context<State>) -> Result<bool> {
    let State { nodes, awaits_node, .. } = cx.state();
    if installation.metadata.deletion_timestamp.is_some() || !nodes.list().await?.is_empty() {
        return Ok(true);
    }
    awaits_node.store(true, Ordering::SeqCst);
    // One may have come before the predicate could see that.
    Ok(!nodes.list().await?.is_empty())
}

struct State {
    seed: Cluster,
    /// The cache's real path, once it is swept.
    cache: OnceCell<PathBuf>,
    options: Options,
    /// The releases being worked on. Two installations can have one release name.
    busy: Claims,
    cluster: SeedCluster,
    nodes: Watch<Node>,
    /// The next change of a Node runs every installation.
    awaits_node: Arc<AtomicBool>,
    gauges: Gauges,
}
