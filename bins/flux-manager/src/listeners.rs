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
    let (file, secret) = (settings.web_config.as_ref(), settings.web_config_secret_name.clone());
    let config = file.map(|it| web::Source::File(it.into())).or(secret.map(web::Source::Secret));
    let options = web::Options {
        address: Address::new(settings.web_server_bind_host, settings.web_server_port),
        config: config.unwrap_or(web::Source::Defaults),
        stop_on_bad_file: settings.web_server_only,
        host_name: settings.host_name.clone(),
        drain: settings.grace_period().saturating_sub(Duration::from_millis(500)),
        events: Some(events.clone()),
        ..web::Options::new(&settings.runtime_namespace, VERSION)
    };
    web::add(manager, cluster, options)
}
