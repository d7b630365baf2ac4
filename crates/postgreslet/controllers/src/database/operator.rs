//! The postgres-operator that each database gets.

use anyhow::{Context, Result};
use kube_manager::{Cluster, Key};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use super::binding::{Binding, Template};
use crate::{
    Settings,
    kinds::Sort,
    manifests::{self, items_at, policy_rule},
    names,
    wanted::{Wanted, overlay},
};

/// The operator's manifest, with the settings applied.
pub(crate) struct Blueprint {
    items: Vec<Item<Wanted, Template>>,
    spilo_image: String,
}

/// A [`Blueprint`] whose bindings are watched in the service cluster.
pub(super) struct Operator {
    items: Vec<Item<Wanted, Binding>>,
    /// The image of the databases.
    pub(super) spilo_image: String,
}

pub(super) enum Item<W, B> {
    Object(W),
    Binding(B),
}

impl Blueprint {
    pub(crate) fn load(settings: &Settings) -> Result<Self> {
        let items = manifests::OPERATOR.load()?.into_iter().map(|item| adapt(item, settings));
        Self::new(items.collect())
            .with_context(|| format!("cannot use {}", manifests::OPERATOR.path))
    }

    fn new(items: Vec<Wanted>) -> Result<Self> {
        let image = items.iter().find_map(|item| item.body["data"]["docker_image"].as_str());
        let spilo_image = image.context("it has no docker_image; set POSTGRES_IMAGE")?.into();
        let items = items.into_iter().map(|item| match item.sort {
            Sort::ClusterRoleBinding => Template::new(&item).map(Item::Binding),
            _ => Ok(Item::Object(item)),
        });
        Ok(Self { items: items.collect::<Result<_>>()?, spilo_image })
    }
}

impl Operator {
    pub(super) fn new(service: &Cluster, Blueprint { items, spilo_image }: Blueprint) -> Self {
        let items = items.into_iter().map(|item| match item {
            Item::Object(object) => Item::Object(object),
            Item::Binding(template) => Item::Binding(Binding::new(service, template)),
        });
        Self { items: items.collect(), spilo_image }
    }

    /// The items for one database, in the manifest's order.
    pub(super) fn items(&self, namespace: &str) -> Vec<Item<Wanted, &Binding>> {
        let items = self.items.iter().map(|item| match item {
            Item::Object(template) => Item::Object(place(template.clone(), namespace)),
            Item::Binding(binding) => Item::Binding(binding),
        });
        items.collect()
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Wanted> {
        self.items.iter().filter_map(|item| match item {
            Item::Object(object) => Some(object),
            Item::Binding(_) => None,
        })
    }

    pub(super) fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.items.iter().filter_map(|item| match item {
            Item::Object(_) => None,
            Item::Binding(binding) => Some(binding),
        })
    }
}

fn adapt(mut item: Wanted, settings: &Settings) -> Wanted {
    match item.sort {
        Sort::ConfigMap => {
            let fallback = item.body["data"]["etcd_host"].clone();
            overlay(&mut item.body, &json!({"data": configuration(settings)}));
            // A null removes the host that an earlier setting left.
            item.body["data"]["etcd_host"] =
                settings.etcd_host.clone().map_or(fallback, Into::into);
            if let Some(image) = &settings.postgres_image {
                item.body["data"]["docker_image"] = image.as_str().into();
            }
        }
        Sort::ClusterRole => {
            let mut rules = item.body["rules"].as_array().cloned().unwrap_or_default();
            rules.push(policy_rule(&settings.custom_psp_name));
            item.body["rules"] = rules.into();
            item = item.exact(&["/rules"]);
        }
        Sort::Deployment => {
            let first = items_at(&mut item.body, "/spec/template/spec/containers").next();
            if let Some((container, image)) = first.zip(settings.operator_image.as_ref()) {
                overlay(container, &json!({"image": image}));
            }
        }
        Sort::Service => item = item.exact(&["/spec/selector"]),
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

fn place(mut item: Wanted, namespace: &str) -> Wanted {
    if item.sort.kind().is_namespaced() {
        item.key = Key::new(namespace, item.key.name());
    }
    if item.sort == Sort::ConfigMap {
        item.body["data"]["watched_namespace"] = namespace.into();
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
        let render = |items: Result<Vec<Wanted>>| {
            let items = items.unwrap().into_iter();
            objects(&items.map(|item| place(adapt(item, &settings(&[])), "ns")).collect::<Vec<_>>())
        };
        assert_eq!(
            render(manifests::OPERATOR.load()),
            render(manifests::OPERATOR.load_from(&path))
        );
    }
}
