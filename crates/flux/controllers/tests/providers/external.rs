//! External services.

use anyhow::Result;
use kube_manager_flux_api::keys;
use serde_json::{Value, json};

use crate::{
    env::{Env, SECRET},
    mock::{Mock, basic, reply},
};

pub(crate) async fn start() -> Result<Env> {
    let inputs = json!({"inputs": [{"id": "b", "size": 1.5, "more": {"on": [true]}}, {"id": "a"}, {"id": "c"}]});
    Env::start(Mock::start(move |_| reply(200, &[], format!("\u{feff}{inputs:#}\r\n"))).await?)
        .await
}

pub(crate) fn spec(env: &Env) -> Value {
    json!({"type": "ExternalService", "url": format!("{}/inputs?key={SECRET}", env.mock.url), "insecure": true})
}

#[tokio::test]
async fn inputs_are_exported_as_served_with_either_login() -> Result<()> {
    let env = start().await?;
    env.secret("token", json!({"token": format!("{SECRET}\n"), "username": "unused"})).await?;
    env.secret("password", json!({"username": "me", "password": SECRET})).await?;
    env.secret("neither", json!({"username": "me"})).await?;
    let mut spec = spec(&env);
    spec["filter"] = json!({"limit": 2, "includeBranch": "("});
    spec["defaultValues"] = json!({"size": 1});
    let with = |secret: &str| {
        let mut spec = spec.clone();
        spec["secretRef"] = json!({"name": secret});
        spec
    };
    let mut in_url = spec.clone();
    in_url["url"] = env.mock.url.replace("//", &format!("//a%40b:{SECRET}@")).into();

    for (spec, credential) in [
        (with("token"), format!("Bearer {SECRET}")),
        (with("password"), basic("me", SECRET)),
        (in_url, basic("a@b", SECRET)),
        (spec.clone(), String::new()),
    ] {
        let expected =
            json!([{"id": "b", "size": 1.5, "more": {"on": [true]}}, {"id": "a", "size": 1}]);
        assert_eq!(env.reconcile("p", spec).await?.inputs(), expected);
        let asked = env.mock.take().remove(0);
        assert_eq!(
            (asked.header("authorization"), asked.header("accept")),
            (&*credential, "application/json")
        );
        assert!(asked.header("user-agent").starts_with("flux-operator/"));
    }
    env.reconcile("p", with("neither")).await?.assert_failed("needs the key token");
    Ok(())
}

#[tokio::test]
async fn a_bad_response_fails_and_keeps_the_exports() -> Result<()> {
    let env = start().await?;
    let before = env.reconcile("p", spec(&env)).await?.exports();
    env.mock.take();

    for (status, body, cause) in [
        (
            200,
            json!({"inputs": [{"id": "a"}, {"id": "b"}, {"id": "a"}]}),
            "inputs[0] and inputs[2] have the same id",
        ),
        (200, json!({"inputs": [{"id": 1}]}), "inputs[0] has no id"),
        (200, json!({"inputs": [{"id": "x".repeat(900 << 10)}]}), "more than 921600 bytes"),
        (200, json!({}), "missing field `inputs`"),
        (200, json!({"inputs": SECRET}), "not with the JSON expected"),
        (403, json!({"error": format!("bad key {SECRET}")}), "403 Forbidden: bad key ***"),
        (500, json!({"inputs": []}), "500 Internal Server Error"),
    ] {
        env.mock.interpose(move |_| Some(reply(status, &[], &body)));
        assert_eq!(env.reconcile("p", spec(&env)).await?.assert_failed(cause).exports(), before);
        assert_eq!(env.mock.take().len(), 1, "{cause}");
    }
    assert_eq!(env.event("ReconciliationFailed").await?.type_.as_deref(), Some("Warning"));

    let deep = (0..110).fold(json!(1), |inner, _| json!([inner]));
    env.mock
        .interpose(move |_| Some(reply(200, &[], json!({"inputs": [{"id": "a", "deep": deep}]}))));
    let outcome = env.reconcile("p", spec(&env)).await?;
    assert_eq!(outcome.assert_stalled("InvalidExportedInputs", "nested").exports(), before);

    // An empty list is a result like any other.
    env.mock.interpose(|_| Some(reply(200, &[], json!({"inputs": []}))));
    let outcome = env.reconcile("p", spec(&env)).await?;
    assert_eq!(outcome.inputs(), json!([]));
    assert!(outcome.exports().1.is_some_and(|it| Some(it) != before.1));
    Ok(())
}

#[tokio::test]
async fn a_silent_service_runs_into_the_timeout() -> Result<()> {
    let env = start().await?;
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let mut spec = spec(&env);
    spec["url"] = format!("http://{}", silent.local_addr()?).into();

    let outcome =
        env.reconcile_with("p", spec, |_| json!({keys::RECONCILE_TIMEOUT: "300ms"})).await?;

    outcome.assert_failed("longer than its limit of 300ms");
    Ok(())
}
