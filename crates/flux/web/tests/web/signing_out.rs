//! What is left of a session after its sign-out.

use anyhow::{Result, ensure};
use kube_manager_testkit::{FaultProxy, eventually};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    browser::{Browser, button},
    flux::{merged, put},
    issuer::{self, Mock},
    server::{Client, Launch, plane, tenant},
    signing_in::{authorize, has_session, login, status},
};

async fn signed_in(mock: &Mock, client: Client, subject: &str) -> Result<Client> {
    login(mock, &client, "", |nonce| mock.token(merged(nonce, json!({"sub": subject})))).await?;
    ensure!(status(&client).await? == 200);
    Ok(client)
}

async fn sign_out(client: &Client) -> Result<()> {
    let response = client.send(client.request(Method::POST, "/logout")).await?;
    ensure!(response.status == 303 && !has_session(client), "{response:?}");
    Ok(())
}

#[tokio::test]
async fn a_copy_of_the_cookie_is_refused_by_every_replica_and_after_a_restart() -> Result<()> {
    let (mock, plane) = (Mock::start().await?, plane().await?);
    let home = &plane.namespace("sign-outs").await?;
    // No more than the manual asks for.
    let manager = (plane.user("manager").allow("", &["namespaces"], &["list"]))
        .allow("", &["users", "groups"], &["impersonate"])
        .allow_in(home, "", &["secrets"], &["get", "create", "patch"])
        .await?;
    let replica = async || {
        let launch = Launch { through: Some(manager.config()), ..Launch::new(home)? };
        let spec = issuer::config(launch.port, &mock.url);
        launch.with(spec).start(&plane).await
    };
    let (first, second) = (replica().await?, replica().await?);
    let bystander = signed_in(&mock, first.client(), "bystander").await?;
    let mut client = first.client();

    // The second time, the session has an epoch.
    for round in 0..2 {
        client = signed_in(&mock, client, "leaver").await?;
        assert!(!authorize(&client, "").await?.contains_key("prompt"));
        let (copy, cookie) = (client.copy(""), client.cookie("auth-storage"));
        assert_eq!(status(&copy.copy(&second.url)).await?, 200);
        sign_out(&client).await?;
        assert_eq!(json!(mock.state.lock().revoked[round]), cookie["refreshToken"]);
        assert_eq!(authorize(&client, "").await?["prompt"], "login");

        let restarted = replica().await?;
        for url in [&first.url, &second.url, &restarted.url] {
            // As it was, edited, and with a refresh token that the provider still takes.
            let (grant, token) = (format!("{url}{round}"), mock.token(json!({"sub": "leaver"}))?);
            mock.state.lock().grants.insert(grant.clone(), token);
            for edit in [
                json!({}),
                json!({"epoch": null, "sessionStart": "2100-01-01T00:00:00Z"}),
                json!({"accessToken": "spent", "refreshToken": grant}),
            ] {
                let thief = Client::of(url);
                thief.set_cookie("auth-storage", &merged(cookie.clone(), edit.clone()));
                assert_eq!((status(&thief).await?, has_session(&thief)), (401, false), "{edit}");
            }
        }

        let again = signed_in(&mock, first.client(), "leaver").await?;
        sign_out(&copy.copy(&second.url)).await?;
        assert_eq!(status(&again.copy(&second.url)).await?, 200, "a dead cookie signs nobody out");
    }
    assert_eq!(status(&bystander).await?, 200);

    mock.state.lock().quirks = json!({"prompt_values_supported": ["login", "select_account"]});
    assert_eq!(
        authorize(&client.copy(&replica().await?.url), "").await?["prompt"],
        "select_account"
    );
    Ok(())
}

#[tokio::test]
async fn a_sign_out_in_an_outage_is_told_and_outlives_its_replica() -> Result<()> {
    let (mock, plane) = (Mock::start().await?, plane().await?);
    let (home, proxy) = (&plane.namespace("outage").await?, FaultProxy::start(&plane)?);
    let replica = async |through| {
        let launch = Launch { through, ..Launch::new(home)? };
        let spec = issuer::config(launch.port, &mock.url);
        launch.with(spec).start(&plane).await
    };
    // The first never reaches the API server again, which is as if it had died.
    let (first, second) =
        (replica(Some(proxy.config(&plane.admin()))).await?, replica(None).await?);
    let client = signed_in(&mock, first.client(), "leaver").await?;
    let copy = client.copy(&second.url);
    proxy.refuse();
    proxy.cut();
    sign_out(&client).await?;
    assert!(client.cookie("auth-error").to_string().contains("sign in here again"));

    let bystander = signed_in(&mock, second.client(), "bystander").await?;
    signed_in(&mock, client.copy(&second.url), "bystander").await?;
    assert_eq!([status(&copy).await?, status(&bystander).await?], [200, 200]);
    signed_in(&mock, client.copy(&second.url), "leaver").await?;
    assert_eq!(status(&copy).await?, 401);
    Ok(())
}

