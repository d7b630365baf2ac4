//! flux-manager with a backlog of ResourceSets, each with two inputs and five templates.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Namespace;
use kube_manager_flux_api::ResourceSet;
use kube_manager_testkit::{ControlPlane, Objects, User, eventually_within};
use serde_json::{Value, json};

use super::{PATIENCE, Workload};
use crate::demo::flux::{home::Home, is_ready, size};

const AT_ONCE: usize = 8;
const SETS_A_NAMESPACE: usize = 10;
const OBJECTS_A_SET: usize = 10;

pub(super) struct Sets {
    home: Home,
    size: usize,
}

impl Workload for Sets {
    const BINARY: &str = "flux-manager";
    const OBJECTS: &str = "ResourceSets";
    const SIZES: [usize; 2] = [100, 1000];

    async fn prepare(deploy: &Path, size: usize) -> Result<Self> {
        let home = Home::start(ControlPlane::start().await?, deploy).await?;
        for team in 0..size.div_ceil(SETS_A_NAMESPACE) {
            home.plane.create::<Namespace>(&format!("team-{team}"), json!({})).await?;
        }
        let created = stream::iter(0..size)
            .map(async |n| home.plane.create::<ResourceSet>(&key(n), set()).await.map(drop));
        created.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        Ok(Self { home, size })
    }

    fn command(&self, program: &Path, metrics: &str) -> Result<Command> {
        let mut command = self.home.command(program, metrics);
        command.env("TRUSTED_NAMESPACES", "*");
        Ok(command)
    }

    fn accounts(&self) -> Vec<(&ControlPlane, &User)> {
        vec![(&self.home.plane, &self.home.account)]
    }

    async fn converge(&self) -> Result<()> {
        for key in (0..self.size).map(key) {
            let done = eventually_within(PATIENCE, &key, async || {
                let set = self.home.plane.read::<ResourceSet>(&key).await?;
                ensure!(is_ready(&set) && size(&set) == OBJECTS_A_SET, "it is {}", set["status"]);
                Ok(())
            });
            done.await?;
        }
        Ok(())
    }
}

fn key(n: usize) -> String {
    format!("team-{}/app-{n:04}", n / SETS_A_NAMESPACE)
}

fn set() -> Value {
    let name = "<< inputs.provider.name >>-<< inputs.stage >>";
    let object = |api_version: &str, kind: &str, mut body: Value| {
        (body["apiVersion"], body["kind"]) = (api_version.into(), kind.into());
        body["metadata"] = json!({"name": name, "namespace": "<< inputs.provider.namespace >>"});
        body
    };
    let container = json!({"name": "web", "image": "registry.example.com/web:<< inputs.tag >>", "ports": [{"containerPort": 80}]});
    let pods = json!({"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}});
    let deployment = json!({"replicas": "<< inputs.replicas >>", "selector": {"matchLabels": {"app": name}}, "template": pods});
    let service = json!({"selector": {"app": name}, "ports": [{"port": 80}]});
    json!({"spec": {
        "inputs": [{"stage": "test", "tag": "1.1", "replicas": 1}, {"stage": "live", "tag": "1.0", "replicas": 3}],
        "resources": [
            object("v1", "ServiceAccount", json!({})),
            object("v1", "ConfigMap", json!({"data": {"stage": "<< inputs.stage | upper | quote >>"}})),
            object("v1", "Secret", json!({"stringData": {"token": "<< inputs.stage | sha256sum | quote >>"}})),
            object("v1", "Service", json!({"spec": service})),
            object("apps/v1", "Deployment", json!({"spec": deployment})),
        ],
    }})
}
