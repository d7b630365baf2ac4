//! Command lines and start-up of etcd, kube-apiserver and kube-controller-manager.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use kube::Client;
use tokio::time::timeout;

use crate::port::Port;
use crate::wait::Deadline;
use crate::watchdog::Scratch;
use crate::{Certificate, ControlPlaneBuilder, Process, http_get};

/// Start-up takes seconds, but a busy machine stretches that a long way.
pub(crate) const START_TIMEOUT: Duration = Duration::from_secs(300);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) const ADMIN: &str = "admin";
pub(crate) const COLLECTOR: &str = "garbage-collector";

const OWNER_PLUGIN: &str = "OwnerReferencesPermissionEnforcement";

const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: None, users: ['system:apiserver', garbage-collector]}
# A delete says in its body whether it is a dry run.
- {level: Request, verbs: [delete, deletecollection]}
- {level: Metadata}
";

pub(crate) struct Ports {
    pub(crate) apiserver: Port,
    etcd: Port,
    peer: Port,
}

impl Ports {
    pub(crate) fn reserve() -> Result<Self> {
        Ok(Self { apiserver: Port::reserve()?, etcd: Port::reserve()?, peer: Port::reserve()? })
    }

    pub(crate) fn etcd_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.etcd.number)
    }

    pub(crate) fn etcd_health(&self) -> String {
        format!("{}/health", self.etcd_url())
    }
}

pub(crate) async fn start_etcd(program: &Path, dir: &Scratch, ports: &Ports) -> Result<Process> {
    let (url, peer) = (ports.etcd_url(), format!("http://127.0.0.1:{}", ports.peer.number));
    let mut etcd = command(program);
    etcd.arg(flag("--data-dir", &dir.join("etcd"))).args([
        format!("--listen-client-urls={url}"),
        format!("--advertise-client-urls={url}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
        format!("--quota-backend-bytes={}", 8_u64 << 30),
    ]);
    // Not every version has this flag, and none lists it in its help.
    let probe = Process::spawn(command(program).args(["--unsafe-no-fsync", "--version"]))?.quiet();
    if probe.wait_exit().await?.success() {
        etcd.arg("--unsafe-no-fsync");
    }
    let etcd = Process::spawn(&mut etcd)?.quiet();
    let health = ports.etcd_health();
    wait_ready(&etcd, || async { Ok(http_get(&health).await?.status().is_success()) }).await?;
    Ok(etcd)
}

/// Writes the files that the API server needs, and returns its arguments.
pub(crate) fn apiserver_args(
    dir: &Scratch,
    ports: &Ports,
    serving: &Certificate,
    tokens: &[(&str, &str)],
    settings: &ControlPlaneBuilder,
) -> Result<Vec<OsString>> {
    let tokens: String = tokens
        .iter()
        .map(|(user, token)| format!("{token},{user},{user},system:masters\n"))
        .collect();
    let signer = rcgen::KeyPair::generate()?;
    let mut args = vec![
        format!("--etcd-servers={}", ports.etcd_url()).into(),
        format!("--secure-port={}", ports.apiserver.number).into(),
        flag("--tls-cert-file", &dir.write("tls.crt", serving.cert_pem())?),
        flag("--tls-private-key-file", &dir.write("tls.key", serving.key_pem())?),
        flag("--client-ca-file", &dir.write("ca.crt", serving.ca_pem())?),
        flag("--token-auth-file", &dir.write("tokens.csv", &tokens)?),
        flag("--service-account-key-file", &dir.write("sa.pub", &signer.public_key_pem())?),
        flag("--service-account-signing-key-file", &dir.write("sa.key", &signer.serialize_pem())?),
        "--service-account-issuer=https://kubernetes.default.svc".into(),
        "--bind-address=127.0.0.1".into(),
        "--advertise-address=127.0.0.1".into(),
        // Endpoints may not hold a loopback address.
        "--endpoint-reconciler-type=none".into(),
        "--authorization-mode=RBAC".into(),
        "--service-cluster-ip-range=10.96.0.0/16".into(),
        "--allow-privileged=true".into(),
        // Nothing here makes the default ServiceAccounts that it would demand.
        "--disable-admission-plugins=ServiceAccount".into(),
    ];
    // As on OpenShift, so that RBAC which passes here also passes there. The server refuses a
    // plugin that is both enabled and disabled.
    if !settings.apiserver_args.iter().any(|arg| arg.contains(OWNER_PLUGIN)) {
        args.push(format!("--enable-admission-plugins={OWNER_PLUGIN}").into());
    }
    if settings.audit {
        args.extend([
            flag("--audit-policy-file", &dir.write("audit.yaml", AUDIT_POLICY)?),
            flag("--audit-log-path", &dir.join("audit.log")),
            // `Audit` needs each request logged before it is handled, in one unrotated file.
            "--audit-log-mode=blocking".into(),
            "--audit-log-maxsize=1000000".into(),
        ]);
    }
    args.extend(settings.apiserver_args.iter().map(OsString::from));
    Ok(args)
}

pub(crate) async fn start_apiserver(
    program: &Path,
    args: &[OsString],
    admin: Client,
) -> Result<Process> {
    let apiserver = Process::spawn(command(program).args(args))?.quiet();
    wait_ready(&apiserver, || async {
        // The namespaces come from a controller that readiness does not cover.
        for path in ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"] {
            admin.request_text(http::Request::get(path).body(Vec::new())?).await?;
        }
        Ok(true)
    })
    .await?;
    Ok(apiserver)
}

pub(crate) fn controller_manager(
    program: &Path,
    kubeconfig: &Path,
    args: &[&str],
) -> Result<Process> {
    let mut manager = command(program);
    manager.arg(flag("--kubeconfig", kubeconfig)).arg("--secure-port=0");
    if !args.iter().any(|arg| arg.starts_with("--controllers")) {
        // A list without `*` enables only what it names, here nothing.
        manager.arg("--controllers=-ttl");
    }
    Process::spawn(manager.args(args))
}

async fn wait_ready<F: Future<Output = Result<bool>>>(
    server: &Process,
    probe: impl Fn() -> F,
) -> Result<()> {
    let mut deadline = Deadline::after(START_TIMEOUT);
    loop {
        let outcome = timeout(PROBE_TIMEOUT, probe()).await;
        server.ensure_running()?;
        let cause = match outcome {
            Ok(Ok(true)) => return Ok(()),
            Ok(Ok(false)) => "it reports itself unhealthy".to_owned(),
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => "it does not respond".to_owned(),
        };
        if !deadline.pause().await {
            bail!("not ready after {START_TIMEOUT:?}: {cause}\n{}", server.tail());
        }
    }
}

/// A command that the developer's own etcd and proxy settings do not reach.
pub(crate) fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("ETCD_") || upper.ends_with("_PROXY") {
            command.env_remove(name);
        }
    }
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
}

fn flag(name: &str, path: &Path) -> OsString {
    let mut flag = OsString::from(format!("{name}="));
    flag.push(path);
    flag
}
