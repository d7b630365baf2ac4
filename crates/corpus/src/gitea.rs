//! A real forge on loopback, for the tests of whatever speaks to one.

use std::{fs, process::Command};

use anyhow::{Result, ensure};
use kube_manager_testkit::{Process, eventually, free_port};
use serde_json::Value;
use tempfile::TempDir;

const CONFIG: &str = "
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_LISTEN_PORT = {ssh_port}
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
";

/// Gitea, with the one user `team`, until it is dropped.
pub struct Gitea {
    /// Its HTTP port.
    pub port: u16,
    /// Where it serves git over ssh, to the user `git`.
    pub ssh_port: u16,
    /// A token of `team`, which may do anything.
    pub token: String,
    _server: Process,
    _home: TempDir,
}

impl Gitea {
    /// Starts `gitea` from the `PATH`, with more sections for its `app.ini`.
    pub async fn start(sections: &str) -> Result<Self> {
        let (home, port, ssh_port) = (TempDir::new()?, free_port()?, free_port()?);
        let config = CONFIG
            .replace("{port}", &port.to_string())
            .replace("{ssh_port}", &ssh_port.to_string());
        fs::write(home.path().join("app.ini"), config + sections)?;
        let gitea = |arguments: &str| {
            let mut command = Command::new("gitea");
            command.env("HOME", home.path()).current_dir(&home).arg("--work-path").arg(home.path());
            command.arg("--config").arg(home.path().join("app.ini")).args(arguments.split(' '));
            command
        };
        let run = async |arguments: &str| -> Result<String> {
            let output = tokio::process::Command::from(gitea(arguments)).output().await?;
            ensure!(output.status.success(), "{output:?}");
            Ok(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default().trim().into())
        };
        run("migrate").await?;
        run("admin user create --username team --email team@example.com --random-password --must-change-password=false").await?;
        let token =
            run("admin user generate-access-token --username team --scopes all --raw").await?;
        let server = Process::spawn(&mut gitea("web"))?;
        let gitea = Self { port, ssh_port, token, _server: server, _home: home };
        eventually("Gitea", async || gitea.post("markdown/raw", Value::Null).await).await?;
        Ok(gitea)
    }

    /// Posts to a path under `/api/v1/`, as `team`. A response that is not JSON reads as null.
    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let url = format!("http://127.0.0.1:{}", self.port);
        let client = kube::Client::try_from(kube::Config::new(url.parse()?))?;
        let request = http::Request::post(format!("/api/v1/{path}"))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json");
        let response = client.request_text(request.body(body.to_string().into_bytes())?).await?;
        Ok(serde_json::from_str(&response).unwrap_or_default())
    }
}
