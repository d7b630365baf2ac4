//! One run of a credential plugin, by the protocol `client.authentication.k8s.io`.

use std::{
    io::{self, IsTerminal},
    process::Stdio,
    time::Duration,
};

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    time::timeout,
};

use super::Credential;
use crate::{
    Error, Result, input,
    transport::{credentials::bearer, tls},
};

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Someone may have to log in.
const INTERACTIVE_TIME_LIMIT: Duration = Duration::from_secs(300);
const OUTPUT_LIMIT: u64 = 1 << 20;

pub(super) struct Program {
    exec: ExecConfig,
    interactive: bool,
    time_limit: Duration,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    expiration_timestamp: Option<String>,
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl Program {
    pub(super) fn new(exec: ExecConfig, time_limit: Option<Duration>) -> Self {
        let interactive =
            exec.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
        let default = if interactive { INTERACTIVE_TIME_LIMIT } else { TIME_LIMIT };
        Self { exec, interactive, time_limit: time_limit.unwrap_or(default) }
    }

    /// A credential and its expiry. An error quotes neither the output nor the arguments.
    pub(super) async fn run(&self) -> Result<(Credential, Timestamp)> {
        let name = self.exec.command.as_deref();
        let name = name.ok_or_else(|| Error::config("the credential plugin has no command"))?;
        let limit = self.time_limit;
        timeout(limit, self.output(name))
            .await
            .unwrap_or_else(|_| Err(Error::unavailable(format!("no response within {limit:?}"))))
            .and_then(|output| parse(&output))
            .map_err(|error| error.during(format_args!("credential plugin {name} failed")))
    }

    async fn output(&self, name: &str) -> Result<Vec<u8>> {
        let mut running = Running(self.command(name).spawn().map_err(|cause| {
            let error = Error::config(cause);
            match &self.exec.install_hint {
                Some(hint) => error.advise(hint.trim()),
                None => error,
            }
        })?);
        let mut output = Vec::new();
        if let Some(stdout) = running.0.stdout.take() {
            stdout.take(OUTPUT_LIMIT + 1).read_to_end(&mut output).await.map_err(Error::config)?;
        }
        if output.len() as u64 > OUTPUT_LIMIT {
            return Err(Error::config("it wrote more than 1 MiB"));
        }
        match running.0.wait().await.map_err(Error::config)? {
            status if status.success() => Ok(output),
            status => Err(Error::config(status)),
        }
    }

    fn command(&self, name: &str) -> Command {
        let (exec, mut command) = (&self.exec, Command::new(name));
        command.args(exec.args.iter().flatten());
        for variable in exec.env.iter().flatten() {
            if let Some(name) = variable.get("name") {
                command.env(name, variable.get("value").map_or("", String::as_str));
            }
        }
        let mut info = json!({"kind": "ExecCredential", "apiVersion": exec.api_version});
        info["spec"]["interactive"] = self.interactive.into();
        if let Some(cluster) = exec.cluster.as_ref().filter(|_| exec.provide_cluster_info) {
            info["spec"]["cluster"] = json!(cluster);
        }
        command.env("KUBERNETES_EXEC_INFO", info.to_string());
        for name in exec.drop_env.iter().flatten() {
            command.env_remove(name);
        }

        let ours_if = |wanted| if wanted { Stdio::inherit() } else { Stdio::null() };
        let prompts = exec.interactive_mode != Some(ExecInteractiveMode::Never);
        command.stdin(ours_if(self.interactive)).stderr(ours_if(prompts)).stdout(Stdio::piped());
        // Outside our process group it could not use the terminal.
        if !io::stdin().is_terminal() {
            command.process_group(0);
        }
        command.kill_on_drop(true);
        command
    }
}

/// Kills what a plugin that has not ended has started: in a script, it is a child that hangs.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        // Until the child is reaped, no other group can have its number.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

fn parse(output: &[u8]) -> Result<(Credential, Timestamp)> {
    // client-go takes YAML too.
    let ExecCredential { status } = (input::text(output).ok())
        .and_then(|text| input::Yaml::KUBECTL.document(&text).ok())
        .ok_or_else(|| Error::config("it gave no ExecCredential with a status"))?;
    let set = |text: Option<String>| text.filter(|text| !text.is_empty());
    let expires = set(status.expiration_timestamp).map(|text| match text.starts_with("9999-") {
        // Past the last day that jiff knows.
        true => Ok(Timestamp::MAX),
        false => text.parse().map_err(|_| Error::config("its expirationTimestamp is no time")),
    });
    let token = set(status.token).map(|it| bearer(it.as_bytes(), "its token").map(str::to_owned));
    let certificate = set(status.client_certificate_data).zip(set(status.client_key_data));
    match &certificate {
        Some((certificate, key)) => drop(tls::identity(certificate.as_bytes(), key.as_bytes())?),
        None if token.is_none() => {
            return Err(Error::config("it gave neither a token nor a certificate and key"));
        }
        None => {}
    }
    let credential = Credential { token: token.transpose()?, certificate };
    Ok((credential, expires.transpose()?.unwrap_or(Timestamp::MAX)))
}
