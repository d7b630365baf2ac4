//! Which controllers run, and with which options.

use std::time::Duration;

use anyhow::{Context, Result};
use kube_manager::{Cluster, Manager};
use kube_manager_user_cluster_controllers::{
    application_installation, ccm_csi_migrator, cluster_role_labeler, constraint_syncer, flatcar,
    ipam, kubevirt_vmi_eviction, node_labeler, node_version, owner_binding_creator, pause,
    platform::Platform, rbac, resource_usage, resources, role_cloner,
};

use crate::{checks, settings::Settings};

pub(crate) async fn mount(
    mut manager: Manager,
    it: &Settings,
    (user, seed, infra): (&Cluster, &Cluster, Option<&Cluster>),
    ca_bundle: String,
    platform: impl Future<Output = Result<Platform>>,
) -> Result<Manager> {
    let (name, namespace) =
        (|| it.components.cluster_name.clone(), || it.components.namespace.clone());

    // Nodes must be able to join a paused cluster, so these three go on.
    if !it.ipam_controller_network.is_empty() {
        let networks = it.ipam_controller_network.clone();
        manager = ipam::add(manager, user, ipam::Options { networks });
    }
    let labels = checks::node_labels(&it.node_labels).context("-node-labels")?;
    manager = node_labeler::add(manager, user, node_labeler::Options { labels });
    let options = node_version::Options { cluster_name: name(), pause: None };
    manager = node_version::add(manager, user, seed, options);

    let paused = pause(seed, &name());
    let pause = || Some(paused.clone());
    let mut options = it.components.clone().ca_bundle(ca_bundle);
    options.pause = pause();
    if !it.crd_dir.is_empty() {
        options = options.crd_dir(&it.crd_dir).context("-crd-dir")?;
    }
    // The first request, now that every flag has been checked.
    let platform = platform.await.context("cannot tell the seed's release")?;
    options.kubermatic_release = platform.image_tag(&options.kubermatic_release)?;
    manager = manager.add(platform.follow());
    manager = resources::add(manager, user, seed, options.clone());
    manager = flatcar::add(manager, user, options);
    for add in [rbac::add, role_cloner::add, cluster_role_labeler::add] {
        manager = add(manager, user, rbac::Options { pause: pause() });
    }

    let mut options = it.applications.clone();
    (options.seed_namespace, options.pause) = (namespace(), pause());
    options.cluster_name = name();
    options.overwrite_registry.clone_from(&it.components.overwrite_registry);
    manager = application_installation::add(manager, user, seed, options);

    let options = resource_usage::Options { cluster_name: name(), pause: pause() };
    manager = resource_usage::add(manager, user, seed, options.clone());
    if it.components.ccm_migration {
        manager = ccm_csi_migrator::add(manager, user, seed, options);
    }
    if !it.owner_email.is_empty() {
        let owner_email = it.owner_email.clone();
        let options = owner_binding_creator::Options { owner_email, pause: pause() };
        manager = owner_binding_creator::add(manager, user, options);
    }
    if it.components.opa_integration {
        let (seed_namespace, recheck) = (namespace(), Duration::from_secs(120));
        let options = constraint_syncer::Options { seed_namespace, recheck, pause: pause() };
        manager = constraint_syncer::add(manager, user, seed, options);
    }
    if let Some(infra) = infra {
        let shared = Some(it.kv_infra_namespace.clone()).filter(|it| !it.is_empty());
        let infra_namespace = shared.unwrap_or_else(namespace);
        let options = kubevirt_vmi_eviction::Options { infra_namespace, pause: pause() };
        manager = kubevirt_vmi_eviction::add(manager, user, infra, options);
    }
    Ok(manager)
}
