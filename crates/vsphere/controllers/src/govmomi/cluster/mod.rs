//! Connects each VSphereCluster to its vCenter, and gives it failure domains and cluster modules.

mod modules;
mod triggers;

use anyhow::{Context as _, Result, anyhow};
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

use super::{credentials::VCenters, secret};
use crate::{
    capi,
    conditions::{DOMAINS, MODULES, POLL, Reporting, UNREACHABLE, VCENTER, requeue_after},
    provider::is_managed_externally,
    vcenter::Session,
};

/// The first vCenter that has cluster modules.
const MODULES_SINCE: u64 = 7;

/// Settings for the controllers of clusters and of VMs.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many clusters are reconciled at once, or VMs at each vCenter. The default is 10.
    pub workers: usize,
    /// Whether control planes and MachineDeployments get cluster modules, which their VMs join.
    pub node_anti_affinity: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { workers: 10, node_anti_affinity: false }
    }
}

struct State {
    vcenters: VCenters,
    has_modules: bool,
    machines: Index<VSphereMachine>,
}

/// Mounts the controller `vspherecluster`.
pub fn add(manager: Manager, vcenters: &VCenters, options: Options) -> Manager {
    let (provider, has_modules) = (&vcenters.provider, options.node_anti_affinity);
    let machines = provider.by_cluster();
    let controller = provider
        .reporting::<VSphereCluster>(options.workers, |it| !is_managed_externally(it))
        .with_state(State { vcenters: vcenters.clone(), has_modules, machines })
        .may::<secret::SecretMeta>(&provider.home, &["patch", "delete"])
        .finalizer(finalizer::CLUSTER, delete);
    manager.add(triggers::add(controller, vcenters, has_modules).run(reconcile))
}

async fn reconcile(cluster: VSphereCluster, cx: Context<State>) -> Result<Action> {
    let (home, cluster) = (&cx.state().vcenters.provider.home, &mut *cx.draft(cluster));
    cx.state().vcenters.provider.unless_paused(cluster).await?;
    if capi::owner::<Cluster>(home, cluster).await?.is_none() {
        return Ok(Action::await_change());
    }
    if let Some(selector) = cluster.spec.failure_domain_selector.clone() {
        let selector = Selector::try_from(selector).context("spec.failureDomainSelector");
        let selector =
            cluster.status.conditions.fail_on(DOMAINS, "InvalidSelector", Error, selector)?;
        let mut zones = home.list::<VSphereDeploymentZone>().await?.all()?;
        zones.retain(|it| it.spec.server == cluster.spec.server && selector.matches(it.labels()));
        if !adopt_zones(cluster, &zones) {
            return Err(requeue_after(POLL, "a zone has not been checked"));
        }
    } else {
        cluster.status.conditions.remove(DOMAINS);
    }
    if let Some(key) = own_secret(cluster) {
        let claimed = async {
            // A claim can end in the Secret's deletion, so naming one is not enough.
            cx.state().vcenters.account(Some(cluster)).await?.check(&cluster.spec.server)?;
            secret::claim(home, &key, cluster).await.map_err(|it| anyhow!("{it:#}"))
        };
        let claimed = claimed.await;
        cluster.status.conditions.fail_on(VCENTER, UNREACHABLE, Error, claimed)?;
    }
    let session = connect(cluster, &cx).await?;

    let (version, wants_modules) = (&session.about().version, wants_modules(cluster, &cx));
    let major = semver::Version::parse(version).ok().map(|it| it.major).filter(|it| *it >= 6);
    if major.is_some() {
        cluster.status.vcenter_version.clone_from(version);
    }
    let conditions = &mut cluster.status.conditions;
    match major {
        None => {
            let message = format!("vCenter reports the version {version:?}");
            conditions.fail(MODULES, "MissingVCenterVersion", Warning, message);
        }
        Some(_) if !wants_modules => conditions.remove(MODULES),
        Some(..MODULES_SINCE) => {
            let why =
                format!("cluster modules need vCenter {MODULES_SINCE}, and this is {version}");
            conditions.fail(MODULES, "VCenterVersionIncompatible", Info, why);
        }
        Some(_) => {
            let targets = modules::targets(home, cluster).await;
            modules::reconcile(home, &session, cluster, targets).await?;
        }
    }
    cluster.status.initialization.provisioned = Some(true);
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
        let control_plane = zone.spec.control_plane.or(Some(true));
        FailureDomain { name: zone.name_any(), control_plane, ..Default::default() }
    });
    status.failure_domains = usable.collect();
    status.failure_domains.sort_by(|a, b| a.name.cmp(&b.name));
    if !unchecked.is_empty() {
        let message = format!("not checked yet: {}", unchecked.join(", "));
        status.conditions.fail(DOMAINS, "WaitingForFailureDomainStatus", Info, message);
    } else if zones.is_empty() {
        status.conditions.remove(DOMAINS);
    } else if !failed.is_empty() {
        let message = format!("not ready: {}", failed.join(", "));
        status.conditions.fail(DOMAINS, "FailureDomainsSkipped", Info, message);
    } else {
        status.conditions.pass(DOMAINS);
    }
    if status.failure_domains.is_empty() {
        status.conditions.remove_legacy(DOMAINS);
    }
    unchecked.is_empty()
}

async fn connect(cluster: &mut VSphereCluster, cx: &Context<State>) -> Result<Session> {
    let session = cx.state().vcenters.session_of(cluster, cx.leadership()).await;
    let conditions = &mut cluster.status.conditions;
    conditions.fail_on(VCENTER, UNREACHABLE, Error, session).inspect(|_| conditions.pass(VCENTER))
}

async fn delete(cluster: VSphereCluster, cx: Context<State>) -> Result<()> {
    let (home, cluster) = (&cx.state().vcenters.provider.home, &mut *cx.draft(cluster));
    cx.state().vcenters.provider.unless_paused(cluster).await?;
    cluster.status.conditions.deleting(&[VCENTER, DOMAINS, MODULES]);
    for owner in capi::cluster_keys(cluster) {
        if !cx.state().machines.list(&owner.to_string()).await?.is_empty() {
            return Err(requeue_after(POLL, "it still has machines"));
        }
    }
    if wants_modules(cluster, &cx) && !cluster.spec.cluster_modules.is_empty() {
        let session = connect(cluster, &cx).await?;
        modules::reconcile(home, &session, cluster, Ok(Vec::new())).await?;
    }
    let (Some(key), name) = (own_secret(cluster), cluster.name_any()) else { return Ok(()) };
    let is_the_clusters = |secret: &secret::SecretMeta| {
        secret.name_any() == name || secret.labels().get(keys::CLUSTER_NAME) == Some(&name)
    };
    secret::release(home, &key, cluster, is_the_clusters).await
}

fn wants_modules(cluster: &VSphereCluster, cx: &Context<State>) -> bool {
    cx.state().has_modules && cluster.spec.disable_cluster_module != Some(true)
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
            assert_eq!(
                cluster.status.conditions.legacy().get(DOMAINS.legacy).map(|it| &*it.reason),
                reason
            );
        }
    }
}
