//! The sidecars ConfigMap: the containers and volumes that each database gets, and their files.

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::{ConfigMap, ContainerPort, EnvVar, ResourceRequirements};
use kube_manager::internal::input::Yaml;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::postgresql::unless_empty;
use crate::names;

const DEFAULT_EXPORTER_PORT: u16 = 9187;
/// The container that runs the database.
const POSTGRES: &str = "postgres";

#[derive(Default)]
pub(super) struct Sidecars {
    containers: Vec<Container>,
    volumes: Vec<Volume>,
    /// The data of each database's ConfigMap.
    pub(super) files: Value,
    pub(super) exporter_port: u16,
    pub(super) exporter_target_port: u16,
}

/// The fields of a container that the operator knows.
#[derive(Clone, Deserialize, Serialize)]
struct Container {
    name: String,
    image: Option<String>,
    ports: Option<Vec<ContainerPort>>,
    env: Option<Vec<EnvVar>>,
    resources: Option<ResourceRequirements>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    name: String,
    mount_path: String,
    sub_path: Option<String>,
    is_sub_path_expr: Option<bool>,
    target_containers: Option<Vec<String>>,
    volume_source: Map<String, Value>,
}

impl Sidecars {
    pub(super) fn of(map: &ConfigMap) -> Result<Self> {
        let text = |key: &str| map.data.as_ref().and_then(|it| it.get(key)).map_or("", |it| it);
        let port = |key: &str| text(key).trim().parse::<u16>().ok().filter(|port| *port != 0);
        let exporter_port = port("postgres-exporter-service-port").unwrap_or(DEFAULT_EXPORTER_PORT);
        let file = |key: &str| {
            decode(text(key)).with_context(|| format!("its key {key} is no text in base64"))
        };
        Ok(Self {
            containers: list(text("sidecars")).context("its key sidecars")?,
            volumes: list(text("additional-volumes")).context("its key additional-volumes")?,
            files: json!({"fluent-bit.conf": file("fluent-bit.conf")?, "queries.yaml": file("queries.yaml")?}),
            exporter_target_port: port("postgres-exporter-service-target-port")
                .unwrap_or(exporter_port),
            exporter_port,
        })
    }

    /// The containers, each with its first Secret replaced by the monitoring user's.
    pub(super) fn containers(&self, database: &str) -> Value {
        let mut containers = self.containers.clone();
        for container in &mut containers {
            container.image = container.image.as_ref().map(|image| image.trim().into());
            container.resources = container.resources.take().map(known_resources);
            let mut variables = container.env.iter_mut().flatten();
            let secret = variables.find_map(|it| it.value_from.as_mut()?.secret_key_ref.as_mut());
            if let Some(secret) = secret {
                secret.name = names::credentials("monitoring", database);
            }
        }
        unless_empty(&containers)
    }

    pub(super) fn volumes(&self) -> Value {
        unless_empty(&self.volumes)
    }

    /// Each container and then each volume, by name.
    pub(super) fn parts(&self) -> impl Iterator<Item = String> {
        let containers = self.containers.iter().map(|it| format!("the sidecar {:?}", it.name));
        containers.chain(self.volumes.iter().map(|it| format!("the volume {:?}", it.name)))
    }

    /// The spec of a Pod with the first `count` [parts](Self::parts), as the operator builds it.
    pub(super) fn pod(&self, count: usize) -> Value {
        let sidecars = self.containers("database").as_array().cloned().unwrap_or_default();
        let volumes = self.volumes.iter().take(count.saturating_sub(sidecars.len()));
        let mut containers = vec![json!({"name": POSTGRES, "image": "spilo"})];
        containers.extend(sidecars.into_iter().take(count));
        for container in &mut containers {
            let name = container["name"].as_str().unwrap_or_default();
            let mounts = volumes.clone().filter(|it| it.is_mounted_in(name)).map(|it| {
                let part =
                    if it.is_sub_path_expr == Some(true) { "subPathExpr" } else { "subPath" };
                json!({"name": it.name, "mountPath": it.mount_path, part: it.sub_path})
            });
            container["volumeMounts"] = mounts.collect();
        }
        let volumes = volumes.map(|it| {
            let mut volume = Value::from(it.volume_source.clone());
            volume["name"] = it.name.as_str().into();
            volume
        });
        json!({"containers": containers, "volumes": Value::from_iter(volumes)})
    }
}

