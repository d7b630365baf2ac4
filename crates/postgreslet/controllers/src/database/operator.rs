//! The postgres-operator that each database gets.

use anyhow::{Context, Result};
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube_manager::{Cluster, Desired, Key};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use super::binding::Binding;
use crate::{
    Settings,
    manifests::{self, items_at, overlay, policy_rule},
    names,
};

/// The operator's manifest, with the settings applied.
#[derive(Debug)]
pub(crate) struct Blueprint {
    items: Vec<Desired>,
    bindings: Vec<ClusterRoleBinding>,
    spilo_image: String,
}

/// A [`Blueprint`] whose bindings are watched in the service cluster.
pub(super) struct Operator {
    /// In the manifest's order, with the bindings.
    pub(super) items: Vec<Desired>,
    pub(super) bindings: Vec<Binding>,
    /// The image of the databases.
    pub(super) spilo_image: String,
}

impl Blueprint {
    pub(crate) fn load(settings: &Settings) -> Result<Self> {
        let items = manifests::OPERATOR.load()?.into_iter().map(|item| adapt(item, settings));
        Self::new(items.collect())
            .with_context(|| format!("cannot use {}", manifests::OPERATOR.path))
    }

    fn new(items: Vec<Desired>) -> Result<Self> {
        let image = items.iter().find_map(|item| item.fields["data"]["docker_image"].as_str());
        let spilo_image = image.context("it has no docker_image; set POSTGRES_IMAGE")?.into();
        let bindings = items.iter().filter(|item| item.kind.name() == "ClusterRoleBinding");
        let parse = |it: &Desired| it.object().try_parse().with_context(|| it.to_string());
        let bindings = bindings.map(parse).collect::<Result<_>>()?;
        Ok(Self { items, bindings, spilo_image })
    }
}

impl Operator {
    pub(super) fn new(service: &Cluster, blueprint: Blueprint) -> Self {
        let Blueprint { items, bindings, spilo_image } = blueprint;
        let bindings = bindings.into_iter().map(|it| Binding::new(service, it)).collect();
        Self { items, bindings, spilo_image }
    }

    /// The items for one database, each with its [`Binding`] if it is one.
    pub(super) fn items_in(&self, namespace: &str) -> Vec<(Desired, Option<&Binding>)> {
        let binding = |item| self.bindings.iter().find(|binding| binding.is(item));
        self.items.iter().map(|item| (place(item.clone(), namespace), binding(item))).collect()
    }
}

fn adapt(mut item: Desired, settings: &Settings) -> Desired {
    match item.kind.name() {
        "ConfigMap" => {
            let fallback = item.fields["data"]["etcd_host"].clone();
            overlay(&mut item.fields, &json!({"data": configuration(settings)}));
            // A null removes the host that an earlier setting left.
            item.fields["data"]["etcd_host"] =
                settings.etcd_host.clone().map_or(fallback, Into::into);
            if let Some(image) = &settings.postgres_image {
                item.fields["data"]["docker_image"] = image.as_str().into();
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
    ];
    json!({
        "pod_service_account_name": "postgres-pod",
        "pod_environment_configmap": names::POD_CONFIG,
        "pod_environment_secret": names::POD_SECRET,
        "inherited_labels": inherited.join(","),
        "enable_crd_validation": settings.enable_crd_validation.to_string(),
        "enable_pod_antiaffinity": settings.enable_pod_antiaffinity.to_string(),
        "enable_patroni_failsafe_mode": settings.enable_patroni_failsafe_mode.to_string(),
        "major_version_upgrade_mode": settings.major_version_upgrade_mode,
        "super_username": "postgres",
        "replication_username": "standby",
        "spilo_fsgroup": "103",
        "secret_name_template": "{username}.{cluster}.credentials",
        "master_dns_name_format": "{cluster}.{team}.{hostedzone}",
        "replica_dns_name_format": "{cluster}-repl.{team}.{hostedzone}",
    })
}

fn place(mut item: Desired, namespace: &str) -> Desired {
    if item.kind.is_namespaced() {
        item.key = Key::new(namespace, item.key.name());
    }
    if item.kind.name() == "ConfigMap" {
        item.fields["data"]["watched_namespace"] = namespace.into();
    }
    item
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        manifests::tests::{objects, upstream},
        testing::settings,
    };

    #[test]
    #[ignore = "needs KUBE_MANAGER_CORPUS"]
    fn the_built_in_manifest_gives_the_objects_of_the_upstream_one() {
        let path = upstream(&manifests::OPERATOR);
        let render = |items: Result<Vec<Desired>>| {
            let items = items.unwrap().into_iter();
            objects(&items.map(|item| place(adapt(item, &settings(&[])), "ns")).collect::<Vec<_>>())
        };
        assert_eq!(
            render(manifests::OPERATOR.load()),
            render(manifests::OPERATOR.load_from(&path))
        );
    }
}
