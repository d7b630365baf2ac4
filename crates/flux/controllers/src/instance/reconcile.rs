//! One pass over the instance: build, apply, prune, health, migration.

use anyhow::Result;
use kube::ResourceExt;
use kube_manager::{Action, Context, Key};
use kube_manager_apply::{Applier, Inventory};
use kube_manager_flux_api::{
    FluxInstance,
    keys::{self, reason},
};
use kube_manager_flux_lifecycle::internal::{
    Managed, Notice, Pass, Reconciling, Setback, is_suspended, request_report,
};

use super::{
    State,
    build::{self, Built},
    crds,
    migrate::{self, Extent},
    uninstall,
};
use crate::applying::{self, Owner};

pub(super) async fn reconcile(instance: FluxInstance, cx: Context<State>) -> Result<Action> {
    let namespace = &cx.state().options.namespace;
    if Key::of(&instance) != Key::new(namespace, keys::SINGLETON) {
        tracing::warn!("ignored: only the FluxInstance {namespace}/flux is reconciled");
        return Ok(Action::await_change());
    }
    let action = handle(instance, &cx).await;
    request_report(cx.cluster(), namespace).await;
    action
}

async fn handle(instance: FluxInstance, cx: &Context<State>) -> Result<Action> {
    let lifecycle = &cx.state().lifecycle;
    if instance.metadata.deletion_timestamp.is_some() {
        let stored = instance.status.as_ref().and_then(|it| it.inventory.as_ref());
        let is_held = instance.finalizers().iter().any(|it| it == keys::FINALIZER);
        let inventory = applying::salvage(stored);
        if is_held && !is_suspended(&instance) && !inventory.is_empty() {
            uninstall::run(cx.cluster(), &applier(&instance, cx), inventory).await;
        }
        return lifecycle.release(&instance).await;
    }
    let Some(mut pass) = lifecycle.begin(instance).await? else {
        return Ok(Action::await_change());
    };
    let outcome = converge(&mut pass, cx).await;
    pass.finish(outcome).await
}

async fn converge(pass: &mut Pass<FluxInstance>, cx: &Context<State>) -> Result<(), Setback> {
    let Built { manifests, components, version, newer_version, raises_minor, artifact_digest } =
        build::run(pass.object(), cx).await?;
    let (digest, wanted) =
        (applying::digest(&manifests), Inventory::default().expecting(&manifests));
    let revision = format!("{version}@{digest}");
    pass.works_on(digest, [("flux", version.clone())]);
    if pass.status().last_attempted_revision.replace(revision.clone()).as_ref() != Some(&revision) {
        pass.notify(Notice::normal(reason::PROGRESSING, format!("Installing revision {revision}")));
    }
    if let Some(newer) = newer_version {
        let message = format!("Flux {version} is outdated: {newer} is available");
        pass.notify(Notice::normal(reason::OUTDATED_VERSION, message));
    }

    let applier = applier(pass.object(), cx);
    let mut inventory = applying::load(pass.status().inventory.as_ref())?;
    let verb = if inventory.is_empty() { "installed" } else { "updated" };
    let unwanted = inventory.filtered(|id| !wanted.contains(id));
    let in_use = crds::in_use(&cx.cluster().client(), &unwanted).await?;
    for (crd, _) in in_use.iter() {
        let message = format!("{crd} is no longer wanted, and stays while it has objects");
        pass.notify(Notice::warning(reason::CRD_IN_USE, message));
    }
    pass.status().inventory = applying::store(&inventory.expecting(&manifests));
    inventory = inventory.filtered(|id| !in_use.contains(id));
    let changes = async {
        pass.progress().await?;
        anyhow::Ok(applier.sync(manifests, &mut inventory).await?)
    };
    let changes = changes.await;
    let kept = inventory.iter().chain(in_use.iter()).map(|(id, v)| (id.clone(), v.to_owned()));
    pass.status().inventory = applying::store(&kept.collect());
    let lines = applying::lines(&changes?);
    pass.status().components = components;
    if !lines.is_empty() {
        tracing::info!(changes = lines, "applied");
    }

    if pass.object().spec.wait != Some(false) {
        pass.progress().await?;
        applying::wait(&applier, &wanted, pass.object().timeout(), cx).await?;
    }
    if pass.object().spec.migrate_resources != Some(false) {
        let extent = if raises_minor || pass.is_forced() { Extent::All } else { Extent::Outdated };
        migrate::run(cx.cluster(), extent).await;
    }
    if !lines.is_empty() {
        let message = format!("Flux {version} {verb}\n{lines}");
        pass.notify(Notice::normal(reason::RECONCILIATION_SUCCEEDED, message).forwarded());
    }
    pass.status().last_applied_revision = Some(revision);
    pass.status().last_artifact_revision = artifact_digest;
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
