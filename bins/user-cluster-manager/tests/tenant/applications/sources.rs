//! Where charts come from: a chart repository, git over HTTP and an OCI registry, all on loopback.

use std::{
    collections::BTreeSet,
    fs,
    net::{SocketAddr, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use kube_manager_testkit::{ControlPlane, Process, eventually, free_port};
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivatePkcs8KeyDer};
use serde_json::json;
use tempfile::TempDir;
use tokio::{io::AsyncWriteExt, net::TcpListener, task::JoinSet};
use tokio_rustls::TlsAcceptor;

pub(crate) const USER: &str = "reader";
pub(crate) const PASSWORD: &str = "open sesame/1";
pub(crate) const TOKEN: &str = "sesame-token";
/// `PASSWORD` under bcrypt.
const HASH: &str = "$2b$04$Tr7BCaZMgUxEh.yo26.AruyqVAHzRiVt5xynq6YNqMAMKwJxh8Paq";

const SETTINGS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ if .Values.broken }}Not_A_Name{{ else }}{{ .Chart.Name }}{{ end }}
data:
  greeting: {{ .Values.greeting | quote }}
  edition: {{ .Files.Get "edition" | quote }}
"#;
/// With no nodes, it never gets ready.
const WORKLOAD: &str = "
{{- if .Values.workload }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: hello}
spec:
  selector: {matchLabels: {app: hello}}
  template:
    metadata: {labels: {app: hello}}
    spec: {containers: [{name: hello, image: hello}]}
{{- end }}
";

type Logins = Arc<Mutex<BTreeSet<String>>>;

/// Serves `/charts` and `/git` to those who sign in and `/public` to all, until it is dropped.
pub(crate) struct Sources {
    pub(crate) url: String,
    /// Every `Authorization` header that it has been sent.
    pub(crate) logins: Logins,
    dir: TempDir,
    servers: JoinSet<()>,
}

impl Sources {
    /// It begins with version 1.0.0 of chart `hello`, in its first edition.
    pub(crate) async fn start() -> Result<Self> {
        let (dir, logins) = (TempDir::new()?, Logins::default());
        let mut sources = Self { url: String::new(), logins, dir, servers: JoinSet::new() };
        sources.url = format!("http://{}", sources.serve(None).await?);
        sources.publish("hello", "first").await?;
        Ok(sources)
    }

