//! Which controllers run, and with which options.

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
    let (name, namespace) = (&it.cluster_name, &it.namespace);

    // Nodes must be able to join a paused cluster, so these three go on.
    if !it.ipam_controller_network.is_empty() {
        let options = ipam::Options::new(it.ipam_controller_network.clone());
        manager = ipam::add(manager, user, options);
    }
    let labels = checks::node_labels(&it.node_labels).context("-node-labels")?;
    manager = node_labeler::add(manager, user, node_labeler::Options::default().labels(labels));
    manager = node_version::add(manager, user, seed, node_version::Options::new(name));

    let pause = &pause(seed, name);
    manager = resources::add(manager, user, seed, furniture(it)?.paused_by(pause));
    manager = rbac::add(manager, user, rbac::Options::default().paused_by(pause));
    manager = role_cloner::add(manager, user, role_cloner::Options::default().paused_by(pause));

    let options = cluster_role_labeler::Options::default();
    manager = cluster_role_labeler::add(manager, user, options.paused_by(pause));

    let options = flatcar::Options::default()
        .overwrite_registry(&it.overwrite_registry)
        .update_window(&it.update_window_start, &it.update_window_length);
    manager = flatcar::add(manager, user, options.paused_by(pause));

    let options = application_installation::Options::new(namespace, &it.application_cache)
        .size_limit(it.application_size_limit);
    manager = application_installation::add(manager, user, seed, options.paused_by(pause));

    let options = resource_usage::Options::new(name);
    manager = resource_usage::add(manager, user, seed, options.paused_by(pause));

    if !it.owner_email.is_empty() {
        let options = owner_binding_creator::Options::new(&it.owner_email);
        manager = owner_binding_creator::add(manager, user, options.paused_by(pause));
    }
    if it.ccm_migration {
        let options = ccm_csi_migrator::Options::new(name);
        manager = ccm_csi_migrator::add(manager, user, seed, options.paused_by(pause));
    }
    if it.opa_integration {
        let options = constraint_syncer::Options::new(namespace);
        manager = constraint_syncer::add(manager, user, seed, options.paused_by(pause));
    }
    if let Some(infra) = infra {
        let options = kubevirt_vmi_eviction::Options::new(namespace);
        manager = kubevirt_vmi_eviction::add(manager, user, infra, options.paused_by(pause));
    }
    Ok(manager)
}

fn furniture(it: &Settings) -> Result<resources::Options> {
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
        .tunneling_agent_ip(it.tunneling_agent_ip.0)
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
