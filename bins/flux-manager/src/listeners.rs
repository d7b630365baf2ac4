//! Probes, metrics and the web interface, which every replica serves.

use std::time::Duration;

use kube_manager::{Cluster, Diagnostics, Manager, flags::Address};
use kube_manager_flux_controllers::lifecycle::Events;
use kube_manager_flux_web as web;

use crate::{VERSION, settings::Settings};

pub(crate) fn mount(
    manager: Manager,
    settings: &Settings,
    cluster: &Cluster,
    events: &Events,
) -> Manager {
    let diagnostics = Diagnostics::new(&settings.metrics_addr);
    #[cfg(feature = "pprof")]
    let diagnostics = diagnostics.profiles();
    let manager = manager.diagnostics(diagnostics).health(&settings.health_addr);
    if settings.web_server_port == 0 {
        return manager;
    }
    web::add(manager, cluster, web_options(settings).events(events))
}

fn web_options(settings: &Settings) -> web::Options {
    let mut options = web::Options::new(&settings.runtime_namespace, VERSION)
        .address(Address::new(settings.web_server_bind_host, settings.web_server_port))
        .stop_on_bad_file(settings.web_server_only)
        .drain(settings.grace_period().saturating_sub(Duration::from_millis(500)));
    if let Some(file) = &settings.web_config {
        options = options.config_file(file);
    }
    if let Some(name) = &settings.web_config_secret_name {
        options = options.config_secret(name);
    }
    if let Some(name) = &settings.host_name {
        options = options.host_name(name);
    }
    options
}
