//! Sets up and maintains one tenant cluster, from the cluster that hosts its control plane.

mod checks;
mod clusters;
mod controllers;
mod settings;

use std::process::ExitCode;

use anyhow::Context;
use kube_manager::{Lease, Manager, flags::Syntax};

use crate::settings::Settings;

const LEASE: &str = "user-cluster-controller-leader-lock";

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Syntax::Go.parse::<Settings>();
    settings.logging().init();
    Manager::launch(async {
        checks::check(&settings)?;
        let user = clusters::user(&settings.kubeconfig).await.context("-kubeconfig")?;
        let seed = clusters::seed(&settings.seed_kubeconfig).await.context("-seed-kubeconfig")?;
        let infra = clusters::infra(&settings).await.context("-kv-infra-kubeconfig")?;
        let manager = Manager::new("user-cluster-manager")
            .elect(Lease::new(&user, LEASE).in_namespace("kube-system"))
            .metrics(&settings.metrics_listen_address)
            .health(&settings.health_listen_address);
        #[cfg(feature = "pprof")]
        let manager = manager
            .diagnostics(kube_manager::Diagnostics::new(&settings.pprof_listen_address).profiles());
        controllers::mount(manager, &settings, &user, &seed, infra.as_ref()).await
    })
    .await
}
