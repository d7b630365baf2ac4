//! Which controllers run, and with which options.

use std::time::Duration;

use anyhow::{Context, Result};
use kube_manager::Manager;
use kube_manager_user_cluster_controllers::{
    application_installation, ccm_csi_migrator, cluster_role_labeler, constraint_syncer, flatcar,
    ipam, kubevirt_vmi_eviction, node_labeler, node_version, owner_binding_creator, pause, rbac,
    resource_usage, resources, role_cloner,
};

use crate::{checks, clusters::Clusters, settings::Settings};

pub(crate) fn mount(mut manager: Manager, it: &Settings, clusters: &Clusters) -> Result<Manager> {
    let Clusters { user, seed, infra } = clusters;
    let (name, namespace) = (|| it.cluster_name.clone(), || it.namespace.clone());

    // Nodes must be able to join a paused cluster, so these three go on.
    if !it.ipam_controller_network.is_empty() {
        let networks = it.ipam_controller_network.clone();
        manager = ipam::add(manager, user, ipam::Options { networks });
    }
    let labels = checks::node_labels(&it.node_labels).context("-node-labels")?;
    manager = node_labeler::add(manager, user, node_labeler::Options { labels });
    manager =
        node_version::add(manager, user, seed, node_version::Options { cluster_name: name() });

    let paused = pause(seed, &it.cluster_name);
    let pause = || Some(paused.clone());
    manager = resources::add(manager, user, seed, resources_options(it)?.paused_by(&paused));
    manager = rbac::add(manager, user, rbac::Options { pause: pause() });
    manager = role_cloner::add(manager, user, role_cloner::Options { pause: pause() });

    let options = cluster_role_labeler::Options { pause: pause() };
    manager = cluster_role_labeler::add(manager, user, options);

    let options = flatcar::Options {
        overwrite_registry: it.overwrite_registry.clone(),
        update_window_start: it.update_window_start.clone(),
        update_window_length: it.update_window_length.clone(),
        pause: pause(),
    };
    manager = flatcar::add(manager, user, options);

    let options = application_installation::Options {
        seed_namespace: namespace(),
        cache: it.application_cache.clone().into(),
        size_limit: it.application_size_limit,
        uninstall_withdrawn: it.application_uninstall_withdrawn,
        pause: pause(),
    };
    manager = application_installation::add(manager, user, seed, options);

    let options = resource_usage::Options { cluster_name: name(), pause: pause() };
    manager = resource_usage::add(manager, user, seed, options);

    if !it.owner_email.is_empty() {
        let owner_email = it.owner_email.clone();
        let options = owner_binding_creator::Options { owner_email, pause: pause() };
        manager = owner_binding_creator::add(manager, user, options);
    }
    if it.ccm_migration {
        let options = ccm_csi_migrator::Options { cluster_name: name(), pause: pause() };
        manager = ccm_csi_migrator::add(manager, user, seed, options);
    }
    if it.opa_integration {
        let (seed_namespace, recheck) = (namespace(), Duration::from_secs(120));
        let options = constraint_syncer::Options { seed_namespace, recheck, pause: pause() };
        manager = constraint_syncer::add(manager, user, seed, options);
    }
    if let Some(infra) = infra {
        let options =
            kubevirt_vmi_eviction::Options { infra_namespace: namespace(), pause: pause() };
        manager = kubevirt_vmi_eviction::add(manager, user, infra, options);
    }
    Ok(manager)
}

fn resources_options(it: &Settings) -> Result<resources::Options> {
    let options = resources::Options::new(&it.cluster_name, &it.namespace)
        .cluster_url(&it.cluster_url)
        .version(&it.version)
        .dns_cluster_ip(it.dns_cluster_ip.parse().context("-dns-cluster-ip")?)
        .ca_bundle(checks::ca_bundle(&it.ca_bundle).context("-ca-bundle")?)
        .cloud_provider(&it.cloud_provider_name)
        .nutanix_csi(it.nutanix_csi_enabled)
        .ccm_migration(it.ccm_migration || it.ccm_migration_completed)
        .overwrite_registry(&it.overwrite_registry)
        .node_local_dns(it.node_local_dns_cache)
        .ssh_key_agent(it.enable_ssh_key_agent)
        .network_policies(it.enable_network_policies)
        .tunneling_agent_ip(it.tunneling_agent_ip)
        .kas_secure_port(it.kas_secure_port)
        .gatekeeper(it.opa_integration)
        .gatekeeper_mutation(it.enable_mutation)
        .gatekeeper_webhook_timeout(it.opa_webhook_timeout)
        .monitoring(it.user_cluster_monitoring)
        .logging(it.user_cluster_logging)
        .mla_gateway_url(&it.mla_gateway_url)
        .scrape_config_prefix(&it.monitoring_agent_scrape_config_prefix);
    let options = if it.konnectivity_enabled {
        let (host, port) = (&it.konnectivity_server_host, it.konnectivity_server_port);
        options.konnectivity(host, port).konnectivity_keepalive(&it.konnectivity_keepalive_time)
    } else {
        options.openvpn(it.openvpn_server_port)
    };
    if it.crd_dir.is_empty() {
        Ok(options)
    } else {
        options.crd_dir(&it.crd_dir).context("-crd-dir")
    }
}
