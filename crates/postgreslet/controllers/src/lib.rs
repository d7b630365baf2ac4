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
//! [`Settings`] holds what the installation's variables say. [`postgres`] and [`etcd`] each make
//! their options from it, and [`webhook`] needs none.
//!
//! ```no_run
//! use kube_manager::{Cluster, Manager};
//! use kube_manager_postgreslet_controllers::{Settings, postgres};
//!
//! # async fn example(control: Cluster, service: Cluster) -> anyhow::Result<()> {
//! let settings = Settings::from_variables(&[("PARTITION_ID", "east")])?;
//! let options = postgres::Options::new(&settings)?;
//! postgres::add(Manager::new("postgreslet"), &control, &service, options).run().await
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
mod order;
mod patroni;
pub mod postgres;
mod settings;
mod sockets;
mod status;
mod strict;
#[cfg(test)]
mod testing;
pub mod webhook;

pub use self::settings::Settings;
