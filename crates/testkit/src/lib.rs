//! Real Kubernetes control planes, a fault proxy and assertions for operator tests.
//!
//! One line starts etcd and kube-apiserver on loopback, installing them first if
//! need be. The kit works with any code that uses [`kube`], and with any binary
//! that reads a kubeconfig. It runs on Unix.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use kube_manager_testkit::ControlPlane;
//!
//! # async fn run_my_operator(_: kube::Client) {}
//! # async fn test() -> anyhow::Result<()> {
//! let plane = ControlPlane::shared().await?;
//! plane.install_crds_from("deploy/crds").await?;
//! let namespace = plane.namespace("widgets").await?;
//! let operator = plane
//!     .user("operator")
//!     .allow("example.com", &["widgets", "widgets/status"], &["*"])
//!     .allow("example.com", &["widgets/finalizers"], &["update"])
//!     .allow("", &["configmaps"], &["*"])
//!     .await?;
//! tokio::spawn(run_my_operator(operator.client()));
//!
//! let widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: blue}}";
//! plane.apply_yaml_in(&namespace, widget).await?;
//!
//! plane.wait_for::<ConfigMap>(&namespace, "blue", |map| map.data.is_some()).await?;
//! plane.audit().assert_settles(&operator).await?;
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | start servers, apply manifests and webhooks, wait for objects | [`ControlPlane`] |
//! | act under RBAC, rotate credentials | [`User`] |
//! | see what was sent, and that nothing was | [`Audit`] |
//! | cut, delay or fail requests and watches | [`FaultProxy`] |
//! | crash an operator at every write | [`CrashTest`] |
//! | take etcd back in time | [`ControlPlane::snapshot`] |
//! | run, signal and probe a binary | [`Process`], [`free_port`], [`http_get`], [`metric`] |
//! | wait for anything else | [`eventually`] |
//! | install the servers ahead of time | [`Programs`] |
//!
//! The servers live in real time, so do not pause Tokio's clock in these tests.

mod apply;
mod audit;
mod builder;
mod crash;
mod endpoint;
mod objects;
mod operator;
mod owners;
mod pki;
mod plan;
mod plane;
mod port;
mod presence;
mod probe;
mod process;
mod programs;
mod proxy;
mod rbac;
mod rest;
mod servers;
mod snapshot;
mod user;
mod wait;
mod wait_for;
mod watchdog;
mod webhooks;
mod yaml;

pub use audit::{Audit, AuditEntry};
pub use builder::ControlPlaneBuilder;
pub use crash::{CrashReport, CrashRun, CrashTest};
pub use objects::Objects;
pub use operator::Installed;
pub use pki::Certificate;
pub use plan::Plan;
pub use plane::ControlPlane;
pub use port::free_port;
pub use probe::{http_get, metric};
pub use process::{Process, Signal};
pub use programs::Programs;
pub use proxy::{Fault, FaultBuilder, FaultProxy, ProxiedRequest};
pub use snapshot::Snapshot;
pub use user::{User, UserBuilder};
pub use wait::{eventually, eventually_within};
