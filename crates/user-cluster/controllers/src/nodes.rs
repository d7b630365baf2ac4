//! The little of a Node that the controllers read.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1, apimachinery::pkg::api::resource::Quantity};
use kube::core::ObjectMeta;
use serde::{Deserialize, Serialize};

/// Most of a Node is its list of images, which this leaves undecoded.
#[derive(kube::Resource, Clone, Debug, Serialize, Deserialize)]
#[resource(inherit = v1::Node)]
pub(crate) struct Node {
    pub(crate) metadata: ObjectMeta,
    #[serde(default)]
    pub(crate) status: Status,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pub(crate) capacity: BTreeMap<String, Quantity>,
    pub(crate) node_info: Info,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Info {
    pub(crate) kubelet_version: String,
    pub(crate) os_image: String,
}
