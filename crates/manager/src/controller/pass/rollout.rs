//! Rolling a workload's Pods when their configuration changes.

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment, StatefulSet},
    core::v1::PodTemplateSpec,
};
use kube_manager_cluster::Object;
use serde_json::{Value, json};

use crate::label::digest;

const INPUTS: &str = "kube-manager/inputs";

/// Workloads whose Pods can be rolled by what they mount.
///
/// ```
/// # use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
/// # use kube_manager::RolledBy;
/// let mut config = ConfigMap::default();
/// let before = Deployment::default().rolled_by(&config);
/// config.data = Some([("level".into(), "debug".into())].into());
/// assert_ne!(Deployment::default().rolled_by(&config), before);
/// ```
pub trait RolledBy: Sized {
    /// The template of its Pods.
    fn pod_template(&mut self) -> &mut PodTemplateSpec;

    /// Annotates the Pods with a digest of `input` without its metadata and status, so that a
    /// change to it rolls them. Call it once for each input.
    ///
    /// A Secret's uid is part of its digest, so that those who can read Pods cannot try out passwords.
    #[must_use]
    fn rolled_by(mut self, input: &impl Object) -> Self {
        let mut content = serde_json::to_value(input).unwrap_or_default();
        let salt = input.meta().uid.as_ref().filter(|_| content["kind"] == "Secret");
        if let Value::Object(fields) = &mut content {
            fields.retain(|name, _| !["metadata", "status"].contains(&&**name));
        }
        content.sort_all_objects();
        let metadata = self.pod_template().metadata.get_or_insert_default();
        let inputs = metadata.annotations.get_or_insert_default().entry(INPUTS.into()).or_default();
        *inputs = digest(json!([inputs, salt, content]).to_string().as_bytes());
        self
    }
}

macro_rules! workloads {
    ($($kind:ty),*) => {$(
        impl RolledBy for $kind {
            fn pod_template(&mut self) -> &mut PodTemplateSpec {
                &mut self.spec.get_or_insert_default().template
            }
        }
    )*};
}

workloads!(DaemonSet, Deployment, StatefulSet);
