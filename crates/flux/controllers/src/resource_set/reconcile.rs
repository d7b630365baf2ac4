//! One pass over a set: dependencies, inputs, render, copies, apply, prune, health.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, anyhow};
use k8s_openapi::{api::core::v1::ServiceAccount, jiff::Timestamp};
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Gone};
use kube_manager_apply::{Applier, Inventory, Manifest};
use kube_manager_flux_api::{
    ResourceSet,
    keys::{self, reason},
};
use parking_lot::Mutex;
use serde_json::Value;

use super::{State, copies, dependencies, inputs, later, selectors};
use crate::applying::{self, Owner};
use crate::lifecycle::{Managed, Notice, Run, is_annotated, is_suspended, stalled, waiting};

/// Flux's appliers clean up with the accounts and sources beside them, so they go first.
const APPLIERS: [&str; 2] = ["kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"];
const PRUNING_ATTEMPTS: u64 = 3;
/// How long a set waits before it gives up its worker.
const BRIEF: Duration = Duration::from_millis(500);

pub(super) async fn reconcile(set: ResourceSet, cx: Context<State>) -> Result<Action> {
    let State { lifecycle, links, .. } = cx.state();
    let Some(mut run) = Run::begin(lifecycle, set, &cx).await? else {
        links.forget(cx.key());
        return Ok(Action::await_change());
    };
    let outcome = converge(&mut run, &cx).await;
    run.finish(outcome).await
}

pub(super) async fn clean_up(set: ResourceSet, cx: Context<State>) -> Result<()> {
    cx.state().links.forget(cx.key());
    if is_suspended(&set) { Ok(()) } else { aside(&cx, tear_down(&set, &cx)).await }
}

pub(super) async fn forget(_: Gone, cx: Context<State>) -> Result<Action> {
    cx.state().links.forget(cx.key());
    Ok(Action::await_change())
}

/// What a set wants to exist.
struct Build {
    manifests: Vec<Manifest>,
    inputs: usize,
    /// A provider that has yet to export.
    pending: Option<String>,
    /// An entry of `inputsFrom` that is new, and matches no provider.
    unconfirmed: Option<usize>,
}

async fn converge(run: &mut Run<ResourceSet>, cx: &Context<State>) -> Result<()> {
    let tenant = acting_for(run.object(), cx)?;
    await_dependencies(run.object(), &tenant, cx).await?;
    let Build { manifests, inputs, pending, unconfirmed } =
        build(run.object(), &tenant, cx).await?;
    let (digest, wanted) =
        (applying::digest(&manifests), Inventory::default().expecting(&manifests));
    let counts = [("inputs", inputs.to_string()), ("resources", manifests.len().to_string())];
    let selectors = selectors::note(run.object()).map(|note| (selectors::NOTE, note));
    run.works_on(digest.clone(), counts.into_iter().chain(selectors));

    let deletions = Arc::<Mutex<Vec<Timestamp>>>::default();
    let seen = deletions.clone();
    let applier = applier(run.object(), &tenant, cx).on_terminating(move |live| {
        let since = live["metadata"]["deletionTimestamp"].as_str();
        seen.lock().extend(since.and_then(|since| since.parse::<Timestamp>().ok()));
    });
    let mut inventory = applying::load(run.status().inventory.as_ref())?;
    let would_prune = inventory.iter().any(|(id, _)| !wanted.contains(id));
    let withheld = withheld(run.object(), pending, unconfirmed.filter(|_| would_prune));
    run.status().inventory = applying::store(&inventory.expecting(&manifests));
    let sharing = &cx.state().sharing;
    let changes = async {
        let storing = || format!("cannot store the inventory of {} objects", wanted.len());
        run.progress().await.with_context(storing)?;
        if withheld.is_some() {
            return Ok(applier.apply(manifests, &mut inventory).await?);
        }
        inventory = sharing.leave_to_others(cx.key(), &inventory, &wanted);
        anyhow::Ok(applier.sync(manifests, &mut inventory).await?)
    };
    let changes = changes.await;
    run.status().inventory = applying::store(&inventory);
    run.conflicts(sharing.conflict(cx.key(), &inventory));
    let changes = changes?;
    if !changes.is_empty() {
        let lines = applying::lines(&changes);
        tracing::info!(changes = lines, "applied");
        run.notify(Notice::normal(reason::APPLY_SUCCEEDED, lines).forwarded());
    }
    withheld.map_or(Ok(()), Err)?;

    if run.object().spec.wait == Some(true) {
        run.progress().await?;
        aside(cx, applying::wait(&applier, &wanted, run.object().timeout(), cx)).await?;
    }
    // What is being deleted has to be made again. The longer that takes, the less often we look.
    let soon = deletions.lock().iter().max().map(|since| age(*since).max(Duration::from_secs(1)));
    if let Some(soon) = soon.filter(|soon| run.object().interval().is_none_or(|it| *soon < it)) {
        run.again_in(soon);
    }
    run.status().last_applied_revision = Some(digest);
    Ok(())
}

