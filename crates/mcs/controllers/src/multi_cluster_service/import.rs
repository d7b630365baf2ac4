//! Who controls a ServiceImport.

use kube::{Resource, ResourceExt};
use kube_manager::Owned;
use kube_manager_mcs_api::member::MultiClusterService;

/// The controller of an import, as one MCS sees it.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Control<'a> {
    Ours,
    /// Nobody, or a deleted MCS of the same name.
    Free,
    /// Another MCS.
    Rival,
    Foreign {
        kind: &'a str,
        name: &'a str,
    },
}

pub(super) fn control<'a>(import: &'a impl Owned, mcs: &MultiClusterService) -> Control<'a> {
    let Some(owner) = import.controller() else { return Control::Free };
    let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
    if group != MultiClusterService::group(&()) || owner.kind != MultiClusterService::kind(&()) {
        Control::Foreign { kind: &owner.kind, name: &owner.name }
    } else if import.is_controlled_by(mcs) {
        Control::Ours
    } else if owner.name == mcs.name_any() {
        Control::Free
    } else {
        Control::Rival
    }
}
