//! The writes of a pass, in their order. The plan came from a cache, so each write checks again,
//! under the object's resource version, that it harms nobody else's object.

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Service;
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{Action, Context, Error, ErrorKind, Event, NotReady, Owned};
use kube_manager_mcs_api::{
    keys::{DERIVED_SERVICE_LABEL, SERVICE_IMPORT_LABEL},
    member::{
        EVENT_FOUND_VALID_SERVICE, EVENT_SUCCESSFUL_UPDATE_STATUS, EVENT_UNIMPORTED_SERVICE,
        MultiClusterService as Mcs,
    },
};

use super::{
    import::{Control, control},
    observe::{Caches, ImportMeta, McsMeta, Observed, label},
    plan, service, status,
};

type Cx = Context<Caches>;

pub(super) async fn reconcile(mcs: McsMeta, cx: Cx) -> Result<Action> {
    let Some(seen) = cx.state().observe(cx.cluster(), mcs).await? else {
        return Ok(Action::await_change());
    };
    let (mcs, wanted) = (&seen.mcs, plan::wanted_import(&seen.mcs));
    delete_former_import(&cx, mcs).await?;
    set_label(&cx, mcs, SERVICE_IMPORT_LABEL, wanted).await?;
    let plan = plan::plan(&seen)?;
    if let Some(name) = wanted.filter(|_| plan.claims_import) {
        let claim = |import: &mut ImportMeta| {
            ensure!(import.metadata.deletion_timestamp.is_none());
            import.set_controller(mcs)
        };
        cx.cluster().ensure(&import(mcs, name), claim).await.map_err(retry_if_refused)?;
    }
    let Some(name) = &plan.service else {
        // The address is taken back before the load balancer is, so that it never dangles.
        report(&cx, mcs, &plan.status).await?;
        delete_services(&cx, &seen).await?;
        set_label(&cx, mcs, DERIVED_SERVICE_LABEL, None).await?;
        return Ok(plan.requeue.map_or(Action::await_change(), Action::requeue));
    };
    set_label(&cx, mcs, DERIVED_SERVICE_LABEL, Some(name)).await?;
    for (reason, message) in plan.warnings {
        cx.cluster().record(mcs, Event::warning(reason, message));
    }
    if let Some(ports) = plan.ports {
        let initial = Service { metadata: named(name), ..Service::default() };
        let written = cx.state().services.ensure(&initial, |it| {
            ensure!(it.metadata.uid.is_none() || service::may_manage(it, mcs));
            service::shape(it, mcs, ports);
            Ok(())
        });
        if written.await.map_err(retry_if_refused)?.changed() {
            tracing::info!(service = name, "wrote the Service");
        }
    }
    report(&cx, mcs, &plan.status).await.map(|()| Action::await_change())
}

pub(super) async fn clean_up(mcs: McsMeta, cx: Cx) -> Result<()> {
    let Some(seen) = cx.state().observe(cx.cluster(), mcs).await? else { return Ok(()) };
    delete_services(&cx, &seen).await?;
    delete_former_import(&cx, &seen.mcs).await?;
    cx.cluster().record(&seen.mcs, Event::normal(EVENT_UNIMPORTED_SERVICE, "no longer imported"));
    Ok(())
}

async fn set_label(cx: &Cx, mcs: &Mcs, name: &str, value: Option<&str>) -> Result<()> {
    if label(mcs, name) == value {
        return Ok(());
    }
    let meta = McsMeta { metadata: mcs.metadata.clone() };
    let written = cx.cluster().edit(&meta, |latest| {
        ensure!(latest.metadata.generation == mcs.metadata.generation);
        ensure!([label(mcs, name), value].contains(&label(latest, name)));
        match value {
            Some(value) => latest.labels_mut().insert(name.into(), value.into()),
            None => latest.labels_mut().remove(name),
        };
        Ok(())
    });
    written.await.map(drop).map_err(retry_if_refused_or_gone)
}

async fn delete_former_import(cx: &Cx, mcs: &Mcs) -> Result<()> {
    let Some(name) = plan::former_import(mcs) else { return Ok(()) };
    let ours = |it: &ImportMeta| matches!(control(it, mcs), Control::Ours | Control::Free);
    Ok(cx.cluster().delete_if(&import(mcs, name), ours).await.map(drop)?)
}

async fn delete_services(cx: &Cx, seen: &Observed) -> Result<()> {
    for name in plan::own_services(seen) {
        let it = Service { metadata: named(name), ..Service::default() };
        if cx.state().services.delete_if(&it, |it| service::may_manage(it, &seen.mcs)).await? {
            tracing::info!(service = name, "deleted the Service");
        }
    }
    Ok(())
}

/// The controller's type has no status, so this is no `Context::draft`.
async fn report(cx: &Cx, mcs: &Mcs, report: &status::Report) -> Result<()> {
    let (member, message) = (cx.cluster(), report.message(mcs));
    let write = |latest: &mut Mcs| report.write(latest, mcs);
    if !report.is_shown_by(mcs)
        && member.edit(mcs, write).await.map_err(retry_if_refused_or_gone)?.changed()
    {
        if report.valid && !status::is_valid(mcs) {
            member.record(mcs, Event::normal(EVENT_FOUND_VALID_SERVICE, &message));
        }
        member.record(mcs, Event::normal(EVENT_SUCCESSFUL_UPDATE_STATUS, message));
    }
    Ok(())
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

fn import(mcs: &Mcs, name: &str) -> ImportMeta {
    ImportMeta { metadata: ObjectMeta { namespace: mcs.namespace(), ..named(name) } }
}

/// Someone has changed what the plan relied on, which is a conflict and no failure.
fn retry_if_refused_or_gone(error: Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::Refused | ErrorKind::NotFound => {
            NotReady::waiting(error).then(Action::retry()).into()
        }
        _ => error.into(),
    }
}

/// From a create, `NotFound` means that the namespace is missing.
fn retry_if_refused(error: Error) -> anyhow::Error {
    if error.kind() == ErrorKind::NotFound { error.into() } else { retry_if_refused_or_gone(error) }
}
