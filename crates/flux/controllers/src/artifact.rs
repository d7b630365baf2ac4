//! Notices a new artifact under the FluxInstance's tag, and asks for a reconcile.

use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Controller, Key, Manager, Source};
use kube_manager_flux_api::{
    FluxInstance,
    keys::{self, reason},
};

use crate::lifecycle::{Lifecycle, Managed, Notice, annotated_duration, is_suspended};
use crate::oci::Remote;

const INTERVAL: Duration = Duration::from_secs(600);

/// Settings for [`add`].
#[derive(Clone, Debug)]
pub struct Options {
    /// Only the instance in this namespace is looked after. The default is `flux-system`.
    pub namespace: String,
}

impl Default for Options {
    fn default() -> Self {
        Self { namespace: crate::DEFAULT_NAMESPACE.into() }
    }
}

struct State {
    lifecycle: Lifecycle,
    instance: Key,
}

/// Mounts the controller `fluxinstance_artifact`.
pub fn add(manager: Manager, lifecycle: &Lifecycle, options: Options) -> Manager {
    let source = Source::<FluxInstance>::from(&lifecycle.cluster)
        .filter(|change| change.differs(|instance| interval(&instance)));
    let state = State {
        lifecycle: lifecycle.clone(),
        instance: Key::new(&options.namespace, keys::SINGLETON),
    };
    // It acts only for an instance that is ready, which a stalled one is not.
    let controller =
        lifecycle.tune(Controller::new(source)).partial_view().named("fluxinstance_artifact");
    manager.add(controller.with_state(state).run(reconcile))
}

/// None while there are to be no checks.
fn interval(instance: &FluxInstance) -> Option<Duration> {
    let interval = annotated_duration(instance, keys::RECONCILE_ARTIFACT_EVERY).unwrap_or(INTERVAL);
    (!interval.is_zero() && !is_suspended(instance)).then_some(interval)
}

async fn reconcile(instance: FluxInstance, cx: Context<State>) -> Result<Action> {
    let is_ours = Key::of(&instance) == cx.state().instance;
    let Some(interval) = interval(&instance).filter(|_| is_ours) else {
        return Ok(Action::await_change());
    };
    let is_outdated = is_outdated(&instance, &cx).await.inspect_err(|error| {
        let notice = Notice::warning(reason::ARTIFACT_FAILED, format!("{error:#}"));
        cx.state().lifecycle.events.emit(&instance, notice.forwarded());
    })?;
    if is_outdated {
        let now = format!("{:.9}", jiff::Timestamp::now());
        let request = |it: &mut FluxInstance| {
            it.annotations_mut().insert(keys::REQUESTED_AT.into(), now.clone());
        };
        cx.cluster().edit(&instance, request).await?;
    }
    Ok(Action::requeue(interval))
}

async fn is_outdated(instance: &FluxInstance, cx: &Context<State>) -> Result<bool> {
    let is_ready = instance.ready().is_some_and(|ready| ready.status == "True")
        && instance.metadata.deletion_timestamp.is_none();
    let applied = instance.status.as_ref().and_then(|it| it.last_artifact_revision.as_deref());
    let Some(applied) = applied.filter(|it| is_ready && !it.is_empty()) else { return Ok(false) };
    let Some(remote) = Remote::open(cx.cluster(), instance).await? else {
        return Ok(false);
    };
    let digest = remote.digest().await?;
    if digest != applied {
        tracing::info!(digest, "the artifact {} has changed", remote.reference);
    }
    Ok(digest != applied)
}
