//! Connects each VSphereCluster to its vCenter, and gives it failure domains and cluster modules.

mod modules;
mod triggers;

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use kube_manager::{Action, Context, Index, Key, Manager};
use kube_manager_vsphere_api::{
    capi::Cluster,
    common::FailureDomain,
    conditions::Severity::{Error, Info, Warning},
    govmomi::{IdentityKind, VSphereCluster, VSphereDeploymentZone, VSphereMachine},
    keys::{self, finalizer},
};
use kube_manager_vsphere_vcenter::internal::Session;

use super::{
    credentials::{VCenters, is_stop},
    secret::{self, Claim},
};
use crate::{Provider, capi, commit::conclude, options::options};

const DOMAINS: &str = "FailureDomainsAvailable";
const VCENTER: &str = "VCenterAvailable";
const AGAIN: Action = Action::requeue(Duration::from_secs(10));
/// The first vCenter that has cluster modules.
const MODULES_SINCE: u64 = 7;

options! {
    /// How many clusters are reconciled at once.
    workers, node_anti_affinity: bool
}

impl Options {
    /// Whether control planes and MachineDeployments get cluster modules. By default they do not.
    pub fn node_anti_affinity(mut self, enabled: bool) -> Self {
        self.node_anti_affinity = enabled;
        self
    }
}

struct State {
    provider: Provider,
    vcenters: VCenters,
    has_modules: bool,
    machines: Index<VSphereMachine>,
}

/// Mounts the controller `vspherecluster`.
pub fn add(manager: Manager, vcenters: &VCenters, options: Options) -> Manager {
    let provider = &vcenters.provider;
    let state = State {
        provider: provider.clone(),
        vcenters: vcenters.clone(),
        has_modules: options.node_anti_affinity,
        machines: capi::by_cluster(provider),
    };
    let controller = provider.controller(options.workers).with_state(state);
    manager.add(triggers::add(controller, provider, vcenters, &options).run(reconcile))
}

async fn reconcile(cluster: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let (provider, home) = (&cx.state().provider, &cx.state().provider.home);
    let owner = capi::owner::<Cluster>(home, &cluster).await?;
    if provider.leaves_alone(&cluster, owner.as_ref())
        || cluster.annotations().contains_key(keys::MANAGED_BY)
    {
        return Ok(Action::await_change());
    }
    if cluster.metadata.deletion_timestamp.is_some() {
        return delete(cluster, &cx).await;
    }
    if owner.is_none() {
        return Ok(Action::await_change());
    }
    let before = home.add_finalizer(&cluster, finalizer::CLUSTER).await?;
    let mut after = before.clone();
    let outcome = prepare(&mut after, &cx).await;
    conclude(home, (&before, &after), outcome).await
}

async fn prepare(cluster: &mut VSphereCluster, cx: &Context<State>) -> Result<Action> {
    let home = &cx.state().provider.home;
    if let Some(selector) = cluster.spec.failure_domain_selector.clone() {
        let selector = Selector::try_from(selector).context("spec.failureDomainSelector")?;
        let mut zones = home.list::<VSphereDeploymentZone>().await?.all()?;
        zones.retain(|it| it.spec.server == cluster.spec.server && selector.matches(it.labels()));
        if !adopt_zones(cluster, &zones) {
            return Ok(AGAIN);
        }
    }

    let claimed = async {
        let Some(key) = own_secret(cluster) else { return Ok(()) };
        match secret::claim(home, &key, &*cluster).await? {
            Claim::Ours => Ok(()),
            Claim::Missing => bail!("Secret {key} does not exist"),
            Claim::Taken(rival) => bail!("Secret {key} belongs to {rival}"),
        }
    };
    let claimed = claimed.await;
    let session = connect(cluster, claimed, cx).await?;

    let version = &session.about().version;
    match semver::Version::parse(version).ok().map(|it| it.major).filter(|major| *major >= 6) {
        None => {
            let message = format!("vCenter reports the version {version:?}");
            cluster.status.conditions.fail(
                modules::AVAILABLE,
                "MissingVCenterVersion",
                Warning,
                message,
            );
        }
        Some(major) => {
            cluster.status.vcenter_version.clone_from(version);
            if !wants_modules(cluster, cx) {
                cluster.status.conditions.remove(modules::AVAILABLE);
            } else if major < MODULES_SINCE {
                let message =
                    format!("cluster modules need vCenter {MODULES_SINCE}, and this is {version}");
                cluster.status.conditions.fail(
                    modules::AVAILABLE,
                    "VCenterVersionIncompatible",
                    Info,
                    message,
                );
            } else {
                let targets = modules::targets(home, cluster).await;
                modules::keep(home, &session, cluster, targets).await?;
            }
        }
    }
    cluster.status.ready = true;
    Ok(Action::await_change())
}

