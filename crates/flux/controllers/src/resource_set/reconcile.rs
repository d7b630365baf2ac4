//! One pass over a set: its dependencies, its build, and the rollout of that.

use std::{collections::HashSet, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use k8s_openapi::{api::core::v1::ServiceAccount, jiff::Timestamp};
use kube::ResourceExt;
use kube_manager::{Action, Cluster, Context, Gone};
use kube_manager_apply::{Applier, Inventory, Manifest};
use kube_manager_flux_api::{
    ResourceSet,
    keys::{self, reason},
};
use parking_lot::Mutex;

use super::{
    State,
    build::{self, Build},
    dependencies, selectors,
    steps::{Rollout, aside},
};
use crate::applying;
use crate::lifecycle::{Managed, Run, is_annotated, is_suspended, stalled, waiting};

/// Flux's appliers clean up with the accounts and sources beside them, so they go first.
const APPLIERS: [&str; 2] = ["kustomize.toolkit.fluxcd.io", "helm.toolkit.fluxcd.io"];
const PRUNING_ATTEMPTS: u64 = 3;

pub(super) async fn reconcile(set: ResourceSet, cx: Context<State>) -> Result<Action> {
    let State { lifecycle, links, .. } = cx.state();
    let Some(mut run) = Run::begin(lifecycle, set, &cx).await? else {
        links.forget(cx.key());
        return Ok(Action::await_change());
    };
    run.expect_settled();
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

async fn converge(run: &mut Run<ResourceSet>, cx: &Context<State>) -> Result<()> {
    let tenant = acting_for(run.object(), cx)?;
    await_dependencies(run.object(), &tenant, cx).await?;
    let Build { steps, inputs, pending, unconfirmed } = build::run(run, &tenant, cx).await?;
    let manifests = || steps.iter().flat_map(|step| &step.manifests);
    let (digest, declared) = (applying::digest(manifests()), run.object().spec.steps.len());
    let counts = [("inputs", inputs), ("resources", manifests().count())]
        .into_iter()
        .chain((declared > 0).then_some(("steps", declared)));
    let selectors = selectors::note(run.object()).map(|note| (selectors::NOTE, note));
    run.works_on(
        digest.clone(),
        counts.map(|(key, count)| (key, count.to_string())).chain(selectors),
    );

    let deletions = Arc::<Mutex<Vec<Timestamp>>>::default();
    let seen = deletions.clone();
    let applier = applier(run.object(), &tenant, cx).on_terminating(move |live| {
        let since = live["metadata"]["deletionTimestamp"].as_str();
        seen.lock().extend(since.and_then(|since| since.parse::<Timestamp>().ok()));
    });
    let inventory = applying::load(run.status().inventory.as_ref())?;
    let wanted: HashSet<_> = manifests().map(Manifest::id).collect();
    let would_prune = inventory.iter().any(|(id, _)| !wanted.contains(id));
    let withheld = withheld(run.object(), pending, unconfirmed.filter(|_| would_prune));
    Rollout { run, cx, tenant: &tenant, applier, inventory }.run(steps, withheld).await?;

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

fn applier(set: &ResourceSet, tenant: &Cluster, cx: &Context<State>) -> Applier {
    let forces_all = is_annotated(set, keys::FORCE, keys::ENABLED);
    build::owner(set)
        .applier(tenant, &cx.state().options.override_managers)
        .force(move |object| forces_all || applying::is_marked(object, keys::FORCE, keys::ENABLED))
        .prune_first(|id| APPLIERS.contains(&id.group()))
        .health(applying::health)
        .fail_fast()
}
