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
use walkdir::{DirEntry, WalkDir};

use crate::components::{crds, yaml};

const MAX_FILE_BYTES: usize = 16 << 20;
const MAX_ENTRIES: usize = 1000;

/// Reads the `.yaml`, `.yml` and `.json` files in and below a directory, which must hold CRDs.
///
/// One that is not among [`crds`] is logged and left out.
pub(crate) fn read_crds(directory: &Path) -> Result<Vec<CustomResourceDefinition>> {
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
    let (walk, mut files) = (WalkDir::new(root).follow_links(true).sort_by_file_name(), Vec::new());
    // A mounted ConfigMap has each file a second time, under `..data`.
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    for (count, entry) in walk.into_iter().filter_entry(is_shown).enumerate() {
        ensure!(count <= MAX_ENTRIES, "{} has over {MAX_ENTRIES} entries", root.display());
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if let Some((stem, "yaml" | "yml" | "json")) = name.rsplit_once('.')
            && stem != "kustomization"
            && entry.file_type().is_file()
        {
            files.push(entry.into_path());
        }
    }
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
