//! A real Gitea, whose pages hold two items.

use anyhow::Result;
use corpus::Gitea;
use serde_json::{Value, json};

use crate::{
    env::{Env, SECRET, id},
    mock::{Mock, reply},
};

#[tokio::test]
#[ignore = "needs gitea"]
async fn a_real_gitea_is_read_to_its_last_page() -> Result<()> {
    let env = Env::start(Mock::start(|_| reply(404, &[], "")).await?).await?;
    let gitea = Gitea::start("[api]\nMAX_RESPONSE_ITEMS = 2\n").await?;
    let (port, token) = (gitea.port, &gitea.token);
    let post = async |path: &str, body: Value| gitea.post(path, body).await;
    post("user/repos", json!({"name": "empty", "private": true})).await?;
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
