//! Sign-in with OIDC.

use std::{collections::HashMap, fs, path::Path, process::Command, sync::Arc};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use corpus::stored;
use futures::future::try_join_all;
use kube_manager_testkit::{Process, eventually, free_port};
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use crate::{
    flux::merged,
    issuer::{self, Mock},
    server::{Client, Fetched, Launch, Server, document, plane, tenant},
};

async fn start() -> Result<(Arc<Mock>, Server)> {
    let (mock, launch) = (Mock::start().await?, Launch::new("default")?);
    let rules = json!({"validations": [{"expression": "claims.email.endsWith('@example.com')", "message": "a stranger"}]});
    let spec = merged(
        issuer::config(launch.port, &mock.url),
        json!({"authentication": {"oauth2": rules}}),
    );
    Ok((mock, launch.with(spec).start(&plane().await?).await?))
}

/// What the server asks of the issuer.
pub(crate) async fn authorize(client: &Client, query: &str) -> Result<HashMap<String, String>> {
    let response = client.get(&format!("/oauth2/authorize?{query}")).await?;
    ensure!(response.status == 303, "{response:?}");
    Ok(Url::parse(response.header("location"))?.query_pairs().into_owned().collect())
}

/// A whole login, in which the issuer gives the token that `issue` makes of the nonce claim.
pub(crate) async fn login(
    mock: &Mock,
    client: &Client,
    query: &str,
    issue: impl FnOnce(Value) -> Result<String>,
) -> Result<Fetched> {
    let asked = authorize(client, query).await?;
    let token = issue(json!({"nonce": asked["nonce"]}))?;
    mock.state.lock().grants.insert(asked["code_challenge"].clone(), token);
    client.get(&format!("/oauth2/callback?code=c&state={}", asked["state"])).await
}

pub(crate) async fn status(client: &Client) -> Result<u16> {
    Ok(client.get("/api/v1/search").await?.status)
}

pub(crate) fn has_session(client: &Client) -> bool {
    client.cookies.lock().keys().any(|name| name.starts_with("auth-storage"))
}

#[tokio::test]
async fn a_login_returns_to_the_deep_link_and_logout_ends_it() -> Result<()> {
    let ((mock, server), plane) = (start().await?, plane().await?);
    let ns = plane.namespace("signed-in").await?;
    let (client, user) = (server.client(), tenant(&plane, &ns).await?);
    assert_eq!((client.get("/").await?.status, status(&client).await?), (200, 401));
    let url = format!("{}/oauth2/authorize", server.url);
    assert_eq!(
        client.cookie("auth-provider"),
        json!({"provider": "OIDC", "url": url, "authenticated": false, "autoLogin": false})
    );
    let asked = authorize(&client, "").await?;
    assert_eq!(
        (&*asked["scope"], &*asked["code_challenge_method"]),
        ("openid offline_access profile email groups", "S256")
    );
    assert_eq!(asked["redirect_uri"], format!("{}/oauth2/callback", server.url));

    // Another replica, with another mapping, finishes the login.
    let mapping = json!({"authentication": {"sessionDuration": "1h", "oauth2": {"impersonation": {"username": issuer::AS_ACCOUNT}}}});
    let other = Launch::new("default")?
        .with(merged(issuer::config(server.port, &mock.url), mapping))
        .start(&plane)
        .await?;
    let asked = authorize(&client, "originalPath=/resources&kind=Bucket").await?;
    let claims = json!({"nonce": asked["nonce"], "sub": issuer::subject(&user), "name": "Dev", "groups": ["b", "ä"], "aud": ["flux", "other"]});
    let token = mock.token(claims)?;
    mock.state.lock().grants.insert(asked["code_challenge"].clone(), token.clone());
    let back = client
        .get(&format!("{}/oauth2/callback?code=c&state={}", other.url, asked["state"]))
        .await?;
    assert_eq!((back.status, back.header("location")), (303, "/resources?kind=Bucket"));
    let mut lines = back.headers.get_all("set-cookie").iter().filter_map(|line| line.to_str().ok());
    let line = lines.find(|line| line.starts_with("auth-storage=")).context("no session")?;
    assert!(line.ends_with("; Path=/; HttpOnly; Max-Age=3600; Secure; SameSite=Lax"), "{line}");
    assert_eq!(client.cookie("auth-storage")["accessToken"], token);
    assert!(!client.cookies.lock().contains_key("oauth2-state"));

    let report = client.get(&format!("{}/api/v1/report", other.url)).await?.json()?["spec"].take();
    let info = &report["userInfo"];
    assert_eq!(report["namespaces"], json!([ns]));
    assert_eq!(info["impersonation"], json!({"username": user.name(), "groups": ["b", "ä"]}));
    assert_eq!(
        json!([info["username"], info["provider"]["email"], info["sessionStart"].is_string()]),
        json!(["Dev", "dev@example.com", true])
    );
    assert_eq!(client.cookie("auth-provider")["authenticated"], true);

    let out = client.send(client.request(Method::POST, "/logout")).await?;
    assert_eq!((out.status, out.header("location"), has_session(&client)), (303, "/", false));
    assert_eq!(status(&client).await?, 401);
    Ok(())
}

