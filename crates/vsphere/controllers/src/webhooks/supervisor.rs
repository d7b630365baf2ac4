//! The hooks of supervisor mode.

use kube_manager::Webhook;
use kube_manager_vsphere_api::supervisor::{VSphereMachine, VSphereMachineTemplate};

use super::review::{Review, defaulting, validating};
use crate::supervisor::naming;

pub(super) fn hooks() -> Vec<Webhook> {
    // Installed configurations call the first, which has nothing to do.
    vec![defaulting(|_: &mut VSphereMachine| {}), validating(machine), validating(template)]
}

fn template(review: &mut Review, new: &VSphereMachineTemplate, _: Option<&VSphereMachineTemplate>) {
    if let Err(error) = naming::vm_name(&new.spec.template.spec, "machine") {
        review.require(false, "template.spec.namingStrategy.template", &error.to_string());
    }
}

fn machine(review: &mut Review, new: &VSphereMachine, old: Option<&VSphereMachine>) {
    let (new, Some(VSphereMachine { spec: old, .. })) = (&new.spec, old) else { return };
    for (field, old, new) in [
        ("imageName", &old.image_name, &new.image_name),
        ("className", &old.class_name, &new.class_name),
        ("storageClass", &old.storage_class, &new.storage_class),
        ("minHardwareVersion", &old.min_hardware_version, &new.min_hardware_version),
    ] {
        review.require(old == new, field, "it cannot change");
    }
}
