//! Tells an autoscaler how large a VSphereMachineTemplate's machines are.

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_manager::{Action, Amount, Context, Manager};
use kube_manager_vsphere_api::{
    supervisor::VSphereMachineTemplate, vm_operator::VirtualMachineClass,
};

pub use crate::options::Options;
use crate::{Provider, capi};

/// Mounts the controller `vspheremachinetemplate`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let controller = provider
        .controller(options.workers, |it| !class_name(it).is_empty())
        .named("vspheremachinetemplate")
        .refers_to::<VirtualMachineClass, _>(&provider.watched, |it| [class_name(it).to_owned()])
        .refers_to(capi::cluster_steps(provider), capi::cluster_keys);
    manager.add(controller.run(reconcile))
}

fn class_name(template: &VSphereMachineTemplate) -> &str {
    &template.spec.template.spec.class_name
}

async fn reconcile(template: VSphereMachineTemplate, cx: Context) -> Result<Action> {
    let hardware = cx.require::<VirtualMachineClass>(class_name(&template)).await?.spec.hardware;
    let sizes = [("cpu", Some(Quantity(hardware.cpus.to_string()))), ("memory", hardware.memory)];
    let is_some = |size: &Quantity| size.0.parse::<Amount>().is_ok_and(|it| it.ceil() != Some(0));
    let known =
        sizes.into_iter().filter_map(|(name, size)| Some((name.to_owned(), size.filter(is_some)?)));
    cx.draft(template).status.capacity.extend(known);
    Ok(Action::await_change())
}
