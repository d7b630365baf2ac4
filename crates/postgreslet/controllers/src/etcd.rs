//! The installation's own etcd, which Patroni can use as its store.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use k8s_openapi::api::{core::v1::ConfigMap, rbac::v1::Role};
use kube::{
    api::DynamicObject,
    core::{Expression, Selector},
};
use kube_manager::{Cluster, Desired, Key, Kind, Manager, Task};
use kube_manager_postgreslet_api::keys;
use serde_json::{Value, json};

use crate::{
    Settings, kinds,
    manifests::{self, items_at, overlay},
};

/// What is to become of etcd.
#[derive(Debug)]
#[must_use]
pub struct Options {
    namespace: String,
    goal: Goal,
}

#[derive(Debug)]
enum Goal {
    Install(Vec<Desired>),
    Remove { name: String, labels: Selector },
    Leave,
}

impl Options {
    /// To install etcd under `DEPLOY_ETCD`, or to remove it if that is false. The manifest is
    /// `external/svc-etcd.yaml` in the working directory, or else the built-in one.
    ///
    /// # Errors
    ///
    /// If that file is needed and not usable.
    pub fn new(settings: &Settings) -> Result<Self> {
        let etcd = Etcd::new(settings);
        let goal = if settings.deploy_etcd == Some(true) {
            let objects = etcd.objects(manifests::ETCD.load()?);
            Goal::Install(objects.with_context(|| format!("cannot use {}", manifests::ETCD.path))?)
        } else if settings.deploy_etcd.is_none()
            || settings.etcd_host.as_ref().is_some_and(|host| host.contains(&etcd.name))
        {
            Goal::Leave
        } else {
            let equal = |(key, value): (&str, &str)| Expression::Equal(key.into(), value.into());
            Goal::Remove { labels: etcd.labels().into_iter().map(equal).collect(), name: etcd.name }
        };
        Ok(Self { namespace: settings.namespace().into(), goal })
    }
}

/// Adds the task `etcd`, which runs once on the leader. A failed installation stops the manager.
pub fn add(manager: Manager, service: &Cluster, options: Options) -> Manager {
    let home = service.in_namespace(&options.namespace);
    let own = home.clone();
    let task = Task::leader("etcd", async move |_| {
        match options.goal {
            Goal::Install(objects) => install(&home, objects).await?,
            Goal::Remove { name, labels } => match user_of(&home, &name).await {
                Ok(None) => uninstall(&home, labels).await,
                Ok(Some(user)) => tracing::warn!("etcd stays, since ConfigMap {user} names it"),
                Err(error) => tracing::warn!("etcd stays, since it may be in use: {error}"),
            },
            Goal::Leave => tracing::info!("etcd is left as it is"),
        }
        Ok(())
    });
    // It grants etcd rights that it does not hold itself.
    let mut task = task
        .may::<Role>(&own, &["escalate", "bind"])
        .may::<ConfigMap>(&own.all_namespaces(), &["list"]);
    for kind in installed_kinds() {
        task = task.may::<DynamicObject>(
            &own.of_kind(kind),
            &["get", "list", "create", "patch", "delete"],
        );
    }
    manager.uses(service).add(task)
}

fn installed_kinds() -> impl DoubleEndedIterator<Item = Kind> {
    manifests::ETCD.kinds.iter().map(|kind| kind()).chain([kinds::service_monitor()])
}

async fn install(home: &Cluster, objects: Vec<Desired>) -> Result<()> {
    for object in &objects {
        match home.keep(object).await {
            Err(error) if object.kind == kinds::service_monitor() => tracing::warn!("{error}"),
            kept => drop(kept.context("cannot install etcd")?),
        }
    }
    tracing::info!("etcd is installed");
    Ok(())
}

/// The configuration of a database's operator that has Patroni keep its state in this etcd.
async fn user_of(home: &Cluster, etcd: &str) -> Result<Option<Key>> {
    let configs =
        home.all_namespaces().watch::<ConfigMap>().field("metadata.name", "postgres-operator");
    let uses_it = |config: &&ConfigMap| {
        let host = config.data.as_ref().and_then(|data| data.get("etcd_host"));
        host.is_some_and(|host| host.contains(etcd))
    };
    Ok(configs.list().await?.all()?.iter().find(uses_it).map(Key::of))
}

async fn uninstall(home: &Cluster, labels: Selector) {
    for kind in installed_kinds().rev() {
        let cluster = home.of_kind(kind.clone());
        let found = cluster.list_matching::<DynamicObject>(labels.clone()).await;
        let found = found.and_then(|list| list.all());
        for object in found.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default() {
            match cluster.delete(&object).await {
                Ok(_) => tracing::info!("removed etcd's {} {}", kind.name(), Key::of(&object)),
                Err(error) => tracing::warn!("{error}"),
            }
        }
    }
}

