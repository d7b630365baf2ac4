//! The installation's own etcd, which Patroni can use as its store.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use kube::{
    api::DynamicObject,
    core::{Expression, Selector},
};
use kube_manager::{Cluster, Key, Manager, Task};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use crate::{
    Options,
    kinds::Sort,
    manifests::{self, items_at},
    wanted::{Wanted, overlay},
};

/// Adds a task that runs once on the leader: it installs etcd under `DEPLOY_ETCD`, and
/// otherwise removes it. A failed installation stops the manager.
///
/// # Errors
///
/// If `external/svc-etcd.yaml` exists in the working directory and is not usable.
pub fn add(manager: Manager, service: &Cluster, options: &Options) -> Result<Manager> {
    let (etcd, home) = (Etcd::new(options), service.in_namespace(options.namespace()));
    let task = if options.deploy_etcd {
        let path = manifests::ETCD.path;
        let objects =
            etcd.objects(manifests::ETCD.load()?).context(format!("cannot use {path}"))?;
        Task::leader("etcd", async move |_| install(&home, objects).await)
    } else {
        let labels = etcd
            .labels()
            .into_iter()
            .map(|(key, value)| Expression::Equal(key.into(), value.into()));
        let labels: Selector = labels.collect();
        Task::leader("etcd", async move |_| {
            uninstall(&home, labels).await;
            Ok(())
        })
    };
    Ok(manager.uses(service).add(task))
}

async fn install(home: &Cluster, objects: Vec<Wanted>) -> Result<()> {
    for object in &objects {
        match object.keep(home).await {
            Err(error) if object.sort == Sort::ServiceMonitor => tracing::warn!("{error}"),
            kept => drop(kept.context("cannot install etcd")?),
        }
    }
    tracing::info!("etcd is installed");
    Ok(())
}

