//! Manifests, from text to objects.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use kube_manager_flags::input::{self, Yaml};
use serde_json::Value;

const MAX_BYTES: usize = 64 << 20;

/// An object that has at least an API version, a kind and a name.
#[derive(Debug)]
pub(crate) struct Manifest {
    pub(crate) api_version: String,
    pub(crate) kind: String,
    pub(crate) name: String,
    pub(crate) object: Value,
}

impl Manifest {
    pub(crate) fn new(object: Value) -> Result<Self> {
        ensure!(object.is_object(), "it is not a mapping");
        let text = |value: &Value, field: &str| {
            let text = value.as_str().filter(|text| !text.is_empty());
            text.map(str::to_owned).with_context(|| format!("{field} is missing or not text"))
        };
        Ok(Self {
            api_version: text(&object["apiVersion"], "apiVersion")?,
            kind: text(&object["kind"], "kind")?,
            name: text(&object["metadata"]["name"], "metadata.name")?,
            object,
        })
    }

    pub(crate) fn is_crd(&self) -> bool {
        self.kind == "CustomResourceDefinition" && self.group() == "apiextensions.k8s.io"
    }

    pub(crate) fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// Reads YAML documents or JSON the way kubectl does; a `List` gives its items.
pub(crate) fn parse(text: &str) -> Result<Vec<Manifest>> {
    ensure!(text.len() <= MAX_BYTES, "the YAML is larger than {} MiB", MAX_BYTES >> 20);
    let yaml = Yaml { max_nodes: 5_000_000, max_depth: 100, ..Yaml::KUBECTL };
    let documents: Vec<Value> =
        yaml.documents(text).map_err(|error| anyhow!("invalid YAML: {error}"))?;
    let mut manifests = Vec::new();
    for mut document in documents {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        let objects = match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => std::mem::take(items),
            _ => vec![document],
        };
        for object in objects {
            let number = manifests.len() + 1;
            manifests.push(Manifest::new(object).with_context(|| format!("object {number}"))?);
        }
    }
    Ok(manifests)
}

/// Reads a file, or the `.yaml`, `.yml` and `.json` files directly in a directory.
pub(crate) fn read(path: &Path) -> Result<Vec<Manifest>> {
    let cannot = |path: &Path| format!("cannot read {}", path.display());
    let mut files = vec![path.to_owned()];
    if path.is_dir() {
        files.clear();
        for entry in path.read_dir().with_context(|| cannot(path))? {
            let file = entry?.path();
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
            // A kustomization lists manifests and is not one.
            let other = name.starts_with('.') || stem == "kustomization";
            if matches!(extension, "yaml" | "yml" | "json") && !other && file.is_file() {
                files.push(file);
            }
        }
        files.sort();
    }
    let mut manifests = Vec::new();
    for file in files {
        manifests.extend(read_file(&file).with_context(|| cannot(&file))?);
    }
    Ok(manifests)
}

fn read_file(file: &Path) -> Result<Vec<Manifest>> {
    parse(&input::read_file(file, MAX_BYTES)?)
}
