//! Full CRDs that an administrator supplies.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use kube_manager::internal::input;
use serde_json::Value;

use crate::components::{crds, yaml};

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 1000;

/// Reads the `.yaml`, `.yml` and `.json` files in and below a directory, which must hold CRDs.
///
/// One that is not among [`crds`] is logged and left out.
pub fn read_crds(directory: &Path) -> Result<Vec<CustomResourceDefinition>> {
    let known: Vec<_> = crds().iter().map(ResourceExt::name_any).collect();
    let mut found = BTreeMap::<String, (PathBuf, CustomResourceDefinition)>::new();
    for file in manifests(directory)? {
        for crd in read(&file).with_context(|| format!("cannot read {}", file.display()))? {
            let name = crd.name_any();
            if !known.contains(&name) {
                tracing::warn!("no component uses CRD {name} of {}", file.display());
            } else if let Some((first, _)) = found.insert(name.clone(), (file.clone(), crd)) {
                bail!("CRD {name} is in both {} and {}", first.display(), file.display());
            }
        }
    }
    Ok(found.into_values().map(|(_, crd)| crd).collect())
}

fn manifests(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut directories, mut entries) = (Vec::new(), vec![root.to_owned()], 0);
    while let Some(directory) = directories.pop() {
        let cannot = || format!("cannot read {}", directory.display());
        for entry in directory.read_dir().with_context(cannot)? {
            entries += 1;
            ensure!(entries <= MAX_ENTRIES, "{} has over {MAX_ENTRIES} entries", root.display());
            let path = entry.with_context(cannot)?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let (stem, extension) = name.rsplit_once('.').unwrap_or_default();
            // A mounted ConfigMap has each file a second time, under `..data`.
            if name.starts_with('.') || stem == "kustomization" {
                continue;
            }
            if path.is_dir() {
                directories.push(path);
            } else if matches!(extension, "yaml" | "yml" | "json") {
                files.push(path);
            }
        }
    }
    files.sort();
    Ok(files)
}

fn read(file: &Path) -> Result<Vec<CustomResourceDefinition>> {
    let text = input::read_file(file, MAX_FILE_BYTES)?;
    let documents: Vec<Value> = yaml::USERS.documents(&text).context("it is not valid YAML")?;
    let objects = documents.into_iter().flat_map(|mut document| match document.get_mut("items") {
        Some(Value::Array(items)) => std::mem::take(items),
        _ => vec![document],
    });
    (1..).zip(objects).map(|(n, it)| parse(it).with_context(|| format!("object {n}"))).collect()
}

fn parse(object: Value) -> Result<CustomResourceDefinition> {
    ensure!(
        object["kind"] == "CustomResourceDefinition"
            && object["apiVersion"] == "apiextensions.k8s.io/v1",
        "it is not a CustomResourceDefinition of apiextensions.k8s.io/v1"
    );
    let crd: CustomResourceDefinition = serde_json::from_value(object)?;
    let (name, spec) = (crd.name_any(), &crd.spec);
    let expected = format!("{}.{}", spec.names.plural, spec.group);
    ensure!(name == expected, "its name {name:?} is not its plural and group, {expected:?}");
    let stored = spec.versions.iter().filter(|version| version.storage).count();
    ensure!(stored == 1, "CRD {name} must have exactly one storage version");
    for version in &spec.versions {
        let schema = version.schema.as_ref().and_then(|it| it.open_api_v3_schema.as_ref());
        ensure!(schema.is_some(), "version {} of CRD {name} has no schema", version.name);
    }
    Ok(crd)
}
