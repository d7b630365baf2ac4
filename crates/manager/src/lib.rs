//! A manager for Kubernetes operators: lifecycle, leader election, controllers,
//! webhooks, health and metrics, over one cluster or many.
//!
//! ```no_run
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use kube::ResourceExt;
//! use kube_manager::{Action, Cluster, Context, Controller, Lease, Manager};
//!
//! #[tokio::main]
//! async fn main() -> anyhow::Result<()> {
//!     let home = Cluster::infer().await?;
//!     Manager::new("labeller")
//!         .elect(Lease::new(&home, "labeller"))
//!         .metrics(":8080")
//!         .health(":8081")
//!         .add(Controller::<ConfigMap>::new(&home).run(reconcile))
//!         .run()
//!         .await
//! }
//!
//! async fn reconcile(map: ConfigMap, cx: Context) -> anyhow::Result<Action> {
//!     // Sends nothing if the label is there already.
//!     cx.cluster().edit(&map, |map| _ = map.labels_mut().insert("seen".into(), "yes".into())).await?;
//!     Ok(Action::await_change())
//! }
//! ```
//!
//! ```text
//! Manager ── elects on ──▶ Lease ──▶ Cluster
//!    └─ runs ─▶ Task ◀─ Controller ── is triggered by ──▶ Source ──▶ Watch ──▶ Cluster
//!                           └─ calls your reconciler, which reads and writes ──▶ Cluster
//! ```

#[doc(hidden)]
pub mod checked;
mod claims;
mod connections;
mod controller;
mod crds;
mod diagnostics;
mod election;
mod hand_over;
mod health;
mod label;
mod leadership;
mod lifecycle;
mod manager;
#[doc(hidden)]
pub mod manifests;
pub mod metrics;
mod needs;
mod once;
mod operator;
mod overview;
mod plan;
mod run;
mod server;
mod shard;
mod sharing;
mod signals;
mod slots;
mod task;
mod tls;
#[cfg(feature = "otlp")]
mod traces;
mod webhook;
mod workqueue;

/// For this project's own crates, which pin each other's exact version. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use kube_manager_cluster::internal::{Trust, Untyped};
    pub use kube_manager_flags::input;

    pub use crate::{
        checked,
        connections::{Limits, serve},
        crds::keep_crd_fields,
    };
}

pub use kube;
#[doc(inline)]
pub use kube_manager_cluster::{
    Amount, Assessment, Change, Cluster, ClusterConfig, Desired, Effect, Error, ErrorKind, Event,
    Identity, IgnoreNotFound, Index, Key, Kind, List, Object, Overlay, Owned, Patch, Pool,
    PoolBuilder, Propagation, Verdict, Watch, Written, names, parse_selector,
};
#[doc(inline)]
pub use kube_manager_flags as flags;

#[cfg(feature = "otlp")]
pub use self::traces::Traces;
pub use self::{
    claims::{Claim, Claims},
    controller::{
        Action, ChildOptions, Context, Controller, Draft, Gone, NotReady, Outcome, Pause, Report,
        RolledBy, Single, Source, Stall, Strict, WithReason, terminal,
    },
    crds::install_crds,
    diagnostics::Diagnostics,
    election::Lease,
    leadership::Leadership,
    manager::Manager,
    metrics::Metrics,
    operator::{Crd, Operator, StandardFlags},
    plan::PlanFlags,
    shard::Shard,
    task::{Task, TaskContext},
    tls::Tls,
    webhook::{Admission, FieldErrors, Webhook, Webhooks},
};
