//! The actions, each of which is also an RBAC verb.

use kube_manager_flux_controllers::report::{Row, Status};
use serde_json::Value;
use strum::{EnumIter, EnumString, IntoStaticStr};

use crate::{
    failure::{Failure, Result},
    kinds,
    store::{SHOWN_KINDS, Target},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Verb {
    Reconcile,
    Suspend,
    Resume,
    Download,
    Restart,
    Delete,
}

impl Verb {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }

    /// `kind` is in its proper letter case.
    pub(crate) fn applies_to(self, kind: &str) -> bool {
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
            Self::Restart => SHOWN_KINDS.contains(&kind),
            Self::Delete => kind == "Pod",
        }
    }

    /// Refuses what the API server would accept and no controller would act on.
    pub(crate) fn check(self, target: &Target, object: &Value) -> Result<()> {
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