impl Volume {
    fn is_mounted_in(&self, container: &str) -> bool {
        match self.target_containers.as_deref().unwrap_or_default() {
            [] => container == POSTGRES,
            targets => targets.iter().any(|it| it == container || it == "all"),
        }
    }
}

/// Both lists, each with the resources that the operator knows.
fn known_resources(all: ResourceRequirements) -> ResourceRequirements {
    let [limits, requests] = [all.limits, all.requests].map(|list| {
        let mut list = list.unwrap_or_default();
        list.retain(|name, _| {
            ["cpu", "memory", "hugepages-2Mi", "hugepages-1Gi"].contains(&&**name)
        });
        Some(list)
    });
    ResourceRequirements { limits, requests, claims: None }
}

fn list<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    Ok(Yaml::KUBECTL.document::<Option<Vec<T>>>(text)?.unwrap_or_default())
}

fn decode(text: &str) -> Option<String> {
    let text: String = text.split_ascii_whitespace().collect();
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifests::overlay;

    fn read(data: Value) -> Result<Sidecars> {
        Sidecars::of(&serde_json::from_value(json!({"data": data}))?)
    }

    #[test]
    fn a_container_keeps_five_fields_and_gets_the_monitoring_user() {
        let text = "\u{feff}- name: a\r\n  command: [x]\r\n  resources: {limits: {cpu: 1}}\r\n  env:\r\n  \
                    - {name: N, value: 5}\r\n  - {name: P, valueFrom: {secretKeyRef: {key: k}}}\r\n  \
                    - {name: Q, valueFrom: {secretKeyRef: {key: k, name: own}}}\r\n";
        let mut written = Value::Null;
        overlay(&mut written, &read(json!({"sidecars": text})).unwrap().containers("db"));
        let secret = |name| json!({"secretKeyRef": {"key": "k", "name": name}});
        let env = json!([
            {"name": "N", "value": "5"},
            {"name": "P", "valueFrom": secret("monitoring.db.credentials")},
            {"name": "Q", "valueFrom": secret("own")},
        ]);
        assert_eq!(
            written,
            json!([{"name": "a", "env": env, "resources": {"limits": {"cpu": "1"}, "requests": {}}}])
        );
    }

    #[test]
    fn missing_and_odd_keys_have_their_fallbacks() {
        let it = read(json!({"sidecars": "# none\n"})).unwrap();
        assert_eq!(it.files, json!({"fluent-bit.conf": "", "queries.yaml": ""}));
        assert_eq!((it.containers("db"), it.volumes()), (Value::Null, Value::Null));
        assert_eq!((it.exporter_port, it.exporter_target_port), (9187, 9187));

        let it = read(json!({
            "queries.yaml": "aG\r\nk=\n",
            "postgres-exporter-service-port": "80\n",
            "postgres-exporter-service-target-port": "metrics",
        }));
        let it = it.unwrap();
        assert_eq!(it.files["queries.yaml"], "hi");
        assert_eq!((it.exporter_port, it.exporter_target_port), (80, 80));
    }

    #[test]
    fn bad_yaml_is_an_error_and_not_an_empty_list() {
        for (key, text) in [
            ("sidecars", "- name: ["),
            ("sidecars", "name: a"),
            ("additional-volumes", "- name: a"),
            ("queries.yaml", "?"),
        ] {
            let error = read(json!({key: text})).err().unwrap();
            assert!(error.to_string().contains(key), "{error:#}");
        }
    }
}
