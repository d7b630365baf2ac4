//! The names that a block may use without declaring them.

#![allow(unused, reason = "each block takes a few")]

pub(crate) use std::{path::PathBuf, process::Command, time::Duration};

pub(crate) use anyhow::Result;
pub(crate) use k8s_openapi::{
    api::{apps::v1::*, core::v1::*, rbac::v1::ClusterRole},
    apimachinery::pkg::apis::meta::v1::Condition,
};
pub(crate) use kube::{CustomResource, CustomResourceExt, ResourceExt, core::Expression};
pub(crate) use kube_manager::{Event, flags::*, *};
pub(crate) use kube_manager_apply::{Applier, Inventory, Manifest};
pub(crate) use kube_manager_mcs_controllers::multi_cluster_service;
pub(crate) use kube_manager_postgreslet_controllers::{Settings, postgres};
pub(crate) use kube_manager_testkit::*;
pub(crate) use kube_manager_user_cluster_controllers::{
    flatcar, node_version, pause, resources, role_cloner,
};
pub(crate) use schemars::JsonSchema;
pub(crate) use serde::{Deserialize, Serialize};
pub(crate) use serde_json::{Value, json};

pub(crate) use self::v1::{Widget, Widget as Site};

pub(crate) mod v1 {
    use super::{CustomResource, Deserialize, JsonSchema, Serialize, Status};

    #[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
    #[kube(group = "example.com", version = "v1", kind = "Widget", status = "Status")]
    pub(crate) struct Spec {
        pub(crate) message: String,
        pub(crate) paused: bool,
        pub(crate) zone: String,
    }
}

pub(crate) mod v2 {
    use super::{CustomResource, Deserialize, JsonSchema, Serialize};

    #[derive(Clone, CustomResource, Debug, Deserialize, JsonSchema, Serialize)]
    #[kube(group = "example.com", version = "v2", kind = "Widget")]
    pub(crate) struct Spec {}
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
pub(crate) struct Status {
    pub(crate) conditions: Vec<Condition>,
}

pub(crate) const FINALIZER: &str = "example.com/widget";

pub(crate) async fn reconcile<K>(_: K, _: Context) -> Result<Action> {
    Ok(Action::await_change())
}

pub(crate) async fn keep_roles(_: &Cluster) -> Result<Action> {
    Ok(Action::await_change())
}

pub(crate) async fn default(widget: Widget, _: Admission) -> Result<Widget> {
    Ok(widget)
}

pub(crate) fn upgrade(old: v1::Widget) -> Result<v2::Widget> {
    Ok(v2::Widget { metadata: old.metadata, spec: v2::Spec {} })
}

pub(crate) fn downgrade(_: v2::Widget) -> Result<v1::Widget> {
    anyhow::bail!("nothing calls it")
}

pub(crate) fn certified_key(_: &[u8], _: &[u8]) -> Result<()> {
    Ok(())
}

pub(crate) mod my_operator {
    use super::{Cluster, Manager};

    pub(crate) fn manager(_: &Cluster) -> Manager {
        Manager::new("widgets")
    }
}
