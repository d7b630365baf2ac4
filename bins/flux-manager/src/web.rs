//! The web interface, which every replica serves.

use std::{
    net::{Ipv6Addr, SocketAddr},
    time::Duration,
};

use kube_manager::{Cluster, Manager};
use kube_manager_flux_lifecycle::Events;
use kube_manager_flux_web as web;

use crate::{VERSION, settings::Settings};

pub(crate) fn mount(
    manager: Manager,
    settings: &Settings,
    cluster: &Cluster,
    events: &Events,
) -> Manager {
    if settings.web_server_port == 0 {
        return manager;
    }
    let host = settings.web_server_bind_host.unwrap_or(Ipv6Addr::UNSPECIFIED.into());
    let mut options = web::Options::new(&settings.runtime_namespace, VERSION)
        .address(SocketAddr::new(host, settings.web_server_port))
        .drain(settings.grace_period().saturating_sub(Duration::from_millis(500)))
        .forward_events(events);
    if let Some(file) = &settings.web_config {
        options = options.config_file(file);
    }
    if let Some(name) = &settings.web_config_secret_name {
        options = options.config_secret(name);
    }
    if let Some(name) = &settings.host_name {
        options = options.host_name(name);
    }
    web::add(manager, cluster, options)
}
