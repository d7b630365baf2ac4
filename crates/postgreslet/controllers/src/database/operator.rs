//! The postgres-operator that each database gets.

use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube_manager::{Cluster, Desired, Index, Key};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use super::{binding::Binding, hold};
use crate::{
    Settings,
    caches::{Caches, Postgresql},
    manifests::{self, items_at, overlay, policy_rule},
    names,
};

/// Where the manifest's ConfigMap and Deployment name their images.
pub(super) const SPILO_IMAGE: &str = "/data/docker_image";
pub(super) const OPERATOR_IMAGE: &str = "/spec/template/spec/containers/0/image";
const FORKED: &str = "standby_method";

/// The operator's manifest, with the settings applied.
#[derive(Debug)]
pub(crate) struct Blueprint {
    /// In the manifest's order, with the bindings.
    pub(super) items: Vec<Desired>,
    /// The same for a database that is [held](hold).
    held: Vec<Desired>,
    bindings: Vec<ClusterRoleBinding>,
    /// The image of the databases.
    pub(super) spilo_image: String,
}

/// A [`Blueprint`] whose bindings are watched in the service cluster.
pub(super) struct Operator {
    pub(super) blueprint: Blueprint,
    pub(super) bindings: Vec<Binding>,
    /// Under [`FORKED`], the held standbys that have this field of fi-ts's fork.
    standbys: Index<Postgresql>,
}

impl Blueprint {
    pub(crate) fn load(settings: &Settings) -> Result<Self> {
        let (manifest, path) = (manifests::OPERATOR.load()?, manifests::OPERATOR.path);
        let earlier = if Path::new(path).exists() { |item| item } else { hold::manifest_item };
        let held = manifest.iter().map(|item| adapt(earlier(item.clone()), settings)).collect();
        Self::new(manifest.into_iter().map(|item| adapt(item, settings)).collect(), held)
            .with_context(|| format!("cannot use {path}"))
    }

    fn new(items: Vec<Desired>, held: Vec<Desired>) -> Result<Self> {
        let image = items.iter().find_map(|item| item.fields.pointer(SPILO_IMAGE)?.as_str());
        let spilo_image = image.context("it has no docker_image; set POSTGRES_IMAGE")?.into();
        let bindings = items.iter().filter(|item| item.kind.name() == "ClusterRoleBinding");
        let parse = |it: &Desired| it.object().try_parse().with_context(|| it.to_string());
        let bindings = bindings.map(parse).collect::<Result<_>>()?;
        Ok(Self { items, held, bindings, spilo_image })
    }
}

impl Operator {
    pub(super) fn new(service: &Cluster, caches: &Caches, blueprint: Blueprint) -> Self {
        let bindings =
            blueprint.bindings.iter().map(|it| Binding::new(service, it.clone())).collect();
        let standbys = caches.databases.index(|it| {
            let is_forked = it.spec.standby.as_ref().is_some_and(|it| it[FORKED].is_string());
            (is_forked && hold::is_of_an_earlier_release(it)).then(|| FORKED.to_owned())
        });
        Self { blueprint, bindings, standbys }
    }

    /// The items for one database, each with its [`Binding`] if it is one.
    pub(super) fn items_in(
        &self,
        namespace: &str,
        is_held: bool,
    ) -> Vec<(Desired, Option<&Binding>)> {
        // An operator that starts overwrites the CRD. A held database's would take the newer
        // versions out of it, and today's the fields that a held standby needs.
        let spares_crd = is_held || !self.standbys.known_keys(FORKED).is_empty();
        let place = |mut item: Desired| {
            if item.kind.is_namespaced() {
                item.key = Key::new(namespace, item.key.name());
            }
            if item.kind.name() == "ConfigMap" {
                item.fields["data"]["watched_namespace"] = namespace.into();
                if spares_crd {
                    item.fields["data"]["enable_crd_registration"] = "false".into();
                }
            }
            item
        };
        let items = if is_held { &self.blueprint.held } else { &self.blueprint.items };
        let binding = |item| self.bindings.iter().find(|binding| binding.is(item));
        items.iter().map(|item| (place(item.clone()), binding(item))).collect()
    }
}

