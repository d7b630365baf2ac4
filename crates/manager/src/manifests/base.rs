//! Kustomize bases, written to a directory or printed as one stream.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use kube_manager_cluster::Overlay;
use serde::Serialize;
use serde_json::{Value, json};

use super::APPLY_LIMIT;
use super::object;

const HEADER: &str = "# Written by the command `manifests`; do not edit.\n";

/// The objects for one cluster.
#[derive(Clone, Debug)]
#[must_use]
pub struct Base {
    /// Its folder in the output, which is empty for the main base.
    pub(super) path: String,
    included: Vec<Base>,
    files: Vec<(String, Vec<Value>)>,
    /// The one that its kustomization sets, and its files leave out.
    namespace: Option<String>,
    /// What takes users' objects with it when it is deleted: a Namespace, then the CRDs.
    data: Vec<Value>,
}

impl Base {
    pub fn at(path: &str) -> Self {
        let (included, files, namespace, data) = Default::default();
        Self { path: path.into(), included, files, namespace, data }
    }

    pub fn file(mut self, name: &str, objects: impl Into<Vec<Value>>) -> Self {
        self.files.push((name.into(), objects.into()));
        self
    }

    /// Starts with the objects of a base that others include too.
    pub fn including(mut self, base: &Self) -> Self {
        self.included.push(base.clone());
        self
    }

    /// Leaves the namespace to the kustomization, so that `kubectl apply --namespace` takes its files.
    pub fn for_any_namespace(self, such_as: &str) -> Self {
        Self { namespace: Some(such_as.into()), ..self }
    }

    /// Gives it a base `data`, with a Namespace and CRDs.
    pub fn data(self, namespace: &str, crds: &[impl Serialize]) -> Self {
        let namespace = object("v1", "Namespace", "", namespace, json!({}));
        let mut data =
            Vec::from_iter([namespace].into_iter().chain(crds.iter().map(|it| json!(it))));
        for object in &mut data {
            object["metadata"]["labels"]["app.kubernetes.io/component"] = "data".into();
        }
        Self { data, ..self }
    }

    pub(super) fn crds(&self) -> &[Value] {
        self.data.get(1..).unwrap_or_default()
    }

    fn objects(&self) -> Vec<Value> {
        let own = self.files.iter().flat_map(|it| it.1.iter().cloned());
        self.data
            .iter()
            .cloned()
            .chain(self.included.iter().flat_map(Self::objects))
            .chain(own)
            .collect()
    }

    /// Writes it and its data. With `shared_crds`, which names all in the base `crds` of `output`,
    /// the data has its CRDs from there.
    pub(crate) fn write(&self, output: &Path, shared_crds: Option<&[&Value]>) -> Result<()> {
        let directory = output.join(&self.path);
        let up = if self.path.is_empty() { "" } else { "../" };
        if let Some((namespace, crds)) = self.data.split_first() {
            let data = directory.join("data");
            let mut index = json!({"namespace": self.namespace});
            let mut resources =
                vec![write(&data, "namespace.yaml", std::slice::from_ref(namespace))?];
            match shared_crds {
                _ if crds.is_empty() => {}
                None => {
                    warn_of_size(crds);
                    resources.push(write(&data, "crds.yaml", crds)?);
                }
                Some(all) => {
                    resources.push(format!("../{up}crds"));
                    let others =
                        all.iter().filter(|it| !crds.contains(it)).map(|it| leaving_out(it));
                    index["patches"] =
                        json!(Some(Vec::from_iter(others)).filter(|it| !it.is_empty()));
                }
            }
            kustomization(&data, index, &resources)?;
        }
        let mut resources = Vec::new();
        for base in &self.included {
            base.write(output, None)?;
            resources.push(format!("{up}{}", base.path));
        }
        for (name, mut objects) in self.files.clone() {
            if self.namespace.is_some() {
                objects.iter_mut().for_each(leave_out_namespace);
            }
            resources.push(write(&directory, &name, &objects)?);
        }
        kustomization(&directory, json!({"namespace": self.namespace}), &resources)
    }
}

/// Prints a base with its data.
pub(crate) fn print(base: &Base) -> Result<()> {
    warn_of_size(base.crds());
    Ok(std::io::stdout().write_all(yaml(&base.objects())?.as_bytes())?)
}

fn warn_of_size(crds: &[Value]) {
    for crd in crds.iter().filter(|it| it.to_string().len() > APPLY_LIMIT) {
        let name = &crd["metadata"]["name"];
        eprintln!("warning: {name} is so large that it needs kubectl apply --server-side");
    }
}

fn leaving_out(crd: &Value) -> Value {
    let (kind, name) = (&crd["kind"], &crd["metadata"]["name"]);
    let patch = "{$patch: delete, kind: CustomResourceDefinition, metadata: {name: any}}";
    json!({"target": {"kind": kind, "name": name}, "patch": patch})
}

fn leave_out_namespace(object: &mut Value) {
    object["metadata"]["namespace"].take();
    for subject in object.get_mut("subjects").and_then(Value::as_array_mut).into_iter().flatten() {
        subject["namespace"].take();
    }
}

fn kustomization(directory: &Path, mut index: Value, resources: &[String]) -> Result<()> {
    let fields = json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": resources});
    json_patch::merge(&mut index, &fields);
    write(directory, "kustomization.yaml", &[index]).map(drop)
}

/// Gives the name back.
fn write(directory: &Path, name: &str, objects: &[Value]) -> Result<String> {
    let path = directory.join(name);
    let is_ours = fs::read(&path).map_or(true, |it| it.starts_with(HEADER.trim_end().as_bytes()));
    ensure!(is_ours, "{} was not written by this command; move it away", path.display());
    let text = yaml(objects)?;
    let written = fs::create_dir_all(directory).and_then(|()| fs::write(&path, text));
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(name.into())
}

fn yaml(objects: &[Value]) -> Result<String> {
    let documents = objects.iter().map(|object| {
        let mut without_nulls = Value::Null;
        Overlay::new().lay(&mut without_nulls, object);
        // Whichever features of serde_json the build has.
        without_nulls.sort_all_objects();
        serde_saphyr::to_string(&without_nulls)
    });
    Ok(format!("{HEADER}{}", documents.collect::<Result<Vec<_>, _>>()?.join("---\n")))
}
