//! Keeps the platform's own objects in the user cluster, and reports the health of some.
//!
//! ```text
//! Options ─────────────────────────┐
//! the seed's Cluster and Secrets ──┼─▶ components ─▶ the user cluster ─▶ the Cluster's health
//! the tenant's scrape ConfigMaps ──┘
//! ```

mod health;
mod scrape;
mod seed_inputs;

use std::time::Duration;

use anyhow::{Context as _, Result};
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Controller, Manager};

use self::scrape::ScrapeConfigs;
pub use crate::components::Options;
use crate::{
    components::{Inputs, accelerator_webhooks, build::ZONE_LABEL, components, inventory},
    digest::Digest,
    installer,
    nodes::Node,
    seed_cluster::SeedCluster,
};

const NAME: &str = "kkp-user-cluster-controller";
/// Certificates age without any event.
const RESYNC: Duration = Duration::from_secs(12 * 60 * 60);

struct State {
    options: Options,
    cluster: SeedCluster,
    /// Limited to the control plane's namespace.
    seed: Cluster,
    scrape: ScrapeConfigs,
    /// Whether each Node is in a zone.
    zoned: Digest<Node, bool>,
}

/// Adds the controller, named `kkp-user-cluster-controller`, and a readiness check that its
/// first pass without an error satisfies.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let state = State {
        cluster: SeedCluster::new(seed, &options.cluster_name),
        seed: seed.in_namespace(&options.namespace),
        scrape: ScrapeConfigs::new(user, &options),
        zoned: Digest::new(user, |node: Node| node.labels().contains_key(ZONE_LABEL)),
        options,
    };
    let cluster_changes = state.cluster.changes_of(|cluster| {
        let (spec, status) = (cluster.spec, cluster.status);
        let version = status.versions.map(|versions| versions.control_plane);
        (spec, status.address, version, status.extended_health)
    });
    let controller = Controller::single(NAME, user)
        .ready_after_first_pass(format!("{NAME}-reconciled_successfully_once"))
        .paused_by(&state.options.pause)
        .backoff(Duration::from_millis(100), Duration::from_secs(60))
        .resync(RESYNC)
        .rerun_on(cluster_changes)
        .may(&state.cluster.watch, &["patch status"])
        .rerun_on(state.zoned.changes());
    let controller = state.scrape.trigger(seed_inputs::watching(controller, &state.seed));
    let controller = installer::watching(controller, user, &inventory(&state.options));
    manager.add(controller.with_state(state).run_single(reconcile))
}

async fn reconcile(cx: Context<State>) -> Result<Action> {
    let State { options, cluster, seed, scrape, zoned } = cx.state();
    let missing = || format!("the seed has no Cluster {}", options.cluster_name);

    let (record, scrape_jobs) = (cluster.get().await?.with_context(missing)?, scrape.jobs().await);
    let mut inputs = Inputs { cluster: record, scrape_jobs, ..seed_inputs::read(seed).await };
    inputs.has_zones = zoned.current().await?.values().any(|is_zoned| *is_zoned);
    for configuration in accelerator_webhooks(options, &inputs) {
        inputs.has_accelerator_webhook |=
            installer::live(cx.cluster(), &configuration).await?.is_some();
    }

    let components = components(options, &inputs);
    let failed = installer::install(&cx, &components).await;
    health::report(cluster, cx.cluster(), &components, &failed).await.context("health")?;
    Ok(Action::await_change())
}
