//! The manifests of the operator and of etcd: a file where there is one, else the built-in one.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use kube_manager::{Key, names::is_dns_subdomain};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    kinds::Sort,
    wanted::{Wanted, overlay},
    yaml,
};

const MAX_BYTES: u64 = 1 << 20;

/// A `v1` `List` of objects, to be adapted and applied in order.
pub(crate) struct Manifest {
    /// Relative to the working directory.
    pub(crate) path: &'static str,
    built_in: &'static str,
    sorts: &'static [Sort],
}

pub(crate) const OPERATOR: Manifest = Manifest {
    path: "external/svc-postgres-operator.yaml",
    built_in: include_str!("operator.yaml"),
    sorts: &[
        Sort::ConfigMap,
        Sort::ServiceAccount,
        Sort::ClusterRole,
        Sort::ClusterRoleBinding,
        Sort::Deployment,
        Sort::Service,
    ],
};

pub(crate) const ETCD: Manifest = Manifest {
    path: "external/svc-etcd.yaml",
    built_in: include_str!("etcd.yaml"),
    sorts: &[
        Sort::ServiceAccount,
        Sort::Role,
        Sort::RoleBinding,
        Sort::ConfigMap,
        Sort::StatefulSet,
        Sort::Service,
    ],
};

impl Manifest {
    /// The items, without a namespace. Of their metadata only names and labels are kept.
    pub(crate) fn load(&self) -> Result<Vec<Wanted>> {
        self.load_from(Path::new(self.path))
    }

    pub(crate) fn load_from(&self, path: &Path) -> Result<Vec<Wanted>> {
        let items =
            read(path).and_then(|text| self.parse(text.as_deref().unwrap_or(self.built_in)));
        items.with_context(|| format!("cannot use {}", path.display()))
    }

    pub(crate) fn sorts(&self) -> &'static [Sort] {
        self.sorts
    }

    fn parse(&self, text: &str) -> Result<Vec<Wanted>> {
        let list: Value = yaml::parse(text)?;
        let items = list["items"].as_array().filter(|items| !items.is_empty());
        let items = items.context("it is no List with items")?.iter().zip(1..);
        items.map(|(item, n)| self.item(item).with_context(|| format!("item {n}"))).collect()
    }

    fn item(&self, item: &Value) -> Result<Wanted> {
        let sort = Sort::deserialize(&item["kind"]).ok().filter(|sort| self.sorts.contains(sort));
        let sort =
            sort.with_context(|| format!("its kind {} is none of {:?}", item["kind"], self.sorts))?;
        let name = item["metadata"]["name"].as_str().filter(|name| is_dns_subdomain(name));
        let name = name.context("metadata.name is missing or is no name")?;
        let labels: Option<BTreeMap<String, String>> =
            Deserialize::deserialize(&item["metadata"]["labels"]).context("metadata.labels")?;
        let mut body = Value::Null;
        overlay(&mut body, item);
        let rest = json!({"apiVersion": null, "kind": null, "metadata": null, "status": null});
        overlay(&mut body, &rest);
        let mut wanted = Wanted::new(sort, Key::named(name), body);
        wanted.labels = labels.unwrap_or_default();
        Ok(wanted)
    }
}

fn read(path: &Path) -> Result<Option<String>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 MiB");
    String::from_utf8(bytes).ok().map(Some).context("it is not UTF-8; save it as that")
}

/// The items of the list at a JSON pointer, if there is one.
pub(crate) fn items_at<'a>(
    body: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    body.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The rule that lets a pod use a pod security policy.
pub(crate) fn policy_rule(name: &str) -> Value {
    json!({
        "apiGroups": ["extensions"], "resources": ["podsecuritypolicies"],
        "verbs": ["use"], "resourceNames": [name],
    })
}

#[cfg(test)]
pub(crate) mod tests {
    use std::path::PathBuf;

    use super::*;

    /// The Go program's own copy of a manifest, from the corpus.
    pub(crate) fn upstream(manifest: &Manifest) -> PathBuf {
        let name = Path::new(manifest.path).file_name().unwrap();
        let path = corpus::require().join("postgreslet/manifests").join(name);
        assert!(path.exists(), "{}", path.display());
        path
    }

    pub(crate) fn objects(items: &[Wanted]) -> Vec<Value> {
        items.iter().map(|item| json!([item.sort.kind().name(), item.object()])).collect()
    }

    fn load(bytes: impl AsRef<[u8]>) -> Result<Vec<Value>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        OPERATOR.load_from(file.path()).map(|items| objects(&items))
    }

    #[test]
    fn a_file_from_windows_reads_like_a_clean_one() {
        let windows = format!("\u{feff}{}\r\n", OPERATOR.built_in.replace('\n', " \r\n"));
        assert_eq!(load(windows).unwrap(), load(OPERATOR.built_in).unwrap());
    }

    #[test]
    fn a_bad_file_is_refused_with_its_fault() {
        for (text, fault) in [
            (b"".to_vec(), "no List"),
            (b"items: [{kind: Pod}]".to_vec(), "item 1: its kind \"Pod\" is none of"),
            (b"items: [7]".to_vec(), "item 1"),
            (b"items: [{kind: Service}]".to_vec(), "metadata.name"),
            (b"items: [".to_vec(), "line 1"),
            (vec![0xff, 0xfe, b'a', 0], "not UTF-8"),
            (vec![b' '; 2 << 20], "larger than 1 MiB"),
            (b"[".repeat(200), "cannot use"),
        ] {
            let error = format!("{:#}", load(text).unwrap_err());
            assert!(error.contains(fault), "{fault}: {error}");
        }
    }
}
