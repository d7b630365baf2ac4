//! The groups on Widgets and their children: converge and apply.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::measure::{
    APPLY_RESTART_CPU, APPLY_RESTART_DRY_RUNS, APPLY_RESTART_WRITES, CONVERGE_CPU, CONVERGE_TIME,
    CONVERGE_WRITES, RESTART_CPU,
};
use super::server::in_parallel;
use super::{Bench, Contender, Server, pods};

const WIDGETS: usize = 3_000;
const DEPLOYMENTS: usize = 1_000;

pub(super) async fn converge(bench: &mut Bench, server: &Server) -> Result<()> {
    for (run, contender) in bench.turns() {
        let namespace = format!("converge-{run}-{contender}");
        let batch =
            Batch::create(server, namespace, bench.scaled(WIDGETS), Child::ConfigMap).await?;
        let first = batch.pass(bench, server, contender).await?;
        bench.record(CONVERGE_CPU, contender, first.cpu);
        bench.record(CONVERGE_TIME, contender, first.time);
        bench.record(CONVERGE_WRITES, contender, first.writes);

        let restart = batch.pass(bench, server, contender).await?;
        ensure!(restart.writes == 0.0, "{contender} sent {} writes on restart", restart.writes);
        bench.record(RESTART_CPU, contender, restart.cpu);
    }
    Ok(())
}

pub(super) async fn apply(bench: &mut Bench, server: &Server) -> Result<()> {
    let mut settled = Vec::new();
    for contender in bench.order(0) {
        let (namespace, count) = (format!("apply-{contender}"), bench.scaled(DEPLOYMENTS));
        let batch = Batch::create(server, namespace, count, Child::Deployment).await?;
        let versions = batch.pass(bench, server, contender).await?.versions;
        settled.push((contender, batch, versions));
    }
    for _ in 0..bench.runs {
        for &(contender, ref batch, ref versions) in &settled {
            let restart = batch.pass(bench, server, contender).await?;
            ensure!(restart.versions == *versions, "{contender} changed an object on restart");
            bench.record(APPLY_RESTART_CPU, contender, restart.cpu);
            bench.record(APPLY_RESTART_WRITES, contender, restart.writes);
            bench.record(APPLY_RESTART_DRY_RUNS, contender, restart.dry_runs);
        }
        settled.rotate_left(1);
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub(super) enum Child {
    ConfigMap,
    Deployment,
}

/// A namespace of Widgets.
pub(super) struct Batch {
    namespace: String,
    count: usize,
    child: Child,
}

/// One life of an operator: from its start until every Widget is settled.
struct Pass {
    cpu: f64,
    time: f64,
    writes: f64,
    dry_runs: f64,
    /// The resource versions of the Widgets and their children.
    versions: Vec<String>,
}

impl Batch {
    pub(super) async fn create(
        server: &Server,
        namespace: String,
        count: usize,
        child: Child,
    ) -> Result<Self> {
        server.create_namespace(&namespace).await?;
        let batch = Self { namespace, count, child };
        let path = batch.path("apis/bench.example.com/v1", "widgets");
        let mut rng = fastrand::Rng::with_seed(count as u64);
        let writes = (0..count).map(|index| {
            let widget = json!({
                "apiVersion": "bench.example.com/v1",
                "kind": "Widget",
                "metadata": {"name": format!("widget-{index}-{}", pods::hex(&mut rng, 6))},
                "spec": {
                    "index": index,
                    "image": format!("registry.example.com/widget:{}", pods::hex(&mut rng, 12)),
                    "message": pods::hex(&mut rng, 96),
                    "replicas": rng.u8(1..10),
                },
            });
            server.create(&path, widget.to_string())
        });
        in_parallel(writes).await?;
        Ok(batch)
    }

    async fn pass(&self, bench: &Bench, server: &Server, contender: Contender) -> Result<Pass> {
        let count = self.count.to_string();
        let child = match self.child {
            Child::ConfigMap => "configmap",
            Child::Deployment => "deployment",
        };
        let env = [
            ("BENCH_NAMESPACE", self.namespace.as_str()),
            ("BENCH_WIDGETS", &count),
            ("BENCH_CHILD", child),
        ];
        let before = server.requests().await?;
        let mut operator = bench.start(contender, server, &env)?;
        let time = (operator.expect("widgets").await?.at - operator.started).as_secs_f64();
        let cpu = operator.cpu_when_quiet().await?;
        operator.stop().await?;
        let after = server.requests().await?;
        let versions =
            self.verify(server).await.context(format!("{contender} left work undone"))?;
        let (writes, dry_runs) = (after.writes - before.writes, after.dry_runs - before.dry_runs);
        Ok(Pass { cpu, time, writes, dry_runs, versions })
    }

    /// Checks every child and status, and returns the resource versions.
    pub(super) async fn verify(&self, server: &Server) -> Result<Vec<String>> {
        let widgets = list(server, &self.path("apis/bench.example.com/v1", "widgets")).await?;
        let children = match self.child {
            Child::ConfigMap => list(server, &self.path("api/v1", "configmaps")).await?,
            Child::Deployment => list(server, &self.path("apis/apps/v1", "deployments")).await?,
        };
        let children: HashMap<_, _> =
            children.iter().map(|child| (&child.metadata.name, child)).collect();
        ensure!(widgets.len() == self.count, "{} of {} Widgets exist", widgets.len(), self.count);

        let mut versions = Vec::new();
        for Object { metadata, spec, status, .. } in &widgets {
            let name = &metadata.name;
            let settled = json!({"child": name, "observedGeneration": 1});
            ensure!(*status == settled, "Widget {name} has the status {status}");
            let child =
                children.get(name).with_context(|| format!("Widget {name} has no child"))?;
            let owner = &child.metadata.owner_references[0];
            let owned = owner["uid"] == metadata.uid && owner["controller"] == true;
            ensure!(owned, "Widget {name} does not own its child");
            let exact = match self.child {
                Child::ConfigMap => {
                    child.data["image"] == spec["image"]
                        && child.data["message"] == spec["message"]
                        && child.data["replicas"].as_str() == Some(&spec["replicas"].to_string())
                }
                Child::Deployment => {
                    let container = &child.spec["template"]["spec"]["containers"][0];
                    container["image"] == spec["image"]
                        && container["env"][0]["value"] == spec["message"]
                        && child.spec["replicas"] == spec["replicas"]
                }
            };
            ensure!(exact, "the child of Widget {name} differs from its spec");
            versions.extend([metadata, &child.metadata].map(|meta| meta.resource_version.clone()));
        }
        Ok(versions)
    }

    fn path(&self, api: &str, plural: &str) -> String {
        format!("/{api}/namespaces/{}/{plural}", self.namespace)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: Metadata,
    spec: Value,
    status: Value,
    data: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: String,
    owner_references: Value,
}

async fn list(server: &Server, path: &str) -> Result<Vec<Object>> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Object>,
    }
    Ok(serde_json::from_str::<List>(&server.get(path).await?)?.items)
}
