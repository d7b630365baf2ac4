//! The leader's work, and what the replicas can share of it.

use std::path::Path;

use anyhow::{Context, Result, bail};
use kube_manager::{Cluster, Manager, Metrics};
use kube_manager_flux_api::{ResourceSet, ResourceSetInputProvider};
use kube_manager_flux_controllers::{
    Tenancy, artifact,
    entitlement::{self, Vendor},
    instance,
    lifecycle::{Events, Lifecycle},
    providers, report, resource_set,
};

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
    let namespace = || settings.runtime_namespace.clone();
    let manager = instance::add(manager, &lifecycle, instance(settings));
    let manager = artifact::add(manager, &lifecycle, artifact::Options { namespace: namespace() });
    let options = entitlement::Options { namespace: namespace(), vendor: vendor(settings)? };
    let manager = entitlement::add(manager, &lifecycle, options);
    let manager = resource_set::add(manager, &lifecycle, resource_sets(settings));
    let manager = providers::add(manager, &lifecycle, providers(settings));
    let manager = match settings.share_by_slots {
        true => manager.slots::<ResourceSet>().slots::<ResourceSetInputProvider>(),
        false => manager,
    };
    let (version, interval) = (VERSION.into(), settings.reporting_interval.get());
    Ok(report::add(
        manager,
        &lifecycle,
        report::Options { namespace: namespace(), version, interval },
    ))
}

fn instance(settings: &Settings) -> instance::Options {
    instance::Options {
        namespace: settings.runtime_namespace.clone(),
        storage_path: settings.storage_path.clone(),
        preflight: settings.kubernetes_service_host.is_some(),
        override_managers: settings.override_manager.clone(),
    }
}

fn vendor(settings: &Settings) -> Result<Vendor> {
    let Some(name) = &settings.marketplace else { return Ok(Vendor::default()) };
    marketplace(name, settings.marketplace_key.as_deref())
        .context("MARKETPLACE_TYPE and MARKETPLACE_PUBLIC_KEY_FILE")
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

fn tenancy(settings: &Settings, account: Option<&String>) -> Tenancy {
    let trusted = settings.trusted_namespaces.iter().chain([&settings.runtime_namespace]);
    Tenancy {
        default_service_account: account.cloned(),
        trusted_namespaces: trusted.cloned().collect(),
    }
}

fn resource_sets(settings: &Settings) -> resource_set::Options {
    resource_set::Options {
        tenancy: tenancy(settings, settings.default_service_account.as_ref()),
        override_managers: settings.override_manager.clone(),
        requeue_dependency: settings.requeue_dependency.get(),
        watched_configs: settings.watch_configs_label_selector.clone(),
    }
}

fn providers(settings: &Settings) -> providers::Options {
    // Where tenants do not have the manager's rights, they do not have its cloud identity either.
    let account = settings.default_workload_identity_service_account.as_ref();
    providers::Options {
        user_agent: format!("flux-operator/{VERSION}"),
        tenancy: tenancy(settings, settings.default_service_account.as_ref()),
        cloud_tenancy: tenancy(settings, account.or(settings.default_service_account.as_ref())),
        token_cache_size: settings.token_cache_max_size,
        token_cache_duration: settings.token_cache_max_duration.get(),
        ..Default::default()
    }
}