struct Etcd<'a> {
    settings: &'a Settings,
    name: String,
}

impl<'a> Etcd<'a> {
    fn new(settings: &'a Settings) -> Self {
        Self { settings, name: format!("etcd-{}", settings.full_name()) }
    }

    fn labels(&self) -> BTreeMap<&'static str, &str> {
        BTreeMap::from([
            (keys::PARTITION_LABEL, self.settings.partition()),
            (keys::MANAGED_BY_LABEL, self.settings.full_name()),
            (keys::COMPONENT_LABEL, "etcd"),
        ])
    }

    fn labels_named<'b>(&'b self, name: &'b str) -> BTreeMap<&'static str, &'b str> {
        self.labels().into_iter().chain([(keys::NAME_LABEL, name)]).collect()
    }

    fn key(&self, suffix: &str) -> Key {
        Key::new(self.settings.namespace(), &format!("{}{suffix}", self.name))
    }

    fn objects(&self, manifest: Vec<Desired>) -> Result<Vec<Desired>> {
        let monitors = [self.monitor("", "client"), self.monitor("-sidecar", "metrics")];
        manifest.into_iter().map(|item| self.adapt(item)).chain(monitors.map(Ok)).collect()
    }

    fn adapt(&self, mut item: Desired) -> Result<Desired> {
        let (settings, name) = (self.settings, &self.name);
        let old = std::mem::replace(&mut item.key, self.key(""));
        match item.kind.name() {
            "Role" => {
                let policy = settings.etcd_psp_name.as_ref().unwrap_or(&settings.custom_psp_name);
                items_at(&mut item.fields, "/rules")
                    .filter(|rule| rule["resources"] == json!(["podsecuritypolicies"]))
                    .for_each(|rule| overlay(rule, &json!({"resourceNames": [policy]})));
            }
            "RoleBinding" => {
                let account = json!({"kind": "ServiceAccount", "name": name, "namespace": settings.namespace()});
                let role =
                    json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
                item.fields = json!({"roleRef": role, "subjects": [account]});
            }
            "ConfigMap" => {
                if let Some(Value::String(text)) = item.fields.pointer_mut("/data/config.yaml") {
                    *text = self.sidecar_config(text);
                }
            }
            "StatefulSet" => self.adapt_pods(&mut item.fields),
            "Service" => {
                let key = self.key(match old.name() {
                    "etcd-psql" => "",
                    "etcd-psql-headless" => "-headless",
                    "backup-restore-sidecar-svc" => "-sidecar",
                    other => bail!(
                        "its Service {other} is none of etcd-psql, etcd-psql-headless and \
                         backup-restore-sidecar-svc"
                    ),
                });
                overlay(&mut item.fields, &json!({"spec": {"selector": self.labels_named(name)}}));
                item = item.labels([(keys::NAME_LABEL, key.name())]).exact(&["/spec/selector"]);
                item.key = key;
            }
            _ => {}
        }
        Ok(item.labels(self.labels()))
    }

    fn sidecar_config(&self, template: &str) -> String {
        let prefix = format!("object-prefix: {}", self.settings.partition());
        let lines = template.lines().filter(|line| !line.starts_with('#'));
        let lines =
            lines.map(|line| if line.starts_with("object-prefix:") { &prefix } else { line });
        lines.flat_map(|line| [line, "\n"]).collect()
    }

    fn adapt_pods(&self, set: &mut Value) {
        let (settings, name, labels) = (self.settings, &self.name, self.labels_named(&self.name));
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
            ("/spec/template/spec/containers", &settings.etcd_image),
            ("/spec/template/spec/initContainers", &settings.etcd_backup_sidecar_image),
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
        let (name, home) = (&self.name, self.settings.namespace());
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
                let secret = &self.settings.etcd_backup_secret_name;
                json!({"valueFrom": {"secretKeyRef": {"name": secret}}})
            }
            _ => return,
        };
        overlay(variable, &change);
    }

    fn monitor(&self, suffix: &str, port: &str) -> Desired {
        let service = self.key(suffix);
        let labels = self.labels_named(service.name());
        let body = json!({"spec": {
            "endpoints": [{"port": port}],
            "namespaceSelector": {"matchNames": [self.settings.namespace()]},
            "selector": {"matchLabels": labels},
        }});
        Desired::new(kinds::service_monitor(), self.key(&format!("{suffix}-svcm")), body)
            .labels(labels)
            .exact(&["/spec/selector"])
    }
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
        let path = upstream(&manifests::ETCD);
        let settings = settings(&[]);
        let render =
            |items: Result<_>| objects(&Etcd::new(&settings).objects(items.unwrap()).unwrap());
        assert_eq!(render(manifests::ETCD.load()), render(manifests::ETCD.load_from(&path)));
    }
}
