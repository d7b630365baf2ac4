//! The API server: cheap writes to it, and its own count of requests.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Request, request};
use kube::Client;
use kube::client::Body;
use kube_manager_testkit::ControlPlane;
use rustix::process::Pid;
use serde_json::json;

use super::contender::build_with_go;
use super::usage;
use crate::workspace;

/// How many of the harness's writes are in flight at once.
const WRITERS: usize = 8;

pub(super) struct Server {
    plane: ControlPlane,
    client: Client,
}

impl Server {
    pub(super) async fn start() -> Result<Self> {
        let plane =
            ControlPlane::builder().etcd(build_with_go("etcd")?).audit(false).start().await?;
        plane.install_crds_from(workspace::root()?.join("bench/widget-crd.yaml")).await?;
        Ok(Self { client: plane.client(), plane })
    }

    /// Restarts the API server. Its new watch cache begins after every version
    /// that a client has seen, so every watch that resumes gets 410.
    pub(super) async fn restart(&mut self) -> Result<()> {
        self.plane.namespace("restart").await?;
        self.plane.restart_apiserver().await?;
        self.client = self.plane.client();
        Ok(())
    }

    pub(super) fn address(&self) -> &str {
        self.plane.url().trim_start_matches("https://")
    }

    /// The seconds of CPU that it has used, and the bytes that it has written.
    pub(super) fn cost(&self) -> Result<(f64, f64)> {
        let pid = self.plane.apiserver_pid().and_then(|it| Pid::from_raw(it.try_into().ok()?));
        let pid = pid.context("the API server does not run")?;
        Ok((usage::cpu(pid)?.as_secs_f64(), usage::written(pid)?))
    }

    /// [`cost`](Self::cost) after a garbage collection, so that nobody pays for an earlier turn's.
    pub(super) async fn cost_when_tidy(&self) -> Result<(f64, f64)> {
        let collected =
            self.client.send(Request::get("/debug/pprof/heap?gc=1").body(Body::empty())?).await?;
        ensure!(collected.status().is_success(), "the API server collects no garbage when asked");
        collected.into_body().collect_bytes().await?;
        self.cost()
    }

    pub(super) fn kubeconfig_path(&self) -> &Path {
        self.plane.kubeconfig()
    }

    pub(super) async fn get(&self, path: &str) -> Result<String> {
        let request = Request::get(path).body(Vec::new())?;
        self.client.request_text(request).await.with_context(|| format!("cannot get {path}"))
    }

    pub(super) async fn create_namespace(&self, name: &str) -> Result<()> {
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name}}).to_string()).await
    }

    pub(super) async fn create(&self, path: &str, object: String) -> Result<()> {
        self.write(Request::post(path).header(CONTENT_TYPE, "application/json"), object).await
    }

    pub(super) async fn merge_patch(&self, path: &str, patch: String) -> Result<()> {
        let request = Request::patch(path).header(CONTENT_TYPE, "application/merge-patch+json");
        self.write(request, patch).await
    }

    /// The response is dropped, so it is asked for in the form cheapest to make.
    async fn write(&self, request: request::Builder, body: String) -> Result<()> {
        let request = request
            .header(ACCEPT, "application/vnd.kubernetes.protobuf, application/json")
            .body(Body::from(body.into_bytes()))?;
        let uri = request.uri().clone();
        let response = self.client.send(request).await;
        let (head, body) = response.with_context(|| format!("cannot write {uri}"))?.into_parts();
        let (status, body) = (head.status, body.collect_bytes().await?);
        ensure!(status.is_success(), "cannot write {uri}: {status}: {}", body.escape_ascii());
        Ok(())
    }

    pub(super) async fn requests(&self) -> Result<Requests> {
        Ok(Requests::parse(&self.get("/metrics").await?))
    }
}

pub(super) async fn in_parallel(
    writes: impl Iterator<Item = impl Future<Output = Result<()>>>,
) -> Result<()> {
    stream::iter(writes).buffer_unordered(WRITERS).try_collect().await
}

/// What the API server has been asked since it started.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Requests {
    /// Writes to Widgets and their children, refused ones included.
    pub(super) writes: f64,
    pub(super) dry_runs: f64,
    /// Pages of all Pods, and streamed lists of them. Before ours resumes a watch that the server
    /// has cut, it lists one name, which does not count.
    pub(super) pod_lists: f64,
    /// Watches that are open now.
    pub(super) widget_watches: f64,
}

impl Requests {
    fn parse(metrics: &str) -> Self {
        let mut requests = Self::default();
        for line in metrics.lines() {
            let Some((name, rest)) = line.split_once('{') else { continue };
            let has = |label: &str, values: &[&str]| {
                let mut pairs = rest.split([',', '}']).filter_map(|pair| pair.split_once('='));
                pairs.any(|(key, value)| key == label && values.contains(&value.trim_matches('"')))
            };
            let total =
                match name {
                    "apiserver_request_total" if has("verb", &["LIST"]) => {
                        let is_all = has("resource", &["pods"]) && has("scope", &["cluster"]);
                        is_all.then_some(&mut requests.pod_lists)
                    }
                    "apiserver_request_total" if !has("verb", &["GET", "WATCH"]) => {
                        let dry = has("dry_run", &["All"]);
                        has("resource", &["widgets", "configmaps", "deployments"]).then_some(
                            if dry { &mut requests.dry_runs } else { &mut requests.writes },
                        )
                    }
                    "apiserver_watch_list_duration_seconds_count" => {
                        has("resource", &["pods"]).then_some(&mut requests.pod_lists)
                    }
                    "apiserver_longrunning_requests" => {
                        has("resource", &["widgets"]).then_some(&mut requests.widget_watches)
                    }
                    _ => None,
                };
            if let Some(total) = total
                && let Some(Ok(value)) = rest.rsplit(' ').next().map(str::parse::<f64>)
            {
                *total += value;
            }
        }
        requests
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_are_told_apart() {
        let metrics = r#"# TYPE apiserver_request_total counter
apiserver_request_total{code="201",dry_run="",resource="configmaps",verb="POST"} 1
apiserver_request_total{code="409",dry_run="",resource="widgets",subresource="status",verb="PATCH"} 2
apiserver_request_total{code="200",dry_run="All",resource="deployments",verb="APPLY"} 4
apiserver_request_total{code="200",dry_run="",resource="leases",verb="PUT"} 8
apiserver_request_total{code="200",dry_run="",resource="widgets",verb="LIST"} 16
apiserver_request_total{code="200",dry_run="",resource="widgets",verb="WATCH"} 32
apiserver_request_total{code="200",dry_run="",resource="pods",scope="cluster",verb="LIST"} 64
apiserver_request_total{code="200",dry_run="",resource="pods",scope="resource",verb="LIST"} 256
apiserver_longrunning_requests{resource="widgets",verb="WATCH"} 128
"#;
        let expected =
            Requests { writes: 3.0, dry_runs: 4.0, pod_lists: 64.0, widget_watches: 128.0 };
        assert_eq!(Requests::parse(metrics), expected);
    }
}
