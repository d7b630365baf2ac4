//! One reconcile of one installation.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use kube_manager::{
    Action, Claim, Cluster, Context, Desired, Draft, ErrorKind, Event, Key, NotReady,
    flags::parse_bool, names::is_dns_label, terminal,
};
use kube_manager_user_cluster_api::{
    applications::{ApplicationInstallation, HelmDeployOptions, Template},
    seed::{self, Addon},
};
use serde_json::json;

use super::{
    State, git, overrides,
    plan::{self, Deploy, Offer, Progress},
    quota,
    release::{DesiredRelease, Release},
    repository,
    scratch::Scratch,
    strict, values,
};

/// With the value `html`, an installation's values are escaped as the Go program did it.
const ESCAPING: &str = "apps.kubermatic.k8c.io/values-escaping";
/// The seed would bring back an Addon that has this label.
const ENFORCED: &str = "addons.kubermatic.io/ensure";

type Installation = Draft<ApplicationInstallation>;

pub(super) async fn reconcile(
    stored: ApplicationInstallation,
    cx: Context<State>,
) -> Result<Action> {
    let (user, state, mut installation) = (cx.cluster(), cx.state(), cx.draft(stored));
    let (key, _claim) = match release_key(&installation) {
        Ok(key) => claim(key, &cx)?,
        Err(error) => return Err(stall(&mut installation, "InstallationFailed", error)),
    };
    let mut offered = offer(&mut installation, &state.seed).await?;
    if matches!(offered, Offer::Withdrawn(..)) {
        // The cache may be behind, and uninstalling cannot be undone.
        offered = offer(&mut installation, &state.seed.live()).await?;
    }
    let (definition, version, options) = match offered {
        Offer::Version(definition, version, options) => (definition, version, options),
        Offer::Withdrawn(reason, message) if !state.options.uninstall_withdrawn => {
            let error = anyhow!(
                "{message}; the release stays until you delete this installation, or set \
                 -application-uninstall-withdrawn"
            );
            return Err(stall(&mut installation, reason, error));
        }
        Offer::Withdrawn(reason, message) => {
            user.record(&*installation, Event::warning(reason, format!("{message}; uninstalling")));
            user.delete(&*installation).await?;
            return Ok(Action::await_change());
        }
    };
    let registry = &state.options.overwrite_registry;
    match user
        .edit(&*installation, |it| overrides::apply(&mut it.spec, &definition, registry))
        .await
    {
        Ok(edited) if edited.changed() => return Ok(Action::requeue(Duration::ZERO)),
        Err(error) if error.kind() == ErrorKind::Refused => {
            return Err(stall(&mut installation, "InstallationFailed", error.into()));
        }
        edited => _ = edited?,
    }

    Progress::of(&mut installation).begin(&version);
    let addon = addon_to_replace(&state.seed, cx.key().name()).await?;
    let (atomic, mut scratch) = (options.atomic == Some(true), Scratch::new(&cx).await?);
    // An attempt that a dead process left pending is taken up however many have failed.
    if Progress::of(&mut installation).is_stuck(atomic) {
        if !Release::new(&scratch, user, &key).is_interrupted().await? {
            Progress::of(&mut installation).give_up();
            state.gauges.set(&installation, true);
            return Ok(Action::await_change());
        }
        Progress::of(&mut installation).status.failures = None;
    }

    let folder = scratch.root().to_owned();
    let fetch = fetch(&mut scratch, state, &version.template);
    let chart = quota::within(&folder, state.options.size_limit, fetch).await;
    Progress::of(&mut installation).downloaded(chart.as_ref().err());
    let (chart, missing) =
        (chart?, format!("the seed has no Cluster {}", state.options.cluster_name));
    let cluster = state.cluster.get().await?.context(missing)?;
    scratch.hide(&cluster.status.address.admin_token.0);

    let release = Release::new(&scratch, user, &key);
    let installed = async {
        let desired = desire(&mut installation, &release, &chart, &options, &cluster).await?;
        if let Some(addon) = &addon {
            state.seed.delete(addon).await?;
        }
        install(&mut installation, &release, &desired).await
    };
    let (installed, summary) = (installed.await, release.summary().await);
    let mut progress = Progress::of(&mut installation);
    progress.installed(installed.as_ref().err(), atomic);
    let summarized = summary.map(|summary| progress.status.helm_release = summary);
    let is_stuck = progress.is_stuck(atomic);
    state.gauges.set(&installation, is_stuck);
    installed.and(summarized)?;
    let interval = plan::interval(&installation).map_err(terminal)?;
    Ok(interval.map_or_else(Action::await_change, Action::requeue))
}

