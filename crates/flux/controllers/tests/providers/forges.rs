//! Branches, tags and requests of each forge, against mocks.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    env::{Env, SECRET, id},
    forge_mock::{self, pull},
    mock::{Mock, in_an_hour, reply},
};

const FORGES: [&str; 4] = ["GitHub", "GitLab", "Gitea", "AzureDevOps"];

async fn start(mock: Mock) -> Result<Env> {
    let env = Env::start(mock).await?;
    env.secret("login", json!({"username": "git", "password": format!("\u{feff} {SECRET}\r\n")}))
        .await?;
    Ok(env)
}

async fn plain() -> Result<Env> {
    start(Mock::start(forge_mock::respond).await?).await
}

fn spec(env: &Env, forge: &str, noun: &str, mut filter: Value) -> Value {
    // Applying `{}` over a filter would make it null.
    filter["excludeEnvironment"] = "".into();
    let url = match forge {
        "AzureDevOps" => "https://org@dev.azure.com/org/My%20Project/_git/app".to_owned(),
        "GitLab" => format!("{}/team/sub/app.git", env.mock.url),
        _ => format!("{}/team/app/", env.mock.url),
    };
    let noun = if (forge, noun) == ("GitLab", "PullRequest") { "MergeRequest" } else { noun };
    json!({"type": format!("{forge}{noun}"), "url": url, "secretRef": {"name": "login"}, "filter": filter})
}

/// GitLab adds a slug.
fn expected(forge: &str, slug: &str, mut input: Value) -> Value {
    if forge == "GitLab" {
        input["slug"] = slug.into();
    }
    input
}

