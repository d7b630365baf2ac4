//! The server under test, and a client with cookies.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use kube_manager::{Cluster, ClusterConfig, Manager};
use kube_manager_flux_controllers::lifecycle::{Forwarder, Receiver};
use kube_manager_flux_web::{Options, Source, add};
use kube_manager_testkit::{ControlPlane, User, eventually, free_port};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, header::HeaderMap, redirect::Policy};
use serde_json::{Value, json};
use tokio::{net::TcpStream, sync::oneshot, task::JoinHandle};

use crate::flux;

pub(crate) const GROUPS: [&str; 5] = [
    "fluxcd.controlplane.io",
    "kustomize.toolkit.fluxcd.io",
    "helm.toolkit.fluxcd.io",
    "source.toolkit.fluxcd.io",
    "notification.toolkit.fluxcd.io",
];

/// The shared control plane, with all CRDs.
pub(crate) async fn plane() -> Result<ControlPlane> {
    static INSTALLED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let plane = ControlPlane::shared().await?;
    let install = async || {
        flux::install_own_crds(&plane).await?;
        flux::install_flux_crds(&plane).await
    };
    INSTALLED.get_or_try_init(install).await?;
    Ok(plane)
}

/// A user who may read all in one namespace but its Secrets.
pub(crate) async fn tenant(plane: &ControlPlane, namespace: &str) -> Result<User> {
    let user = plane.user("tenant").allow_in(namespace, "", &["events", "pods"], &["get", "list"]);
    let groups = GROUPS.into_iter().chain(["apps", "batch"]);
    groups.fold(user, |user, group| user.allow_in(namespace, group, &["*"], &["get", "list"])).await
}

pub(crate) fn anonymous(username: &str) -> Value {
    json!({"authentication": {"type": "Anonymous", "anonymous": {"username": username}}})
}

pub(crate) fn document(spec: &Value) -> String {
    json!({"apiVersion": "web.fluxcd.controlplane.io/v1", "kind": "Config", "spec": spec})
        .to_string()
}

pub(crate) struct Server {
    pub(crate) port: u16,
    pub(crate) url: String,
    stop: Option<oneshot::Sender<()>>,
    run: JoinHandle<Result<()>>,
}

/// How a [`Server`] is to start.
pub(crate) struct Launch {
    pub(crate) host: &'static str,
    pub(crate) port: u16,
    /// How to reach the cluster, if not directly as its administrator.
    pub(crate) through: Option<kube::Config>,
    pub(crate) options: Options,
    pub(crate) spec: Option<Value>,
    pub(crate) receiver: Option<String>,
}

impl Launch {
    pub(crate) fn new(home: &str) -> Result<Self> {
        let options =
            Options { host_name: "flux-manager-0".into(), ..Options::new(home, "v0.1.0") };
        Ok(Self {
            host: "127.0.0.1",
            port: free_port()?,
            through: None,
            options,
            spec: None,
            receiver: None,
        })
    }

    pub(crate) fn with(self, spec: Value) -> Self {
        Self { spec: Some(spec), ..self }
    }

    pub(crate) async fn start(self, plane: &ControlPlane) -> Result<Server> {
        let Self { host, port, through, options, spec, receiver } = self;
        let cluster: Cluster =
            ClusterConfig::from(through.unwrap_or_else(|| plane.config())).connect().await?;
        let (mut options, file) = (
            Options { address: format!("{host}:{port}").parse()?, ..options },
            tempfile::NamedTempFile::new()?,
        );
        if let Some(spec) = spec {
            std::fs::write(&file, document(&spec))?;
            options.config = Source::File(file.path().into());
        }
        let mut manager = Manager::new("web");
        if let Some(receiver) = receiver {
            let forwarder = Forwarder::new(&cluster, Receiver::at(&receiver)?);
            options.events = Some(forwarder.events());
            manager = manager.add(forwarder.into_task());
        }
        let (stop, stopped) = oneshot::channel();
        let run =
            tokio::spawn(add(manager, &cluster, options).run_until(async { _ = stopped.await }));
        eventually("the server listens", async || {
            Ok(if run.is_finished() { None } else { Some(TcpStream::connect((host, port)).await?) })
        })
        .await?;
        if run.is_finished() {
            return Err(run.await?.err().context("the manager ended")?);
        }
        Ok(Server { port, url: format!("http://{host}:{port}"), stop: Some(stop), run })
    }
}

impl Server {
    pub(crate) fn client(&self) -> Client {
        Client::of(&self.url)
    }