#[tokio::test]
async fn a_bad_token_state_or_original_path_is_refused() -> Result<()> {
    let (mock, server) = start().await?;
    let refused = async |client: Client, back: Fetched, path: &str| {
        assert_eq!(
            (back.status, back.header("location"), has_session(&client)),
            (303, path, false)
        );
        assert_eq!(
            client.cookie("auth-error"),
            json!({"msg": "The sign-in was refused. The server's log says why."})
        );
        assert_eq!(status(&client).await?, 401);
        anyhow::Ok(())
    };
    for flaw in [
        json!({"email": "dev@elsewhere.test"}),
        json!({"nonce": "another"}),
        json!({"nonce": null}),
        json!({"aud": "another"}),
        json!({"iss": "https://another.test"}),
        json!({"exp": 1}),
        json!({"exp": "never"}),
        json!({"sub": []}),
        json!({"groups": [""]}),
        json!({"groups": ["dev", "system:masters"]}),
        json!({"email": "system:serviceaccount:flux-system:a@example.com"}),
        json!({"email_verified": false}),
        json!({"email_verified": "false"}),
        json!({"padding": "x".repeat(30_000)}),
    ] {
        let client = server.client();
        let back =
            login(&mock, &client, "originalPath=/x", |nonce| mock.token(merged(nonce, flaw)))
                .await?;
        refused(client, back, "/x").await?;
    }

    let unsigned = |token: String| {
        format!(
            "{}.{}.",
            URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#),
            token.split('.').nth(1).unwrap_or_default()
        )
    };
    for token in [
        mock.signed(&issuer::key("first")?, json!({}))?,
        unsigned(mock.token(json!({}))?),
        mock.with_header(json!({"typ": "at+jwt"}))?,
        mock.with_header(json!({"crit": ["b64"]}))?,
        mock.with_header(json!({"alg": "HS256"}))?,
        "a.b.c".into(),
    ] {
        let client = server.client();
        client.set_cookie("auth-storage", &json!({"accessToken": token}));
        assert_eq!((status(&client).await?, has_session(&client)), (401, false));
    }

    // The state of another browser's login, none, and one that was never sealed.
    let theirs = authorize(&server.client(), "originalPath=/x").await?;
    let token = mock.token(json!({"nonce": theirs["nonce"]}))?;
    mock.state.lock().grants.insert(theirs["code_challenge"].clone(), token);
    for (state, cookie) in [
        (&*theirs["state"], None),
        ("", None),
        ("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA", Some(())),
    ] {
        let client = server.client();
        authorize(&client, "").await?;
        cookie.map(|()| client.cookies.lock().insert("oauth2-state".into(), state.into()));
        let back = client.get(&format!("/oauth2/callback?code=c&state={state}")).await?;
        refused(client, back, "/").await?;
    }

    for path in ["//elsewhere.test", "/%5Celsewhere.test", "https://elsewhere.test"] {
        let back = login(&mock, &server.client(), &format!("originalPath={path}"), |nonce| {
            mock.token(nonce)
        })
        .await?;
        assert_eq!(back.header("location"), "/");
    }
    Ok(())
}

