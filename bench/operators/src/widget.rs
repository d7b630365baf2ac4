use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec};
use k8s_openapi::api::core::v1::{
    ConfigMap, Container, ContainerPort, EnvVar, PodSpec, PodTemplateSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, OwnerReference};
use kube::{CustomResource, Resource, ResourceExt};
use serde::{Deserialize, Serialize};

/// What a Widget's child is made from. The schema is `bench/widget-crd.yaml`.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize)]
#[kube(group = "bench.example.com", version = "v1", kind = "Widget", namespaced)]
#[kube(status = "WidgetStatus", schema = "disabled", doc = "Asks for one child")]
pub struct WidgetSpec {
    /// The Widget's number, counted from zero.
    pub index: usize,
    /// A container image.
    pub image: String,
    /// Some text.
    pub message: String,
    /// A number of replicas.
    pub replicas: i32,
}

/// What the operator reports on a Widget.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct WidgetStatus {
    /// The child's name.
    pub child: String,
    /// The generation that the child was made from.
    pub observed_generation: i64,
}

impl Widget {
    /// The status once the child is in place.
    pub fn settled_status(&self) -> WidgetStatus {
        WidgetStatus {
            child: self.name_any(),
            observed_generation: self.metadata.generation.unwrap_or_default(),
        }
    }

    /// The child as a ConfigMap, with its owner reference.
    pub fn config_map(&self) -> ConfigMap {
        let data = BTreeMap::from([
            ("image".to_owned(), self.spec.image.clone()),
            ("message".to_owned(), self.spec.message.clone()),
            ("replicas".to_owned(), self.spec.replicas.to_string()),
        ]);
        ConfigMap { metadata: self.child_metadata(), data: Some(data), ..ConfigMap::default() }
    }

    /// The child as a Deployment, with its owner reference.
    pub fn deployment(&self) -> Deployment {
        let labels = Some(BTreeMap::from([("app".to_owned(), self.name_any())]));
        let container = Container {
            name: "app".to_owned(),
            image: Some(self.spec.image.clone()),
            env: Some(vec![EnvVar {
                name: "MESSAGE".to_owned(),
                value: Some(self.spec.message.clone()),
                ..EnvVar::default()
            }]),
            ports: Some(vec![ContainerPort {
                name: Some("http".to_owned()),
                container_port: 8080,
                ..ContainerPort::default()
            }]),
            ..Container::default()
        };
        let spec = DeploymentSpec {
            replicas: Some(self.spec.replicas),
            selector: LabelSelector { match_labels: labels.clone(), ..LabelSelector::default() },
            template: PodTemplateSpec {
                metadata: Some(ObjectMeta { labels, ..ObjectMeta::default() }),
                spec: Some(PodSpec { containers: vec![container], ..PodSpec::default() }),
            },
            ..DeploymentSpec::default()
        };
        Deployment { metadata: self.child_metadata(), spec: Some(spec), status: None }
    }

    fn child_metadata(&self) -> ObjectMeta {
        let owner = self.controller_owner_ref(&());
        ObjectMeta {
            name: self.metadata.name.clone(),
            namespace: self.metadata.namespace.clone(),
            owner_references: owner
                .map(|owner| vec![OwnerReference { block_owner_deletion: Some(true), ..owner }]),
            ..ObjectMeta::default()
        }
    }
}
