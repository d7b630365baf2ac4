//! Tells an autoscaler how large a VSphereMachineTemplate's machines are.

use anyhow::{Context as _, Result};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube_manager::{Action, Amount, Context, Key, Manager};
use kube_manager_vsphere_api::{
    capi::Cluster, supervisor::VSphereMachineTemplate, vm_operator::VirtualMachineClass,
};

use crate::{Provider, capi, options::options};

options! {
    /// How many templates are reconciled at once.
    workers
}

/// Mounts the controller `vspheremachinetemplate`.
pub fn add(manager: Manager, provider: &Provider, options: Options) -> Manager {
    let templates = provider.watched.watch::<VSphereMachineTemplate>();
    let by_class = templates.index(|it| class_key(it).map(|key| key.to_string()));
    let by_cluster = templates.index(|it| cluster_key(it).map(|key| key.to_string()));
    let controller = provider
        .controller::<VSphereMachineTemplate>(options.workers)
        .named("vspheremachinetemplate")
        .with_state(provider.clone())
        .watches::<VirtualMachineClass>(&provider.watched, move |class| {
            by_class.known_keys(&Key::of(class).to_string())
        })
        .watches(capi::cluster_steps(provider), move |cluster| {
            by_cluster.known_keys(&Key::of(cluster).to_string())
        });
    manager.add(controller.run(reconcile))
}

fn class_key(template: &VSphereMachineTemplate) -> Option<Key> {
    let name = &template.spec.template.spec.class_name;
    (!name.is_empty()).then(|| capi::beside(template, name))
}

fn cluster_key(template: &VSphereMachineTemplate) -> Option<Key> {
    capi::cluster_key(template).or_else(|| capi::owners::<Cluster>(template).pop())
}

async fn reconcile(template: VSphereMachineTemplate, cx: Context<Provider>) -> Result<Action> {
    let (provider, home) = (cx.state(), &cx.state().home);
    let cluster = match cluster_key(&template) {
        Some(key) => home.get::<Cluster>(key).await?,
        None => None,
    };
    let Some(key) =
        class_key(&template).filter(|_| !provider.leaves_alone(&template, cluster.as_ref()))
    else {
        return Ok(Action::await_change());
    };
    let class = home.get::<VirtualMachineClass>(key.clone()).await?;
    let hardware =
        class.with_context(|| format!("VirtualMachineClass {key} does not exist"))?.spec.hardware;
    let sizes = [("cpu", Some(Quantity(hardware.cpus.to_string()))), ("memory", hardware.memory)];
    let is_some = |size: &Quantity| size.0.parse::<Amount>().is_ok_and(|it| it.ceil() != Some(0));
    let known =
        sizes.into_iter().filter_map(|(name, size)| Some((name.to_owned(), size.filter(is_some)?)));
    let known: Vec<_> = known.collect();
    home.edit(&template, |template| template.status.capacity.extend(known.clone())).await?;
    Ok(Action::await_change())
}
