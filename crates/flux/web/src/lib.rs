//! The web interface of flux-manager: its pages, their API, and sign-in.
//!
//! ```no_run
//! # use kube_manager::{Cluster, Manager};
//! # async fn example() -> anyhow::Result<()> {
//! use kube_manager_flux_web::{Options, Source, add};
//!
//! let cluster = Cluster::infer().await?;
//! let options = Options { config: Source::Secret("flux-web".into()), ..Options::new("flux-system", "v1") };
//! add(Manager::new("flux-web"), &cluster, options).run().await
//! # }
//! ```
//!
//! ```text
//! server ─▶ routes ─┬─▶ pages
//!                   └─▶ auth ─▶ User ─▶ api ─┬─▶ Store, as the user
//!                        ▲                   └─▶ snapshot, cut to the user's namespaces
//!                      config
//! ```

mod api;
mod app;
mod auth;
mod claims;
mod config;
mod failure;
mod kinds;
mod options;
mod pages;
mod reach;
mod reload;
mod routes;
mod server;
mod sign_in;
mod snapshot;
mod store;
mod usage;
mod user;
mod verb;

use std::sync::Arc;

use anyhow::Result;
use kube_manager::{Cluster, Manager, Task, TaskContext};

use crate::app::App;
pub use crate::options::{Options, Source};

/// Adds the web server, as a task named `web` on every replica.
///
/// `cluster` must not be limited to a namespace. With authentication, its identity must be
/// allowed to impersonate the users and their groups, and with OIDC to get, create and patch
/// the Secret `flux-web-sign-outs` in Flux's namespace.
pub fn add(manager: Manager, cluster: &Cluster, options: Options) -> Manager {
    let limited = "the web server needs a cluster that is not limited to a namespace";
    let (manager, cluster) =
        (manager.require(cluster.namespace().is_none(), limited), cluster.clone());
    manager.add(Task::every_replica("web", |cx| run(cluster, options, cx)))
}

async fn run(cluster: Cluster, options: Options, cx: TaskContext) -> Result<()> {
    if options.address.is_off() || cx.leadership().is_planning() {
        return Ok(());
    }
    let app = Arc::new(App::new(cx.bind(&cluster), options));
    reload::load_at_start(&app)?;
    tokio::select! {
        outcome = server::serve(&app, &app.options.address, &cx) => outcome,
        never = reload::follow(&app) => match never {},
        never = app.snapshots.keep_fresh(&app.cluster, &app.options) => match never {},
        never = app.keep_collecting() => match never {},
        never = sign_in::keep_discovering(&app) => match never {},
        never = sign_in::keep_signing_out(&app) => match never {},
    }
}
