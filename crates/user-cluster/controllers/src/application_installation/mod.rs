//! Turns each ApplicationInstallation of the user cluster into a Helm release, following
//! an ApplicationDefinition on the seed.
//!
//! It runs the programs `helm` (version 4) and `git` from the `PATH`.

mod credentials;
mod digest;
mod git;
mod pass;
mod plan;
mod quota;
mod release;
mod repository;
mod scratch;
mod strict;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{
    Action, Amount, Claims, Cluster, Context, Controller, Key, Manager, Pause, Source,
};
use kube_manager_user_cluster_api::applications::{ApplicationDefinition, ApplicationInstallation};

use self::{pass::Pass, scratch::Cache};
use crate::warning::OrWarn;

const NAME: &str = "kkp-app-installation-controller";
/// Each may run a Helm process, whose memory counts against the Pod's.
const WORKERS: usize = 4;

/// Settings of the controller.
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    seed_namespace: String,
    cache: PathBuf,
    size_limit: Amount,
    pause: Option<Pause>,
}

impl Options {
    /// Credentials come from Secrets in `seed_namespace`. Charts are fetched into
    /// folders under `cache`, which no other process may use.
    pub fn new(seed_namespace: impl Into<String>, cache: impl Into<PathBuf>) -> Self {
        let (seed_namespace, cache) = (seed_namespace.into(), cache.into());
        Self { seed_namespace, cache, size_limit: Amount::from(256 << 20), pause: None }
    }

    /// The bytes that one application's source may take in the cache. The default is 256 MiB.
    pub fn size_limit(mut self, bytes: Amount) -> Self {
        self.size_limit = bytes;
        self
    }

    /// Does nothing while `pause` holds.
    pub fn paused_by(mut self, pause: &Pause) -> Self {
        self.pause = Some(pause.clone());
        self
    }
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, seed: &Cluster, options: Options) -> Manager {
    let installations = user.watch::<ApplicationInstallation>();
    let by_definition = installations.index(|it| [it.spec.application_ref.name.clone()]);
    let edited = Source::from(installations).filter(|change| {
        change.generation_changed() || change.differs(|it| it.metadata.annotations)
    });
    let state = State {
        seed: seed.in_namespace(&options.seed_namespace),
        cache: Cache::new(options.cache),
        size_limit: options.size_limit,
        busy: Claims::default(),
    };
    manager.add(
        Controller::new(edited)
            .named(NAME)
            .strict(strict::installations())
            .watches_changes::<ApplicationDefinition>(seed, move |change| {
                by_definition.known_keys(change.key().name())
            })
            .paused_by(options.pause.as_ref())
            .workers(WORKERS)
            // Each run of Helm or git has a limit, and an installation may ask for a long one.
            .timeout(Duration::ZERO)
            .backoff(Duration::from_millis(250), Duration::from_secs(1000))
            .with_state(state)
            .run(reconcile),
    )
}

struct State {
    seed: Cluster,
    cache: Cache,
    size_limit: Amount,
    /// The releases being worked on. Two installations can have one release name.
    busy: Claims,
}

async fn reconcile(installation: ApplicationInstallation, cx: Context<State>) -> Result<Action> {
    let name =
        plan::release_name(&installation.namespace().unwrap_or_default(), &installation.name_any());
    let release = Key::new(&installation.spec.namespace.name, &name);
    let Some(_claim) = cx.state().busy.claim(release) else {
        return Ok(Action::requeue(Duration::from_secs(1)));
    };
    let outcome = Pass { cx: &cx, installation: &installation, release: &name }.run().await;
    outcome.or_warn(cx.cluster(), &installation, "ApplicationInstallationReconcileFailed")
}
