//! A namespace on the shared control plane, reached through a proxy of the test's own.

use std::{
    io,
    sync::{Arc, Once},
};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::{
    NamespaceResourceScope, api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::Condition,
};
use kube::{
    Api, CustomResource, Resource,
    api::{Patch, PatchParams},
};
use kube_manager_cluster::{
    Cluster, ClusterConfig, Error, Kind, List, Object, Watch,
    internal::{Fence, Scope, Subscription},
};
use kube_manager_testkit::{ControlPlane, Fault, FaultProxy, ProxiedRequest, eventually};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

/// A partial view: the server keeps any field.
#[derive(CustomResource, Clone, Debug, Default, Deserialize, Serialize)]
#[kube(group = "example.com", version = "v1", kind = "Widget", namespaced)]
#[kube(status = "WidgetStatus", schema = "disabled")]
#[serde(default)]
pub(crate) struct WidgetSpec {
    pub(crate) size: u32,
    pub(crate) parts: Vec<Part>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Part {
    pub(crate) name: String,
    pub(crate) count: u32,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct WidgetStatus {
    pub(crate) seen: u32,
    pub(crate) conditions: Vec<Condition>,
}

pub(crate) struct Env {
    pub(crate) plane: ControlPlane,
    pub(crate) proxy: FaultProxy,
    pub(crate) namespace: String,
    /// The cluster under test. It has the name of its namespace.
    pub(crate) cluster: Cluster,
    /// Someone else, who does not go through the proxy.
    pub(crate) other: Cluster,
}

impl Env {
    pub(crate) async fn new() -> Result<Self> {
        static CRDS: OnceCell<()> = OnceCell::const_new();
        let plane = ControlPlane::shared().await?;
        CRDS.get_or_try_init(|| plane.apply_yaml(include_str!("crds.yaml"))).await?;
        Self::on(plane).await
    }

    pub(crate) async fn on(plane: ControlPlane) -> Result<Self> {
        capture_logs();
        let (proxy, namespace) = (FaultProxy::start(&plane)?, plane.namespace("test").await?);
        let other = ClusterConfig::from(plane.config()).field_manager("other").connect().await?;
        let other = other.in_namespace(&namespace);
        let mut env = Self { plane, proxy, namespace, cluster: other.clone(), other };
        env.cluster = env.restart().await?;
        Ok(env)
    }

    pub(crate) fn config(&self) -> ClusterConfig {
        let config = ClusterConfig::from(self.proxy.config(&self.plane.admin()));
        config.name(&self.namespace).field_manager("operator")
    }

    pub(crate) async fn connect(&self, config: ClusterConfig) -> Result<Cluster> {
        Ok(config.connect().await?.in_namespace(&self.namespace))
    }

    /// A cluster that remembers nothing.
    pub(crate) async fn restart(&self) -> Result<Cluster> {
        self.connect(self.config()).await
    }

    pub(crate) fn api<K>(&self) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.plane.client(), &self.namespace)
    }

    /// An object as the server has it.
    pub(crate) async fn raw(&self, kind: Kind, name: &str) -> Result<Value> {
        let object = self.other.of_kind(kind).get::<kube::api::DynamicObject>(name).await?;
        Ok(serde_json::to_value(object.context("it does not exist")?)?)
    }

