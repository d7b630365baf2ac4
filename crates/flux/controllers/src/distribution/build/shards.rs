//! One shard's copy of a controller.

use anyhow::Result;
use kube_manager_flux_api::instance::Component;

use super::{
    collect,
    deployment::{self, Role},
    plan::Plan,
};
use crate::distribution::object::Object;

const ROLE: &str = "sharding.fluxcd.io/role";

/// `own` is the controller's objects as the release has them.
pub(super) fn copies(
    plan: &Plan<'_>,
    component: Component,
    own: &[Object],
    shard: &str,
) -> Result<Vec<Object>> {
    let is_copied = |object: &&Object| ["Deployment", "Service"].contains(&object.kind());
    let mut copies: Vec<_> = own.iter().filter(is_copied).cloned().collect();
    let persists = plan.spec.sharding.iter().any(|it| it.storage.as_deref() == Some("persistent"));
    let storage = plan.spec.storage.as_ref().filter(|_| persists && component == Component::Source);
    copies.extend(storage.map(collect::claim).transpose()?);

    let app = format!("{}-{shard}", component.name());
    for copy in &mut copies {
        copy.set(&["metadata", "name"], format!("{}-{shard}", copy.name()));
        copy.set(&["metadata", "annotations", ROLE], "shard");
        copy.move_to(plan.namespace);
        match copy.kind() {
            "Service" => copy.set(&["spec", "selector", "app"], &*app),
            "Deployment" => {
                copy.set(&["spec", "selector", "matchLabels", "app"], &*app);
                copy.set(&["spec", "template", "metadata", "labels", "app"], &*app);
                copy.set(&["spec", "template", "metadata", "annotations", ROLE], "shard");
                deployment::set_up(plan, component, Role::Shard(shard, storage.is_some()), copy)?;
            }
            _ => {}
        }
    }
    Ok(copies)
}