#[tokio::test]
async fn branches_come_from_every_page_in_the_forges_order() -> Result<()> {
    let env = plain().await?;
    for forge in FORGES {
        let filter = json!({"includeBranch": r"^b\d?40", "excludeBranch": "^b1"});
        let mut spec = spec(&env, forge, "Branch", filter);
        spec["defaultValues"] = json!({"sha": "unused", "replicas": 2});
        let input = |n: usize| {
            let name = format!("b{n}");
            expected(
                forge,
                &name,
                json!({"id": id(&name), "branch": name, "sha": format!("c{n}"), "replicas": 2}),
            )
        };
        assert_eq!(
            env.reconcile("p", spec).await?.inputs(),
            json!([input(40), input(240)]),
            "{forge}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn tags_are_read_in_full_and_then_sorted() -> Result<()> {
    let env = plain().await?;
    for forge in FORGES {
        let filter = json!({"semver": "<1.249", "excludeTag": "247", "limit": 2});
        let outcome = env.reconcile("p", spec(&env, forge, "Tag", filter)).await?;
        let input = |n: usize| {
            let name = format!("v1.{n}.0");
            expected(
                forge,
                &format!("v1-{n}-0"),
                json!({"id": id(&name), "tag": name, "sha": format!("c{n}")}),
            )
        };
        assert_eq!(outcome.inputs(), json!([input(248), input(246)]), "{forge}");

        let outcome = env.reconcile("p", spec(&env, forge, "Tag", json!({"limit": 2}))).await?;
        assert_eq!(outcome.column("tag"), ["v1.99.0", "v1.98.0"], "{forge}");
        assert_eq!(outcome.column("sha"), ["c99", "c98"], "{forge}");
    }
    Ok(())
}

#[tokio::test]
async fn requests_need_every_label() -> Result<()> {
    let env = plain().await?;
    for forge in FORGES {
        let filter = json!({"labels": ["preview", "ci"], "includeBranch": "^b(0|1|248|249)$"});
        let outcome = env.reconcile("p", spec(&env, forge, "PullRequest", filter)).await?;
        let input = |n: usize| {
            let input = json!({
                "id": (n + 1).to_string(), "branch": format!("b{n}"), "sha": format!("c{n}"),
                "title": format!("Change {n}"), "author": "dev", "labels": ["ci", "preview"],
            });
            expected(forge, &format!("b{n}"), input)
        };
        assert_eq!(outcome.inputs(), json!([input(0), input(248)]), "{forge}");
    }
    Ok(())
}

#[tokio::test]
async fn paging_stops_at_the_limit() -> Result<()> {
    let env = plain().await?;
    for (forge, pages) in FORGES.into_iter().zip([2, 2, 3, 2]) {
        let outcome =
            env.reconcile("p", spec(&env, forge, "PullRequest", json!({"limit": 101}))).await?;
        assert_eq!(outcome.column("id"), Vec::from_iter((1..=101).map(|it| it.to_string())));
        assert_eq!(env.mock.take().len(), pages, "{forge}");
    }
    let mut hosted = spec(&env, "GitHub", "Branch", json!({}));
    hosted["url"] = "https://github.com/team/app".into();
    assert_eq!(env.reconcile("p", hosted).await?.column("id").len(), 100);
    assert_eq!(env.mock.take()[0].path, "/repos/team/app/branches");

    let refused =
        env.reconcile("p", spec(&env, "GitHub", "Branch", json!({"limit": 10_001}))).await;
    assert!(refused.is_err_and(|error| error.to_string().contains("10000")));
    Ok(())
}

#[tokio::test]
async fn an_environment_has_its_current_deployment() -> Result<()> {
    let env = plain().await?;
    let filter = json!({"includeEnvironment": " 24.$", "limit": 2});
    assert_eq!(
        env.reconcile("p", spec(&env, "GitLab", "Environment", filter)).await?.inputs(),
        json!([
            {"id": "240", "title": "review/a&b 240", "slug": "review-240", "sha": "live", "branch": "main", "author": "dev"},
            {"id": "243", "title": "review/a&b 243", "slug": "review-243", "sha": "api", "branch": "v1"},
        ])
    );
    Ok(())
}

#[tokio::test]
async fn a_skipped_request_keeps_what_it_exported() -> Result<()> {
    let env = plain().await?;
    let mut spec = spec(&env, "GitHub", "PullRequest", json!({"limit": 3}));
    spec["skip"] = json!({"labels": ["hold", "!ci"]});
    assert_eq!(env.reconcile("p", spec.clone()).await?.column("sha"), ["c0", "c1", "c2"]);

    let pulls = json!([
        pull(7, "new", vec![]),
        pull(0, "new", vec!["ci", "hold"]),
        pull(1, "new", vec!["ci"])
    ]);
    env.mock.interpose(move |_| Some(reply(200, &[], &pulls)));

    let outcome = env.reconcile("p", spec).await?;
    assert_eq!(
        (outcome.column("id"), outcome.column("sha")),
        (vec!["1".into(), "2".into()], vec!["c0".into(), "new".into()])
    );
    Ok(())
}

#[tokio::test]
async fn a_wrong_or_missing_login_is_named() -> Result<()> {
    let env = plain().await?;
    env.secret("wrong", json!({"username": "git", "password": format!("not-{SECRET}")})).await?;
    env.secret("half", json!({"password": SECRET})).await?;
    for (forge, secret, cause) in [
        ("GitHub", "wrong", "401 Unauthorized: Bad credentials"),
        ("GitLab", "wrong", "401"),
        ("Gitea", "wrong", "401"),
        ("AzureDevOps", "wrong", "sign-in page"),
        ("GitHub", "half", "/half has no key username"),
        ("GitLab", "absent", "/absent does not exist"),
    ] {
        let mut spec = spec(&env, forge, "Branch", json!({}));
        spec["secretRef"]["name"] = secret.into();
        assert_eq!(
            env.reconcile("p", spec).await?.assert_failed(cause).exports(),
            (json!([]), None)
        );
    }

    env.mock.take();
    let url = format!("{}/team/app", env.mock.url.replace("//", &format!("//me:{SECRET}@")));
    env.reconcile("p", json!({"type": "GitHubBranch", "url": url})).await?.assert_failed("404");
    assert_eq!(env.mock.take()[0].header("authorization"), "");

    let elsewhere = format!("{}/org/My%20Project/_git/app", env.mock.url);
    let spec =
        json!({"type": "AzureDevOpsBranch", "url": elsewhere, "secretRef": {"name": "login"}});
    env.reconcile("p", spec).await?.assert_failed("https://dev.azure.com/<organization>");
    assert!(env.mock.take().is_empty());
    env.event("ReconciliationFailed").await.map(drop)
}

#[tokio::test]
async fn a_private_authority_and_a_client_certificate_work() -> Result<()> {
    let env = start(Mock::with_mutual_tls(forge_mock::respond).await?).await?;
    let me = env.plane.client_certificate("me")?;
    let (ca, certificate, key) = (me.ca_pem(), me.cert_pem(), me.key_pem());
    env.secret(
        "tls",
        json!({"ca.crt": ca.replace('\n', "\r\n"), "tls.crt": certificate, "tls.key": key}),
    )
    .await?;
    env.secret("legacy", json!({"caFile": ca, "certFile": certificate, "keyFile": key})).await?;
    env.secret("ca", json!({"ca.crt": ca})).await?;
    env.secret("half", json!({"ca.crt": ca, "tls.crt": certificate})).await?;
    let with = |forge: &str, secret: &str| {
        let mut spec = spec(&env, forge, "Branch", json!({"limit": 1}));
        spec["certSecretRef"] = json!({"name": secret});
        spec
    };

    for (forge, secret) in [("GitHub", "tls"), ("GitLab", "tls"), ("Gitea", "legacy")] {
        assert_eq!(env.reconcile("p", with(forge, secret)).await?.column("branch"), ["b0"]);
    }
    env.reconcile("p", spec(&env, "GitHub", "Branch", json!({})))
        .await?
        .assert_failed("certificate");
    env.reconcile("p", with("GitHub", "ca")).await?.assert_failed("failed");
    env.reconcile("p", with("GitHub", "half"))
        .await?
        .assert_failed("only one of tls.crt and tls.key");
    Ok(())
}

#[tokio::test]
async fn endless_paging_ends_in_an_error() -> Result<()> {
    let env = plain().await?;
    for (stride, cause, pages) in
        [(1, "more than 1000 pages", 1000), (0, "has pointed to before", 2)]
    {
        let count = AtomicUsize::new(2);
        env.mock.interpose(move |asked| {
            let next = count.fetch_add(stride, Ordering::Relaxed).to_string();
            let headers = [
                ("link", &*format!("<?page={next}>; rel=next")),
                ("x-ms-continuationtoken", &next),
            ];
            Some(reply(
                200,
                &headers,
                if asked.path.contains("_apis") { r#"{"value": []}"# } else { "[]" },
            ))
        });
        // The others count their pages themselves.
        for forge in FORGES.into_iter().filter(|it| stride == 1 || *it == "AzureDevOps") {
            env.reconcile("p", spec(&env, forge, "Tag", json!({}))).await?.assert_failed(cause);
            assert_eq!(env.mock.take().len(), pages);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_partial_listing_keeps_the_exports() -> Result<()> {
    let env = plain().await?;
    let good = spec(&env, "GitLab", "Tag", json!({"limit": 3}));
    let before = env.reconcile("p", good.clone()).await?.exports();

    let huge = format!("[{}]", " ".repeat(10 << 20));
    for (status, body, cause) in [
        (502, "", "502"),
        (200, "<html>", "not with the JSON expected"),
        (200, "[{}]", "missing field `name`"),
        (200, "[]", "page 2 is empty"),
        (200, &huge, "more than 10485760 bytes"),
    ] {
        let body = body.to_owned();
        env.mock.interpose(move |asked| {
            (asked.field("page") == "2").then(|| reply(status, &[("x-total", "250")], &body))
        });
        assert_eq!(env.reconcile("p", good.clone()).await?.assert_failed(cause).exports(), before);
    }
    for (field, text) in [("includeTag", "("), ("semver", "newest")] {
        let outcome = env.reconcile("p", spec(&env, "GitLab", "Tag", json!({field: text}))).await?;
        assert_eq!(outcome.assert_failed(field).exports(), before);
    }
    Ok(())
}

#[tokio::test]
async fn nothing_is_sent_while_the_rate_limit_is_used_up() -> Result<()> {
    let reset = in_an_hour().as_second().to_string();
    for (status, headers, message) in [
        (
            403,
            [("x-ratelimit-remaining", "0".to_owned()), ("x-ratelimit-reset", reset.clone())],
            "",
        ),
        (429, [("x-ratelimit-remaining", "7".to_owned()), ("retry-after", "600".to_owned())], ""),
        (
            403,
            [("x-ratelimit-remaining", "7".to_owned()), ("x-ratelimit-reset", reset)],
            "secondary rate limit",
        ),
    ] {
        let env = plain().await?;
        env.mock.interpose(move |_| {
            let headers = headers.each_ref().map(|(name, value)| (*name, &**value));
            Some(reply(status, &headers, json!({"message": message})))
        });
        let spec = spec(&env, "GitHub", "Branch", json!({}));
        env.reconcile("p", spec.clone()).await?.assert_failed("rate limit is used up");
        env.reconcile("q", spec.clone()).await?.assert_failed("nothing is sent before");
        assert_eq!(env.mock.take().len(), 1);

        // Another token has a limit of its own.
        env.secret("login", json!({"username": "git", "password": "another"})).await?;
        env.reconcile("p", spec).await?;
        assert_eq!(env.mock.take().len(), 1);
    }
    Ok(())
}
