//! Sets up and maintains one tenant cluster, from the cluster that hosts its control plane.

mod checks;
mod clusters;
mod controllers;
mod manifests;
mod settings;

use std::process::ExitCode;

use anyhow::Context;
use kube_manager::{Lease, Manager, flags::Syntax};
use kube_manager_user_cluster_controllers::platform::Platform;

use crate::settings::Settings;

const LEASE: &str = "user-cluster-controller-leader-lock";

#[tokio::main]
async fn main() -> ExitCode {
    if kube_manager::manifests::is_asked_for() {
        return kube_manager::manifests::command(manifests::bases).await;
    }
    let settings = Syntax::Go.parse::<Settings>();
    settings.logging().init();
    Manager::launch_or_plan(&settings.plan, async {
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
        let bundle = checks::ca_bundle(&settings.ca_bundle).context("-ca-bundle")?;
        let platform = Platform::read(&seed, &settings.components.cluster_name);
        controllers::mount(manager, &settings, (&user, &seed, infra.as_ref()), bundle, platform)
            .await
    })
    .await
}
