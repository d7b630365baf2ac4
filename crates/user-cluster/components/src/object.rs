use std::{collections::BTreeMap, fmt};

use anyhow::{Result, bail};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::ResourceRequirements;
use kube::{
    Resource,
    core::{DynamicObject, ObjectMeta, TypeMeta},
};
use kube_manager_cluster::{Key, Kind};
use serde_json::{Value, json};

use crate::{
    Certificate, Input,
    build::{Labels, adopt_workload},
    overlay::{self, merge},
};

/// The fields that one object must have. Its other fields belong to others.
#[derive(Clone)]
#[must_use]
pub struct Object {
    kind: Kind,
    key: Key,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    /// Everything beside the metadata. A null stands for a field that must be absent.
    fields: Value,
    only_this_data: bool,
    policy: Policy,
    problem: Option<String>,
    pub(crate) certificate: Option<Certificate>,
    pub(crate) health_field: Option<&'static str>,
    /// By container.
    pub(crate) resource_overrides: BTreeMap<String, ResourceRequirements>,
}

/// When an [`Object`] is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// It is created, or adopted and corrected.
    Keep,
    /// It is created if absent, and never changed.
    Create,
    /// It is corrected if present, and never created.
    Amend,
}

/// The order in which objects are written. Each stage relies on the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Stage {
    /// Namespaces.
    Namespaces,
    /// CRDs.
    Definitions,
    /// Whatever has no other stage.
    Configuration,
    /// Deployments and DaemonSets.
    Workloads,
    /// What makes the API server call out: webhook configurations and APIServices.
    Registrations,
}

impl Object {
    /// Its kind.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Its namespace and name.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// When it is written.
    pub fn policy(&self) -> Policy {
        self.policy
    }

    /// Its place in the order of writing.
    pub fn stage(&self) -> Stage {
        match self.kind.name() {
            "Namespace" => Stage::Namespaces,
            "CustomResourceDefinition" => Stage::Definitions,
            "Deployment" | "DaemonSet" => Stage::Workloads,
            "APIService" | "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
                Stage::Registrations
            }
            _ => Stage::Configuration,
        }
    }

    /// The certificate that this Secret must hold, to be added [as data](Self::with_data).
    pub fn certificate(&self) -> Option<&Certificate> {
        self.certificate.as_ref()
    }

    /// The key of the Cluster's `status.extendedHealth` that follows this workload.
    pub fn health_field(&self) -> Option<&'static str> {
        self.health_field
    }

    /// Adds an entry to a Secret.
    pub fn with_data(self, key: &str, value: impl AsRef<[u8]>) -> Self {
        self.with(json!({"data": {key: STANDARD.encode(value)}}))
    }

    /// An object that has its kind and name, and nothing else.
    pub fn blank(&self) -> DynamicObject {
        DynamicObject {
            types: Some(TypeMeta {
                api_version: self.kind.api_version(),
                kind: self.kind.name().into(),
            }),
            metadata: ObjectMeta {
                name: Some(self.key.name().into()),
                namespace: self.key.namespace().map(Into::into),
                ..ObjectMeta::default()
            },
            data: json!({}),
        }
    }

    /// Gives `live` our fields, and says whether that changed it. The server's defaults are
    /// no difference. Fails if an input of this object is missing.
    pub fn enforce(&self, live: &mut DynamicObject) -> Result<bool> {
        if let Some(problem) = &self.problem {
            bail!("cannot build {self}: {problem}");
        }
        let mut wanted = self.fields.clone();
        match self.stage() {
            Stage::Workloads => adopt_workload(&mut wanted, live, &self.resource_overrides),
            Stage::Registrations => keep_ca_bundles(&mut wanted, &live.data),
            _ => {}
        }
        let overlay = if self.only_this_data { overlay::ONLY_OUR_DATA } else { overlay::USUAL };
        let fields = overlay.lay(&mut live.data, &wanted);
        let labels = extend(&mut live.metadata.labels, &self.labels);
        let annotations = extend(&mut live.metadata.annotations, &self.annotations);
        Ok(fields || labels || annotations)
    }

    /// Whether `live` has all our fields already.
    pub fn holds_in(&self, live: &DynamicObject) -> bool {
        self.enforce(&mut live.clone()).is_ok_and(|changed| !changed)
    }

    /// Whether `live` must be deleted first: a binding's role and a Secret's type cannot change.
    pub fn replaces(&self, live: &DynamicObject) -> bool {
        let differs = |field| self.fields.get(field).is_some_and(|ours| *ours != live.data[field]);
        differs("roleRef") || differs("type")
    }

    pub(crate) fn new<K>(namespace: &str, name: &str) -> Self
    where
        K: Resource<DynamicType = (), Scope: 'static>,
    {
        Self {
            kind: Kind::of::<K>(),
            key: Key::new(namespace, name),
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            fields: json!({}),
            only_this_data: false,
            policy: Policy::Keep,
            problem: None,
            certificate: None,
            health_field: None,
            resource_overrides: BTreeMap::new(),
        }
    }

    pub(crate) fn with(mut self, fields: Value) -> Self {
        merge(&mut self.fields, fields);
        self
    }

    /// Adds what depends on an input. Without that input the object cannot be written.
    pub(crate) fn given<T>(mut self, input: Input<T>, add: impl FnOnce(Self, T) -> Self) -> Self {
        match input {
            Ok(value) => add(self, value),
            Err(problem) => {
                self.problem.get_or_insert(problem);
                self
            }
        }
    }

    pub(crate) fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    pub(crate) fn labels(self, labels: Labels<'_>) -> Self {
        labels.iter().fold(self, |object, (key, value)| object.label(key, value))
    }

    pub(crate) fn app(self, name: &str) -> Self {
        self.label("app", name)
    }

    pub(crate) fn annotation(mut self, key: &str, value: &str) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// Adds an entry to a ConfigMap.
    pub(crate) fn with_text(self, key: &str, text: Input<String>) -> Self {
        self.given(text, |map, text| map.with(json!({"data": {key: text}})))
    }

    /// Entries of others are removed.
    pub(crate) fn and_no_other_data(self) -> Self {
        Self { only_this_data: true, ..self }.with(json!({"data": {}}))
    }

    pub(crate) fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }
}

fn extend(live: &mut Option<BTreeMap<String, String>>, ours: &BTreeMap<String, String>) -> bool {
    let mut changed = false;
    for (key, value) in ours {
        let old = live.get_or_insert_default().insert(key.clone(), value.clone());
        changed |= old.as_ref() != Some(value);
    }
    changed
}

/// A webhook for which we name no authority keeps the one that its server has put there.
fn keep_ca_bundles(wanted: &mut Value, live: &Value) {
    let Some(Value::Array(ours)) = wanted.get_mut("webhooks") else { return };
    for webhook in ours.iter_mut().filter(|it| it["clientConfig"].get("caBundle").is_none()) {
        let mut theirs = live["webhooks"].as_array().into_iter().flatten();
        let namesake = theirs.find(|it| it["name"] == webhook["name"]);
        if let Some(bundle) = namesake.and_then(|it| it["clientConfig"].get("caBundle")) {
            webhook["clientConfig"]["caBundle"] = bundle.clone();
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.key)
    }
}

// Its fields may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
