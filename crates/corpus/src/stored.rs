//! What a release stored: recorded with its binaries, and loaded for today's to open.
//!
//! A fixture is a JSON array of objects as the server gave them, with their `managedFields`.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Discovery, ResourceExt,
    api::{DynamicObject, Patch},
    core::GroupVersionKind,
    discovery::{pinned_kind, verbs},
};
use kube_manager_testkit::{ControlPlane, Objects, eventually};
use serde_json::{Value, json};

/// The format that a recording is saved as. A release whose binaries store another gets the next.
const FORMAT: &str = "v1";
/// What no fixture may hold: a private key, also at the start of base64, and a machine's path.
const FORBIDDEN: [&str; 7] = [
    "LS0tLS1CRUdJTiBFQyBQ",
    "PRIVATE KEY",
    "LS0tLS1CRUdJTiBQUklWQVRF",
    "LS0tLS1CRUdJTiBSU0Eg",
    "/tmp/",
    "/home/",
    "/root/",
];

/// What the API server changes by itself.
const THE_SERVERS: [&str; 2] = ["APIService /status", "CustomResourceDefinition /status"];

/// The folder of a release's binaries, if `KUBE_MANAGER_RECORD` asks for a recording.
pub fn recording() -> Option<PathBuf> {
    std::env::var_os("KUBE_MANAGER_RECORD").filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

/// The same command, with only its own variables, for the binary of that name in `release`.
pub fn released(release: &Path, command: &Command) -> Command {
    let name = Path::new(command.get_program()).file_name().unwrap_or_default();
    let mut old = Command::new(release.join(name));
    old.args(command.get_args()).env_clear();
    old.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    old.current_dir(command.get_current_dir().unwrap_or(Path::new(".")));
    old
}

/// The file `name` among the fixtures of the package under test.
pub fn fixture(name: &str) -> Result<PathBuf> {
    let package = std::env::var("CARGO_MANIFEST_DIR")?;
    Ok(Path::new(&package).join("tests/stored").join(FORMAT).join(name))
}

/// Writes a fixture, unless it holds what must not be committed.
pub fn save(name: &str, text: &str) -> Result<()> {
    let found: Vec<_> = FORBIDDEN.iter().filter(|it| text.contains(**it)).collect();
    ensure!(found.is_empty(), "the recording {name} holds {found:?}");
    let path = fixture(name)?;
    fs::create_dir_all(path.parent().context("a fixture has a folder")?)?;
    Ok(fs::write(path, text)?)
}

/// The objects that clusters get from now on, through a recording or from a fixture.
#[derive(Default)]
pub struct Stored {
    clusters: Vec<Tracked>,
    /// Texts in the fixtures, and what stands for each in this run. Uids are among them.
    replacements: Vec<(String, String)>,
    left_out: Vec<String>,
}

struct Tracked {
    plane: ControlPlane,
    file: String,
    /// What it had before.
    others: BTreeSet<String>,
    loaded: BTreeMap<String, Value>,
}

impl Stored {
    /// Adds a cluster, whose fixture is `<name>.json`. Those whose uids others quote come first.
    pub async fn cluster(mut self, name: &str, plane: &ControlPlane) -> Result<Self> {
        let (others, file) =
            (everything(plane).await?.into_keys().collect(), format!("{name}.json"));
        self.clusters.push(Tracked { plane: plane.clone(), file, others, loaded: BTreeMap::new() });
        Ok(self)
    }

    /// Has `placeholder` in the fixtures stand for a text that differs from run to run.
    pub fn with(mut self, placeholder: &str, text: &str) -> Self {
        self.replacements.push((placeholder.to_owned(), text.to_owned()));
        self
    }

    /// Neither records nor checks an object, named as `Secret shop/key`.
    pub fn without(mut self, object: &str) -> Self {
        self.left_out.push(object.to_owned());
        self
    }

    /// Writes the fixtures.
    pub async fn record(&self) -> Result<()> {
        for cluster in &self.clusters {
            let lines = self.added_to(cluster).await?.into_values().map(|mut object| {
                if let Some(metadata) = object["metadata"].as_object_mut() {
                    metadata.retain(|name, _| name != "resourceVersion");
                }
                let replacements = self.replacements.iter();
                replacements.fold(object.to_string(), |line, (name, text)| line.replace(text, name))
            });
            save(&cluster.file, &format!("[\n{}\n]\n", lines.collect::<Vec<_>>().join(",\n")))?;
        }
        Ok(())
    }

    /// Creates the fixtures' objects, with their status and their `managedFields`.
    pub async fn load(&mut self) -> Result<()> {
        let read = |cluster: &Tracked| {
            let path = fixture(&cluster.file)?;
            let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
            Ok(serde_json::from_str(&text)?)
        };
        let fixtures = self.clusters.iter().map(read).collect::<Result<Vec<_>>>()?;
        self.create_all(fixtures).await
    }

    /// Like [`load`](Self::load), with these objects for each cluster in turn. It adds the
    /// Namespaces that they need.
    pub async fn replay(&mut self, objects: impl IntoIterator<Item = Vec<Value>>) -> Result<()> {
        let objects: Vec<_> = objects.into_iter().collect();
        for (cluster, waiting) in self.clusters.iter_mut().zip(&objects) {
            let namespaces = waiting.iter().filter_map(|it| it["metadata"]["namespace"].as_str());
            for namespace in namespaces.collect::<BTreeSet<_>>() {
                let named = format!("Namespace /{namespace}");
                if !waiting.iter().any(|it| name(it) == named) && cluster.others.insert(named) {
                    cluster.plane.create::<Namespace>(namespace, json!({})).await?;
                }
            }
        }
        self.create_all(objects).await
    }

    async fn create_all(&mut self, objects: Vec<Vec<Value>>) -> Result<()> {
        for (cluster, mut waiting) in self.clusters.iter_mut().zip(objects) {
            ensure!(!waiting.is_empty(), "{} is empty", cluster.file);
            let rank = |kind: &Value| (kind != "Namespace", kind != "CustomResourceDefinition");
            waiting.sort_by_key(|object| rank(&object["kind"]));
            while !waiting.is_empty() {
                let at = waiting.iter().position(|object| {
                    let (text, own) = (object.to_string(), uid(object));
                    let namespace = &object["metadata"]["namespace"];
                    let is_needed = |other: &Value| {
                        uid(other) != own && text.contains(uid(other))
                            || other["kind"] == "Namespace"
                                && other["metadata"]["name"] == *namespace
                    };
                    !waiting.iter().any(is_needed)
                });
                let recorded = waiting.remove(at.context("objects quote each other's uids")?);
                let replacements = self.replacements.iter();
                let text =
                    replacements.fold(recorded.to_string(), |it, (old, new)| it.replace(old, new));
                let object = create(&cluster.plane, serde_json::from_str(&text)?).await;
                let object = object.with_context(|| format!("cannot load {}", name(&recorded)))?;
                self.replacements.push((uid(&recorded).to_owned(), uid(&object).to_owned()));
                cluster.loaded.insert(name(&object), object);
            }
        }
        Ok(())
    }

    /// Fails unless each loaded object is there as it was, under no new field manager, with no
    /// object beside them and no Warning Event. `may_change` names exceptions, as `Lease /spec`.
    pub async fn assert_whole(&self, may_change: &[&str]) -> Result<()> {
        let mut faults = Vec::new();
        for cluster in &self.clusters {
            let mut now = self.added_to(cluster).await?;
            for (name, before) in &cluster.loaded {
                let Some(after) = now.remove(name) else {
                    faults.push(format!("{name} is gone"));
                    continue;
                };
                let kind = before["kind"].as_str().unwrap_or_default();
                let mut changed = Vec::new();
                changes("", before, &after, &mut changed);
                changed.retain(|change| {
                    let change = format!("{kind} {change}");
                    let mut allowed = may_change.iter().chain(&THE_SERVERS);
                    !allowed.any(|allowed| change.starts_with(allowed))
                });
                faults.extend(changed.iter().map(|change| format!("{name} has changed {change}")));
                let (old, new) = (managers(before), managers(&after));
                faults.extend(
                    new.difference(&old).map(|it| format!("{name} has a new manager {it}")),
                );
            }
            faults.extend(now.keys().map(|name| format!("{name} is new")));
            let events = Api::<k8s_openapi::api::core::v1::Event>::all(cluster.plane.client());
            let warnings =
                events.list(&kube::api::ListParams::default().fields("type=Warning")).await?;
            // The API server's allocators can race with the creation of a Service.
            let warnings = warnings.iter().filter(|it| {
                !it.reporting_component
                    .as_ref()
                    .is_some_and(|it| it.ends_with("-repair-controller"))
            });
            faults.extend(warnings.map(|it| format!("{}: {:?}", it.name_any(), it.message)));
        }
        ensure!(faults.is_empty(), "what the release stored is not whole: {faults:#?}");
        Ok(())
    }

    async fn added_to(&self, cluster: &Tracked) -> Result<BTreeMap<String, Value>> {
        let mut objects = everything(&cluster.plane).await?;
        objects.retain(|name, _| !cluster.others.contains(name) && !self.left_out.contains(name));
        // What the API server makes for itself, such as an APIService for a CRD.
        objects
            .retain(|_, it| it["metadata"]["managedFields"].is_null() || !managers(it).is_empty());
        Ok(objects)
    }
}

/// By [`name`], without Events.
pub(crate) async fn everything(plane: &ControlPlane) -> Result<BTreeMap<String, Value>> {
    let (client, mut objects) = (plane.client(), BTreeMap::new());
    for group in Discovery::new(client.clone()).run_aggregated().await?.groups() {
        for (resource, it) in group.resources_by_stability() {
            if !it.supports_operation(verbs::WATCH) || resource.kind == "Event" {
                continue;
            }
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            // Untyped, since 1.30 leaves `items` out of an empty list of admission policies.
            let request = kube::core::Request::new(api.resource_url()).list(&Default::default())?;
            let list: Value = client.request(request).await?;
            for object in list["items"].as_array().into_iter().flatten() {
                let mut object = json!(serde_json::from_value::<DynamicObject>(object.clone())?);
                (object["apiVersion"], object["kind"]) =
                    (json!(resource.api_version), json!(resource.kind));
                objects.insert(name(&object), object);
            }
        }
    }
    Ok(objects)
}

async fn create(plane: &ControlPlane, recorded: Value) -> Result<Value> {
    let mut object = recorded.clone();
    forget(&mut object, uid(&recorded));
    let mut object: DynamicObject = serde_json::from_value(object)?;
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("it has no kind")?)?;
    let client = plane.client();
    let (resource, it) =
        eventually(&kind.kind, async || Ok(pinned_kind(&client, &kind).await?)).await?;
    let api: Api<DynamicObject> = match object.namespace() {
        Some(namespace) => Api::namespaced_with(client, &namespace, &resource),
        None => Api::all_with(client, &resource),
    };
    object.metadata.managed_fields = None;
    let (name, params) = (object.name_any(), Default::default());
    let created = match api.create(&Default::default(), &object).await {
        // As the Namespace of the manager's own account does.
        Err(kube::Error::Api(status)) if status.is_already_exists() => {
            api.replace(&name, &Default::default(), &object).await?
        }
        created => created?,
    };

    let is_the_servers = matches!(&*kind.kind, "CustomResourceDefinition" | "Namespace");
    if !is_the_servers && it.subresources.iter().any(|(sub, _)| sub.plural == "status") {
        // A status that was recorded as current stays so, though the generation starts anew.
        let mut status = recorded["status"].clone();
        renumber(
            &mut status,
            &recorded["metadata"]["generation"],
            &json!(created.metadata.generation),
        );
        api.patch_status(&name, &params, &Patch::Merge(json!({"status": status}))).await?;
    }
    // One empty entry is how none are asked for.
    let fields = recorded["metadata"].get("managedFields").cloned().unwrap_or(json!([{}]));
    let patch = Patch::Merge(json!({"metadata": {"managedFields": fields}}));
    let loaded = json!(api.patch(&name, &params, &patch).await?);
    ensure!(managers(&loaded) == managers(&recorded), "its managers are {:?}", managers(&loaded));
    Ok(loaded)
}

