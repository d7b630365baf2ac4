use std::{collections::BTreeMap, fmt, ops::Deref};

use anyhow::{Result, bail};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::ResourceRequirements;
use kube::{Resource, core::DynamicObject};
use kube_manager::{Desired, internal::keep_crd_fields};
use serde_json::{Value, json};

use super::{
    Input,
    build::{Certificate, Labels, adopt_workload},
    overlay::{self, merge},
};

/// A [`Desired`], with how it is written and what in it depends on the cluster.
#[derive(Clone)]
#[must_use]
pub(crate) struct Object {
    desired: Desired,
    pub(crate) policy: Policy,
    /// The certificate that this Secret must hold, to be added as data.
    pub(crate) certificate: Option<Certificate>,
    /// The key of the Cluster's `status.extendedHealth` that follows this workload.
    pub(crate) health_field: Option<&'static str>,
    /// By container.
    pub(super) resource_overrides: BTreeMap<String, ResourceRequirements>,
    missing_input: Option<String>,
}

/// When an [`Object`] is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    /// It is created, or adopted and corrected.
    Keep,
    /// It is created if absent, and never changed.
    Create,
    /// It is corrected if present, and never created.
    Amend,
}

/// The order in which objects are written. Each stage relies on the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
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
    pub(crate) fn stage(&self) -> Stage {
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

    /// Gives `live` our fields, and says whether that changed it. The server's defaults are
    /// no difference, and a CRD loses nothing. Fails if an input of this object is missing.
    pub(crate) fn enforce(&self, live: &mut DynamicObject) -> Result<bool> {
        if let Some(problem) = &self.missing_input {
            bail!("cannot build {self}: {problem}");
        }
        let mut desired = self.desired.clone();
        match self.stage() {
            Stage::Workloads => adopt_workload(&mut desired.fields, live, &self.resource_overrides),
            Stage::Registrations => keep_ca_bundles(&mut desired.fields, &live.data),
            Stage::Definitions => {
                let before = live.clone();
                desired.lay_over(live);
                keep_crd_fields(&mut live.data["spec"], &before.data["spec"]);
                return Ok(*live != before);
            }
            _ => {}
        }
        Ok(desired.lay_over(live))
    }

    /// Whether `live` has all our fields already.
    pub(crate) fn holds_in(&self, live: &DynamicObject) -> bool {
        self.enforce(&mut live.clone()).is_ok_and(|changed| !changed)
    }

    /// Whether `live` must be deleted first: a binding's role and a Secret's type cannot change.
    pub(crate) fn replaces(&self, live: &DynamicObject) -> bool {
        let differs = |field| self.fields.get(field).is_some_and(|ours| *ours != live.data[field]);
        differs("roleRef") || differs("type")
    }

    pub(crate) fn new<K>(namespace: &str, name: &str) -> Self
    where
        K: Resource<DynamicType = (), Scope: 'static>,
    {
        Self {
            desired: Desired::of::<K>((namespace, name), json!({})).overlay(overlay::USUAL),
            policy: Policy::Keep,
            certificate: None,
            health_field: None,
            resource_overrides: BTreeMap::new(),
            missing_input: None,
        }
    }

    pub(crate) fn with(mut self, fields: Value) -> Self {
        merge(&mut self.desired.fields, fields);
        self
    }

    /// Adds what depends on an input. Without that input the object cannot be written.
    pub(crate) fn given<T>(mut self, input: Input<T>, add: impl FnOnce(Self, T) -> Self) -> Self {
        match input {
            Ok(value) => add(self, value),
            Err(problem) => {
                self.missing_input.get_or_insert(problem);
                self
            }
        }
    }

    pub(crate) fn map(self, change: impl FnOnce(Desired) -> Desired) -> Self {
        Self { desired: change(self.desired), ..self }
    }

    pub(crate) fn labels(self, labels: Labels<'_>) -> Self {
        self.map(|it| it.labels(labels.iter().copied()))
    }

    pub(crate) fn label(self, key: &str, value: &str) -> Self {
        self.labels(&[(key, value)])
    }

    pub(crate) fn app(self, name: &str) -> Self {
        self.label("app", name)
    }

    /// Adds an entry to a Secret.
    pub(crate) fn with_data(self, key: &str, value: impl AsRef<[u8]>) -> Self {
        self.with(json!({"data": {key: STANDARD.encode(value)}}))
    }

    /// Adds an entry to a ConfigMap.
    pub(crate) fn with_text(self, key: &str, text: Input<String>) -> Self {
        self.given(text, |map, text| map.with(json!({"data": {key: text}})))
    }

    /// Entries of others are removed.
    pub(crate) fn and_no_other_data(self) -> Self {
        self.map(|it| it.overlay(overlay::USUAL.exact(&["data"]))).with(json!({"data": {}}))
    }

    pub(crate) fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
    }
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

impl Deref for Object {
    type Target = Desired;

    fn deref(&self) -> &Desired {
        &self.desired
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.desired.fmt(f)
    }
}
