//! user-cluster-manager between a seed and an empty user cluster.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use kube_manager_testkit::{Audit, Process, free_port};
use kube_manager_user_cluster_api::applications::ApplicationInstallation;
use kube_manager_user_cluster_api::{machines::Machine, seed::Cluster};
use serde_json::json;
use tempfile::TempDir;
use tokio::{net::TcpListener, process::Command, task::JoinSet};

use super::{Demo, Story, quoted};
use crate::tenant::{self, MANAGER, NAME, Tenant};

const DEMO: &str = "demo";
const ACTOR: &str = "manager";

const CHART: [(&str, &str); 2] = [
    ("Chart.yaml", "{apiVersion: v2, name: hello, version: 1.0.0}"),
    (
        "templates/hello.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hello}\n\
         data:\n  greeting: {{ .Values.greeting | quote }}\n",
    ),
];
const INSTALLATION: &str = "
apiVersion: apps.kubermatic.k8c.io/v1
kind: ApplicationInstallation
metadata: {name: hello, namespace: default}
spec:
  applicationRef: {name: hello, version: 1.0.0}
  namespace: {name: hello, create: true}
  values: {greeting: good morning}
";

pub(super) struct Platform {
    manager: Process,
    tenant: Tenant,
    /// Of the user cluster, since before the manager started.
    audit: Audit,
    charts: Charts,
    metrics: String,
}

impl Demo for Platform {
    const BINARY: &str = MANAGER;
    const INTRODUCTION: &str = "\
user-cluster-manager looks after a tenant's cluster from the seed that hosts it.
The manager, Helm and the API servers below are real, and listen on 127.0.0.1 only. There
is no kubelet, so no Pod runs. The demo plays the platform and the tenant. It needs helm 4.";
    const STEPS: usize = 4;
    const OUTCOME: &str = "The cluster has its components, a Machine and an application";

    async fn start(story: &mut Story, deploy: &Path, binary: &Path) -> Result<Self> {
        story.step("Start two clusters and a chart repository");
        let charts = Charts::serve().await?;
        story.say(DEMO, format_args!("serves the chart \"hello\" at {}", charts.url));
        let tenant = Tenant::start(deploy).await?;
        story.say(DEMO, format_args!("started the seed at {}", tenant.seed.url()));
        story.say(DEMO, format_args!("started an empty user cluster at {}", tenant.user.url()));
        story.say(DEMO, "as the platform, put Cluster demo and its Secrets on the seed");

        story.step("Run user-cluster-manager under the RBAC in deploy/user-cluster-manager");
        let (audit, metrics) = (tenant.user.audit(), format!("127.0.0.1:{}", free_port()?));
        let manager = Process::spawn(&mut tenant.command(binary, &metrics))?.quiet();
        Ok(Self { manager, tenant, audit, charts, metrics })
    }

    async fn show(&self, story: &mut Story) -> Result<()> {
        self.install_components(story).await?;
        self.add_machine(story).await?;
        self.install(story).await
    }

    fn invite(&self, kubectl: &Path) {
        println!(
            "
The clusters stay up until Ctrl-C. In another terminal, name their kubeconfigs:

  user={user}
  seed={seed}
  kubectl={kubectl}

and try:

  \"$kubectl\" --kubeconfig \"$user\" get deployments,machines --all-namespaces
  helm --kubeconfig \"$user\" list --all-namespaces
  curl http://{metrics}/metrics

This comes back at once, unless the seed's Cluster demo has spec.pause set:

  \"$kubectl\" --kubeconfig \"$user\" --namespace kube-system delete configmap coredns",
            user = quoted(self.tenant.user.kubeconfig()),
            seed = quoted(self.tenant.seed.kubeconfig()),
            kubectl = quoted(kubectl),
            metrics = self.metrics,
        );
    }

    fn manager(&self) -> &Process {
        &self.manager
    }
}

impl Platform {
    async fn install_components(&self, story: &Story) -> Result<()> {
        let Tenant { user, on_user, .. } = &self.tenant;
        user.wait_for::<ClusterRoleBinding>("", "system:kubermatic:viewers", |_| true).await?;
        story.say(ACTOR, "gave the project's groups their rights");
        for name in ["coredns", "konnectivity-agent", "metrics-server"] {
            user.wait_for::<Deployment>("kube-system", name, |_| true).await?;
            story.say(ACTOR, format_args!("created Deployment kube-system/{name}"));
        }
        let webhook = "kubermatic-application-installations";
        user.wait_for::<ValidatingWebhookConfiguration>("", webhook, |_| true).await?;
        user.audit().assert_settles(on_user).await?;
        let writes = self.audit.writes(on_user).await?.len();
        story.say(
            ACTOR,
            format_args!("installed the components in {writes} writes, and fell quiet"),
        );
        Ok(())
    }

