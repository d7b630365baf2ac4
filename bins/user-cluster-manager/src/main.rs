//! Sets up and maintains one tenant cluster, from the cluster that hosts its control plane.

mod checks;
mod clusters;
mod controllers;
mod settings;

use std::process::ExitCode;

use kube_manager::{Lease, Manager, flags::Syntax};

use crate::{clusters::Clusters, settings::Settings};

const LEASE: &str = "user-cluster-controller-leader-lock";

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Syntax::Go.parse::<Settings>();
    settings.logging().init();
    Manager::launch(async {
        checks::check(&settings)?;
        let clusters = Clusters::connect(&settings).await?;
        let manager = Manager::new("user-cluster-manager")
            .elect(Lease::new(&clusters.user, LEASE).in_namespace("kube-system"))
            .metrics(&settings.metrics_listen_address)
            .health(&settings.health_listen_address);
        #[cfg(feature = "pprof")]
        let manager = manager
            .diagnostics(kube_manager::Diagnostics::new(&settings.pprof_listen_address).profiles());
        controllers::mount(manager, &settings, &clusters)
    })
    .await
}
