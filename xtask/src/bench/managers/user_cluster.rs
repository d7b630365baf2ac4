//! user-cluster-manager on an empty cluster whose Nodes lack labels and whose Machines lack addresses.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Resource, ResourceExt};
use kube_manager_testkit::{ControlPlane, User};
use kube_manager_user_cluster_api::machines::{INITIALIZERS, Machine, machine_crd};
use kube_manager_user_cluster_api::seed::Cluster;
use serde_json::{Value, json};

use super::Workload;
use crate::tenant::{self, MANAGER, NAME, Tenant};

const POLL: Duration = Duration::from_millis(250);

pub(super) struct Workers {
    tenant: Tenant,
    size: usize,
}

impl Workload for Workers {
    const BINARY: &str = MANAGER;
    const OBJECTS: &str = "Nodes and Machines";
    const SIZES: [usize; 2] = [500, 5000];

    async fn prepare(deploy: &Path, size: usize) -> Result<Self> {
        let workers = Self { tenant: Tenant::start(deploy).await?, size };
        workers.tenant.user.install_crds([machine_crd()]).await?;
        workers.create::<Node>(None, size, node).await?;
        workers.create::<Machine>(Some("kube-system"), size, tenant::machine).await?;
        Ok(workers)
    }

    fn command(&self, program: &Path, metrics: &str) -> Result<Command> {
        let mut command = self.tenant.command(program, metrics);
        command.args([r#"-node-labels={"tier": "gold"}"#, "-ccm-migration"]);
        command.arg("-owner-email=owner@example.com");
        Ok(command)
    }

    fn accounts(&self) -> Vec<(&ControlPlane, &User)> {
        let Tenant { seed, user, on_seed, on_user, .. } = &self.tenant;
        vec![(seed, on_seed), (user, on_user)]
    }

    async fn converge(&self) -> Result<()> {
        let Tenant { seed, user, .. } = &self.tenant;
        let machines = Api::<Machine>::namespaced(user.client(), "kube-system");
        // One at a time, since lists would take the server's time from the manager.
        let mut waiting: Vec<_> = (0..self.size).map(name).collect();
        while let Some(last) = waiting.last() {
            while machines
                .get(last)
                .await?
                .annotations()
                .get(INITIALIZERS)
                .is_some_and(|it| it == "ipam")
            {
                tokio::time::sleep(POLL).await;
            }
            let all = machines.list(&Default::default()).await?;
            let cidr = |it: &Machine| it.provider_config()["network"]["cidr"].clone();
            let (without, with): (Vec<_>, Vec<_>) = all.iter().partition(|it| cidr(it).is_null());
            let distinct: HashSet<_> = with.iter().map(|it| cidr(it).to_string()).collect();
            ensure!(distinct.len() == with.len(), "an address was given twice");
            waiting = without.iter().map(|it| it.name_any()).collect();
        }
        let unlabelled = ListParams::default().labels("!tier").limit(1);
        while !Api::<Node>::all(user.client()).list_metadata(&unlabelled).await?.items.is_empty() {
            tokio::time::sleep(POLL).await;
        }
        let cores = (self.size * 2).to_string();
        let cores =
            cores.strip_suffix("000").map_or(cores.clone(), |thousands| format!("{thousands}k"));
        let is_summed_up = |it: &Cluster| {
            let status = json!(it.status);
            status["resourceUsage"]["cpu"] == cores
                && status["versions"]["oldestNodeVersion"] == "1.27.2"
        };
        seed.wait_for("", NAME, is_summed_up).await.map(drop)
    }

    async fn add_bystanders(&self) -> Result<Option<&'static str>> {
        let data = json!({"payload": "x".repeat(32 << 10)});
        let secret = |name: &str| json!({"metadata": {"name": name}, "stringData": data});
        let map = |name: &str| json!({"metadata": {"name": name}, "data": data});
        for namespace in ["default", "kube-system"] {
            self.create::<Secret>(Some(namespace), 500, secret).await?;
            self.create::<ConfigMap>(Some(namespace), 500, map).await?;
        }
        Ok(Some("2,000 Secrets and ConfigMaps of 32 KiB"))
    }
}

impl Workers {
    async fn create<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        count: usize,
        body: impl Fn(&str) -> Value,
    ) -> Result<()> {
        let (client, kind) = (self.tenant.user.client(), ApiResource::erase::<K>(&()));
        let api: Api<DynamicObject> = match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &kind),
            None => Api::all_with(client, &kind),
        };
        let create = async |number| {
            api.create(&Default::default(), &serde_json::from_value(body(&name(number)))?).await?;
            anyhow::Ok(())
        };
        stream::iter(0..count).map(&create).buffer_unordered(8).try_collect().await
    }
}

fn name(number: usize) -> String {
    format!("worker-{number:05}")
}

/// With a list of images, which is most of what a kubelet reports.
fn node(name: &str) -> Value {
    let images = (0..25_u64).map(|number| {
        let (image, digest) =
            (format!("registry.example.com/team/service-{number}"), fastrand::u128(..));
        let names = [
            format!("{image}@sha256:{digest:032x}{digest:032x}"),
            format!("{image}:v1.{number}.0"),
        ];
        json!({"names": names, "sizeBytes": 1_000_000 * number})
    });
    let conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(|type_| {
        json!({
            "type": type_,
            "status": if type_ == "Ready" { "True" } else { "False" },
            "reason": format!("Kubelet{type_}"),
            "message": format!("the kubelet has reported on {type_}"),
            "lastHeartbeatTime": "2026-01-01T00:00:00Z",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    });
    let capacity = json!({"cpu": "2", "memory": "4Gi", "ephemeral-storage": "20Gi", "pods": "110"});
    json!({
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
        "spec": {"providerID": format!("vsphere://{name}")},
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": conditions,
            "images": images.collect::<Vec<_>>(),
            "nodeInfo": {"osImage": "Ubuntu 22.04.2 LTS", "kubeletVersion": "v1.27.2"},
        },
    })
}
