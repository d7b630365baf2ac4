//! Tells an autoscaler how large a VSphereMachineTemplate's machines are, and what they run.

use anyhow::Result;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_manager::{Action, Amount, Context, Key, Manager, NotReady};
use kube_manager_vsphere_api::{
    supervisor::{KeyValue, NodeInfo, VSphereMachineTemplate},
    vm_operator::{ClusterVirtualMachineImage as Image, VirtualMachineClass as Class},
};

pub use crate::options::Options;
use crate::{Provider, capi};

/// Mounts the controller `vspheremachinetemplate`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let controller = provider
        .controller(options.workers, |it| !class_name(it).is_empty())
        .named("vspheremachinetemplate")
        .with_state(provider.clone())
        .refers_to::<Class, _>(&provider.watched_of::<Class>(), |it| [class_name(it).to_owned()])
        .refers_to::<Image, _>(&provider.home_of::<Image>(), |it| {
            [it.spec.template.spec.image_name.clone()]
        })
        .refers_to(provider.cluster_steps(), capi::cluster_keys);
    manager.add(controller.run(reconcile))
}

fn class_name(template: &VSphereMachineTemplate) -> &str {
    &template.spec.template.spec.class_name
}

async fn reconcile(template: VSphereMachineTemplate, cx: Context<Provider>) -> Result<Action> {
    let (provider, template) = (cx.state(), &mut *cx.draft(template));
    let image = Key::named(&template.spec.template.spec.image_name);
    let image = capi::get::<Image>(&provider.home_of::<Image>(), Some(image)).await?;
    let info = &mut template.status.node_info;
    for KeyValue { key, value } in image.unwrap_or_default().status.vmware_system_properties {
        match &*key {
            "vmware-system.tkr.os-type" if NodeInfo::OPERATING_SYSTEMS.contains(&&*value) => {
                info.operating_system = value
            }
            "vmware-system.tkr.os-arch" if NodeInfo::ARCHITECTURES.contains(&&*value) => {
                info.architecture = value
            }
            _ => {}
        }
    }

    let key = capi::beside(template, class_name(template));
    let class = capi::get::<Class>(&provider.home_of::<Class>(), Some(key.clone())).await?;
    let missing = || NotReady::waiting(format!("VirtualMachineClass {key} does not exist"));
    let hardware = class.ok_or_else(missing)?.spec.hardware;
    let sizes = [("cpu", Some(Quantity(hardware.cpus.to_string()))), ("memory", hardware.memory)];
    let is_some = |size: &Quantity| size.0.parse::<Amount>().is_ok_and(|it| it.ceil() != Some(0));
    let known =
        sizes.into_iter().filter_map(|(name, size)| Some((name.to_owned(), size.filter(is_some)?)));
    template.status.capacity.extend(known);
    Ok(Action::await_change())
}