fn adapt(mut item: Desired, settings: &Settings) -> Desired {
    match item.kind.name() {
        "ConfigMap" => {
            overlay(&mut item.fields, &json!({"data": configuration(settings)}));
            let probed = |value| settings.enable_spilo_readiness_probe.then_some(value);
            for (key, value) in [
                ("etcd_host", settings.etcd_host.as_deref()),
                ("docker_image", settings.postgres_image.as_deref()),
                (
                    "pod_antiaffinity_topology_key",
                    settings.pod_antiaffinity_topology_key.as_deref(),
                ),
                ("enable_readiness_probe", probed("true")),
                ("pod_management_policy", probed("parallel")),
            ] {
                // Where the manifest has none, a null removes what an earlier setting left.
                let slot = &mut item.fields["data"][key];
                *slot = value.map_or_else(|| slot.clone(), Into::into);
            }
        }
        "ClusterRole" => {
            let mut rules = item.fields["rules"].as_array().cloned().unwrap_or_default();
            rules.push(policy_rule(&settings.custom_psp_name));
            item.fields["rules"] = rules.into();
            item = item.exact(&["/rules"]);
        }
        "Deployment" => {
            let first = items_at(&mut item.fields, "/spec/template/spec/containers").next();
            if let Some((container, image)) = first.zip(settings.operator_image.as_ref()) {
                overlay(container, &json!({"image": image}));
            }
        }
        "Service" => item = item.exact(&["/spec/selector"]),
        _ => {}
    }
    item
}

fn configuration(settings: &Settings) -> Value {
    let inherited = [
        keys::TENANT_LABEL,
        keys::PROJECT_LABEL,
        keys::UID_LABEL,
        keys::NAME_LABEL,
        keys::PARTITION_LABEL,
        keys::VERSION_LABEL,
        keys::DESCRIPTION_LABEL,
    ];
    json!({
        "pod_service_account_name": "postgres-pod",
        "pod_environment_configmap": names::POD_CONFIG,
        "pod_environment_secret": names::POD_SECRET,
        "inherited_labels": inherited.join(","),
        "enable_crd_registration": settings.enable_crd_registration.to_string(),
        "kubernetes_use_configmaps": settings.enable_kubernetes_use_configmaps.to_string(),
        "pod_antiaffinity_preferred_during_scheduling":
            settings.pod_antiaffinity_preferred_during_scheduling.to_string(),
        "enable_pod_antiaffinity": settings.enable_pod_antiaffinity.to_string(),
        "enable_patroni_failsafe_mode": settings.enable_patroni_failsafe_mode.to_string(),
        "major_version_upgrade_mode": settings.major_version_upgrade_mode,
        "enable_teams_api": "false",
        "postgres_superuser_teams": "",
        "teams_api_url": "",
        "super_username": "postgres",
        "replication_username": "standby",
        "spilo_fsgroup": "103",
        "secret_name_template": "{username}.{cluster}.credentials",
        "master_dns_name_format": "{cluster}.{team}.{hostedzone}",
        "replica_dns_name_format": "{cluster}-repl.{team}.{hostedzone}",
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{manifests::tests::upstream, testing::settings};

    #[test]
    #[ignore = "needs KUBE_MANAGER_CORPUS"]
    fn a_held_operator_has_all_that_the_manifest_of_v0_17_gave_it() {
        let (settings, path) = (settings(&[]), upstream(&manifests::OPERATOR));
        let theirs = manifests::OPERATOR.load_from(&path).unwrap();
        let ours = Blueprint::load(&settings).unwrap().held;
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.iter().zip(theirs).filter(|it| it.0.kind.name() != "ClusterRole")
        {
            let (mut theirs, mut object) = (adapt(theirs, &settings), ours.object());
            if let Some(Value::Object(data)) = theirs.fields.get_mut("data") {
                let apart = ["logical_backup_docker_image", "watched_namespace"];
                data.retain(|key, it| !apart.contains(&key.as_str()) && !it.is_null());
            }
            assert!(!theirs.lay_over(&mut object), "{theirs}: {}", object.data);
        }
    }
}