    /// Ends when the port is closed.
    pub(crate) async fn begin_to_stop(&mut self) -> Result<()> {
        self.stop.take();
        eventually("the port closes", async || {
            ensure!(TcpStream::connect(("127.0.0.1", self.port)).await.is_err());
            Ok(())
        })
        .await
    }

    pub(crate) async fn outcome(self) -> Result<()> {
        self.run.await?
    }
}

pub(crate) fn http() -> reqwest::Client {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none());
    client.timeout(Duration::from_secs(120)).build().expect("an HTTP client")
}

/// Follows no redirect. Like a browser, it sends a host's cookies to all its ports.
#[derive(Clone)]
pub(crate) struct Client {
    base: String,
    http: reqwest::Client,
    pub(crate) cookies: Arc<Mutex<BTreeMap<String, String>>>,
}

#[derive(Debug)]
pub(crate) struct Fetched {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Fetched {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub(crate) fn json(&self) -> Result<Value> {
        ensure!(self.status == 200, "{self:?}");
        Ok(serde_json::from_str(&self.body)?)
    }
}

impl Client {
    pub(crate) fn of(url: &str) -> Self {
        Self { base: url.to_owned(), http: http(), cookies: Arc::default() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = if path.starts_with('/') { format!("{}{path}", self.base) } else { path.into() };
        let cookies: Vec<_> =
            self.cookies.lock().iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.http.request(method, url).header("cookie", cookies.join("; "))
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Fetched> {
        let response = request.send().await?;
        for line in response.headers().get_all("set-cookie") {
            let pair = line.to_str()?.split(';').next().and_then(|pair| pair.split_once('='));
            match pair.context("a cookie without a value")? {
                (name, "") => self.cookies.lock().remove(name),
                (name, value) => self.cookies.lock().insert(name.into(), value.into()),
            };
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Fetched { status, headers, body: response.text().await? })
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Fetched> {
        self.send(self.request(Method::GET, path)).await
    }

    pub(crate) async fn read(&self, route: &str) -> Result<Value> {
        self.get(&format!("/api/v1/{route}")).await?.json()
    }

    pub(crate) async fn post(&self, route: &str, body: Value) -> Result<Fetched> {
        self.send(self.request(Method::POST, &format!("/api/v1/{route}")).json(&body)).await
    }

    /// `route` is `resource` or `workload`, and `path` is `Kind/namespace/name`.
    pub(crate) async fn act(&self, route: &str, action: &str, path: &str) -> Result<Fetched> {
        self.post(&format!("{route}/action"), flux::merged(named(path), json!({"action": action})))
            .await
    }

    /// The JSON in a cookie, or null.
    pub(crate) fn cookie(&self, name: &str) -> Value {
        let bytes =
            self.cookies.lock().get(name).and_then(|text| URL_SAFE_NO_PAD.decode(text).ok());
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Another client with the cookies that this one has now, for the server at `url`.
    pub(crate) fn copy(&self, url: &str) -> Self {
        Self { cookies: Arc::new(self.cookies.lock().clone().into()), ..Self::of(url) }
    }

    pub(crate) fn set_cookie(&self, name: &str, value: &Value) {
        self.cookies.lock().insert(name.into(), URL_SAFE_NO_PAD.encode(value.to_string()));
    }
}

pub(crate) fn named(path: &str) -> Value {
    let parts: Vec<_> = path.splitn(3, '/').collect();
    json!({"kind": parts[0], "namespace": parts[1], "name": parts[2]})
}

/// `route` with the query that names `Kind/namespace/name`.
pub(crate) fn about(route: &str, path: &str) -> String {
    let parts: Vec<_> = path.splitn(3, '/').collect();
    format!("{route}?kind={}&namespace={}&name={}", parts[0], parts[1], parts[2])
}

/// One field of each item.
pub(crate) fn each(list: &Value, field: &str) -> Vec<String> {
    let items = list.as_array().into_iter().flatten();
    items.map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}

/// Records an event about `Kind/namespace/name`.
pub(crate) async fn event(
    plane: &ControlPlane,
    path: &str,
    severity: &str,
    message: &str,
    minutes: i64,
) -> Result<()> {
    static COUNT: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    let (mut object, number) =
        (named(path), COUNT.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    object["apiVersion"] =
        flux::resource(object["kind"].as_str().unwrap_or_default()).api_version.into();
    let path = format!("Event/{}/event-{number}", object["namespace"].as_str().unwrap_or_default());
    let fields = json!({
        "involvedObject": object, "type": severity, "message": message, "lastTimestamp": flux::minutes_ago(minutes),
    });
    flux::put(plane, &path, fields).await.map(drop)
}
