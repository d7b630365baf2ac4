//! Decides every write of one pass, and their order.

#[cfg(test)]
mod tests;

use kube::ResourceExt;
use kube_manager::Key;
use kube_manager_mcs_api::{
    keys::{DERIVED_SERVICE_LABEL, FINALIZER, SERVICE_IMPORT_LABEL},
    member::{EVENT_KEPT_SERVICE, EVENT_SURPLUS_SERVICE, ServicePort},
};

use super::{
    import::{Control, control},
    names,
    observe::{Observed, label},
    service,
    status::Report,
};

/// Writes to make in order, stopping at the first that fails.
#[derive(Debug)]
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) then: Then,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    AddFinalizer,
    RemoveFinalizer,
    /// Sets or removes a label of the MCS.
    Label(&'static str, Option<String>),
    /// Creates or adopts the import.
    ClaimImport(String),
    /// Deletes the import, unless someone else controls it.
    DeleteImport(String),
    EnsureService(String, Vec<ServicePort>),
    DeleteService(String),
    Report(Report),
    /// An Event, with its reason and message.
    Warn(&'static str, String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Then {
    Wait,
    LookAgain,
    Fail(String),
}

pub(super) fn plan(seen: &Observed) -> Plan {
    let mut planner = Planner { seen, steps: Vec::new() };
    let terminating = seen.mcs.metadata.deletion_timestamp.is_some();
    let then = if terminating { planner.clean_up() } else { planner.import() };
    Plan { steps: planner.steps, then }
}

struct Planner<'a> {
    seen: &'a Observed,
    steps: Vec<Step>,
}

impl Planner<'_> {
    fn clean_up(&mut self) -> Then {
        if self.has_finalizer() {
            self.delete_services();
            let import = label(&self.seen.mcs, SERVICE_IMPORT_LABEL);
            self.steps.extend(import.map(|name| Step::DeleteImport(name.into())));
            self.steps.push(Step::RemoveFinalizer);
        }
        Then::Wait
    }

    fn import(&mut self) -> Then {
        let Observed { mcs, import, .. } = self.seen;
        if !self.has_finalizer() {
            self.steps.push(Step::AddFinalizer);
        }
        let wanted = mcs.spec.service_import.as_ref().map(|import| import.name.as_str());
        if let Some(old) = label(mcs, SERVICE_IMPORT_LABEL).filter(|old| Some(*old) != wanted) {
            self.steps.push(Step::DeleteImport(old.into()));
        }
        self.label(SERVICE_IMPORT_LABEL, wanted);

        let Some(wanted) = wanted else { return self.withdraw(Then::Wait) };
        let Some(import) = import else {
            self.steps.push(Step::ClaimImport(wanted.into()));
            return self.withdraw(Then::Wait);
        };
        match control(import, mcs) {
            Control::Ours => {}
            Control::Free if import.metadata.deletion_timestamp.is_none() => {
                self.steps.push(Step::ClaimImport(wanted.into()));
            }
            Control::Free | Control::Rival(_) => return self.withdraw(Then::LookAgain),
            Control::Foreign { kind, name } => {
                return Then::Fail(format!(
                    "{kind} {name} controls ServiceImport {}; remove its owner reference",
                    Key::of(import)
                ));
            }
        }
        match import.status.as_ref().filter(|status| !status.clusters.is_empty()) {
            Some(status) => self.serve(&status.ports),
            None => self.withdraw(Then::Wait),
        }
    }

    fn serve(&mut self, ports: &[ServicePort]) -> Then {
        let Observed { mcs, services, .. } = self.seen;
        let Some(name) = names::choose(self.seen) else {
            return Then::Fail(format!(
                "every name for its Service is taken; put a free one in label {DERIVED_SERVICE_LABEL}"
            ));
        };
        self.label(DERIVED_SERVICE_LABEL, Some(&name));

        let current = services.get(&name);
        if current.is_some() && label(mcs, DERIVED_SERVICE_LABEL).is_some_and(|it| it != name) {
            let message = format!("its Service is {name}; for another name, create it anew");
            self.steps.push(Step::Warn(EVENT_KEPT_SERVICE, message));
        }
        // We never make one, and its address may still be in use.
        for (other, it) in services.iter().filter(|(other, _)| **other != name) {
            if service::owner(it) == Some(Key::of(mcs)) && it.metadata.deletion_timestamp.is_none()
            {
                let message = format!("its Service is {name}; delete the load balancer {other}");
                self.steps.push(Step::Warn(EVENT_SURPLUS_SERVICE, message));
            }
        }
        if current.is_some_and(|it| it.metadata.deletion_timestamp.is_some()) {
            // Its address is going. Its end is a trigger, and then it is made anew.
            self.report(Report::found(None));
            return Then::Wait;
        }
        let mut wanted = current.cloned().unwrap_or_default();
        service::shape(&mut wanted, mcs, ports);
        if current != Some(&wanted) {
            self.steps.push(Step::EnsureService(name, ports.to_vec()));
        }
        self.report(Report::found(current));
        Then::Wait
    }

    /// The address is taken back before the load balancer is, so that it never dangles.
    fn withdraw(&mut self, then: Then) -> Then {
        self.report(Report::unknown());
        self.delete_services();
        self.label(DERIVED_SERVICE_LABEL, None);
        then
    }

    fn delete_services(&mut self) {
        let Observed { mcs, services, .. } = self.seen;
        let (key, claimed) = (Some(Key::of(mcs)), label(mcs, DERIVED_SERVICE_LABEL));
        for (name, it) in services {
            let ours = service::owner(it) == key
                || (claimed == Some(name) && names::holds(self.seen, name));
            if ours && it.metadata.deletion_timestamp.is_none() {
                self.steps.push(Step::DeleteService(name.clone()));
            }
        }
    }

    fn report(&mut self, report: Report) {
        if !report.is_shown_by(&self.seen.mcs) {
            self.steps.push(Step::Report(report));
        }
    }

    fn label(&mut self, key: &'static str, value: Option<&str>) {
        if label(&self.seen.mcs, key) != value {
            self.steps.push(Step::Label(key, value.map(str::to_owned)));
        }
    }

    fn has_finalizer(&self) -> bool {
        self.seen.mcs.finalizers().iter().any(|finalizer| finalizer == FINALIZER)
    }
}