    /// Serves the same under a certificate that nobody trusts, and gives that address.
    pub(crate) async fn serve_tls(&mut self) -> Result<SocketAddr> {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into())?;
        self.serve(Some(Arc::new(config).into())).await
    }

    async fn serve(&mut self, tls: Option<TlsAcceptor>) -> Result<SocketAddr> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, root, seen) = (listener.local_addr()?, self.path(""), self.logins.clone());
        self.servers.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (root, seen, tls) = (root.clone(), seen.clone(), tls.clone());
                let service = service_fn(move |request: Request<Incoming>| {
                    let login = request.headers().get("authorization");
                    seen.lock().unwrap().extend(login.map(|it| it.to_str().unwrap().to_owned()));
                    respond(root.clone(), request)
                });
                connections.spawn(async move {
                    let http = http1::Builder::new();
                    match tls {
                        Some(tls) => {
                            http.serve_connection(TokioIo::new(tls.accept(stream).await?), service)
                                .await?
                        }
                        None => http.serve_connection(TokioIo::new(stream), service).await?,
                    }
                    anyhow::Ok(())
                });
            }
        });
        Ok(address)
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Writes a chart that makes a ConfigMap of its own name.
    pub(crate) fn write_chart(&self, folder: &str, name: &str, edition: &str) -> Result<()> {
        let folder = self.path(folder);
        fs::create_dir_all(folder.join("templates"))?;
        for (file, text) in [
            ("Chart.yaml", &*format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")),
            ("values.yaml", "greeting: hello"),
            ("edition", edition),
            ("templates/settings.yaml", SETTINGS),
            ("templates/workload.yaml", WORKLOAD),
            ("templates/NOTES.txt", "Enjoy."),
        ] {
            fs::write(folder.join(file), text)?;
        }
        Ok(())
    }

    /// Puts version 1.0.0 of a chart into the repository, in the place of an earlier edition.
    pub(crate) async fn publish(&self, name: &str, edition: &str) -> Result<()> {
        self.write_chart(name, name, edition)?;
        self.package(name).await
    }

    /// Puts the chart in this folder into the repository.
    pub(crate) async fn package(&self, name: &str) -> Result<()> {
        self.run("helm", &["package", name, "--destination=charts"]).await?;
        self.run("helm", &["repo", "index", "charts"]).await.map(drop)
    }

    /// Runs git in the repository at `/git/apps`.
    pub(crate) async fn git(&self, arguments: &[&str]) -> Result<String> {
        let setting =
            ["-C", "git/apps", "-c", "user.name=test", "-c", "user.email=test@example.com"];
        self.run("git", &[&setting, arguments].concat()).await
    }

    /// Commits all that is in `git/apps`, and gives the commit's id.
    pub(crate) async fn commit(&self) -> Result<String> {
        self.git(&["init", "--quiet", "--initial-branch=main"]).await?;
        self.git(&["add", "--all"]).await?;
        self.git(&["commit", "--message=change"]).await?;
        self.git(&["rev-parse", "HEAD"]).await
    }

    /// Starts a registry that has `team/hello`. Its authority is in `ca.pem`.
    pub(crate) async fn registry(&self, plane: &ControlPlane) -> Result<(Process, String)> {
        let (certificate, host) =
            (plane.serving_certificate()?, format!("127.0.0.1:{}", free_port()?));
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": "registry"}},
            "http": {"addr": host, "tls": {"certificate": "tls.pem", "key": "tls.key"}},
            "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
        });
        for (file, text) in [
            ("registry.yaml", &*config.to_string()),
            ("tls.pem", certificate.cert_pem()),
            ("tls.key", certificate.key_pem()),
            ("ca.pem", certificate.ca_pem()),
            ("htpasswd", &format!("{USER}:{HASH}\n")),
        ] {
            fs::write(self.path(file), text)?;
        }
        let registry =
            Process::spawn(self.command("docker-registry").args(["serve", "registry.yaml"]))?;
        eventually("the registry", async || Ok(TcpStream::connect(&host)?)).await?;
        let (to, login) =
            (format!("oci://{host}/team"), ["--username", USER, "--password", PASSWORD]);
        let push = ["push", "charts/hello-1.0.0.tgz", &to, "--ca-file=ca.pem"];
        self.run("helm", &[&push[..], &login].concat()).await?;
        Ok((registry, host))
    }

    /// Starts a registry without TLS or a login that has this chart under `charts`.
    pub(crate) async fn plain_registry(&self, chart: &str) -> Result<(Process, String)> {
        let host = format!("127.0.0.1:{}", free_port()?);
        let storage = json!({"filesystem": {"rootdirectory": "registry"}});
        let config = json!({"version": "0.1", "storage": storage, "http": {"addr": host}});
        fs::write(self.path("plain.yaml"), config.to_string())?;
        let registry =
            Process::spawn(self.command("docker-registry").args(["serve", "plain.yaml"]))?;
        eventually("the registry", async || Ok(TcpStream::connect(&host)?)).await?;
        let (file, to) = (format!("charts/{chart}-1.0.0.tgz"), format!("oci://{host}/charts"));
        self.run("helm", &["push", &file, &to, "--plain-http"]).await?;
        Ok((registry, host))
    }

    pub(crate) async fn run(&self, program: &str, arguments: &[&str]) -> Result<String> {
        let output = tokio::process::Command::from(self.command(program)).args(arguments).output();
        let output = output.await.with_context(|| format!("cannot run {program}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{program} {arguments:?}: {complaint}");
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    fn command(&self, program: &str) -> Command {
        isolated(program, self.dir.path())
    }
}

fn isolated(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home).current_dir(home);
    command
}

pub(crate) fn basic() -> String {
    STANDARD.encode(format!("{USER}:{PASSWORD}"))
}

async fn respond(root: PathBuf, request: Request<Incoming>) -> Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let header = |name: &str| head.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or("");
    let (path, mut response) = (head.uri.path(), Response::builder());
    if ![format!("Basic {}", basic()), format!("Bearer {TOKEN}")]
        .contains(&header("authorization").into())
        && !path.starts_with("/public/")
    {
        let challenge = response.status(401).header("www-authenticate", "Basic realm=\"test\"");
        return Ok(challenge.body(Full::default())?);
    }
    if let Some(name) = path.strip_prefix("/charts/").or(path.strip_prefix("/public/")) {
        return Ok(match fs::read(root.join("charts").join(name)) {
            Ok(file) => response.body(file.into())?,
            Err(_) => response.status(404).body(Full::default())?,
        });
    }

    let mut git = tokio::process::Command::from(isolated("git", &root))
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", &root)
        .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REQUEST_METHOD", head.method.as_str())])
        .envs([("PATH_INFO", path), ("QUERY_STRING", head.uri.query().unwrap_or(""))])
        .envs([("CONTENT_TYPE", header("content-type")), ("GIT_PROTOCOL", header("git-protocol"))])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    git.stdin.take().unwrap().write_all(&body.collect().await?.to_bytes()).await?;
    let output = Bytes::from(git.wait_with_output().await?.stdout);
    let end = output.windows(4).position(|it| it == b"\r\n\r\n").context("git sent no headers")?;
    for (name, value) in
        str::from_utf8(&output[..end])?.lines().filter_map(|it| it.split_once(": "))
    {
        response = match name {
            "Status" => response.status(&value[..3]),
            _ => response.header(name, value),
        };
    }
    Ok(response.body(output.slice(end + 4..).into())?)
}
