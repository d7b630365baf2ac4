//! One reconcile of one installation.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use k8s_openapi::api::core::v1::Namespace;
use kube_manager::{
    Action, Claim, Cluster, Context, Desired, Draft, Event, Key, NotReady, terminal,
};
use kube_manager_user_cluster_api::applications::{
    ApplicationInstallation, HelmDeployOptions, Template,
};
use serde_json::json;

use super::{
    State, git,
    plan::{self, Deploy, Offer, Progress},
    quota,
    release::{DesiredRelease, Release},
    repository,
    scratch::Scratch,
    strict,
};

type Installation = Draft<ApplicationInstallation>;

pub(super) async fn reconcile(
    stored: ApplicationInstallation,
    cx: Context<State>,
) -> Result<Action> {
    let (key, _claim) = claim(&stored, &cx)?;
    let (user, state, mut installation) = (cx.cluster(), cx.state(), cx.draft(stored));
    let mut offered = offer(&mut installation, &state.seed).await?;
    if matches!(offered, Offer::Withdrawn(..)) {
        // The cache may be behind, and uninstalling cannot be undone.
        offered = offer(&mut installation, &state.seed.live()).await?;
    }
    let (version, options) = match offered {
        Offer::Version(version, options) => (version, options),
        Offer::Withdrawn(reason, message) if !state.options.uninstall_withdrawn => {
            let error = anyhow!(
                "{message}; the release stays until you delete this installation, or set \
                 -application-uninstall-withdrawn"
            );
            Progress::of(&mut installation).failed(reason, &error);
            return Err(terminal(error));
        }
        Offer::Withdrawn(reason, message) => {
            user.record(&*installation, Event::warning(reason, format!("{message}; uninstalling")));
            user.delete(&*installation).await?;
            return Ok(Action::await_change());
        }
    };
    let atomic = options.atomic == Some(true);
    if !Progress::of(&mut installation).begin(&version, atomic) {
        return Ok(Action::await_change());
    }

    let mut scratch = Scratch::new(&cx).await?;
    let folder = scratch.root().to_owned();
    let fetch = fetch(&mut scratch, state, &version.template);
    let chart = quota::within(&folder, state.options.size_limit, fetch).await;
    Progress::of(&mut installation).downloaded(chart.as_ref().err());

    let release = Release::new(&scratch, user, &key);
    let installed = install(&mut installation, &release, &chart?, &options).await;
    let summary = release.summary().await;
    let mut progress = Progress::of(&mut installation);
    progress.installed(installed.as_ref().err(), atomic);
    installed.and(summary.map(|summary| progress.status.helm_release = summary))?;
    let interval = plan::interval(&installation).map_err(terminal)?;
    Ok(interval.map_or_else(Action::await_change, Action::requeue))
}

pub(super) async fn clean_up(stored: ApplicationInstallation, cx: Context<State>) -> Result<()> {
    // The status is saved before Helm first runs.
    if stored.status.is_none() {
        return Ok(());
    }
    let (key, _claim) = claim(&stored, &cx)?;
    let uninstall =
        async { Release::new(&Scratch::new(&cx).await?, cx.cluster(), &key).uninstall().await };
    uninstall.await.inspect_err(|error| {
        Progress::of(&mut cx.draft(stored)).failed("UninstallFailed", error);
    })
}

/// The release's namespace and name, which are this reconcile's until the claim is dropped.
fn claim(installation: &ApplicationInstallation, cx: &Context<State>) -> Result<(Key, Claim)> {
    let name = plan::release_name(cx.key().namespace().unwrap_or(""), cx.key().name());
    let key = Key::new(&installation.spec.namespace.name, &name);
    let claim = cx.state().busy.claim(key.clone()).ok_or_else(|| {
        let busy = NotReady::waiting(format!("another installation is at work on release {key}"));
        busy.then(Action::requeue(Duration::from_secs(1)))
    })?;
    Ok((key, claim))
}

async fn offer(installation: &mut Installation, seed: &Cluster) -> Result<Offer> {
    let read = strict::definitions().get(seed, &installation.spec.application_ref.name).await;
    // A seed that does not respond says nothing about the installation.
    if let Err(error) = &read
        && !error.is::<kube_manager::Error>()
    {
        Progress::of(installation).failed("DefinitionNotUnderstood", error);
    }
    plan::offer(installation, read?.as_ref())
}

async fn fetch(scratch: &mut Scratch, state: &State, template: &Template) -> Result<PathBuf> {
    let seed = &state.seed;
    match (&template.source.helm, &template.source.git) {
        (Some(source), None) => repository::pull(scratch, seed, source).await,
        (None, Some(source)) => {
            let checkout = git::check_out(scratch, seed, source, state.options.size_limit).await?;
            let remote = &source.remote;
            let credentials = template.template_credentials.as_ref();
            let credentials = credentials.and_then(|it| it.helm_credentials.as_ref());
            repository::build_dependencies(scratch, seed, &checkout, remote, credentials).await?;
            Ok(checkout.chart)
        }
        _ => bail!("the version's template.source must have either helm or git"),
    }
}

async fn install(
    installation: &mut Installation,
    release: &Release<'_>,
    chart: &Path,
    options: &HelmDeployOptions,
) -> Result<()> {
    let (values, target) = (installation.spec.values.as_ref(), &installation.spec.namespace);
    let desired = DesiredRelease::new(chart, values, Deploy::new(options)?).await?;
    if target.create {
        let namespace = Desired::of::<Namespace>(&target.name, json!({})).labels(&target.labels);
        release.user.keep(&namespace.annotations(&target.annotations)).await?;
    }
    if release.is(&desired).await? {
        return Ok(());
    }
    // Helm may take minutes, and a clean-up after a crash must know that it has run.
    Progress::of(installation).in_progress();
    installation.save().await?;
    release.recover().await?;
    release.upgrade(&desired).await
}