pub(super) async fn clean_up(stored: ApplicationInstallation, cx: Context<State>) -> Result<()> {
    // The version is saved before Helm first runs.
    if stored.status.as_ref().is_none_or(|it| it.application_version.is_none()) {
        return Ok(());
    }
    let failed =
        |error: &_| Progress::of(&mut cx.draft(stored.clone())).failed("UninstallFailed", error);
    let (key, _claim) = claim(release_key(&stored).inspect_err(failed)?, &cx)?;
    let uninstall =
        async { Release::new(&Scratch::new(&cx).await?, cx.cluster(), &key).uninstall().await };
    uninstall.await.inspect_err(failed)
}

/// Reports an error that only a change of the installation or its definition can end.
fn stall(installation: &mut Installation, reason: &str, error: anyhow::Error) -> anyhow::Error {
    Progress::of(installation).failed(reason, &error);
    terminal(error)
}

/// The release's namespace and name.
fn release_key(installation: &ApplicationInstallation) -> Result<Key> {
    let target = installation.spec.namespace.as_ref().map_or("", |it| &it.name);
    ensure!(is_dns_label(target), "spec.namespace.name must name the release's namespace");
    let namespace = installation.namespace().unwrap_or_default();
    Ok(Key::new(target, &plan::release_name(&namespace, &installation.name_any())))
}

/// The release is this reconcile's until the claim is dropped.
fn claim(key: Key, cx: &Context<State>) -> Result<(Key, Claim)> {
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

/// An installation takes the place of the seed's Addon of its name.
async fn addon_to_replace(seed: &Cluster, name: &str) -> Result<Option<Addon>> {
    let addon = match seed.live().get::<Addon>(name).await {
        Err(error) if error.kind() == ErrorKind::MissingKind => None,
        addon => addon?,
    };
    let label = addon.as_ref().and_then(|it| it.labels().get(ENFORCED));
    ensure!(
        !label.is_some_and(|it| matches!(parse_bool(it), Ok(true))),
        "the seed enforces an Addon {name}; remove its label {ENFORCED}, or use another name"
    );
    Ok(addon)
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

async fn desire<'a>(
    installation: &mut Installation,
    release: &Release<'_>,
    chart: &'a Path,
    options: &HelmDeployOptions,
    cluster: &seed::Cluster,
) -> Result<DesiredRelease<'a>> {
    let (spec, deploy) = (&installation.spec, Deploy::new(options)?);
    let written = values::written(&spec.values, &spec.values_block)?;
    let as_html = || values::expand_as_html(&written, cluster);
    let values = match installation.annotations().get(ESCAPING).map(|it| it.trim()) {
        Some("html") => as_html()?,
        Some("none") => values::expand(&written, cluster)?,
        Some(_) => bail!("annotation {ESCAPING} must be html or none"),
        None => {
            let (values, inherited) =
                (values::expand(&written, cluster)?, release.inherited().await?);
            // An application may have stored what it was given, such as an escaped password.
            let is_kept =
                |html: &_| inherited.as_ref().is_some_and(|it| it.has(html) && !it.has(&values));
            match inherited.as_ref().and_then(|_| as_html().ok()).filter(is_kept) {
                Some(escaped) => {
                    installation.annotations_mut().insert(ESCAPING.into(), "html".into());
                    installation.save().await?;
                    escaped
                }
                None => values,
            }
        }
    };
    DesiredRelease::new(chart, values, deploy).await
}

async fn install(
    installation: &mut Installation,
    release: &Release<'_>,
    desired: &DesiredRelease<'_>,
) -> Result<()> {
    if let Some(target) = installation.spec.namespace.as_ref().filter(|it| it.create) {
        let namespace = Desired::of::<Namespace>(&target.name, json!({})).labels(&target.labels);
        release.user.keep(&namespace.annotations(&target.annotations)).await?;
    }
    release.adopt(desired).await?;
    if release.is(desired).await? {
        return Ok(());
    }
    // Helm may take minutes, and a clean-up after a crash must know that it has run.
    Progress::of(installation).in_progress();
    installation.save().await?;
    release.recover(desired).await?;
    release.upgrade(desired).await
}