/// Why the set's inputs may be incomplete, so that nothing is pruned.
fn withheld(
    set: &ResourceSet,
    pending: Option<String>,
    unconfirmed: Option<usize>,
) -> Option<anyhow::Error> {
    // The providers' changes are triggers. The interval is for drift in what was applied.
    let again_in = set.interval().unwrap_or(Duration::MAX);
    if let Some(at) = unconfirmed {
        let message = format!(
            "spec.inputsFrom[{at}] is new and matches no provider, so nothing is pruned; \
             correct it, or confirm it with the annotation {}: {}",
            keys::PRUNE_UNMATCHED,
            keys::ENABLED
        );
        return Some(waiting(reason::NO_PROVIDER_MATCHES, message, again_in));
    }
    let message =
        format!("nothing is pruned until ResourceSetInputProvider {} has exported", pending?);
    Some(waiting(reason::INPUTS_PENDING, message, again_in))
}

/// Frees the worker if the wait is long. Else a few sets that never get well would stop all
/// others, among them the very sets that they wait for.
async fn aside<T>(cx: &Context<State>, wait: impl Future<Output = T>) -> T {
    let mut wait = pin!(wait);
    let place = async {
        tokio::time::sleep(BRIEF).await;
        cx.state().waiters.acquire().await
    };
    let _place = tokio::select! {
        outcome = &mut wait => return outcome,
        place = place => place,
    };
    cx.release_worker();
    wait.await
}

fn age(since: Timestamp) -> Duration {
    Timestamp::now().duration_since(since).try_into().unwrap_or_default()
}

async fn await_dependencies(
    set: &ResourceSet,
    tenant: &Cluster,
    cx: &Context<State>,
) -> Result<()> {
    let State { links, options, .. } = cx.state();
    if set.spec.depends_on.len() > dependencies::LIMIT {
        let error = anyhow!("spec.dependsOn has more than {} entries", dependencies::LIMIT);
        return Err(stalled(reason::BUILD_FAILED, error));
    }
    let checks = dependencies::parse(&set.spec.depends_on)
        .map_err(|error| stalled(reason::INVALID_CEL_EXPRESSION, error))?;
    for check in checks {
        if let Err(unmet) =
            check.require(cx.cluster(), tenant, &set.namespace().unwrap_or_default()).await
        {
            // A change that slips in before this is found by the next look.
            links.follow(cx.key(), vec![check.object()]);
            let (kind, key) = check.object();
            let message = format!("dependency {kind}/{key} is not ready: {unmet:#}");
            return Err(waiting(reason::DEPENDENCY_NOT_READY, message, options.requeue_dependency));
        }
    }
    Ok(())
}

async fn build(set: &ResourceSet, tenant: &Cluster, cx: &Context<State>) -> Result<Build> {
    let (links, stall) = (&cx.state().links, |error| stalled(reason::BUILD_FAILED, error));
    links.follow(cx.key(), Vec::new());
    let picks = inputs::picks(set).map_err(stall)?;
    links.pick(cx.key(), &picks);
    let (sources, unmatched) = inputs::gather(cx.cluster(), set, &picks).await?;
    let pending = sources.iter().find_map(inputs::Source::pending_name).map(str::to_owned);

    let (mut objects, inputs) = render(set, sources, cx).await?.map_err(stall)?;
    later::refuse(&objects).map_err(stall)?;
    let copies = copies::find(&objects)?;
    links.follow(cx.key(), copies.iter().map(copies::Copy::source).collect());
    copies::fill(tenant, &copies, &mut objects).await?;
    let manifests = owner(set).stamp(objects, set.spec.common_metadata.as_ref()).map_err(stall)?;
    Ok(Build { manifests, inputs, pending, unconfirmed: selectors::unconfirmed(set, &unmatched) })
}

