//! The steps from a release and a spec to objects. Their order is a contract: it decides the
//! order of each controller's arguments, and a change in that restarts its Pods.

mod collect;
mod deployment;
mod images;
mod plan;
mod shards;
mod sync;

use anyhow::Result;
use kube_manager_flux_api::{
    instance::{Component, ComponentImage, FluxInstanceSpec},
    keys,
};
use serde_json::{Value, json};

use self::plan::Plan;
use crate::distribution::{Release, object::Object, patch};

const OWN_KINDS: [&str; 3] = ["FluxInstance", "ResourceSet", "ResourceSetInputProvider"];

/// What a FluxInstance stands for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Build {
    /// The objects, without owner labels and common metadata.
    pub objects: Vec<Value>,
    /// The image of each controller, in the order of the spec.
    pub components: Vec<ComponentImage>,
}

pub(crate) fn run(release: &Release, namespace: &str, spec: &FluxInstanceSpec) -> Result<Build> {
    let plan = Plan::new(release, namespace, spec)?;
    let mut objects = collect::objects(&plan)?;
    let images = images::wanted(&plan, &objects)?;
    if plan.has(Component::Notification) {
        objects.iter_mut().for_each(admit_own_kinds);
    }
    let patches = spec.kustomize.as_ref().map_or(&[][..], |it| &it.patches);
    patch::apply(&mut objects, patches)?;
    for object in &mut objects {
        finish(&plan, object);
        images::rewrite(object, &images);
    }
    let components = images::running(&plan, &objects);
    Ok(Build { objects: objects.into_iter().map(|it| it.value).collect(), components })
}

/// Lets Alerts and Receivers name our kinds, and the notification controller reach them.
fn admit_own_kinds(object: &mut Object) {
    let list = match (object.kind(), object.name()) {
        ("CustomResourceDefinition", "alerts.notification.toolkit.fluxcd.io") => "eventSources",
        ("CustomResourceDefinition", "receivers.notification.toolkit.fluxcd.io") => "resources",
        ("ClusterRole", _) if object.first_name == collect::CONTROLLER_ROLE => {
            let rule = json!({"apiGroups": [keys::GROUP], "resources": ["*"], "verbs": ["*"]});
            object.list("/rules").into_iter().for_each(|rules| rules.push(rule.clone()));
            return;
        }
        _ => return,
    };
    let pointer = format!(
        "/schema/openAPIV3Schema/properties/spec/properties/{list}/items/properties/kind/enum"
    );
    for version in object.list("/spec/versions").into_iter().flatten() {
        if let Some(Value::Array(kinds)) = version.pointer_mut(&pointer) {
            kinds.extend(OWN_KINDS.map(Value::from));
        }
    }
}

fn finish(plan: &Plan<'_>, object: &mut Object) {
    object.move_to(plan.namespace);
    if object.kind() == "Namespace" {
        object.set(&["metadata", "name"], plan.namespace);
    }
    for (map, key, value) in [
        ("labels", "app.kubernetes.io/managed-by", keys::MANAGER),
        ("labels", "app.kubernetes.io/instance", plan.namespace),
        ("labels", "app.kubernetes.io/version", plan.release.name()),
        ("labels", "app.kubernetes.io/part-of", "flux"),
        ("annotations", "kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "Disabled"),
    ] {
        object.set(&["metadata", map, key], value);
    }
}
