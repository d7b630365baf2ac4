//! Carries out one step. The plan came from a cache, so each write checks again,
//! under the object's resource version, that it harms nobody else's object.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{Cluster, ErrorKind, Event, Owned};
use kube_manager_mcs_api::{
    keys::FINALIZER,
    member::{
        EVENT_FOUND_VALID_SERVICE, EVENT_SUCCESSFUL_UPDATE_STATUS, EVENT_UNIMPORTED_SERVICE,
        MultiClusterService,
    },
};

use super::{
    import::{Control, control},
    observe::{ImportMeta, McsMeta, label},
    plan::Step,
    service, status,
};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Applied {
    Done,
    /// Someone has changed what the plan relied on, so the rest of it is void.
    Outdated,
}

pub(super) async fn apply(
    step: &Step,
    mcs: &MultiClusterService,
    member: &Cluster,
    services: &Cluster,
) -> Result<Applied> {
    // From a create, NotFound means that the namespace is missing.
    let creates = matches!(step, Step::ClaimImport(_) | Step::EnsureService(..));
    match write(step, mcs, member, services).await {
        Ok(()) => Ok(Applied::Done),
        Err(error) if error.kind() == ErrorKind::Refused => Ok(Applied::Outdated),
        Err(error) if error.kind() == ErrorKind::NotFound && !creates => Ok(Applied::Outdated),
        Err(error) => Err(error.into()),
    }
}

async fn write(
    step: &Step,
    mcs: &MultiClusterService,
    member: &Cluster,
    services: &Cluster,
) -> Result<(), kube_manager::Error> {
    let meta = McsMeta { metadata: mcs.metadata.clone() };
    let named = |name: &String| ObjectMeta { name: Some(name.clone()), ..ObjectMeta::default() };
    let import_named =
        |name| ImportMeta { metadata: ObjectMeta { namespace: mcs.namespace(), ..named(name) } };
    let service_named = |name| Service { metadata: named(name), ..Service::default() };

    match step {
        Step::AddFinalizer => drop(member.add_finalizer(&meta, FINALIZER).await?),
        Step::RemoveFinalizer => {
            if member.remove_finalizer(&meta, FINALIZER).await? {
                member.record(mcs, Event::normal(EVENT_UNIMPORTED_SERVICE, "no longer imported"));
            }
        }
        Step::Label(name, value) => {
            let relabel = |latest: &mut McsMeta| {
                ensure!(latest.metadata.generation == mcs.metadata.generation);
                ensure!([label(mcs, name), value.as_deref()].contains(&label(latest, name)));
                match value {
                    Some(value) => latest.labels_mut().insert((*name).into(), value.clone()),
                    None => latest.labels_mut().remove(*name),
                };
                Ok(())
            };
            member.edit(&meta, relabel).await?;
        }
        Step::ClaimImport(name) => {
            let claim = |import: &mut ImportMeta| {
                ensure!(import.metadata.deletion_timestamp.is_none());
                import.set_controller(mcs)
            };
            member.ensure(&import_named(name), claim).await?;
        }
        Step::DeleteImport(name) => {
            let ours = |it: &ImportMeta| matches!(control(it, mcs), Control::Ours | Control::Free);
            member.delete_if(&import_named(name), ours).await?;
        }
        Step::EnsureService(name, ports) => {
            let shape = |it: &mut Service| {
                ensure!(it.metadata.uid.is_none() || service::may_manage(it, mcs));
                service::shape(it, mcs, ports);
                Ok(())
            };
            if services.ensure(&service_named(name), shape).await?.changed() {
                tracing::info!(service = name, "wrote the Service");
            }
        }
        Step::DeleteService(name) => {
            if services.delete_if(&service_named(name), |it| service::may_manage(it, mcs)).await? {
                tracing::info!(service = name, "deleted the Service");
            }
        }
        Step::Warn(reason, message) => member.record(mcs, Event::warning(*reason, message)),
        Step::Report(report) => {
            if member.edit(mcs, |latest| report.write(latest, mcs)).await?.changed() {
                let message = report.message(mcs);
                if report.valid && !status::is_valid(mcs) {
                    member.record(mcs, Event::normal(EVENT_FOUND_VALID_SERVICE, &message));
                }
                member.record(mcs, Event::normal(EVENT_SUCCESSFUL_UPDATE_STATUS, message));
            }
        }
    }
    Ok(())
}
