//! Checks each VSphereDeploymentZone against vCenter, and tags its objects if it asks for that.

mod checks;

use std::time::Duration;

use anyhow::{Context as _, Result};
use kube::{ResourceExt, core::PartialObjectMeta};
use kube_manager::{
    Action, Cluster, Context, Event, Key, Manager, Source, names::is_dns_subdomain,
};
use kube_manager_vsphere_api::{
    capi::Machine,
    conditions::Severity,
    govmomi::{VSphereCluster, VSphereDeploymentZone, VSphereFailureDomain},
    keys::finalizer,
};
use kube_manager_vsphere_vcenter::internal::Session;

use self::checks::Failure;
use super::credentials::{VCenters, is_stop};
use crate::{Provider, capi, commit::conclude, options::options, strict};

options! {
    /// How many zones are reconciled at once.
    workers
}

struct State {
    provider: Provider,
    vcenters: VCenters,
}

/// Mounts the controller `vspheredeploymentzone`.
pub fn add(manager: Manager, vcenters: &VCenters, options: Options) -> Manager {
    let provider = &vcenters.provider;
    let (watched, zones) = (&provider.watched, provider.watched.watch::<VSphereDeploymentZone>());
    let by_domain = zones.index(|zone| [zone.spec.failure_domain.clone()]);
    let deleting =
        zones.index(|zone| zone.metadata.deletion_timestamp.as_ref().map(|_| zone.name_any()));
    // A zone borrows a cluster's credentials, so it may work once that cluster does.
    let connections = Source::<VSphereCluster>::from(watched).filter(|change| {
        change.differs(|it| (it.status.conditions.is_true(checks::VCENTER), it.spec))
    });
    let controller = provider
        .controller::<VSphereDeploymentZone>(options.workers)
        .with_state(State { provider: provider.clone(), vcenters: vcenters.clone() })
        .watches_changes::<VSphereFailureDomain>(watched, move |it| {
            by_domain.known_keys(it.key().name())
        })
        .watches::<Machine>(watched, move |machine| {
            deleting.known_keys(&machine.spec.failure_domain)
        })
        .rerun_on(connections)
        .triggered_by(vcenters.on_file_change(move || zones.known_keys()));
    manager.add(controller.run(reconcile))
}

async fn reconcile(zone: VSphereDeploymentZone, cx: Context<State>) -> Result<Action> {
    let (provider, home) = (&cx.state().provider, &cx.state().provider.home);
    if provider.leaves_alone(&zone, None) {
        return Ok(Action::await_change());
    }
    if zone.metadata.deletion_timestamp.is_some() {
        return delete(home, &zone).await;
    }
    let before = home.add_finalizer(&zone, finalizer::ZONE).await?;
    let (mut after, name) = (before.clone(), &zone.spec.failure_domain);
    let domain = match is_dns_subdomain(name) {
        true => strict::get::<VSphereFailureDomain>(home, Key::named(name)).await,
        false => Ok(None),
    };
    let domain = match domain {
        Err(error) if !error.is::<kube_manager::Error>() => {
            let (reason, why) = ("FailureDomainNotUnderstood", error.to_string());
            home.record(&before, Event::warning(reason, &why));
            after.status.conditions.fail(checks::VALIDATED, reason, Severity::Error, why);
            after.status.ready = Some(false);
            return conclude(home, (&before, &after), Err(error)).await;
        }
        domain => {
            domain?.with_context(|| format!("VSphereFailureDomain {name:?} does not exist"))?
        }
    };
    let clusters = cx.state().vcenters.clusters_on(&zone.spec.server).await?;
    if clusters.is_empty() {
        let why = "no VSphereCluster names its server, so there are no credentials for that";
        after.status.conditions.fail(checks::VCENTER, "WaitingForCluster", Severity::Info, why);
        // Not false, or the first cluster would become ready without it.
        after.status.ready = None;
        return conclude(home, (&before, &after), Ok(Action::await_change())).await;
    }
    let checked = async {
        let session = connect(clusters, &cx).await.map_err(Failure::unreachable)?;
        checks::run(&session, &before.spec, &domain.spec, &mut after.status.conditions).await
    };
    let outcome = match checked.await {
        Ok(()) => {
            let owned = home.edit(&domain, |domain| capi::add_owner(domain, &before)).await;
            owned.map(|_| after.status.ready = Some(true)).map_err(Into::into)
        }
        Err(Failure { error, .. }) if is_stop(&error) => return Err(error),
        Err(Failure { condition, reason, error }) => {
            after.status.conditions.fail(condition, reason, Severity::Error, format!("{error:#}"));
            after.status.ready = Some(false);
            Err(error)
        }
    };
    conclude(home, (&before, &after), outcome.map(|()| Action::await_change())).await
}

/// As the oldest of the clusters that can log in, so that one bad password fails no zone.
async fn connect(clusters: Vec<VSphereCluster>, cx: &Context<State>) -> Result<Session> {
    let (vcenters, mut first) = (&cx.state().vcenters, None);
    for cluster in clusters {
        let session = async {
            let (account, spec) = (vcenters.account(Some(&cluster)).await?, &cluster.spec);
            vcenters.session((&spec.server, &spec.thumbprint), &account, cx.leadership()).await
        };
        match session.await {
            Ok(session) => return Ok(session),
            Err(error) => {
                first.get_or_insert(error.context(format!("VSphereCluster {}", Key::of(&cluster))));
            }
        }
    }
    Err(first.context("there is no cluster")?)
}

async fn delete(home: &Cluster, zone: &VSphereDeploymentZone) -> Result<Action> {
    if !zone.finalizers().iter().any(|it| it == finalizer::ZONE) {
        return Ok(Action::await_change());
    }
    let (name, machines) = (zone.name_any(), home.list::<Machine>().await?.all()?);
    let is_inside =
        |it: &&Machine| it.spec.failure_domain == name && it.metadata.deletion_timestamp.is_none();
    if let Some(machine) = machines.iter().find(is_inside) {
        tracing::info!("the zone stays while Machine {} is in it", Key::of(machine));
        return Ok(Action::requeue(Duration::from_secs(10)));
    }
    // Its metadata decodes whatever its spec holds.
    let domain = &zone.spec.failure_domain;
    if is_dns_subdomain(domain)
        && let Some(domain) =
            home.get::<PartialObjectMeta<VSphereFailureDomain>>(Key::named(domain)).await?
    {
        let left = home.edit(&domain, |domain| {
            let owners = domain.owner_references_mut();
            owners.retain(|it| !(capi::is_a::<VSphereDeploymentZone>(it) && it.name == name));
        });
        // A zone that has not passed its checks is no owner yet.
        let (left, zones) = (left.await?, home.list::<VSphereDeploymentZone>().await?.all()?);
        let mut others = zones.iter().filter(|it| it.metadata.deletion_timestamp.is_none());
        if !others.any(|it| it.spec.failure_domain == zone.spec.failure_domain) {
            home.delete_if(&*left, |domain| domain.owner_references().is_empty()).await?;
        }
    }
    home.remove_finalizer(zone, finalizer::ZONE).await?;
    Ok(Action::await_change())
}
