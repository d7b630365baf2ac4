//! One reconcile: check, wait for the schedule, fetch, export.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use kube_manager::{Action, Context, Key, Manager, flags::GoDuration};
use kube_manager_flux_api::{
    ResourceSetInputProvider,
    keys::{self, reason},
    provider::NextSchedule,
};

use crate::lifecycle::{Lifecycle, Managed, Run, digest, stalled, stopping, waiting};
use crate::providers::{
    Options,
    artifacts::Artifacts,
    export,
    fetch::{Fetch, Shared},
    schedule::Schedules,
    source::Source,
};

struct State {
    lifecycle: Lifecycle,
    shared: Arc<Shared>,
}

/// Adds the controller `resourcesetinputprovider`, and registers the `flux_token_*` metrics.
///
/// Besides providers, their status and Events, it needs `get` on Secrets and ServiceAccounts,
/// and `create` on `serviceaccounts/token`. The type ExternalArtifact needs to read that kind, and
/// to impersonate ServiceAccounts.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let (artifacts, triggers) = Artifacts::new(&lifecycle.cluster);
    let shared = Arc::new(Shared::new(options, artifacts, &lifecycle.metrics));
    let state = State { lifecycle: lifecycle.clone(), shared: shared.clone() };
    let controller = lifecycle
        .controller::<ResourceSetInputProvider>()
        .with_state(state)
        .triggered_by(triggers)
        .finalizer(keys::FINALIZER, async |_, _| Ok(()))
        .on_moved(move |provider| forget(&shared, provider))
        .on_gone(async |_, cx| {
            forget(&cx.state().shared, cx.key());
            Ok(Action::await_change())
        });
    manager.add(controller.run(reconcile))
}

fn forget(shared: &Shared, provider: &Key) {
    shared.artifacts.forget(provider);
    shared.tokens.forget(provider);
}

async fn reconcile(provider: ResourceSetInputProvider, cx: Context<State>) -> Result<Action> {
    cx.state().shared.artifacts.forget(cx.key());
    let Some(mut run) = Run::begin(&cx.state().lifecycle, provider, &cx).await? else {
        return Ok(Action::await_change());
    };
    let outcome = work(&mut run, &cx).await;
    run.finish(outcome).await
}

async fn work(run: &mut Run<ResourceSetInputProvider>, cx: &Context<State>) -> Result<()> {
    run.status().next_schedule = None;
    let provider = run.object().clone();
    let (spec, timeout) = (&provider.spec, provider.timeout());
    let stall = |reason| move |error| stalled(reason, error);

    let source = Source::of(spec).map_err(stall(reason::INVALID_SPEC))?;
    export::check_size([&spec.default_values]).map_err(stall(reason::INVALID_DEFAULT_VALUES))?;
    let schedules =
        Schedules::new(&spec.schedule, timeout).map_err(stall(reason::INVALID_SCHEDULE))?;

    if let Some(next) = schedules.closed_until(Timestamp::now()).filter(|_| !run.is_forced()) {
        let message = format!("Reconciliation skipped; the next is scheduled at {}", next.when.0);
        let wait = time_until(&next);
        run.status().next_schedule = Some(next);
        return Err(waiting(reason::SKIPPED_DUE_TO_SCHEDULE, message, wait));
    }

    run.progress().await?;
    let fetch = Fetch::new(&cx.state().shared, cx.cluster(), &provider);
    let mut inputs = tokio::select! {
        fetched = tokio::time::timeout(timeout, source.fetch(&fetch)) => fetched.map_err(|_| {
            anyhow!("the fetch took longer than its limit of {}", GoDuration::from(timeout))
        })??,
        () = cx.stopping() => return Err(stopping()),
    };
    export::add_defaults(&mut inputs, &spec.default_values)
        .map_err(stall(reason::INVALID_EXPORTED_INPUTS))?;

    let next = schedules.after_fetch(Timestamp::now(), provider.interval());
    if let Some(next) = &next {
        run.again_in(time_until(next));
    }
    let status = run.status();
    // Exports that another program has stored keep its digest of them.
    let stored = status.last_exported_revision.take().filter(|it| !it.is_empty());
    let revision = stored
        .clone()
        .filter(|_| status.exported_inputs == inputs)
        .unwrap_or_else(|| digest(&inputs));
    status.last_exported_revision = Some(revision.clone());
    status.exported_inputs = inputs;
    status.next_schedule = next;
    run.has_exported(revision.clone(), stored != Some(revision));
    Ok(())
}

fn time_until(next: &NextSchedule) -> std::time::Duration {
    next.when.0.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}
