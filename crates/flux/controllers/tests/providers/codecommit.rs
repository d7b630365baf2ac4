//! CodeCommit, against a mock that works out each signature itself.

use anyhow::Result;
use axum::response::Response;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    env::{SECRET, id},
    mock::{Asked, reply},
};

const HOST: &str = "git-codecommit.eu-west-1.amazonaws.com";
const REFS: [&str; 7] = [
    "a0 HEAD\0thin-pack",
    "a1 refs/heads/main",
    "a2 refs/heads/feature/b",
    "a3 refs/heads/feature/a",
    "b1 refs/tags/v1.2.0",
    "b2 refs/tags/v1.10.0",
    "b3 refs/tags/v1.10.0^{}",
];

fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    let padded = |with: u8| {
        Sha256::new_with_prefix(Vec::from_iter((0..64).map(|at| key.get(at).unwrap_or(&0) ^ with)))
    };
    padded(0x5c).chain_update(padded(0x36).chain_update(text).finalize()).finalize().to_vec()
}

fn signature(time: &str, request: &str) -> String {
    let scope = format!("{}/eu-west-1/codecommit/aws4_request", &time[..8]);
    let key =
        scope.split('/').fold(format!("AWS4{SECRET}").into_bytes(), |key, part| hmac(&key, part));
    let digest = hex::encode(Sha256::digest(request));
    hex::encode(hmac(&key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{digest}")))
}

fn git(asked: &Asked) -> Response {
    let login =
        STANDARD.decode(asked.header("authorization").trim_start_matches("Basic ")).unwrap();
    let login = String::from_utf8(login).unwrap();
    let (time, signed) = login.strip_prefix("KEY%session:").unwrap().split_once('Z').unwrap();
    if signed != signature(time, &format!("GIT\n/v1/repos/app\n\nhost:{HOST}\n\nhost\n")) {
        return reply(403, &[], "");
    }
    assert_eq!(asked.field("service"), "git-upload-pack");
    let line = |text: &str| format!("{:04x}{text}\n", text.len() + 5);
    reply(
        200,
        &[],
        format!("{}0000{}0000", line("# service=git-upload-pack"), REFS.map(line).concat()),
    )
}

fn api(asked: &Asked, operation: &str) -> Response {
    let (_, rest) = asked.header("authorization").split_once("SignedHeaders=").unwrap();
    let (names, signed) = rest.split_once(", Signature=").unwrap();
    let headers: String =
        names.split(';').map(|it| format!("{it}:{}\n", asked.header(it))).collect();
    let request =
        format!("POST\n/\n\n{headers}\n{names}\n{}", hex::encode(Sha256::digest(&asked.body)));
    if signed != signature(asked.header("x-amz-date"), &request)
        || asked.header("x-amz-security-token") != "session"
    {
        return reply(403, &[], "");
    }
    let body: Value = serde_json::from_str(&asked.body).unwrap();
    let response = match (operation, body["nextToken"].as_str(), body["pullRequestId"].as_str()) {
        ("ListPullRequests", None, _) => json!({"pullRequestIds": ["9", "8"], "nextToken": "more"}),
        ("ListPullRequests", Some(_), _) => json!({"pullRequestIds": ["7"]}),
        (_, _, Some("8")) => json!({"pullRequest": {"pullRequestTargets": []}}),
        (_, _, id) => {
            let target = json!({"sourceCommit": "c1", "sourceReference": format!("refs/heads/b{}", id.unwrap())});
            json!({"pullRequest": {"title": "Change", "authorArn": "arn:aws:iam::1:user/team/dev", "pullRequestTargets": [target]}})
        }
    };
    reply(200, &[], response)
}

#[tokio::test]
async fn branches_tags_and_pull_requests_are_asked_for_with_a_signature() -> Result<()> {
    let env = crate::clouds::start().await?;
    env.mock.interpose(|asked| {
        match asked.header("x-amz-target").strip_prefix("CodeCommit_20150413.") {
            Some(operation) => Some(api(asked, operation)),
            None => (asked.path == "/v1/repos/app/info/refs").then(|| git(asked)),
        }
    });
    let export = async |listed: &str, filter: Value| {
        let url = format!("https://{HOST}/v1/repos/app");
        env.reconcile(
            "p",
            json!({"type": format!("AWSCodeCommit{listed}"), "url": url, "filter": filter}),
        )
        .await
    };

    let branches = export("Branch", json!({"includeBranch": "^feature/", "limit": 1})).await?;
    assert_eq!(
        branches.inputs(),
        json!([{"id": id("feature/a"), "branch": "feature/a", "sha": "a3"}])
    );
    let tag = |tag, sha| json!({"id": id(tag), "tag": tag, "sha": sha});
    let tags = export("Tag", json!({"semver": "1.x"})).await?;
    assert_eq!(tags.inputs(), json!([tag("v1.10.0", "b2"), tag("v1.2.0", "b1")]));
    let request = |id| json!({"id": id, "branch": format!("b{id}"), "sha": "c1", "title": "Change", "author": "dev"});
    let requests = export("PullRequest", json!({"labels": ["ignored"]})).await?;
    assert_eq!(requests.inputs(), json!([request("9"), request("7")]));

    env.mock.interpose(|asked| {
        asked
            .path
            .ends_with("/refs")
            .then(|| reply(200, &[], "001e# service=git-upload-pack\n0000"))
    });
    let cut_short = export("Tag", json!({})).await?;
    assert_eq!(cut_short.assert_failed("a whole list of refs").exports(), requests.exports());
    Ok(())
}
