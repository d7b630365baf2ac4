//! Deletes the Machine of a virtual machine that must leave its host and cannot be
//! live-migrated, so that machine-controller drains and replaces the Node.

use anyhow::Result;
use kube_manager::{Action, Cluster, Context, Controller, ErrorKind, Manager, Pause};
use kube_manager_user_cluster_api::{kubevirt::VirtualMachineInstance, machines::Machine};

/// Settings of the controller.
#[derive(Clone, Debug)]
pub struct Options {
    /// The infrastructure cluster's namespace of the tenant's virtual machines.
    pub infra_namespace: String,
    /// Writes nothing while this holds.
    pub pause: Option<Pause>,
}

/// Mounts the controller.
pub fn add(manager: Manager, user: &Cluster, infra: &Cluster, options: Options) -> Manager {
    let instances = infra.in_namespace(&options.infra_namespace);
    let controller = Controller::<VirtualMachineInstance>::new(&instances)
        .partial_view()
        .named("kkp-kubevirt-vmi-eviction")
        .paused_by(&options.pause)
        // Live, since nothing would wake it if a cache had not seen the Machine yet.
        .with_state(user.in_namespace("kube-system").live());
    manager.uses(user).add(controller.run(reconcile))
}

async fn reconcile(instance: VirtualMachineInstance, cx: Context<Cluster>) -> Result<Action> {
    // With this strategy, KubeVirt waits for someone else to move it off its host.
    if instance.spec.eviction_strategy == "External"
        && !instance.status.evacuation_node_name.is_empty()
    {
        let name = cx.key().name();
        match cx.state().delete_key::<Machine>(name).await {
            Ok(true) => tracing::info!(machine = name, "deleted the Machine of an evicted VM"),
            Err(error) if error.kind() != ErrorKind::MissingKind => return Err(error.into()),
            _ => {}
        }
    }
    Ok(Action::await_change())
}
