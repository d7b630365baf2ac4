//! One cluster module for the control plane, and one for each MachineDeployment.

use anyhow::{Context, Result, ensure};
use kube::{ResourceExt, core::Expression};
use kube_manager::{Cluster, Key};
use kube_manager_vsphere_api::{
    capi::{KubeadmControlPlane, MachineDeployment},
    conditions::Severity::Warning,
    govmomi::{ClusterModule, VSphereCluster, VSphereMachineTemplate},
    keys,
};

use crate::{
    capi,
    conditions::{MODULES, Reporting, is_stop},
    strict,
    vcenter::{Kind, Session},
};

/// Machines that are to be kept apart.
pub(super) struct Target {
    control_plane: bool,
    name: String,
    /// `None` if their template is of another provider.
    template: Option<Key>,
}

impl Target {
    fn has(&self, module: &ClusterModule) -> bool {
        (Some(self.control_plane), &self.name) == (module.control_plane, &module.target_object_name)
    }
}

enum Made {
    Module(String),
    /// The target's VMs are not in this vCenter.
    Nothing,
    /// It can have none, for this reason, which does not hold the cluster back.
    Impossible(String),
}

pub(super) async fn targets(home: &Cluster, cluster: &VSphereCluster) -> Result<Vec<Target>> {
    let name = cluster.labels().get(keys::CLUSTER_NAME);
    let name = name.with_context(|| format!("the label {} is missing", keys::CLUSTER_NAME))?;
    let ours = || Expression::Equal(keys::CLUSTER_NAME.into(), name.clone());
    let home = home.in_namespace(&cluster.namespace().unwrap_or_default());
    let mut planes = home.list_matching::<KubeadmControlPlane>(ours()).await?.all()?;
    let mut pools = home.list_matching::<MachineDeployment>(ours()).await?.all()?;
    planes.retain(|plane| !capi::is_deleted(plane));
    pools.retain(|pool| !capi::is_deleted(pool));
    ensure!(planes.len() < 2, "Cluster {name} has {} KubeadmControlPlanes", planes.len());

    let planes = planes
        .iter()
        .map(|it| (true, it.name_any(), &it.spec.machine_template.spec.infrastructure_ref));
    let pools =
        pools.iter().map(|it| (false, it.name_any(), &it.spec.template.spec.infrastructure_ref));
    let targets = planes.chain(pools).map(|(control_plane, name, template)| {
        let template = capi::referenced::<VSphereMachineTemplate>(cluster, template);
        Target { control_plane, name, template }
    });
    Ok(targets.collect())
}

/// Brings `spec.clusterModules` and vCenter in line with the targets, and reports on that.
/// One target's failure holds up no other.
pub(super) async fn reconcile(
    home: &Cluster,
    session: &Session,
    cluster: &mut VSphereCluster,
    targets: Result<Vec<Target>>,
) -> Result<()> {
    let (mut errors, mut impossible) = (Vec::new(), Vec::new());
    match targets {
        Err(error) => errors.push(error),
        Ok(targets) => {
            for mut module in std::mem::take(&mut cluster.spec.cluster_modules) {
                // A conversion drops a false, without which the list cannot be changed.
                module.control_plane.get_or_insert(false);
                let stays = stays(session, &module, targets.iter().any(|it| it.has(&module))).await;
                if !matches!(stays, Ok(false)) {
                    cluster.spec.cluster_modules.push(module.clone());
                }
                errors.extend(stays.context(module.target_object_name).err());
            }
            for target in targets {
                if cluster.spec.cluster_modules.iter().any(|module| target.has(module)) {
                    continue;
                }
                match make(home, session, cluster, &target).await {
                    Ok(Made::Module(module_uuid)) => {
                        cluster.spec.cluster_modules.push(ClusterModule {
                            control_plane: Some(target.control_plane),
                            target_object_name: target.name,
                            module_uuid,
                        })
                    }
                    Ok(Made::Nothing) => {}
                    Ok(Made::Impossible(why)) => impossible.push(format!("{}: {why}", target.name)),
                    Err(error) => errors.push(error.context(target.name)),
                }
            }
        }
    }

    let problems: Vec<_> =
        errors.iter().map(|error| format!("{error:#}")).chain(impossible).collect();
    let (conditions, problems) = (&mut cluster.status.conditions, problems.join("; "));
    if problems.is_empty() {
        conditions.pass(MODULES);
        if cluster.spec.cluster_modules.is_empty() {
            conditions.remove_legacy(MODULES);
        }
    } else if !errors.iter().any(is_stop) {
        conditions.fail(MODULES, "ClusterModuleSetupFailed", Warning, &problems);
    }
    ensure!(errors.is_empty(), "cannot keep the cluster modules: {problems}");
    Ok(())
}

/// Whether a module's entry is still good. One that is not `wanted` is deleted.
async fn stays(session: &Session, module: &ClusterModule, wanted: bool) -> Result<bool> {
    if !wanted {
        session.delete_module(&module.module_uuid).await?;
        return Ok(false);
    }
    match session.module_members(&module.module_uuid).await {
        Err(error) if error.is_not_found() => Ok(false),
        members => Ok(members.map(|_| true)?),
    }
}

async fn make(
    home: &Cluster,
    session: &Session,
    cluster: &VSphereCluster,
    target: &Target,
) -> Result<Made> {
    let Some(key) = &target.template else { return Ok(Made::Nothing) };
    let template = match strict::require::<VSphereMachineTemplate>(home, key).await {
        // Its machines are stalled too, and the field may be one that places them elsewhere.
        Err(error) if strict::is_unknown_field(&error) => {
            return Ok(Made::Impossible(error.to_string()));
        }
        found => found?,
    };
    let spec = template.spec.template.spec.vm;
    if spec.server != cluster.spec.server {
        return Ok(Made::Nothing);
    }
    let datacenter = session.datacenter(&spec.datacenter).await?;
    let pool = session.find(&datacenter, Kind::ResourcePool, &spec.resource_pool).await?;
    let owner = session.owner_of(&pool).await?;
    if !owner.is_cluster() {
        return Ok(Made::Impossible("its resource pool is a standalone host's".into()));
    }
    Ok(Made::Module(session.create_module(&owner).await?))
}