#[tokio::test]
async fn expiry_refreshes_and_large_tokens_span_cookies() -> Result<()> {
    let (mock, server) = start().await?;
    let (client, start) = (server.client(), "2026-01-02T03:04:05Z");
    let expired = json!({"accessToken": mock.token(json!({"exp": 1}))?, "refreshToken": "once", "sessionStart": start});
    client.set_cookie("auth-storage", &expired);
    let large = mock.token(json!({"padding": "x".repeat(18_000)}))?;
    mock.state.lock().grants.insert("once".into(), large);

    // As a page asks: all at once, with the same cookie.
    let requests: Vec<_> = (0..4).map(|_| client.request(Method::GET, "/api/v1/search")).collect();
    let answers = try_join_all(requests.into_iter().map(|request| client.send(request))).await?;
    assert!(answers.iter().all(|response| response.status == 200), "{answers:?}");
    assert!(client.cookies.lock().contains_key("auth-storage-9"));
    assert!(client.cookies.lock().values().all(|value| value.len() <= 3584));
    assert_eq!(client.read("report").await?["spec"]["userInfo"]["sessionStart"], start);
    client.send(client.request(Method::POST, "/logout")).await?;
    assert!(!has_session(&client));

    client.set_cookie("auth-storage", &merged(expired, json!({"refreshToken": "revoked"})));
    mock.state.lock().is_down = true;
    assert_eq!((status(&client).await?, has_session(&client)), (503, true));
    assert_eq!(client.cookie("auth-provider")["authenticated"], true);
    mock.state.lock().is_down = false;
    assert_eq!((status(&client).await?, has_session(&client)), (401, false));
    Ok(())
}

