//! The manifests of the operator and of etcd: a file where there is one, else the built-in one.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use anyhow::{Context, Result};
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{ConfigMap, Service, ServiceAccount},
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};
use kube_manager::{
    Desired, Kind, Overlay,
    internal::input::{Yaml, read_file},
    names::is_dns_subdomain,
};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_BYTES: usize = 1 << 20;

/// A `v1` `List` of objects, to be adapted and applied in order.
pub(crate) struct Manifest {
    /// Relative to the working directory.
    pub(crate) path: &'static str,
    built_in: &'static str,
    pub(crate) kinds: &'static [fn() -> Kind],
}

pub(crate) const OPERATOR: Manifest = Manifest {
    path: "external/svc-postgres-operator.yaml",
    built_in: include_str!("operator.yaml"),
    kinds: &[
        Kind::of::<ConfigMap>,
        Kind::of::<ServiceAccount>,
        Kind::of::<ClusterRole>,
        Kind::of::<ClusterRoleBinding>,
        Kind::of::<Deployment>,
        Kind::of::<Service>,
    ],
};

pub(crate) const ETCD: Manifest = Manifest {
    path: "external/svc-etcd.yaml",
    built_in: include_str!("etcd.yaml"),
    kinds: &[
        Kind::of::<ServiceAccount>,
        Kind::of::<Role>,
        Kind::of::<RoleBinding>,
        Kind::of::<ConfigMap>,
        Kind::of::<StatefulSet>,
        Kind::of::<Service>,
    ],
};

impl Manifest {
    /// The items, without a namespace. Of their metadata only names and labels are kept.
    pub(crate) fn load(&self) -> Result<Vec<Desired>> {
        self.load_from(Path::new(self.path))
    }

    pub(crate) fn load_from(&self, path: &Path) -> Result<Vec<Desired>> {
        let items = match read_file(path, MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => self.parse(self.built_in),
            text => text.map_err(Into::into).and_then(|text| self.parse(&text)),
        };
        items.with_context(|| format!("cannot use {}", path.display()))
    }

    fn parse(&self, text: &str) -> Result<Vec<Desired>> {
        let list: Value = Yaml::KUBECTL.document(text)?;
        let items = list["items"].as_array().filter(|items| !items.is_empty());
        let items = items.context("it is no List with items")?.iter().zip(1..);
        items.map(|(item, n)| self.item(item).with_context(|| format!("item {n}"))).collect()
    }

    fn item(&self, item: &Value) -> Result<Desired> {
        let kinds: Vec<Kind> = self.kinds.iter().map(|kind| kind()).collect();
        let names: Vec<&str> = kinds.iter().map(Kind::name).collect();
        let kind = kinds.iter().find(|kind| item["kind"] == kind.name());
        let kind =
            kind.with_context(|| format!("its kind {} is none of {names:?}", item["kind"]))?;
        let name = item["metadata"]["name"].as_str().filter(|name| is_dns_subdomain(name));
        let name = name.context("metadata.name is missing or is no name")?;
        let labels: Option<BTreeMap<String, String>> =
            Deserialize::deserialize(&item["metadata"]["labels"]).context("metadata.labels")?;
        let mut body = Value::Null;
        overlay(&mut body, item);
        let rest = json!({"apiVersion": null, "kind": null, "metadata": null, "status": null});
        overlay(&mut body, &rest);
        Ok(Desired::new(kind.clone(), name, body).labels(labels.unwrap_or_default()))
    }
}

/// Lays `desired` over `stored`.
pub(crate) fn overlay(stored: &mut Value, desired: &Value) {
    Overlay::new().lay(stored, desired);
}

/// The items of the list at a JSON pointer, if there is one.
pub(crate) fn items_at<'a>(
    body: &'a mut Value,
    pointer: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    body.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// The security context of a container that runs as this user and group, with no privilege.
pub(crate) fn confined(id: u32) -> Value {
    json!({
        "runAsNonRoot": true,
        "runAsUser": id,
        "runAsGroup": id,
        "privileged": false,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    })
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

    pub(crate) fn objects(items: &[Desired]) -> Vec<Value> {
        items.iter().map(|item| json!([item.kind.name(), item.object()])).collect()
    }

    fn load(bytes: impl AsRef<[u8]>) -> Result<Vec<Value>> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        OPERATOR.load_from(file.path()).map(|items| objects(&items))
    }

    #[test]
    fn maps_keep_the_fields_of_others_unless_they_are_exact() {
        for (stored, desired, expected) in [
            (
                json!({"open": {"a": 1, "gone": 1, "theirs": 1}, "exact": {"a": 1, "theirs": 1}}),
                json!({"open": {"a": 2, "gone": null}, "exact": {"a": 2, "none": null}}),
                json!({"open": {"a": 2, "theirs": 1}, "exact": {"a": 2}}),
            ),
            (json!({"open": 1, "exact": {"theirs": 1}}), json!({}), json!({"open": 1})),
        ] {
            let desired = Desired::of::<Service>("a", desired).exact(&["/exact"]);
            let mut object = desired.blank().data(stored);
            for _ in 0..2 {
                desired.lay_over(&mut object);
                assert_eq!(object.data, expected);
            }
        }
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
            (vec![b'a', 0xff], "not UTF-8"),
            (vec![b' '; 2 << 20], "larger than 1 MiB"),
            (b"[".repeat(200), "cannot use"),
        ] {
            let error = format!("{:#}", load(text).unwrap_err());
            assert!(error.contains(fault), "{fault}: {error}");
        }
    }
}
