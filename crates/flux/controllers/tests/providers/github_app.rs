//! Logging in as a GitHub App.

use anyhow::{Result, ensure};
use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use kube_manager_testkit::eventually;
use serde_json::{Value, json};

use crate::{
    env::{Env, SECRET},
    forge_mock,
    mock::{Mock, claims, in_an_hour, reply},
};

/// App 7, which the user `team` has installed as 42, and its key in PKCS #8.
async fn start() -> Result<(Env, Vec<u8>)> {
    let key = KeyPair::generate(KeySize::Rsa2048)?;
    let public =
        UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref().to_vec());
    let mock = Mock::start(move |asked| {
        if asked.path.contains("/repos/") {
            return forge_mock::respond(asked);
        }
        let jwt = asked.header("authorization").strip_prefix("Bearer ").unwrap();
        let ((message, signature), claims) = (jwt.rsplit_once('.').unwrap(), claims(jwt));
        let from_now =
            |name: &str| claims[name].as_i64().unwrap() - jiff::Timestamp::now().as_second();
        let signed =
            public.verify(message.as_bytes(), &URL_SAFE_NO_PAD.decode(signature).unwrap()).is_ok();
        if !signed
            || claims["iss"] != "7"
            || from_now("iat") > 0
            || !(1..=600).contains(&from_now("exp"))
        {
            return reply(401, &[], json!({"message": "A JSON web token could not be decoded"}));
        }
        match (asked.method.as_str(), asked.path.trim_start_matches("/api/v3")) {
            ("GET", "/users/team/installation") => reply(200, &[], json!({"id": 42})),
            ("POST", "/app/installations/42/access_tokens") => {
                reply(201, &[], json!({"token": SECRET, "expires_at": in_an_hour().to_string()}))
            }
            _ => reply(404, &[], json!({"message": "Not Found"})),
        }
    });
    Ok((Env::start(mock.await?).await?, key.as_der()?.as_ref().to_vec()))
}

fn pem(label: &str, der: &[u8]) -> String {
    pem::encode(&pem::Pem::new(label, der))
}

fn spec(secret: &str) -> Value {
    json!({"type": "GitHubBranch", "url": "https://github.com/team/app", "secretRef": {"name": secret}})
}

fn exchanges(env: &Env) -> Vec<String> {
    env.mock.take().into_iter().map(|it| it.path).filter(|it| !it.contains("/repos/")).collect()
}

#[tokio::test]
async fn a_token_is_fetched_once_and_the_metrics_show_it() -> Result<()> {
    let (env, key) = start().await?;
    // GitHub hands out PKCS #1, which is PKCS #8 less its header.
    let key = pem("RSA PRIVATE KEY", &key[26..]);
    let secret = json!({"githubAppID": "7\n", "githubAppInstallationID": "42\n", "githubAppPrivateKey": key});
    env.secret("app", secret).await?;

    for _ in 0..2 {
        assert_eq!(env.reconcile("p", spec("app")).await?.column("branch").len(), 100);
    }

    assert_eq!(exchanges(&env), ["/app/installations/42/access_tokens"]);
    for event in ["cache_miss", "cache_hit"] {
        let labels = [
            ("event_type", event),
            ("kind", "ResourceSetInputProvider"),
            ("name", "p"),
            ("exported_namespace", &env.namespace),
            ("operation", "reconcile"),
        ];
        assert_eq!(env.metric("flux_token_cache_events_total", &labels)?, 1.0);
    }
    assert_eq!(env.metric("flux_token_cache_requests_total", &[("status", "success")])?, 2.0);
    assert_eq!(env.metric("flux_token_cached_items", &[])?, 1.0);

    // A revoked token is not used again.
    env.mock.interpose(|_| Some(reply(401, &[], "")));
    env.reconcile("p", spec("app")).await?.assert_failed("401");
    env.mock.interpose(|_| None);
    env.reconcile("p", spec("app")).await?.inputs();
    assert_eq!(exchanges(&env).len(), 1);

    env.providers.delete("p", &Default::default()).await?;
    eventually("its series to go", async || {
        let page = env.metrics.render();
        ensure!(!page.contains(r#"name="p""#), "{page}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_owner_is_resolved_and_a_token_is_not_shared_without_the_key() -> Result<()> {
    let (env, key) = start().await?;
    let mut secret = json!({
        "githubAppID": "7",
        "githubAppInstallationOwner": "team",
        "githubAppPrivateKey": pem("PRIVATE KEY", &key),
        "githubAppBaseURL": format!("{}/api/v3/", env.mock.url),
    });
    env.secret("app", secret.clone()).await?;
    env.reconcile("p", spec("app")).await?.inputs();
    let paths =
        ["orgs/team/installation", "users/team/installation", "app/installations/42/access_tokens"];
    assert_eq!(exchanges(&env), paths.map(|it| format!("/api/v3/{it}")));

    let other = pem("PRIVATE KEY", KeyPair::generate(KeySize::Rsa2048)?.as_der()?.as_ref());
    for (key, value, cause) in [
        ("githubAppInstallationOwner", "a/b?c", "/users/a%2Fb%3Fc/installation responded 404"),
        ("githubAppInstallationOwner", "team", ""),
        ("githubAppPrivateKey", &other, "could not be decoded"),
        ("githubAppPrivateKey", SECRET, "not an RSA private key"),
        ("githubAppInstallationID", "42", "exactly one of"),
    ] {
        secret[key] = value.into();
        env.secret("other", secret.clone()).await?;
        let outcome = env.reconcile("q", spec("other")).await?;
        if cause.is_empty() {
            outcome.inputs();
        } else {
            outcome.assert_failed(cause);
        }
    }
    assert_eq!(env.metric("flux_token_cache_requests_total", &[("status", "failure")])?, 3.0);
    Ok(())
}