    /// Writes a Widget that need not fit the Rust type.
    pub(crate) async fn put_widget(&self, name: &str, spec: Value) -> Result<()> {
        let mut body = json!({"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec});
        body["metadata"]["name"] = name.into();
        let params = PatchParams::apply("other").force();
        let api = self.api::<kube::core::PartialObjectMeta<Widget>>();
        api.patch(name, &params, &Patch::Apply(body)).await?;
        Ok(())
    }

    /// Starts a watch and waits until its stream is open.
    pub(crate) async fn started<K: Object>(&self, watch: Watch<K>) -> Result<Watch<K>> {
        let before = self.count("watch");
        watch.list().await?;
        eventually("the watch to open", async || {
            ensure!(self.count("watch") > before && !self.proxy.open_watches().is_empty());
            Ok(())
        })
        .await?;
        Ok(watch)
    }

    pub(crate) fn hold_events(&self) -> Fault {
        self.proxy.when().hold_events()
    }

    /// The requests for objects with this verb so far.
    pub(crate) fn count(&self, verb: &str) -> usize {
        let requests = self.proxy.requests();
        requests.iter().filter(|it| it.verb == verb && !it.resource.is_empty()).count()
    }

    pub(crate) fn writes(&self) -> usize {
        self.proxy.requests().iter().filter(|it| !it.method.is_safe() && !is_dry_run(it)).count()
    }

    pub(crate) fn dry_runs(&self) -> usize {
        self.proxy.requests().iter().filter(|it| is_dry_run(it)).count()
    }

    /// The warnings and errors about the cluster under test that hold `text`.
    pub(crate) fn logged(&self, text: &str) -> usize {
        let log = String::from_utf8_lossy(&LOG.lock()).into_owned();
        let cluster = format!("cluster={:?}", self.namespace);
        log.lines().filter(|line| line.contains(&cluster) && line.contains(text)).count()
    }
}

fn is_dry_run(request: &ProxiedRequest) -> bool {
    request.parameter("dryRun").is_some()
}

/// What a watch has told its listeners, as `+name`, `~name` and `-name`.
pub(crate) struct Triggers {
    seen: Arc<Mutex<Vec<String>>>,
    _subscription: Subscription,
}

impl Triggers {
    pub(crate) fn of<K: Object>(watch: &Watch<K>) -> Result<Self> {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let sink = seen.clone();
        let subscription = Subscription::new(watch, move |change| {
            let sign = match (change.before(), change.after()) {
                (None, Some(_)) => '+',
                (Some(_), None) => '-',
                _ => '~',
            };
            sink.lock().push(format!("{sign}{}", change.key().name()));
        })?;
        Ok(Self { seen, _subscription: subscription })
    }

    pub(crate) fn seen(&self) -> Vec<String> {
        self.seen.lock().clone()
    }

    pub(crate) async fn wait_for(&self, trigger: &str) -> Result<()> {
        eventually(trigger, async || {
            let seen = self.seen();
            ensure!(seen.iter().any(|other| other == trigger), "saw {seen:?}");
            Ok(())
        })
        .await
    }
}

pub(crate) fn object<K: DeserializeOwned>(json: Value) -> Result<K> {
    Ok(serde_json::from_value(json)?)
}

/// A ConfigMap that holds `value` under `key`.
pub(crate) fn map(name: &str, value: &str) -> ConfigMap {
    let mut map = ConfigMap::default();
    map.metadata.name = Some(name.into());
    set(&mut map, value);
    map
}

pub(crate) fn labelled(mut map: ConfigMap, team: &str) -> ConfigMap {
    map.metadata.labels = Some([("team".into(), team.into())].into());
    map
}

pub(crate) fn set(map: &mut ConfigMap, value: &str) {
    map.data.get_or_insert_default().insert("key".into(), value.into());
}

pub(crate) fn value(map: Option<ConfigMap>) -> Option<String> {
    map?.data?.remove("key")
}

pub(crate) fn widget(name: &str, size: u32) -> Widget {
    Widget::new(name, WidgetSpec { size, parts: Vec::new() })
}

pub(crate) fn names<K: Object>(list: List<K>) -> Vec<String> {
    list.keys().map(|key| key.name().to_owned()).collect()
}

pub(crate) fn failure<T>(outcome: Result<T, Error>) -> Result<Error> {
    match outcome {
        Ok(_) => bail!("it should have failed"),
        Err(error) => Ok(error),
    }
}

#[track_caller]
pub(crate) fn assert_says(error: &Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in: {error}");
    }
}

static LOG: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct LogWriter;

impl io::Write for LogWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOG.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn capture_logs() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let logs = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
        logs.with_ansi(false).with_writer(|| LogWriter).init();
    });
}

/// The fence and scope of someone who has just been elected.
pub(crate) fn leading() -> Result<(Arc<Fence>, Scope)> {
    let fence = Arc::new(Fence::default());
    fence.extend(0, tokio::time::Instant::now() + std::time::Duration::from_secs(600))?;
    Ok((fence.clone(), Scope { fence: Some(fence), ..Scope::default() }))
}
