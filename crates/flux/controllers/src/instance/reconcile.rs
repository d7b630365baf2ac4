//! One pass over the instance: build, apply, prune, health, migration.

use anyhow::Result;
use kube_manager::{Action, Context};
use kube_manager_apply::{Applier, Inventory};
use kube_manager_flux_api::{
    FluxInstance,
    keys::{self, reason},
};

use super::{
    State,
    build::{self, Built},
    migrate::{self, Extent},
    uninstall,
};
use crate::lifecycle::{Managed, Notice, Run, is_suspended, request_report};
use crate::{
    applying::{self, Owner},
    crds,
};

pub(super) async fn reconcile(instance: FluxInstance, cx: Context<State>) -> Result<Action> {
    let action = async {
        let Some(mut run) = Run::begin(&cx.state().lifecycle, instance, &cx).await? else {
            return Ok(Action::await_change());
        };
        let outcome = converge(&mut run, &cx).await;
        run.finish(outcome).await
    };
    let action = action.await;
    request_report(cx.cluster(), &cx.state().options.namespace).await;
    action
}

pub(super) async fn clean_up(instance: FluxInstance, cx: Context<State>) -> Result<()> {
    let inventory =
        applying::salvage(instance.status.as_ref().and_then(|it| it.inventory.as_ref()));
    if !is_suspended(&instance) && !inventory.is_empty() {
        uninstall::run(cx.cluster(), &applier(&instance, &cx), inventory).await;
    }
    Ok(())
}

async fn converge(run: &mut Run<FluxInstance>, cx: &Context<State>) -> Result<()> {
    let Built { manifests, components, version, newer_version, raises_minor, artifact_digest } =
        build::run(run.object(), cx).await?;
    let (digest, wanted) =
        (applying::digest(&manifests), Inventory::default().expecting(&manifests));
    let revision = format!("{version}@{digest}");
    run.works_on(digest, [("flux", version.clone())]);
    if run.status().last_attempted_revision.replace(revision.clone()).as_ref() != Some(&revision) {
        run.notify(Notice::normal(reason::PROGRESSING, format!("Installing revision {revision}")));
    }
    if let Some(newer) = newer_version {
        let message = format!("Flux {version} is outdated: {newer} is available");
        run.notify(Notice::normal(reason::OUTDATED_VERSION, message));
    }

    let applier = applier(run.object(), cx);
    let mut inventory = applying::load(run.status().inventory.as_ref())?;
    let verb = if inventory.is_empty() { "installed" } else { "updated" };
    let unwanted = inventory.filtered(|id| !wanted.contains(id));
    let in_use = crds::in_use(cx.cluster(), &unwanted).await?;
    for (crd, _) in in_use.iter() {
        let message = format!("{crd} is no longer wanted, and stays while it has objects");
        run.notify(Notice::warning(reason::CRD_IN_USE, message));
    }
    run.status().inventory = applying::store(inventory.expecting(&manifests).iter());
    inventory = inventory.filtered(|id| !in_use.contains(id));
    let changes = async {
        run.progress().await?;
        anyhow::Ok(applier.sync(manifests, &mut inventory).await?)
    };
    let changes = changes.await;
    let kept = inventory.iter().chain(in_use.iter()).map(|(id, v)| (id.clone(), v.to_owned()));
    run.status().inventory = applying::store(kept.collect::<Inventory>().iter());
    let lines = applying::lines(&changes?);
    run.status().components = components;
    if !lines.is_empty() {
        tracing::info!(changes = lines, "applied");
    }

    if run.object().spec.wait != Some(false) {
        run.progress().await?;
        applying::wait(&applier, &wanted, run.object().timeout(), cx).await?;
    }
    if run.object().spec.migrate_resources != Some(false) {
        let extent = if raises_minor || run.is_forced() { Extent::All } else { Extent::Outdated };
        migrate::run(cx.cluster(), extent).await;
    }
    if !lines.is_empty() {
        let message = format!("Flux {version} {verb}\n{lines}");
        run.notify(Notice::normal(reason::RECONCILIATION_SUCCEEDED, message).forwarded());
    }
    run.status().last_applied_revision = Some(revision);
    run.status().last_artifact_revision = artifact_digest;
    Ok(())
}

pub(super) fn owner(instance: &FluxInstance) -> Owner {
    Owner::new([keys::INSTANCE_NAME, keys::INSTANCE_NAMESPACE], instance)
}

fn applier(instance: &FluxInstance, cx: &Context<State>) -> Applier {
    // `flux` is the field manager of `flux install` and `flux bootstrap`.
    let overridden = [&cx.state().options.override_managers[..], &["flux".into()]].concat();
    owner(instance).applier(cx.cluster(), &overridden)
}
