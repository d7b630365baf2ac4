//! One pass over one installation.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Namespace;
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{Action, Cluster, Context, Event, terminal};
use kube_manager_user_cluster_api::applications::{
    ApplicationDefinition, ApplicationInstallation, FINALIZER, HelmDeployOptions, Template,
};

use super::{
    State, git,
    plan::{self, Deploy, Offer, Report},
    quota,
    release::{Release, Wanted},
    repository,
    scratch::Scratch,
    strict,
};

pub(super) struct Pass<'a> {
    pub(super) cx: &'a Context<State>,
    pub(super) installation: &'a ApplicationInstallation,
    pub(super) release: &'a str,
}

impl Pass<'_> {
    pub(super) async fn run(&self) -> Result<Action> {
        let (user, installation) = (self.cx.cluster(), self.installation);
        if installation.metadata.deletion_timestamp.is_some() {
            self.clean_up().await?;
            return Ok(Action::await_change());
        }
        user.add_finalizer(installation, FINALIZER).await?;

        let (version, options) = match self.offer().await? {
            Offer::Version(version, options) => (version, options),
            Offer::Withdrawn(reason, message) => {
                user.record(
                    installation,
                    Event::warning(reason, format!("{message}; uninstalling")),
                );
                user.delete(installation).await?;
                return Ok(Action::await_change());
            }
        };
        let atomic = options.atomic == Some(true);
        let status = self.report(|report| report.begin(&version, atomic)).await?.status;
        if status.is_some_and(|status| plan::has_given_up(&status, atomic)) {
            return Ok(Action::await_change());
        }

        let mut scratch = self.scratch().await?;
        let (folder, limit) = (scratch.root().to_owned(), self.cx.state().size_limit);
        let fetch = self.fetch(&mut scratch, &version.template);
        let chart = match quota::within(&folder, limit, fetch).await {
            Ok(chart) => chart,
            Err(error) => {
                self.report(|report| report.download_failed(&format!("{error:#}"))).await?;
                return Err(error);
            }
        };

        let release = self.release_in(&scratch);
        let outcome = self.install(&release, &chart, &options).await;
        let summary = release.summary().await;
        self.report(|report| {
            report.downloaded();
            match &outcome {
                Ok(()) => report.installed(),
                Err(error) => report.install_failed(&format!("{error:#}"), atomic),
            }
            if let Ok(summary) = &summary {
                report.status.helm_release = summary.clone();
            }
        })
        .await?;
        outcome.and(summary)?;
        let interval = plan::interval(installation).map_err(terminal)?;
        Ok(interval.map_or_else(Action::await_change, Action::requeue))
    }

    async fn offer(&self) -> Result<Offer> {
        let (seed, name) = (&self.cx.state().seed, &self.installation.spec.application_ref.name);
        let cached = self.definition(seed, name).await?;
        match plan::offer(self.installation, cached.as_ref())? {
            // The cache may be behind, and uninstalling cannot be undone.
            Offer::Withdrawn(..) => {
                let live = self.definition(&seed.live(), name).await?;
                plan::offer(self.installation, live.as_ref())
            }
            offer => Ok(offer),
        }
    }

    async fn definition(
        &self,
        seed: &Cluster,
        name: &str,
    ) -> Result<Option<ApplicationDefinition>> {
        let read = strict::definitions().get(seed, name).await;
        // A seed that does not answer says nothing about the installation.
        if let Err(error) = &read
            && !error.is::<kube_manager::Error>()
        {
            self.report(|report| report.definition_unusable(&error.to_string())).await?;
        }
        read
    }

    async fn fetch(&self, scratch: &mut Scratch, template: &Template) -> Result<PathBuf> {
        let seed = &self.cx.state().seed;
        match (&template.source.helm, &template.source.git) {
            (Some(source), None) => repository::pull(scratch, seed, source).await,
            (None, Some(source)) => {
                let checkout = git::check_out(scratch, seed, source).await?;
                let credentials = template.template_credentials.as_ref();
                let credentials = credentials.and_then(|it| it.helm_credentials.as_ref());
                let remote = &source.remote;
                repository::build_dependencies(scratch, seed, &checkout, remote, credentials)
                    .await?;
                Ok(checkout.chart)
            }
            _ => bail!("the version's template.source must have either helm or git"),
        }
    }

    async fn install(
        &self,
        release: &Release<'_>,
        chart: &Path,
        options: &HelmDeployOptions,
    ) -> Result<()> {
        let values = self.installation.spec.values.as_ref();
        let wanted = Wanted::new(chart, values, Deploy::new(options)?).await?;
        self.ensure_namespace().await?;
        if release.is(&wanted).await? {
            return Ok(());
        }
        self.report(|report| {
            report.downloaded();
            report.in_progress();
        })
        .await?;
        release.recover().await?;
        release.upgrade(&wanted).await
    }

    async fn ensure_namespace(&self) -> Result<()> {
        let target = &self.installation.spec.namespace;
        if target.create {
            let metadata = ObjectMeta { name: Some(target.name.clone()), ..ObjectMeta::default() };
            let merge = |namespace: &mut Namespace| {
                for (key, value) in &target.labels {
                    namespace.labels_mut().insert(key.clone(), value.clone());
                }
                for (key, value) in &target.annotations {
                    namespace.annotations_mut().insert(key.clone(), value.clone());
                }
            };
            self.cx
                .cluster()
                .ensure(&Namespace { metadata, ..Namespace::default() }, merge)
                .await?;
        }
        Ok(())
    }

    async fn clean_up(&self) -> Result<()> {
        let installation = self.installation;
        if !installation.finalizers().iter().any(|it| it == FINALIZER) {
            return Ok(());
        }
        // The status is written before Helm first runs.
        if installation.status.is_some() {
            let uninstall = async { self.release_in(&self.scratch().await?).uninstall().await };
            if let Err(error) = uninstall.await {
                self.report(|report| report.uninstall_failed(&format!("{error:#}"))).await?;
                return Err(error);
            }
        }
        self.cx.cluster().remove_finalizer(installation, FINALIZER).await?;
        Ok(())
    }

    async fn scratch(&self) -> Result<Scratch> {
        self.cx.state().cache.scratch(self.cx.leadership(), self.cx.cluster()).await
    }

    fn release_in<'a>(&'a self, scratch: &'a Scratch) -> Release<'a> {
        let namespace = &self.installation.spec.namespace.name;
        Release { scratch, user: self.cx.cluster(), namespace, name: self.release }
    }

    async fn report(&self, change: impl Fn(&mut Report<'_>)) -> Result<ApplicationInstallation> {
        let (generation, now) = (self.installation.metadata.generation, Timestamp::now());
        let edit = |it: &mut ApplicationInstallation| {
            change(&mut Report { status: it.status.get_or_insert_default(), generation, now });
        };
        Ok(self.cx.cluster().edit(self.installation, edit).await?.into_inner())
    }
}
