//! The actions, each of which is also an RBAC verb.

use axum::http::StatusCode;
use kube_manager_flux_controllers::report::internal::{Row, Status};
use serde_json::Value;

use super::Call;
use crate::{
    failure::{Failure, Result},
    kinds,
    store::Target,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verb {
    Reconcile,
    Suspend,
    Resume,
    Download,
    Restart,
    Delete,
}

impl Verb {
    pub(crate) const ALL: [Self; 6] =
        [Self::Reconcile, Self::Suspend, Self::Resume, Self::Download, Self::Restart, Self::Delete];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Reconcile => "reconcile",
            Self::Suspend => "suspend",
            Self::Resume => "resume",
            Self::Download => "download",
            Self::Restart => "restart",
            Self::Delete => "delete",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|verb| verb.name() == name)
    }

    /// `kind` is in its proper letter case.
    pub(super) fn applies_to(self, kind: &str) -> bool {
        let is_flux = kinds::find(kind).is_some();
        match self {
            Self::Reconcile => {
                is_flux && !matches!(kind, "Alert" | "Provider" | "ExternalArtifact")
            }
            // An ExternalArtifact has no `spec.suspend`; the server would drop it.
            Self::Suspend | Self::Resume => is_flux && kind != "ExternalArtifact",
            Self::Download => matches!(
                kind,
                "Bucket" | "GitRepository" | "OCIRepository" | "HelmChart" | "ExternalArtifact"
            ),
            Self::Restart => matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet" | "CronJob"),
            Self::Delete => kind == "Pod",
        }
    }

    /// Refuses what the API server would accept and no controller would act on.
    pub(super) fn check(self, target: &Target, object: &Value) -> Result<()> {
        let spec = &object["spec"];
        let obstacle = match self {
            Self::Download | Self::Delete => return Ok(()),
            _ if object["metadata"]["deletionTimestamp"].is_string() => "it is being deleted",
            Self::Reconcile if Row::of(object).status == Status::Suspended => {
                "it is suspended; resume it first"
            }
            Self::Restart if spec["paused"] == true => "it is paused; resume its rollout first",
            Self::Restart if spec["updateStrategy"]["type"] == "OnDelete" => {
                "its update strategy is OnDelete; delete its pods instead"
            }
            _ => return Ok(()),
        };
        Err(Failure::conflict(format!("cannot {} {target}: {obstacle}", self.name())))
    }
}

impl Call {
    pub(super) fn require_actions(&self) -> Result<()> {
        let off = "actions need authentication, which is not configured";
        let subject = self.user.impersonation.as_ref();
        subject.map(drop).ok_or_else(|| Failure::new(StatusCode::METHOD_NOT_ALLOWED, off))
    }

    pub(super) async fn holds(&self, verb: Verb, target: &Target) -> Result<bool> {
        Ok(self.require_actions().is_ok()
            && verb.applies_to(&target.kind.kind)
            && self.lacks(verb, target).await?.is_none())
    }

    pub(super) async fn require(&self, verb: Verb, target: &Target) -> Result<()> {
        let Some(lack) = self.lacks(verb, target).await? else { return Ok(()) };
        let message = format!("you may not {} {target}: that needs the verb {lack}", verb.name());
        Err(Failure::new(StatusCode::FORBIDDEN, message))
    }

    /// Which the user lacks, of the action's own verb and that of its write.
    async fn lacks(&self, verb: Verb, target: &Target) -> Result<Option<String>> {
        let Target { kind, namespace, name } = target;
        let on_target = |verb| (verb, kind.plural.as_str(), name.as_str());
        let write = match verb {
            Verb::Download | Verb::Delete => None,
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
