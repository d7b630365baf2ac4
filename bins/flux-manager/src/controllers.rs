//! The leader's work.

use anyhow::{Context, Result};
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
    events: Events,
) -> Result<Manager> {
    let lifecycle = Lifecycle::new(cluster, metrics, events)
        .workers(settings.concurrent)
        .backoff(settings.min_retry_delay.get(), settings.max_retry_delay.get())
        .jitter_percentage(settings.interval_jitter_percentage);
    let manager = instance::add(manager, &lifecycle, instance(settings));
    let manager = artifact::add(manager, &lifecycle, artifact(settings));
    let manager = entitlement::add(manager, &lifecycle, entitlement(settings)?);
    let manager = resource_set::add(manager, &lifecycle, resource_sets(settings));
    let manager = providers::add(manager, &lifecycle, metrics, providers(settings));
    Ok(report::add(manager, &lifecycle, metrics, report(settings)))
}

fn instance(settings: &Settings) -> instance::Options {
    let mut options = instance::Options::default();
    options.namespace = settings.runtime_namespace.clone();
    options.storage_path = settings.storage_path.clone();
    options.preflight = settings.kubernetes_service_host.is_some();
    options.override_managers = settings.override_manager.clone();
    options
}

fn artifact(settings: &Settings) -> artifact::Options {
    let mut options = artifact::Options::default();
    options.namespace = settings.runtime_namespace.clone();
    options
}

fn entitlement(settings: &Settings) -> Result<entitlement::Options> {
    let mut options = entitlement::Options::default();
    options.namespace = settings.runtime_namespace.clone();
    if let Some(name) = &settings.marketplace {
        options.vendor = Vendor::marketplace(name, settings.marketplace_key.as_deref())
            .context("MARKETPLACE_TYPE and MARKETPLACE_PUBLIC_KEY_FILE")?;
    }
    Ok(options)
}

fn resource_sets(settings: &Settings) -> resource_set::Options {
    let mut options = resource_set::Options::default();
    options.default_service_account = settings.default_service_account.clone();
    options.override_managers = settings.override_manager.clone();
    options.requeue_dependency = settings.requeue_dependency.get();
    options.watched_configs = settings.watch_configs_label_selector.clone();
    options
}

fn providers(settings: &Settings) -> providers::Options {
    let account = settings.default_workload_identity_service_account.as_deref();
    providers::Options::default()
        .user_agent(format!("flux-operator/{VERSION}"))
        .default_service_account(account.unwrap_or_default())
        .token_cache(settings.token_cache_max_size, settings.token_cache_max_duration.get())
}

fn report(settings: &Settings) -> report::Options {
    report::Options::new(&settings.runtime_namespace, VERSION)
        .interval(settings.reporting_interval.get())
}