async fn sign_in(browser: &Browser, mock: &Mock, claims: Value) -> Result<()> {
    mock.state.lock().visitor = merged(claims, json!({"name": "Signed in"}));
    browser.click("//a[starts-with(., 'Sign in')]").await?;
    browser.shows(&["Signed in"]).await
}

async fn leave(browser: &Browser) -> Result<()> {
    browser.click("//a[@aria-label='Profile']").await?;
    browser.click(&button("Sign out")).await?;
    browser.shows(&["Sign in to Flux"]).await
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn the_next_user_of_a_browser_sees_nothing_of_the_last_and_an_outage_stops_no_sign_out()
-> Result<()> {
    let (mock, plane) = (Mock::start().await?, plane().await?);
    let (ours, theirs) = (&plane.namespace("first").await?, &plane.namespace("second").await?);
    for name in ["secret-plan", "starred-before"] {
        put(&plane, &format!("Bucket/{ours}/{name}"), json!({})).await?;
    }
    let first = json!({"sub": issuer::subject(&tenant(&plane, ours).await?)});
    let second = json!({"sub": issuer::subject(&tenant(&plane, theirs).await?)});
    let (proxy, launch) = (FaultProxy::start(&plane)?, Launch::new("default")?);
    let mapping = json!({"oauth2": {"impersonation": {"username": issuer::AS_ACCOUNT}}});
    let spec = merged(
        issuer::config(launch.port, &mock.url),
        json!({"insecure": true, "authentication": mapping}),
    );
    let through = Some(proxy.config(&plane.admin()));
    let server = Launch { through, ..launch }.with(spec).start(&plane).await?;
    let browser = Browser::start(&server.url).await?;

    // As 654c455 stored it, for all users at once.
    browser.open(&format!("/resource/Bucket/{ours}/secret-plan")).await?;
    let shared = json!([{"kind": "Bucket", "namespace": ours, "name": "starred-before"}]);
    browser.evaluate(&format!("localStorage.setItem('flux.favorites', '{shared}')")).await?;
    let sees_nothing = async || {
        sign_in(&browser, &mock, second.clone()).await?;
        browser.open("/favorites").await?;
        browser.shows(&["No favorites yet"]).await?;
        browser.press("/").await?;
        browser.shows(&["Type a part of a name"]).await?;
        browser.open("/").await?;
        leave(&browser).await
    };
    sees_nothing().await?;
    sign_in(&browser, &mock, first.clone()).await?;
    browser.open(&format!("/resource/Bucket/{ours}/secret-plan")).await?;
    browser.click("//button[@aria-label='Favorite secret-plan']").await?;
    leave(&browser).await?;
    sees_nothing().await?;
    sign_in(&browser, &mock, first.clone()).await?;
    browser.open("/favorites").await?;
    browser.shows(&["secret-plan", "starred-before"]).await?;
    browser.open("/resources").await?;
    browser.expect("document.querySelectorAll('.star[aria-pressed=true]').length", 2).await?;

    let copy = server.client();
    let cookie = browser.cookie("auth-storage").await?;
    copy.cookies
        .lock()
        .insert("auth-storage".into(), cookie["value"].as_str().unwrap_or_default().into());
    assert_eq!(status(&copy).await?, 200);
    mock.state.lock().is_down = true;
    proxy.refuse();
    proxy.cut();
    browser.open("/user/profile").await?;
    browser.shows(&["API server cannot be asked", "cannot be loaded now"]).await?;
    browser.click(&button("Sign out")).await?;
    browser.shows(&["Sign in to Flux", "an outage keeps your other sessions"]).await?;
    assert_eq!(status(&copy).await?, 503);
    proxy.heal();
    eventually("the sign-out is recorded", async || {
        ensure!(status(&copy).await? == 401);
        Ok(())
    })
    .await
}
