//! Decides what a pass writes.

#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use kube_manager::Key;
use kube_manager_mcs_api::{
    keys::{DERIVED_SERVICE_LABEL, SERVICE_IMPORT_LABEL},
    member::{EVENT_KEPT_SERVICE, EVENT_SURPLUS_SERVICE, MultiClusterService, ServicePort},
};

use super::{
    import::{Control, control},
    names,
    observe::{Observed, label},
    service,
    status::Report,
};

/// How soon an MCS is requeued for an import that it could not have.
const CONTESTED: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Plan<'a> {
    /// Whether to create or adopt the import.
    pub(super) claims_import: bool,
    /// The Service's name. Without one, the MCS's Services go.
    pub(super) service: Option<String>,
    /// The Service's ports, if it needs a write.
    pub(super) ports: Option<&'a [ServicePort]>,
    /// Events, each with its reason and message.
    pub(super) warnings: Vec<(&'static str, String)>,
    pub(super) status: Report,
    pub(super) requeue: Option<Duration>,
}

pub(super) fn plan(seen: &Observed) -> Result<Plan<'_>> {
    let Some(import) = &seen.import else {
        return Ok(Plan { claims_import: wanted_import(&seen.mcs).is_some(), ..Plan::default() });
    };
    let claims_import = match control(import, &seen.mcs) {
        Control::Ours => false,
        Control::Free if import.metadata.deletion_timestamp.is_none() => true,
        Control::Free | Control::Rival => {
            return Ok(Plan { requeue: Some(CONTESTED), ..Plan::default() });
        }
        Control::Foreign { kind, name } => {
            let import = Key::of(import);
            bail!("{kind} {name} controls ServiceImport {import}; remove its owner reference")
        }
    };
    let exported = import.status.as_ref().filter(|status| !status.clusters.is_empty());
    let plan = exported.map(|status| serve(seen, &status.ports)).transpose()?;
    Ok(Plan { claims_import, ..plan.unwrap_or_default() })
}

fn serve<'a>(seen: &Observed, ports: &'a [ServicePort]) -> Result<Plan<'a>> {
    let Observed { mcs, services, .. } = seen;
    let name = names::choose(seen).with_context(|| {
        format!(
            "every name for its Service is taken; put a free one in label {DERIVED_SERVICE_LABEL}"
        )
    })?;
    let (current, mut warnings) = (services.get(&name), Vec::new());
    if current.is_some() && label(mcs, DERIVED_SERVICE_LABEL).is_some_and(|it| it != name) {
        let message = format!("its Service is {name}; for another name, create it anew");
        warnings.push((EVENT_KEPT_SERVICE, message));
    }
    // We never make one, and its address may still be in use.
    for (other, it) in services.iter().filter(|(other, _)| **other != name) {
        if service::owner(it) == Some(Key::of(mcs)) && it.metadata.deletion_timestamp.is_none() {
            let message = format!("its Service is {name}; delete the load balancer {other}");
            warnings.push((EVENT_SURPLUS_SERVICE, message));
        }
    }
    // Its address is going. Its end is a trigger, and then it is made anew.
    let is_terminating = current.is_some_and(|it| it.metadata.deletion_timestamp.is_some());
    let mut desired = current.cloned().unwrap_or_default();
    service::shape(&mut desired, mcs, ports);
    let ports = (!is_terminating && current != Some(&desired)).then_some(ports);
    let status = Report::found(current.filter(|_| !is_terminating));
    Ok(Plan { service: Some(name), ports, warnings, status, ..Plan::default() })
}

/// A terminating MCS wants none.
pub(super) fn wanted_import(mcs: &MultiClusterService) -> Option<&str> {
    let import = mcs.spec.service_import.as_ref();
    import.filter(|_| mcs.metadata.deletion_timestamp.is_none()).map(|it| it.name.as_str())
}

/// The import that the label names, if it is no longer wanted.
pub(super) fn former_import(mcs: &MultiClusterService) -> Option<&str> {
    label(mcs, SERVICE_IMPORT_LABEL).filter(|old| Some(*old) != wanted_import(mcs))
}

/// The names of the MCS's Services that are not terminating.
pub(super) fn own_services(seen: &Observed) -> Vec<&str> {
    let (key, claimed) = (Some(Key::of(&seen.mcs)), label(&seen.mcs, DERIVED_SERVICE_LABEL));
    let own = seen.services.iter().filter(|(name, it)| {
        let is_claimed = claimed == Some(name.as_str()) && names::holds(seen, name);
        (service::owner(it) == key || is_claimed) && it.metadata.deletion_timestamp.is_none()
    });
    own.map(|(name, _)| name.as_str()).collect()
}
