//! Where events go besides the cluster.

use anyhow::{Context, Result};
use kube_manager::{Cluster, Manager};
use kube_manager_flux_controllers::lifecycle::{Events, Forwarder, Receiver};

use crate::settings::Settings;

pub(crate) fn mount(
    manager: Manager,
    settings: &Settings,
    cluster: &Cluster,
) -> Result<(Manager, Events)> {
    let receiver = match (&settings.notification_address, &settings.notifications_disabled) {
        (Some(address), _) => Receiver::at(address).context("NOTIFICATION_CONTROLLER_ADDRESS")?,
        (None, Some(_)) => return Ok((manager, Events::new(cluster))),
        (None, None) => Receiver::of_instance_in(&settings.runtime_namespace),
    };
    let forwarder = Forwarder::new(cluster, receiver);
    let events = forwarder.events();
    Ok((manager.add(forwarder.into_task()), events))
}