#[tokio::test]
async fn an_issuer_that_is_down_fails_only_logins_and_its_new_key_is_found() -> Result<()> {
    let (mock, launch) = (Mock::start().await?, Launch::new("default")?);
    mock.state.lock().is_down = true;
    let spec = issuer::config(launch.port, &mock.url);
    let server = launch.with(spec).start(&plane().await?).await?;
    let client = server.client();
    assert_eq!(client.get("/oauth2/authorize?originalPath=/x").await?.header("location"), "/x");
    assert_eq!(client.cookie("auth-error")["msg"], "The identity provider cannot be reached.");

    mock.state.lock().is_down = false;
    for key in ["first", "second"] {
        mock.state.lock().key = issuer::key(key)?;
        eventually("a login", async || {
            let client = server.client();
            login(&mock, &client, "", |nonce| mock.token(nonce)).await?;
            client.read("search").await
        })
        .await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_reserved_name_comes_from_the_configuration_and_never_from_a_claim() -> Result<()> {
    let (mock, plane) = (Mock::start().await?, plane().await?);
    let admins = "claims.groups + ('admin' in claims.groups ? ['system:masters'] : [])";
    let joined = "[claims.groups.join(':'), 'system:authenticated']";
    for (expression, groups, expected) in [
        (admins, json!(["admin"]), json!(["admin", "system:masters"])),
        (admins, json!(["system:masters"]), Value::Null),
        (admins, json!([" system:masters"]), Value::Null),
        ("claims.groups.map(it, it.lowerAscii())", json!(["SYSTEM:masters"]), Value::Null),
        (joined, json!(["system", "masters"]), Value::Null),
        (
            "claims.groups.map(it, 'oidc:' + it)",
            json!(["system:masters"]),
            json!(["oidc:system:masters"]),
        ),
        (
            "claims.groups.map(it, 'system:serviceaccounts:' + it)",
            json!(["a"]),
            json!(["system:serviceaccounts:a"]),
        ),
        (
            "claims.groups.filter(it, !it.startsWith('system:'))",
            json!(["a", "system:masters"]),
            json!(["a"]),
        ),
    ] {
        let launch = Launch::new("default")?;
        let rule = json!({"authentication": {"oauth2": {"impersonation": {"groups": expression}}}});
        let spec = merged(issuer::config(launch.port, &mock.url), rule);
        let server = launch.with(spec).start(&plane).await?;
        let client = server.client();
        client.set_cookie(
            "auth-storage",
            &json!({"accessToken": mock.token(json!({"groups": groups}))?}),
        );
        let response = client.get("/api/v1/report").await?;
        let mut report = if response.status == 401 { Value::Null } else { response.json()? };
        let given = report["spec"]["userInfo"]["impersonation"]["groups"].take();
        assert_eq!(given, expected, "{expression} of {groups}");
    }
    Ok(())
}

#[tokio::test]
async fn providers_that_bend_the_standard_sign_in_and_refresh() -> Result<()> {
    let odd = json!({"address": [], "updated_at": "today", "amr": "pwd", "locale": 1, "email_verified": 1, "iat": null, "exp": "9999999999"});
    for (wants_post, quirks, claims) in [
        (true, json!({}), json!({})),
        (false, json!({"expires_in": "3599", "token_type": null, "scope": ["openid"]}), json!({})),
        (false, json!({"subject_types_supported": null, "userinfo_endpoint": ""}), json!({})),
        (false, json!({}), odd),
    ] {
        let (mock, launch) = (Mock::start().await?, Launch::new("default")?);
        mock.state.lock().wants_post = wants_post;
        mock.state.lock().quirks = quirks.clone();
        let spec = issuer::config(launch.port, &mock.url);
        let server = launch.with(spec).start(&plane().await?).await?;
        let client = server.client();
        login(&mock, &client, "", |nonce| mock.token(merged(nonce, claims.clone()))).await?;
        assert_eq!(status(&client).await?, 200, "{wants_post} {quirks} {claims}");

        let token = mock.token(claims.clone())?;
        mock.state.lock().grants.insert("again".into(), token);
        let spent = json!({"accessToken": "spent", "refreshToken": "again"});
        client.set_cookie("auth-storage", &merged(client.cookie("auth-storage"), spent));
        assert_eq!(status(&client).await?, 200, "{wants_post} {quirks} {claims}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs node and npm"]
async fn a_real_provider_signs_in_and_rotates_its_refresh_token() -> Result<()> {
    let launch = Launch::new("default")?;
    let (_provider, url) = issuer::real(launch.port).await?;
    let spec = issuer::config(launch.port, &url);
    let server = launch.with(spec).start(&plane().await?).await?;
    let (client, mut next) = (
        server.client(),
        Url::parse(&format!("{}/oauth2/authorize?originalPath=/events", server.url))?,
    );
    for _ in 0..5 {
        let response = client.get(next.as_str()).await?;
        ensure!(response.status == 303, "{next}: {response:?}");
        next = next.join(response.header("location"))?;
    }
    assert_eq!(next.as_str(), format!("{}/events", server.url));
    let info = client.read("report").await?["spec"]["userInfo"].take();
    assert_eq!(
        info["impersonation"],
        json!({"username": "on-call@example.com", "groups": ["platform"]})
    );

    for _ in 0..2 {
        let before = client.cookie("auth-storage");
        client.set_cookie("auth-storage", &merged(before.clone(), json!({"accessToken": "spent"})));
        let requests: Vec<_> =
            (0..3).map(|_| client.request(Method::GET, "/api/v1/search")).collect();
        let answers =
            try_join_all(requests.into_iter().map(|request| client.send(request))).await?;
        assert!(answers.iter().all(|response| response.status == 200), "{answers:?}");
        assert_ne!(client.cookie("auth-storage")["refreshToken"], before["refreshToken"]);
    }
    Ok(())
}

/// Signs in at a release's binary, and keeps the cookies. Its issuer's key dies with this run.
async fn record_cookies(release: &Path) -> Result<()> {
    let (mock, port, file) = (Mock::start().await?, free_port()?, tempfile::NamedTempFile::new()?);
    fs::write(&file, document(&issuer::config(port, &mock.url)))?;
    let mut command = Command::new(release.join("flux-manager"));
    command.env_clear().env("KUBECONFIG", plane().await?.kubeconfig());
    command.env("WEB_SERVER_BIND_HOST", "127.0.0.1").env("NOTIFICATIONS_DISABLED", "1");
    command.args(["--web-server-only", "--metrics-addr=0", "--health-addr=0"]);
    command.arg(format!("--web-server-port={port}")).arg("--web-config").arg(file.path());
    let (_server, client) =
        (Process::spawn(&mut command)?, Client::of(&format!("http://127.0.0.1:{port}")));
    eventually("the server", async || status(&client).await).await?;
    login(&mock, &client, "", |claims| mock.token(claims)).await?;
    ensure!(status(&client).await? == 200, "the sign-in failed");
    client.cookies.lock().retain(|name, _| name.starts_with("auth-storage"));
    stored::save("cookies.json", &format!("{:#}\n", json!(*client.cookies.lock())))
}

#[tokio::test]
async fn what_a_release_stored_opens_whole() -> Result<()> {
    if let Some(release) = stored::recording() {
        return record_cookies(&release).await;
    }
    let (mock, server) = start().await?;
    let client = server.client();
    *client.cookies.lock() = serde_json::from_slice(&fs::read(stored::fixture("cookies.json")?)?)?;
    let before = client.cookie("auth-storage");

    // Its ID token is no longer good, as after an hour, so the session goes on by its refresh token.
    let (refresh, token) =
        (before["refreshToken"].as_str().context("no token")?, mock.token(json!({}))?);
    mock.state.lock().grants.insert(refresh.to_owned(), token.clone());
    assert_eq!(status(&client).await?, 200);
    let after = client.cookie("auth-storage");
    assert_eq!(
        (&after["accessToken"], &after["sessionStart"]),
        (&json!(token), &before["sessionStart"])
    );
    assert!(before["sessionStart"].is_string());
    Ok(())
}

#[tokio::test]
async fn a_configuration_with_all_fields_of_0_58_loads_and_shapes_the_login() -> Result<()> {
    let (mock, launch) = (Mock::start().await?, Launch::new("default")?);
    let more = json!({
        "metrics": {"disabled": true, "scrapeInterval": "30s"},
        "userActions": {"access": "FineGrained"},
        "authentication": {"oauth2": {"autoLogin": true, "authURLParams": {"access_type": "offline", "scope": "openid"}}},
    });
    let spec = merged(issuer::config(launch.port, &mock.url), more);
    let server = launch.with(spec).start(&plane().await?).await?;
    let client = server.client();

    client.get("/").await?;
    assert_eq!(client.cookie("auth-provider")["autoLogin"], true);
    let response = client.get("/oauth2/authorize").await?;
    assert_eq!(response.header("location").matches("scope=").count(), 1);
    let asked = authorize(&client, "").await?;
    assert_eq!((&*asked["access_type"], &*asked["scope"]), ("offline", "openid"));
    client.send(client.request(Method::POST, "/logout")).await?;
    assert_eq!(client.cookie("auth-logout"), json!({"suppressAutoLogin": true}));
    Ok(())
}
