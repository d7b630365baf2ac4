//! Installs Flux, keeps it current, and stamps out resources from templates.

mod controllers;
mod crypto;
mod settings;
mod web;

use std::process::ExitCode;

use anyhow::{Context, Result};
use kube_manager::{Cluster, ClusterConfig, Diagnostics, Lease, Manager, Metrics, flags::Syntax};
use kube_manager_flux_api::keys;
use kube_manager_flux_lifecycle::{Events, Receiver};

use crate::settings::Settings;

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Syntax::Pflag.parse::<Settings>().with_variables_winning();
    settings.logging().init();
    Manager::launch(async {
        settings.check()?;
        crypto::install();
        let cluster = ClusterConfig::infer()?.field_manager(keys::MANAGER).connect().await?;
        let (metrics, diagnostics) = (Metrics::default(), Diagnostics::new(&settings.metrics_addr));
        #[cfg(feature = "pprof")]
        let diagnostics = diagnostics.profiles();
        let manager = Manager::new("flux-manager")
            .registry(&metrics)
            .diagnostics(diagnostics)
            .health(&settings.health_addr)
            .uses(&cluster)
            .grace_period(settings.grace_period());
        let (manager, events) = with_events(manager, &settings, &cluster)?;
        let manager = web::mount(manager, &settings, &cluster, &events);
        if settings.web_server_only {
            return Ok(manager);
        }
        let manager = manager.elect(lease(&settings, &cluster));
        controllers::mount(manager, &settings, &cluster, &metrics, events)
    })
    .await
}

fn with_events(
    manager: Manager,
    settings: &Settings,
    cluster: &Cluster,
) -> Result<(Manager, Events)> {
    let receiver = match (&settings.notification_address, &settings.notifications_disabled) {
        (Some(address), _) => Receiver::at(address).context("NOTIFICATION_CONTROLLER_ADDRESS")?,
        (None, Some(_)) => return Ok((manager, Events::new(cluster))),
        (None, None) => Receiver::of_instance_in(&settings.runtime_namespace),
    };
    let (events, forwarder) = Events::forwarded_to(cluster, receiver);
    Ok((manager.add(forwarder), events))
}

fn lease(settings: &Settings, cluster: &Cluster) -> Option<Lease> {
    let lease = Lease::new(cluster, keys::MANAGER)
        .or_in_namespace(&settings.runtime_namespace)
        .release_on_stop(settings.leader_election_release_on_cancel)
        .timing(
            settings.leader_election_lease_duration.get(),
            settings.leader_election_renew_deadline.get(),
            settings.leader_election_retry_period.get(),
        );
    settings.enable_leader_election.then_some(lease)
}