    async fn add_machine(&self, story: &mut Story) -> Result<()> {
        let Tenant { user, seed, .. } = &self.tenant;
        story.step("A Machine needs an address");
        user.apply_yaml(&tenant::machine("worker-1").to_string()).await?;
        story.say(DEMO, "as the tenant, created Machine kube-system/worker-1");
        let cidr =
            |it: &Machine| it.provider_config()["network"]["cidr"].as_str().map(str::to_owned);
        let machine = user.wait_for("kube-system", "worker-1", |it| cidr(it).is_some()).await?;
        story.say(ACTOR, format_args!("gave it {}", cidr(&machine).unwrap_or_default()));
        let usage = json!({"cpu": "2", "memory": "4Gi", "storage": "20Gi"});
        seed.wait_for("", NAME, |it: &Cluster| json!(it.status.resource_usage) == usage).await?;
        story.say(ACTOR, "reported 2 cores, 4Gi of memory and 20Gi of disk to the seed");
        Ok(())
    }

    async fn install(&self, story: &mut Story) -> Result<()> {
        let Tenant { user, seed, .. } = &self.tenant;
        story.step("The tenant installs an application");
        let helm = json!({"url": self.charts.url, "chartName": "hello", "chartVersion": "1.0.0"});
        let version = json!({"version": "1.0.0", "template": {"source": {"helm": helm}}});
        let definition = json!({
            "apiVersion": "apps.kubermatic.k8c.io/v1",
            "kind": "ApplicationDefinition",
            "metadata": {"name": "hello"},
            "spec": {"description": "Greets", "method": "helm", "versions": [version]},
        });
        seed.apply_yaml(&definition.to_string()).await?;
        story.say(DEMO, "as the platform, offered the chart as ApplicationDefinition hello");
        user.apply_yaml("{apiVersion: v1, kind: Node, metadata: {name: worker-1}}").await?;
        story.say(DEMO, "as the Machine, registered Node worker-1, which applications wait for");
        user.apply_yaml(INSTALLATION).await?;
        story.say(DEMO, "as the tenant, created ApplicationInstallation default/hello");
        let is_ready = |it: &ApplicationInstallation| {
            json!(it)["status"]["conditions"]["Ready"]["status"] == "True"
        };
        user.wait_for("default", "hello", is_ready).await?;
        story.say(ACTOR, "installed the Helm release default-hello, and reported Ready=True");
        let greets = |it: &ConfigMap| json!(it.data)["greeting"] == "good morning";
        user.wait_for("hello", "hello", greets).await?;
        story.say("helm", "created ConfigMap hello/hello with the tenant's greeting");
        Ok(())
    }
}

/// A Helm repository with one chart, served until it is dropped.
struct Charts {
    url: String,
    _server: JoinSet<()>,
    _dir: TempDir,
}

impl Charts {
    async fn serve() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        fs::create_dir_all(dir.path().join("hello/templates"))?;
        for (name, text) in CHART {
            fs::write(dir.path().join("hello").join(name), text)?;
        }
        for arguments in [&["package", "hello"][..], &["repo", "index", "."]] {
            let helm = Command::new("helm").args(arguments).current_dir(&dir).output().await;
            let helm = helm.context("cannot run helm; install Helm 4")?;
            ensure!(helm.status.success(), "helm: {}", String::from_utf8_lossy(&helm.stderr));
        }

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (url, root) = (format!("http://{}", listener.local_addr()?), dir.path().to_owned());
        let mut server = JoinSet::new();
        server.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let root = root.clone();
                let files = service_fn(move |request| file(root.clone(), request));
                connections
                    .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), files));
            }
        });
        Ok(Self { url, _server: server, _dir: dir })
    }
}

async fn file(root: PathBuf, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    Ok(match request.uri().path() {
        path @ ("/index.yaml" | "/hello-1.0.0.tgz") => {
            Response::new(fs::read(root.join(&path[1..]))?.into())
        }
        _ => Response::builder().status(404).body(Full::default())?,
    })
}