async fn uninstall(home: &Cluster, labels: Selector) {
    for sort in manifests::ETCD.sorts().iter().chain(&[Sort::ServiceMonitor]).rev() {
        let cluster = home.of_kind(sort.kind());
        let found = cluster.list_matching::<DynamicObject>(labels.clone()).await;
        let found = found.and_then(|list| list.all());
        for object in found.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default() {
            match cluster.delete(&object).await {
                Ok(_) => tracing::info!("removed etcd's {sort:?} {}", Key::of(&object)),
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}

struct Etcd<'a> {
    options: &'a Options,
    name: String,
}

impl<'a> Etcd<'a> {
    fn new(options: &'a Options) -> Self {
        Self { options, name: format!("etcd-{}", options.full_name()) }
    }

    fn labels(&self) -> BTreeMap<&'static str, &str> {
        BTreeMap::from([
            (keys::PARTITION_LABEL, self.options.partition()),
            (keys::MANAGED_BY_LABEL, self.options.full_name()),
            (keys::COMPONENT_LABEL, "etcd"),
        ])
    }

    fn labels_named<'b>(&'b self, name: &'b str) -> BTreeMap<&'static str, &'b str> {
        self.labels().into_iter().chain([(keys::NAME_LABEL, name)]).collect()
    }

    fn key(&self, suffix: &str) -> Key {
        Key::new(self.options.namespace(), &format!("{}{suffix}", self.name))
    }

    fn objects(&self, manifest: Vec<Wanted>) -> Result<Vec<Wanted>> {
        let monitors = [self.monitor("", "client"), self.monitor("-sidecar", "metrics")];
        manifest.into_iter().map(|item| self.adapt(item)).chain(monitors.map(Ok)).collect()
    }

    fn adapt(&self, mut item: Wanted) -> Result<Wanted> {
        let (options, name) = (self.options, &self.name);
        let old = std::mem::replace(&mut item.key, self.key(""));
        match item.sort {
            Sort::Role => {
                let policy = options.etcd_psp_name.as_ref().unwrap_or(&options.custom_psp_name);
                items_at(&mut item.body, "/rules")
                    .filter(|rule| rule["resources"] == json!(["podsecuritypolicies"]))
                    .for_each(|rule| overlay(rule, &json!({"resourceNames": [policy]})));
            }
            Sort::RoleBinding => {
                let account = json!({"kind": "ServiceAccount", "name": name, "namespace": options.namespace()});
                let role =
                    json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
                item.body = json!({"roleRef": role, "subjects": [account]});
            }
            Sort::ConfigMap => {
                if let Some(Value::String(text)) = item.body.pointer_mut("/data/config.yaml") {
                    *text = self.sidecar_config(text);
                }
            }
            Sort::StatefulSet => self.adapt_pods(&mut item.body),
            Sort::Service => {
                let key = self.key(match old.name() {
                    "etcd-psql" => "",
                    "etcd-psql-headless" => "-headless",
                    "backup-restore-sidecar-svc" => "-sidecar",
                    other => bail!(
                        "its Service {other} is none of etcd-psql, etcd-psql-headless and \
                         backup-restore-sidecar-svc"
                    ),
                });
                overlay(&mut item.body, &json!({"spec": {"selector": self.labels_named(name)}}));
                item = item.labels([(keys::NAME_LABEL, key.name())]).exact(&["/spec/selector"]);
                item.key = key;
            }
            _ => {}
        }
        Ok(item.labels(self.labels()))
    }

    fn sidecar_config(&self, template: &str) -> String {
        let lines = template.lines().filter(|line| !line.starts_with('#')).map(|line| {
            if line.starts_with("object-prefix:") {
                format!("object-prefix: {}\n", self.options.partition())
            } else {
                format!("{line}\n")
            }
        });
        lines.collect()
    }

    fn adapt_pods(&self, set: &mut Value) {
        let (options, name, labels) = (self.options, &self.name, self.labels_named(&self.name));
        let changes = json!({"spec": {
            // No Service has this name, but the field of a running etcd cannot change.
            "serviceName": format!("{name}-client"),
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"serviceAccountName": name}},
        }});
        overlay(set, &changes);
        items_at(set, "/spec/template/spec/volumes")
            .filter(|volume| volume["name"] == "backup-restore-sidecar-config")
            .for_each(|volume| overlay(volume, &json!({"configMap": {"name": name}})));
        for (list, image) in [
            ("/spec/template/spec/containers", &options.etcd_image),
            ("/spec/template/spec/initContainers", &options.etcd_backup_sidecar_image),
        ] {
            for container in items_at(set, list) {
                if let Some(image) = image {
                    overlay(container, &json!({"image": image}));
                }
                items_at(container, "/env").for_each(|variable| self.adapt_variable(variable));
            }
        }
    }

    fn adapt_variable(&self, variable: &mut Value) {
        let (name, home) = (&self.name, self.options.namespace());
        let member = format!("http://{name}-headless.{home}.svc.cluster.local");
        let change = match variable["name"].as_str().unwrap_or_default() {
            "ETCD_ADVERTISE_CLIENT_URLS" => {
                json!({"value": format!("{member}:2379,http://{name}.{home}.svc.cluster.local:2379")})
            }
            "ETCD_INITIAL_ADVERTISE_PEER_URLS" => json!({"value": format!("{member}:2380")}),
            "ETCD_INITIAL_CLUSTER" => json!({"value": format!("default={member}:2380")}),
            other
                if other.starts_with("BACKUP_RESTORE_SIDECAR_S3_")
                    && variable["valueFrom"]["secretKeyRef"].is_object() =>
            {
                let secret = &self.options.etcd_backup_secret_name;
                json!({"valueFrom": {"secretKeyRef": {"name": secret}}})
            }
            _ => return,
        };
        overlay(variable, &change);
    }

    fn monitor(&self, suffix: &str, port: &str) -> Wanted {
        let service = self.key(suffix);
        let labels = self.labels_named(service.name());
        let body = json!({"spec": {
            "endpoints": [{"port": port}],
            "namespaceSelector": {"matchNames": [self.options.namespace()]},
            "selector": {"matchLabels": labels},
        }});
        Wanted::new(Sort::ServiceMonitor, self.key(&format!("{suffix}-svcm")), body)
            .labels(labels)
            .exact(&["/spec/selector"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        manifests::tests::{objects, upstream},
        testing::options,
    };

    #[test]
    fn the_built_in_manifest_gives_the_objects_of_the_upstream_one() {
        let Some(path) = upstream(&manifests::ETCD) else { return };
        let options = options(&[]);
        let render =
            |items: Result<_>| objects(&Etcd::new(&options).objects(items.unwrap()).unwrap());
        assert_eq!(render(manifests::ETCD.load()), render(manifests::ETCD.load_from(&path)));
    }
}
