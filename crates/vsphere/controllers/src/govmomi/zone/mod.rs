//! Checks each VSphereDeploymentZone against vCenter.

mod checks;

use anyhow::{Context as _, Result};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{Action, Context, Event, Key, Manager, NotReady, Source};
use kube_manager_vsphere_api::{
    capi::Machine,
    conditions::Severity::{Error, Info},
    govmomi::{VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain},
    keys::finalizer,
};

use super::credentials::{NotListed, VCenters};
pub use crate::options::Options;
use crate::{
    capi,
    conditions::{
        PLACEMENT, POLL, Reporting, UNREACHABLE, VALIDATED, VCENTER, is_stop, requeue_after,
    },
    strict,
    vcenter::Session,
};

/// Mounts the controller `vspheredeploymentzone`.
pub fn add(manager: Manager, vcenters: &VCenters, options: Options) -> Manager {
    let (provider, watched) = (&vcenters.provider, &vcenters.provider.watched);
    let deleted = watched
        .watch()
        .index(|it: &VSphereDeploymentZone| capi::is_deleted(it).then(|| it.name_any()));
    // A zone borrows a cluster's credentials, so it may work once that cluster does.
    let connections = Source::<VSphereCluster>::from(watched).filter(|change| {
        change.differs(|it| (it.status.conditions.is_true(VCENTER.type_), it.spec))
    });
    let controller = provider
        .reporting::<VSphereDeploymentZone>(options.workers, |_| true)
        .with_state(vcenters.clone())
        .refers_to::<VSphereFailureDomain, _>(watched, |zone| [zone.spec.failure_domain.clone()])
        .watches::<Machine>(watched, move |it| deleted.known_keys(&it.spec.failure_domain))
        .rerun_on(connections)
        .may::<VSphereFailureDomain>(&provider.home, &["patch", "delete"])
        .triggered_by(vcenters.file_changes::<VSphereDeploymentZone>())
        .finalizer(finalizer::ZONE, delete);
    manager.add(controller.run(reconcile))
}

async fn reconcile(zone: VSphereDeploymentZone, cx: Context<VCenters>) -> Result<Action> {
    let (home, zone) = (&cx.state().provider.home, &mut *cx.draft(zone));
    cx.state().provider.unless_paused(zone).await?;
    let domain = strict::require::<VSphereFailureDomain>(home, &zone.spec.failure_domain).await;
    if let Some(error) = domain.as_ref().err().filter(|it| strict::is_unknown_field(it)) {
        let (reason, why) = ("FailureDomainNotUnderstood", error.to_string());
        home.record(zone, Event::warning(reason, &why));
        zone.status.conditions.fail(VALIDATED, reason, Error, why);
        zone.status.ready = Some(false);
    }
    let (domain, clusters) = (domain?, cx.state().clusters_on(&zone.spec.server).await?);
    let (placement, conditions) = (&zone.spec.placement_constraint, &mut zone.status.conditions);
    if clusters.is_empty() {
        let why = "no VSphereCluster names its server, so there are no credentials for that";
        conditions.fail(VCENTER, "WaitingForCluster", Info, why);
        // Not false, or the first cluster would become ready without it.
        zone.status.ready = None;
        return Err(NotReady::waiting(why).into());
    }
    let checked = async {
        let session = connect(clusters, &cx).await;
        let session = conditions.fail_on(VCENTER, UNREACHABLE, Error, session)?;
        checks::run(&session, placement, &domain.spec, conditions).await
    };
    if let Err(error) = checked.await {
        // Neither says anything of the zone, and clusters would lose it.
        if !is_stop(&error) && !error.is::<NotListed>() {
            zone.status.ready = Some(false);
        }
        return Err(error);
    }
    let owned =
        home.edit(&domain, |domain| capi::add_owner(domain, zone)).await.map_err(Into::into);
    zone.status.conditions.fail_on(VALIDATED, "ValidationFailed", Error, owned)?;
    zone.status.ready = Some(true);
    Ok(Action::await_change())
}

/// As the oldest of the clusters that can log in, so that one bad password fails no zone.
async fn connect(clusters: Vec<VSphereCluster>, cx: &Context<VCenters>) -> Result<Session> {
    let mut first = None;
    for cluster in clusters {
        match cx.state().session_of(&cluster, cx.leadership()).await {
            Ok(session) => return Ok(session),
            Err(error) => {
                first.get_or_insert(error.context(format!("VSphereCluster {}", Key::of(&cluster))));
            }
        }
    }
    Err(first.context("there is no cluster")?)
}

async fn delete(zone: VSphereDeploymentZone, cx: Context<VCenters>) -> Result<()> {
    let (home, name, zone) = (&cx.state().provider.home, zone.name_any(), &mut *cx.draft(zone));
    cx.state().provider.unless_paused(zone).await?;
    zone.status.conditions.deleting(&[PLACEMENT, VCENTER, VALIDATED]);
    let machines = home.list::<Machine>().await?.all()?;
    let is_inside = |it: &&Machine| it.spec.failure_domain == name && !capi::is_deleted(*it);
    if let Some(machine) = machines.iter().find(is_inside) {
        return Err(requeue_after(POLL, format!("Machine {} is still in it", Key::of(machine))));
    }
    // Its metadata decodes whatever its spec holds.
    let key = Some(Key::named(&zone.spec.failure_domain));
    let domain = capi::get::<PartialObjectMeta<VSphereFailureDomain>>(home, key).await?;
    let Some(domain) = domain else { return Ok(()) };
    let left = home.edit(&domain, |domain| {
        let owners = domain.owner_references_mut();
        owners.retain(|it| !(capi::is_a::<VSphereDeploymentZone>(it) && it.name == name));
    });
    // A zone that has not passed its checks is no owner yet.
    let (left, zones) = (left.await?, home.list::<VSphereDeploymentZone>().await?.all()?);
    let mut others = zones.iter().filter(|it| !capi::is_deleted(*it));
    if !others.any(|it| it.spec.failure_domain == zone.spec.failure_domain) {
        home.delete_if(&*left, |domain| domain.owner_references().is_empty()).await?;
    }
    Ok(())
}
