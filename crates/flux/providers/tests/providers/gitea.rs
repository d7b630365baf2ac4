//! Scenario 20 on a real Gitea, whose pages hold two items.

use std::process::Command;

use anyhow::{Result, ensure};
use http::Method;
use kube_manager_flux_registry::internal::http::{Client, Credential, Request, Tls};
use kube_manager_testkit::{Process, eventually, free_port};
use serde_json::{Value, json};

use crate::{
    env::{Env, SECRET, id},
    mock::{Mock, reply},
};

const CONFIG: &str = "
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 2
[cron.update_checker]
ENABLED = false
";

#[tokio::test]
#[ignore = "needs gitea"]
async fn s20_a_real_gitea_is_read_to_its_last_page() -> Result<()> {
    let env = Env::start(Mock::start(|_| reply(404, &[], "")).await?).await?;
    let (home, port) = (tempfile::tempdir()?, free_port()?);
    std::fs::write(home.path().join("app.ini"), CONFIG.replace("{port}", &port.to_string()))?;
    let gitea = |arguments: &str| {
        let mut command = Command::new("gitea");
        command.env("HOME", home.path()).current_dir(&home).arg("--work-path").arg(home.path());
        command.arg("--config").arg(home.path().join("app.ini")).args(arguments.split(' '));
        command
    };
    let run = async |arguments: &str| -> Result<String> {
        let output = tokio::process::Command::from(gitea(arguments)).output().await?;
        ensure!(output.status.success(), "{output:?}");
        Ok(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default().to_owned())
    };
    run("migrate").await?;
    run("admin user create --username team --email team@example.com --random-password --must-change-password=false").await?;
    let token = run("admin user generate-access-token --username team --scopes all --raw").await?;
    let _server = Process::spawn(&mut gitea("web"))?;

    let client = Client::new("test", &Tls::default())?;
    let post = async |path: &str, body: Value| -> Result<Value> {
        let request =
            Request::new(Method::POST, format!("http://127.0.0.1:{port}/api/v1/{path}").parse()?)
                .credential(Credential::bearer(token.trim())?)
                .header("content-type", "application/json");
        client.send(&request.body(body.to_string())).await?.success()?.json()
    };
    eventually("Gitea", async || {
        post("user/repos", json!({"name": "empty", "private": true})).await
    })
    .await?;
    post("user/repos", json!({"name": "app", "private": true, "auto_init": true})).await?;
    let label =
        post("repos/team/app/labels", json!({"name": "preview", "color": "#00aabb"})).await?;
    let mut commits = Vec::new();
    for n in 0..5 {
        let branch = format!("b{n}");
        let file =
            post("repos/team/app/contents/file", json!({"new_branch": branch, "content": "eA=="}))
                .await?;
        commits.push(file["commit"]["sha"].clone());
        post(
            "repos/team/app/tags",
            json!({"tag_name": format!("v1.{n}.0"), "target": branch, "message": "annotated"}),
        )
        .await?;
        let labels = if n == 0 { vec![&label["id"]] } else { vec![] };
        post(
            "repos/team/app/pulls",
            json!({"title": "Change", "head": branch, "base": "main", "labels": labels}),
        )
        .await?;
    }
    env.secret("login", json!({"username": "team", "password": token})).await?;
    env.secret("wrong", json!({"username": "team", "password": SECRET})).await?;
    let list = async |kind: &str, name: &str, secret: &str, filter: Value| {
        let url = format!("http://127.0.0.1:{port}/team/{name}");
        env.reconcile(
            "p",
            json!({"type": kind, "url": url, "secretRef": {"name": secret}, "filter": filter}),
        )
        .await
    };

    let mut branches = list("GiteaBranch", "app", "login", json!({})).await?.column("branch");
    branches.sort();
    assert_eq!(branches, ["b0", "b1", "b2", "b3", "b4", "main"]);

    let tags = (0..5).rev().map(|n| {
        let tag = format!("v1.{n}.0");
        json!({"id": id(&tag), "tag": tag, "sha": commits[n]})
    });
    assert_eq!(
        list("GiteaTag", "app", "login", json!({"semver": "1.x"})).await?.inputs(),
        Value::from_iter(tags)
    );

    assert_eq!(
        list("GiteaPullRequest", "app", "login", json!({"labels": ["preview"]})).await?.inputs(),
        json!([{"id": "1", "sha": commits[0], "branch": "b0", "title": "Change", "author": "team", "labels": ["preview"]}])
    );

    for kind in ["GiteaBranch", "GiteaTag"] {
        assert_eq!(list(kind, "empty", "login", json!({})).await?.inputs(), json!([]));
    }
    list("GiteaBranch", "app", "wrong", json!({})).await?.assert_failed("401");
    Ok(())
}
