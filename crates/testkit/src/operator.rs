//! An operator's binary under the manifests that it prints.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::rest::items;
use crate::wait::retry;
use crate::{Audit, ControlPlane, Process, User, free_port, http_get, webhooks, yaml};

const NAMESPACE: &str = "operator";

/// An operator whose manifests are applied. No Pod runs, so the test [starts](Self::start) it.
#[derive(Debug)]
pub struct Installed {
    plane: ControlPlane,
    program: PathBuf,
    /// Its Deployment's.
    args: Vec<String>,
    roles: Vec<Value>,
    user: User,
    audit: Audit,
    webhook_port: u16,
    is_port_taken: AtomicBool,
}

impl ControlPlane {
    /// Applies what a binary on `kube_manager::Operator` prints as its manifests, for these flags
    /// and the namespace `operator`, with its webhooks sent to loopback.
    ///
    /// Those apply to every test on the plane, so use one of the test's [own](Self::start).
    ///
    /// ```no_run
    /// # use kube_manager_testkit::ControlPlane;
    /// # async fn test(plane: ControlPlane) -> anyhow::Result<()> {
    /// let installed = plane.install_operator("target/debug/widgets", &["--namespaces=default"]).await?;
    /// let _replica = installed.start().await?;
    /// // The scenario.
    /// println!("{:#?}", installed.unused_rules().await?);
    /// # Ok(()) }
    /// ```
    pub async fn install_operator(
        &self,
        program: impl AsRef<Path>,
        flags: &[&str],
    ) -> Result<Installed> {
        let program = program.as_ref().to_owned();
        let request = ["manifests", "--image=operator", "--namespace", NAMESPACE, "--"];
        let output =
            tokio::process::Command::new(&program).args(request).args(flags).output().await;
        let output = output.with_context(|| format!("cannot run {}", program.display()))?;
        ensure!(
            output.status.success(),
            "it printed no manifests: {}",
            String::from_utf8_lossy(&output.stderr)
        );

        let (mut manifests, webhook_port) =
            (yaml::parse(str::from_utf8(&output.stdout)?)?, free_port()?);
        for client in manifests.iter_mut().flat_map(|it| webhooks::clients(&mut it.object)) {
            let path = client["service"]["path"].as_str().unwrap_or_default();
            *client = json!({"url": format!("https://127.0.0.1:{webhook_port}{path}")});
        }
        let deployment = manifests.iter().find(|it| it.kind == "Deployment");
        let pod =
            deployment.context("it printed no Deployment")?.object["spec"]["template"]["spec"]
                .clone();
        let args = items(&pod["containers"][0]["args"]).filter_map(Value::as_str);
        let roles = manifests.iter().filter(|it| it.kind.ends_with("Role"));
        let roles = roles.map(|it| it.object.clone()).collect();
        self.apply("default", manifests).await?;
        Ok(Installed {
            user: self
                .service_account(NAMESPACE, pod["serviceAccountName"].as_str().unwrap_or_default())
                .await?,
            args: args.map(|it| it.replace("$$", "$")).collect(),
            audit: self.audit(),
            plane: self.clone(),
            is_port_taken: AtomicBool::new(false),
            program,
            roles,
            webhook_port,
        })
    }
}

impl Installed {
    /// Its ServiceAccount.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// Runs a replica on loopback, as its Deployment would, and waits until it is ready.
    /// The API server calls the webhooks of the first.
    pub async fn start(&self) -> Result<Process> {
        let is_first = !self.is_port_taken.swap(true, Ordering::Relaxed);
        let webhooks = if is_first { self.webhook_port } else { free_port()? };
        let health = format!("127.0.0.1:{}", free_port()?);
        let process = Process::spawn(
            Command::new(&self.program)
                .env("POD_NAMESPACE", NAMESPACE)
                .args(&self.args)
                .arg(format!("--kubeconfig={}", self.user.kubeconfig().display()))
                .arg(format!("--health-probe-bind-address={health}"))
                .arg(format!("--metrics-bind-address=127.0.0.1:{}", free_port()?))
                .arg(format!("--webhook-bind-address=127.0.0.1:{webhooks}")),
        )?;
        let probe = format!("http://{health}/readyz");
        let ended = retry(self.plane.timeout, "the operator to be ready", || async {
            if let Some(status) = process.exit_status() {
                return Ok(Some(status));
            }
            let response = http_get(&probe).await?;
            ensure!(response.status().is_success(), "{}", response.body());
            Ok(None)
        });
        if let Some(status) = ended.await? {
            bail!("the operator ended with {status}:\n{}", process.log());
        }
        for kind in webhooks::KINDS {
            self.plane.sync_admission(kind, self.webhook_port).await?;
        }
        Ok(process)
    }

    /// The verbs of its roles that no request has used so far, such as `delete configmaps`.
    /// It leaves out `finalizers`, which only admission asks for.
    pub async fn unused_rules(&self) -> Result<Vec<String>> {
        let (requests, mut unused) = (self.audit.requests(&self.user).await?, Vec::new());
        for role in &self.roles {
            let namespace = role["metadata"]["namespace"].as_str();
            for rule in items(&role["rules"]) {
                let Some(whole) =
                    rule["resources"][0].as_str().filter(|it| !it.ends_with("/finalizers"))
                else {
                    continue;
                };
                let (group, resource) =
                    (&rule["apiGroups"][0], whole.split_once('/').unwrap_or((whole, "")));
                for verb in items(&rule["verbs"]).filter_map(Value::as_str) {
                    let is_used = requests.iter().any(|it| {
                        // An apply that creates needs that verb too.
                        (it.verb == verb || (verb == "create" && it.code == Some(201)))
                            && *group == it.group
                            && resource == (&it.resource, &it.subresource)
                            && namespace.is_none_or(|ours| ours == it.namespace)
                    });
                    let place = namespace.map_or(String::new(), |it| format!(" in {it}"));
                    unused.extend((!is_used).then(|| format!("{verb} {whole}{place}")));
                }
            }
        }
        Ok(unused)
    }
}