/// The objects and the number of inputs. The inner error is the set's own fault.
async fn render(
    set: &ResourceSet,
    sources: Vec<inputs::Source>,
    cx: &Context<State>,
) -> Result<Result<(Vec<Value>, usize)>> {
    let _turn = cx.state().renders.acquire().await?;
    let (items, stream) = (set.spec.resources.clone(), set.spec.resources_template.clone());
    let strategy = set.spec.input_strategy.as_ref().map(|it| it.name).unwrap_or_default();
    let has_providers = !set.spec.inputs_from.is_empty();
    let rendering = tokio::task::spawn_blocking(move || {
        let inputs = inputs::combine(sources, strategy)?;
        if inputs.is_empty() && has_providers {
            return Ok((Vec::new(), 0));
        }
        Ok((crate::template::render(&items, stream.as_deref(), &inputs)?, inputs.len()))
    });
    Ok(rendering.await?)
}

async fn tear_down(set: &ResourceSet, cx: &Context<State>) -> Result<()> {
    let inventory = applying::salvage(set.status.as_ref().and_then(|it| it.inventory.as_ref()));
    let mut inventory =
        cx.state().sharing.leave_to_others(cx.key(), &inventory, &Inventory::default());
    let namespace = cx.key().namespace().unwrap_or_default();
    let tenant =
        acting_for(set, cx).inspect_err(|error| tracing::warn!("nothing is pruned: {error}"));
    let Ok(tenant) = tenant else { return Ok(()) };
    if let Some(name) =
        cx.state().options.tenancy.account(namespace, &set.spec.service_account_name)?
        && cx.cluster().get::<ServiceAccount>((namespace, name)).await?.is_none()
    {
        tracing::warn!("nothing is pruned, since ServiceAccount {namespace}/{name} does not exist");
        return Ok(());
    }
    let applier = applier(set, &tenant, cx);
    let deleted = set.metadata.deletion_timestamp.as_ref();
    let has_time = || deleted.is_some_and(|since| age(since.0) < set.timeout());
    for attempt in 1..=PRUNING_ATTEMPTS {
        match applier.prune(&mut inventory).await {
            Ok(changes) => {
                tracing::info!(changes = applying::lines(&changes), "pruned");
                break;
            }
            Err(_) if attempt < PRUNING_ATTEMPTS => {
                tokio::time::sleep(Duration::from_secs(attempt)).await
            }
            // A server or a webhook that restarts is no reason to leave orphans.
            Err(error) if error.is_transient() && has_time() => return Err(error.into()),
            Err(error) => tracing::error!("left behind: {error}"),
        }
    }
    Ok(())
}

/// The cluster as the set may use it.
fn acting_for(set: &ResourceSet, cx: &Context<State>) -> Result<Cluster> {
    let namespace = cx.key().namespace().unwrap_or_default();
    cx.state().options.tenancy.cluster(cx.cluster(), namespace, &set.spec.service_account_name)
}

fn owner(set: &ResourceSet) -> Owner {
    Owner::new([keys::RESOURCE_SET_NAME, keys::RESOURCE_SET_NAMESPACE], set)
}

fn applier(set: &ResourceSet, tenant: &Cluster, cx: &Context<State>) -> Applier {
    let forces_all = is_annotated(set, keys::FORCE, keys::ENABLED);
    owner(set)
        .applier(tenant, &cx.state().options.override_managers)
        .force(move |object| forces_all || applying::is_marked(object, keys::FORCE, keys::ENABLED))
        .prune_first(|id| APPLIERS.contains(&id.group()))
        .health(applying::health)
        .fail_fast()
}
