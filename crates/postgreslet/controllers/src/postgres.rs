//! The controllers that serve orders: `postgres`, `status` and `patroni`.

use std::{ops::RangeInclusive, sync::Arc};

use anyhow::Result;
use kube_manager::{Cluster, Manager};

use crate::{
    Settings,
    database::{self, Blueprint},
    installation::Installation,
    patroni, status,
};

/// Settings that are checked, and the operator's manifest.
#[derive(Debug)]
#[must_use]
pub struct Options {
    settings: Settings,
    operator: Blueprint,
    ports: RangeInclusive<i32>,
}

impl Options {
    /// The manifest is `external/svc-postgres-operator.yaml` in the working directory, or else
    /// the built-in one.
    ///
    /// # Errors
    ///
    /// If that file is not usable, or if the port range passes 65535.
    pub fn new(settings: &Settings) -> Result<Self> {
        if !settings.enable_lb_source_ranges {
            tracing::warn!(
                "ENABLE_LB_SOURCE_RANGES=false has no effect; admit clients in each order's \
                 accessList, and replication peers in STANDBY_CLUSTERS_SOURCE_RANGES"
            );
        }
        let (operator, ports) = (Blueprint::load(settings)?, settings.ports()?);
        Ok(Self { settings: settings.clone(), operator, ports })
    }
}

/// Adds the three controllers. They come together, because each must know what the others are
/// doing to an order.
///
/// Neither cluster may be limited to a namespace.
pub fn add(manager: Manager, control: &Cluster, service: &Cluster, options: Options) -> Manager {
    let Options { settings, operator, ports } = options;
    let (installation, checks) = Installation::new(control, service, &settings);
    let installation = Arc::new(installation);
    let limited = "the Postgres controllers need clusters that are not limited to a namespace";
    manager
        .require(control.namespace().or(service.namespace()).is_none(), limited)
        .add(database::controller(&installation, operator, ports))
        .add(status::controller(&installation))
        .add(patroni::controller(&installation, checks))
}
