//! Installs Flux, keeps it current, and stamps out resources from templates.

mod cluster;
mod controllers;
mod crypto;
mod events;
mod listeners;
mod manifests;
mod settings;

use std::process::ExitCode;

use kube_manager::{Manager, Metrics, flags::Syntax};

use crate::settings::Settings;

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[tokio::main]
async fn main() -> ExitCode {
    if kube_manager::manifests::is_asked_for() {
        return kube_manager::manifests::command(manifests::bases).await;
    }
    let settings = Syntax::Pflag.parse::<Settings>().with_variables_winning();
    settings.logging().init();
    Manager::launch_or_plan(&settings.plan, async {
        settings.check()?;
        crypto::install();
        let (cluster, metrics) = (cluster::connect().await?, Metrics::default());

        let manager = Manager::new("flux-manager")
            .registry(&metrics)
            .uses(&cluster)
            .grace_period(settings.grace_period());
        let (manager, events) = events::mount(manager, &settings, &cluster)?;
        let manager = listeners::mount(manager, &settings, &cluster, &events);
        if settings.web_server_only {
            return Ok(manager);
        }
        let manager = manager.elect(cluster::lease(&settings, &cluster));
        controllers::mount(manager, &settings, &cluster, &metrics, &events)
    })
    .await
}
