//! The leader's work.

use std::path::Path;

use anyhow::{Context, Result, bail};
use kube_manager::{Cluster, Manager, Metrics};
use kube_manager_flux_controllers::{
    artifact,
    entitlement::{self, Vendor},
    instance, resource_set,
};
use kube_manager_flux_lifecycle::{Events, Lifecycle};
use kube_manager_flux_providers as providers;
use kube_manager_flux_report as report;

use crate::{VERSION, settings::Settings};

pub(crate) fn mount(
    manager: Manager,
    settings: &Settings,
    cluster: &Cluster,
    metrics: &Metrics,
    events: &Events,
) -> Result<Manager> {
    let lifecycle = Lifecycle::new(cluster, metrics)
        .events(events)
        .workers(settings.concurrent)
        .backoff(settings.min_retry_delay.get(), settings.max_retry_delay.get())
        .jitter_percentage(settings.interval_jitter_percentage);
    let manager = instance::add(manager, &lifecycle, instance(settings));
    let manager = artifact::add(manager, &lifecycle, artifact(settings));
    let manager = entitlement::add(manager, &lifecycle, entitlement(settings)?);
    let manager = resource_set::add(manager, &lifecycle, resource_sets(settings));
    let manager = providers::add(manager, &lifecycle, providers(settings));
    Ok(report::add(manager, &lifecycle, report(settings)))
}

fn instance(settings: &Settings) -> instance::Options {
    instance::Options::default()
        .namespace(&settings.runtime_namespace)
        .storage_path(&settings.storage_path)
        .preflight(settings.kubernetes_service_host.is_some())
        .override_managers(&settings.override_manager)
}

fn artifact(settings: &Settings) -> artifact::Options {
    artifact::Options::default().namespace(&settings.runtime_namespace)
}

fn entitlement(settings: &Settings) -> Result<entitlement::Options> {
    let vendor = match &settings.marketplace {
        Some(name) => marketplace(name, settings.marketplace_key.as_deref())
            .context("MARKETPLACE_TYPE and MARKETPLACE_PUBLIC_KEY_FILE")?,
        None => Vendor::default(),
    };
    Ok(entitlement::Options::default().namespace(&settings.runtime_namespace).vendor(vendor))
}

fn marketplace(name: &str, public_key: Option<&Path>) -> Result<Vendor> {
    match (&*name.trim().to_lowercase(), public_key) {
        #[cfg(feature = "aws")]
        ("aws", Some(file)) => Vendor::aws_marketplace(file),
        ("aws", None) => bail!("the marketplace aws needs a file with its public key"),
        #[cfg(not(feature = "aws"))]
        ("aws", _) => bail!("this program was built without the feature aws"),
        _ => bail!("{name:?} is no marketplace; there is only aws"),
    }
}

fn resource_sets(settings: &Settings) -> resource_set::Options {
    resource_set::Options::default()
        .default_service_account(settings.default_service_account.as_deref().unwrap_or_default())
        .override_managers(&settings.override_manager)
        .requeue_dependency(settings.requeue_dependency.get())
        .watched_configs(settings.watch_configs_label_selector.clone())
}

fn providers(settings: &Settings) -> providers::Options {
    // Where tenants do not have the manager's rights, they do not have its cloud identity either.
    let accounts =
        [&settings.default_workload_identity_service_account, &settings.default_service_account];
    let account = accounts.into_iter().flatten().map(String::as_str).find(|it| !it.is_empty());
    providers::Options::default()
        .user_agent(format!("flux-operator/{VERSION}"))
        .default_service_account(account.unwrap_or_default())
        .token_cache(settings.token_cache_max_size, settings.token_cache_max_duration.get())
}

fn report(settings: &Settings) -> report::Options {
    report::Options::new(&settings.runtime_namespace, VERSION)
        .interval(settings.reporting_interval.get())
}