/// Sets the failure domains, and says whether every zone has been checked.
fn adopt_zones(cluster: &mut VSphereCluster, zones: &[VSphereDeploymentZone]) -> bool {
    let status = &mut cluster.status;
    let named = |ready| -> Vec<_> {
        zones.iter().filter(|zone| zone.status.ready == ready).map(|zone| zone.name_any()).collect()
    };
    let (unchecked, failed) = (named(None), named(Some(false)));
    let usable = zones.iter().filter(|zone| zone.status.ready != Some(false)).map(|zone| {
        let control_plane = zone.spec.control_plane.unwrap_or(true);
        (zone.name_any(), FailureDomain { control_plane, ..Default::default() })
    });
    status.failure_domains = usable.collect();
    if !unchecked.is_empty() {
        let message = format!("not checked yet: {}", unchecked.join(", "));
        status.conditions.fail(DOMAINS, "WaitingForFailureDomainStatus", Info, message);
    } else if status.failure_domains.is_empty() {
        status.conditions.remove(DOMAINS);
    } else if !failed.is_empty() {
        let message = format!("not ready: {}", failed.join(", "));
        status.conditions.fail(DOMAINS, "FailureDomainsSkipped", Info, message);
    } else {
        status.conditions.pass(DOMAINS);
    }
    unchecked.is_empty()
}

/// Opens a session, unless an `earlier` step has failed, and reports on it.
async fn connect(
    cluster: &mut VSphereCluster,
    earlier: Result<()>,
    cx: &Context<State>,
) -> Result<Session> {
    let (vcenters, spec) = (&cx.state().vcenters, &cluster.spec);
    let session = async {
        earlier?;
        let account = vcenters.account(Some(cluster)).await?;
        vcenters.session((&spec.server, &spec.thumbprint), &account, cx.leadership()).await
    };
    let session = session.await;
    match &session {
        Ok(_) => cluster.status.conditions.pass(VCENTER),
        Err(error) if is_stop(error) => {}
        Err(error) => cluster.status.conditions.fail(
            VCENTER,
            "VCenterUnreachable",
            Error,
            format!("{error:#}"),
        ),
    }
    session
}

async fn delete(before: VSphereCluster, cx: &Context<State>) -> Result<Action> {
    let State { provider: Provider { home, .. }, machines, .. } = cx.state();
    if !before.finalizers().iter().any(|it| it == finalizer::CLUSTER) {
        return Ok(Action::await_change());
    }
    for owner in capi::owners::<Cluster>(&before).into_iter().chain(capi::cluster_key(&before)) {
        if !machines.list(&owner.to_string()).await?.is_empty() {
            return Ok(AGAIN);
        }
    }
    if wants_modules(&before, cx) && !before.spec.cluster_modules.is_empty() {
        let mut after = before.clone();
        let emptied = async {
            let session = connect(&mut after, Ok(()), cx).await?;
            modules::keep(home, &session, &mut after, Ok(Vec::new())).await
        };
        let emptied = emptied.await;
        conclude(home, (&before, &after), emptied).await?;
    }
    if let Some(key) =
        own_secret(&before).filter(|it| kube_manager::names::is_dns_subdomain(it.name()))
    {
        let name = before.name_any();
        let is_the_clusters = |secret: &secret::SecretMeta| {
            let label = secret.labels().get(keys::CLUSTER_NAME);
            secret.name_any() == name || label == Some(&name)
        };
        secret::release(home, &key, &before, is_the_clusters).await?;
    }
    home.remove_finalizer(&before, finalizer::CLUSTER).await?;
    Ok(Action::await_change())
}

fn wants_modules(cluster: &VSphereCluster, cx: &Context<State>) -> bool {
    cx.state().has_modules && !cluster.spec.disable_cluster_module
}

fn own_secret(cluster: &VSphereCluster) -> Option<Key> {
    let identity =
        cluster.spec.identity_ref.as_ref().filter(|it| it.kind == IdentityKind::Secret)?;
    Some(capi::beside(cluster, &identity.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_count_unless_they_have_failed() {
        for (readiness, goes_on, count, reason) in [
            (&[][..], true, 0, None),
            (&[Some(true), None], false, 2, Some("WaitingForFailureDomainStatus")),
            (&[Some(false)], true, 0, None),
            (&[Some(true), Some(false)], true, 1, Some("FailureDomainsSkipped")),
            (&[Some(true)], true, 1, Some("")),
        ] {
            let zones = readiness.iter().enumerate().map(|(at, ready)| {
                let mut zone = VSphereDeploymentZone::default();
                (zone.metadata.name, zone.status.ready) = (Some(at.to_string()), *ready);
                zone
            });
            let mut cluster = VSphereCluster::default();
            cluster.status.conditions.pass(DOMAINS);
            assert_eq!(adopt_zones(&mut cluster, &zones.collect::<Vec<_>>()), goes_on);
            assert_eq!(cluster.status.failure_domains.len(), count);
            assert_eq!(cluster.status.conditions.get(DOMAINS).map(|it| &*it.reason), reason);
        }
    }
}
