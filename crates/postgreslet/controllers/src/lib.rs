//! The controllers of postgreslet: PostgreSQL orders in a control cluster become
//! databases in a service cluster, each with a Zalando postgres-operator of its own.
//!
//! ```text
//! control cluster                        service cluster
//! Postgres, Secrets ──▶ postgres ──▶ namespace, operator, postgresql, Services, firewall rules
//!                          └─▶ patroni ──HTTP──▶ the database's pods
//! status, passwords ◀── status ◀──── postgresql, Services, credentials
//! ```
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager};
//! use kube_manager_postgreslet_controllers::{Options, add, etcd};
//!
//! # async fn example(control: Cluster, service: Cluster) -> anyhow::Result<()> {
//! let options = Options::from_variables(&[("PARTITION_ID", "east")])?;
//! let manager = add(Manager::new("postgreslet"), &control, &service, &options)?;
//! etcd::add(manager, &service, &options)?.run().await
//! # }
//! ```

mod caches;
mod cidr;
mod database;
pub mod etcd;
mod identity;
mod installation;
mod kinds;
mod ledger;
mod manifests;
mod names;
mod options;
mod order;
mod patroni;
mod sockets;
mod status;
#[cfg(test)]
mod testing;
mod wanted;
pub mod webhook;
mod yaml;

use std::sync::Arc;

use kube_manager::{Cluster, Manager};

use self::installation::Installation;
pub use self::options::Options;

/// Adds the controllers `postgres`, `status` and `patroni`. They come together, because
/// each must know what the others are doing to an order.
///
/// Neither cluster may be limited to a namespace.
///
/// # Errors
///
/// If the port range passes 65535, or if `external/svc-postgres-operator.yaml` exists in the
/// working directory and is not usable.
pub fn add(
    manager: Manager,
    control: &Cluster,
    service: &Cluster,
    options: &Options,
) -> anyhow::Result<Manager> {
    let (installation, checks) = Installation::new(control, service, options);
    let installation = Arc::new(installation);
    Ok(manager
        .add(database::controller(&installation)?)
        .add(status::controller(&installation))
        .add(patroni::controller(&installation, checks)))
}