/// Takes out an object's own uid, which the server sets anew: in a Job's labels too.
fn forget(value: &mut Value, uid: &str) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| field != uid);
        fields.values_mut().for_each(|field| forget(field, uid));
    }
}

fn renumber(status: &mut Value, old: &Value, new: &Value) {
    match status {
        Value::Object(fields) => {
            for (name, value) in fields {
                match name == "observedGeneration" && value == old {
                    true => *value = new.clone(),
                    false => renumber(value, old, new),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| renumber(item, old, new)),
        _ => {}
    }
}

pub(crate) fn changes(path: &str, before: &Value, after: &Value, found: &mut Vec<String>) {
    let is_bookkeeping = ["resourceVersion", "managedFields", "generation"]
        .iter()
        .any(|field| path.strip_prefix("/metadata/") == Some(field));
    match (before, after) {
        _ if is_bookkeeping || before == after => {}
        (Value::Object(old), Value::Object(new)) => {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                changes(&format!("{path}/{name}"), &before[name], &after[name], found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (at, (old, new)) in old.iter().zip(new).enumerate() {
                changes(&format!("{path}/{at}"), old, new, found);
            }
        }
        _ => found.push(format!("{path} from {before} to {after}")),
    }
}

/// Each as `<manager> <operation>`, but for the API server.
fn managers(object: &Value) -> BTreeSet<String> {
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let entries = entries.filter(|it| it["manager"] != "kube-apiserver");
    entries.map(|it| format!("{} {}", it["manager"], it["operation"]).replace('"', "")).collect()
}

fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

/// As `Secret shop/key`, or `Namespace /shop`.
pub(crate) fn name(object: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let metadata = &object["metadata"];
    format!(
        "{} {}/{}",
        text(&object["kind"]),
        text(&metadata["namespace"]),
        text(&metadata["name"])
    )
}
