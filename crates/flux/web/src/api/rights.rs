//! Which actions a user may take.

use axum::http::StatusCode;

use super::{Call, Named};
use crate::{
    failure::{Failure, Result},
    kinds,
    store::{Store, Target, workload_kind},
    verb::Verb,
};

impl Call {
    pub(super) fn require_actions(&self) -> Result<()> {
        let off = "actions need authentication, which is not configured";
        let subject = self.user.impersonation.as_ref();
        subject.map(drop).ok_or_else(|| Failure::new(StatusCode::METHOD_NOT_ALLOWED, off))
    }

    /// Who carries out an action that the user holds.
    pub(super) fn actor(&self) -> &Store {
        if self.site.is_fine_grained { &self.app.manager } else { self.user.store() }
    }

    /// What the manager is refused is no fault of the user's.
    pub(super) fn of_actor(&self, mut failure: Failure) -> Failure {
        if self.site.is_fine_grained && failure.status == StatusCode::FORBIDDEN {
            failure.status = StatusCode::INTERNAL_SERVER_ERROR;
        }
        failure
    }

    pub(super) async fn holds(&self, verb: Verb, target: &Target) -> Result<bool> {
        Ok(self.require_actions().is_ok()
            && verb.applies_to(&target.kind.kind)
            && self.lacks(verb, target).await?.is_none())
    }

    /// The object, if `verb` applies to its kind and the user holds it there.
    pub(super) async fn authorize(&self, verb: Verb, named: Named) -> Result<Target> {
        let Named { kind, namespace, name } = named.complete()?;
        let found = match (kinds::find(&kind), workload_kind(&kind)) {
            (Some(flux), _) if verb.applies_to(flux.name) => self.app.versions.of(flux).await?,
            (_, Some(workload)) if verb.applies_to(&workload.kind) => Some(workload),
            _ => {
                return Err(Failure::bad_request(format!(
                    "{} does not apply to kind {kind:?}",
                    verb.name()
                )));
            }
        };
        let missing = || Failure::not_found(format!("{kind}/{namespace}/{name} does not exist"));
        let target = found.and_then(|it| Target::new(it, &namespace, &name)).ok_or_else(missing)?;
        let Some(lack) = self.lacks(verb, &target).await? else { return Ok(target) };
        let message = format!("you may not {} {target}: that needs the verb {lack}", verb.name());
        Err(Failure::new(StatusCode::FORBIDDEN, message))
    }

    /// Which the user lacks, of the action's own verb and that of its write.
    async fn lacks(&self, verb: Verb, target: &Target) -> Result<Option<String>> {
        let Target { kind, namespace, name } = target;
        let on_target = |verb| (verb, kind.plural.as_str(), name.as_str());
        let write = match verb {
            Verb::Download | Verb::Delete => None,
            _ if self.site.is_fine_grained => None,
            _ if kind.kind == "CronJob" => Some(("create", "jobs", "")),
            _ => Some(on_target("patch")),
        };
        for (verb, plural, name) in [on_target(verb.name())].into_iter().chain(write) {
            if !self.user.store().may(verb, (&kind.group, plural), namespace, name).await? {
                return Ok(Some(format!("{verb} on {plural}")));
            }
        }
        Ok(None)
    }
}
