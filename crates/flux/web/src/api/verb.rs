//! The actions, each of which is also an RBAC verb.

use axum::http::StatusCode;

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
            && self.user.store().holds(verb.name(), target).await?)
    }

    pub(super) async fn require(&self, verb: Verb, target: &Target) -> Result<()> {
        if self.holds(verb, target).await? {
            return Ok(());
        }
        let (verb, plural) = (verb.name(), &target.kind.plural);
        let message =
            format!("you may not {verb} {target}: that needs the verb {verb} on {plural}");
        Err(Failure::new(StatusCode::FORBIDDEN, message))
    }
}
