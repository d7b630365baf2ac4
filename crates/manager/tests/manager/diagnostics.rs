//! The diagnostics listener: access, the log level and `/debug/controllers`.

use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{CustomResource, ResourceExt, core::ObjectMeta};
use kube_manager::{
    Action, ClusterConfig, Controller, Diagnostics, Manager, Pool, Tls, flags::LogLevel, terminal,
};
use kube_manager_testkit::{FaultProxy, User, eventually, free_port};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    caller::{Caller, brief, install},
    world::{Journal, Running, SECOND, World, assert_fails_with, named},
};

async fn user_with_urls(world: &World, urls: &[&str]) -> Result<User> {
    let user = world.plane.user("scraper").await?;
    let name = user.name().replace(':', "-");
    let (version, group) = ("rbac.authorization.k8s.io/v1", "rbac.authorization.k8s.io");
    let role = json!({
        "apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name},
        "rules": [{"nonResourceURLs": urls, "verbs": ["get"]}],
    });
    let binding = json!({
        "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": {"name": name},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": group, "kind": "User", "name": user.name()}],
    });
    world.plane.apply_yaml(&format!("{role}\n---\n{binding}")).await?;
    Ok(user)
}

#[tokio::test]
async fn a_secure_listener_reviews_each_token_path_and_verb_once() -> Result<()> {
    let (world, caller) = (World::new().await?, Caller::https(free_port()?));
    let operator = world.plane.user("operator");
    let operator = operator
        .allow("authentication.k8s.io", &["tokenreviews"], &["create"])
        .allow("authorization.k8s.io", &["subjectaccessreviews"], &["create"])
        .await?;
    let (proxy, empty) = (FaultProxy::start(&world.plane)?, tempfile::tempdir()?);
    let level = LogLevel::default();
    let diagnostics = Diagnostics::new(caller.address())
        .secure(&world.connect(proxy.config(&operator)).await?)
        .tls(Tls::new().directory(empty.path()))
        .log_level(level.clone())
        .controllers()
        .route("/extra", "text/plain", async || Ok("more"));
    let _running = Running::start(Manager::new("m").diagnostics(diagnostics))?;
    let scraper = user_with_urls(&world, &["/metrics", "/debug/flags/v"]).await?;
    let other = user_with_urls(&world, &["/extra"]).await?;
    caller.listening().await?;
    let ask = async |line, token: &str| {
        let bearer = format!("Bearer {token}");
        anyhow::Ok(brief(&caller.send(line, &[("authorization", &bearer)], "").await?))
    };

    let denied = format!("403 Authorization denied for user {}", scraper.name());
    for _ in 0..3 {
        assert_eq!(brief(&caller.send("GET /extra", &[], "").await?), "401 Unauthorized");
        assert_eq!(ask("GET /metrics", "").await?, "401 Unauthorized");
        assert_eq!(ask("GET /metrics", "nonsense").await?, "500 Authentication failed");
        assert!(ask("GET /metrics", scraper.token()).await?.contains("process_open_fds"));
        for line in ["GET /extra", "GET /debug/controllers", "PUT /debug/flags/v"] {
            assert_eq!(ask(line, scraper.token()).await?, denied);
        }
    }
    assert_eq!(proxy.requests().len(), 2 + 4, "two tokens and four questions");

    // A review that failed is not remembered.
    let _fault = proxy.when().resource("tokenreviews").times(1).answer(500);
    assert_eq!(ask("GET /extra", other.token()).await?, "500 Authentication failed");
    let _fault = proxy.when().resource("subjectaccessreviews").times(1).answer(500);
    let failed = format!("500 Authorization for user {} failed", other.name());
    assert_eq!(ask("GET /extra", other.token()).await?, failed);
    assert_eq!(ask("GET /extra", other.token()).await?, "200 more");
    assert!(ask("GET /metrics", other.token()).await?.starts_with("403"));
    Ok(())
}

#[tokio::test]
async fn metrics_follow_their_certificate_files() -> Result<()> {
    let (world, caller) = (World::new().await?, Caller::https(free_port()?));
    let directory = tempfile::tempdir()?;
    let tls = Tls::new().directory(directory.path()).reload_every(SECOND / 20);
    let manager =
        || Manager::new("m").diagnostics(Diagnostics::new(caller.address()).tls(tls.clone()));
    let [first, second] = [(); 2].map(|()| world.plane.serving_certificate().unwrap());
    std::fs::write(directory.path().join("tls.crt"), first.cert_pem())?;
    assert_fails_with(manager().run_until(async {}).await, "tls.key");

    install(&first, directory.path())?;
    let _running = Running::start(manager())?;
    caller.listening().await?;
    assert!(caller.is_shown(&first).await?);
    install(&second, directory.path())?;
    eventually("the new certificate", async || {
        ensure!(caller.is_shown(&second).await?);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn routes_respond_and_refuse_bad_requests() -> Result<()> {
    let (caller, level) = (Caller::http(free_port()?), LogLevel::default());
    let listener = || {
        let broken = async || Err::<String, _>(anyhow!("no luck"));
        Diagnostics::new(caller.address()).log_level(level.clone()).route(
            "/broken",
            "text/plain",
            broken,
        )
    };
    let twice = listener().route("/metrics", "text/plain", async || Ok(""));
    let outcome = Manager::new("m").diagnostics(twice).run_until(async {}).await;
    assert_fails_with(outcome, "two routes have the path /metrics");

    let _running = Running::start(Manager::new("m").diagnostics(listener()))?;
    caller.listening().await?;
    for (line, body, response, now) in [
        ("PUT /debug/flags/v", "4\r\n", "200 the log level is now debug", "debug"),
        ("PUT /debug/flags/v", "loud", "400 bad log level", "debug"),
        ("PUT /debug/flags/v", &"0".repeat(1024), "413", "debug"),
        ("POST /debug/flags/v", "0", "406", "debug"),
        ("PUT /debug/flags/v", "warn", "200", "warn"),
        ("GET /broken", "", "500 no luck", "warn"),
        ("POST /broken", "", "405", "warn"),
        ("GET /debug/controllers", "", "404", "warn"),
    ] {
        let got = brief(&caller.send(line, &[], body.to_owned()).await?);
        assert!(got.starts_with(response), "{line}: {got}");
        assert_eq!(level.get(), now);
    }
    Ok(())
}

#[tokio::test]
async fn a_body_of_unstated_length_is_refused_at_the_limit() -> Result<()> {
    let (caller, empty) =
        (Caller { h2: false, ..Caller::https(free_port()?) }, tempfile::tempdir()?);
    let diagnostics = Diagnostics::new(caller.address()).tls(Tls::new().directory(empty.path()));
    let _running =
        Running::start(Manager::new("m").diagnostics(diagnostics.log_level(LogLevel::default())))?;
    caller.listening().await?;
    let chunks = format!("200\r\n{}\r\n", "0".repeat(0x200)).repeat(2);
    let request =
        format!("PUT /debug/flags/v HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{chunks}");
    let response = caller.raw(&request).await?;
    assert!(response.starts_with("HTTP/1.1 413"), "{response}");
    Ok(())
}

#[derive(Clone, CustomResource, Debug, Deserialize, schemars::JsonSchema, Serialize)]
#[kube(group = "absent.example.com", version = "v1", kind = "Ghost", namespaced)]
struct GhostSpec {}

/// A ConfigMap that must have data.
#[derive(Clone, Debug, Deserialize, kube::Resource, Serialize)]
#[resource(inherit = ConfigMap)]
struct Filled {
    metadata: ObjectMeta,
    data: std::collections::BTreeMap<String, String>,
}

const MARKUP: &str = "<script>alert(\"x\")</script>";

#[tokio::test]
async fn the_status_page_names_what_is_broken() -> Result<()> {
    let (world, journal) = (World::new().await?, Journal::default());
    let user = world.plane.user("operator");
    let user = user
        .allow_in(&world.namespace, "", &["configmaps"], &["*"])
        .allow_in(&world.namespace, "absent.example.com", &["ghosts"], &["*"])
        .allow_in(&world.namespace, "coordination.k8s.io", &["leases"], &["*"])
        .await?;
    let home = world.connect(ClusterConfig::from(user.config()).name("home")).await?;
    for name in ["fine", "hopeless", "k1", "k2", "k3"] {
        world.put(name, "1").await?;
    }
    world.admin.create(&crate::world::map("hollow")).await?;
    let mut secret = Secret { metadata: named("edge"), ..Secret::default() };
    secret.labels_mut().insert("sigs.k8s.io/multicluster-runtime-kubeconfig".into(), "true".into());
    world.admin.create(&secret).await?;

    let maps = Controller::<Filled>::new(&home).backoff(600 * SECOND, 600 * SECOND);
    let maps = maps.run(async |map, _| match map.name_any().as_str() {
        "fine" => Ok(Action::await_change()),
        "hopeless" => Err(terminal(anyhow!("a bad spec"))),
        _ => bail!(MARKUP),
    });
    let caller = Caller::http(free_port()?);
    let manager = Manager::new("shop")
        .elect(world.lease(&home, "lock"))
        .diagnostics(Diagnostics::new(caller.address()).controllers())
        .uses_pool(&Pool::multicluster_runtime(&world.cluster().await?).start()?)
        .add(maps)
        .add(journal.follow(Controller::<Ghost>::new(&home)))
        .add(journal.follow(Controller::<Secret>::new(&home)));
    let _running = Running::start(manager)?;
    let get = async |query: &str, accept| {
        caller.send(&format!("GET /debug/controllers{query}"), &[("accept", accept)], "").await
    };
    let json =
        async |query| anyhow::Ok(serde_json::from_slice::<Value>(get(query, "*/*").await?.body())?);

    let report = eventually("every failure to show", async || {
        let report = json("").await?;
        let counts = &report["problems"];
        let found = json!([counts["watches"], counts["undecodableObjects"], counts["clusters"]]);
        ensure!(found == json!([2, 1, 1]) && counts["keys"] == 5, "{report:#}");
        Ok(report)
    })
    .await?;
    assert_eq!(report["leases"][0]["holder"], world.holder("lock").await?);
    assert_eq!(report["leading"], true);
    assert_eq!(report["clusters"]["items"][0]["name"], "edge");
    let states = report["controllers"].as_array().unwrap().iter().map(|it| it["state"].clone());
    assert_eq!(states.collect::<Value>(), json!(["waiting", "waiting", "running"]));
    let watch = |index: usize, field| report["watches"]["items"][index][field].to_string();
    assert!(watch(0, "kind").contains("Ghost") && watch(0, "error").contains("install its CRD"));
    assert!(watch(1, "kind").contains("Secret") && watch(1, "error").contains("cannot list"));
    assert!(watch(2, "undecodable").contains("/hollow"), "{report:#}");

    let failing = json("?limit=2&match=%2Fk").await?["controllers"][2]["failing"].take();
    assert_eq!((&failing["total"], &failing["matching"]), (&json!(5), &json!(3)));
    let [key, _] = &failing["items"].as_array().unwrap()[..] else { bail!("{failing}") };
    assert_eq!(key["error"], MARKUP);
    assert!(key["nextTrySeconds"].as_f64().is_some_and(|wait| wait > 0.0), "{key}");
    assert!(key["trigger"].to_string().contains("ConfigMap"), "{key}");

    let response = get("", "text/html,*/*").await?;
    let policy = response.headers()["content-security-policy"].to_str()?;
    assert!(policy.starts_with("default-src 'none'"), "{policy}");
    let page = brief(&response);
    let (broken, _) = page.split_once("<h2>Controllers").unwrap();
    for text in
        ["Ghost", "install its CRD", "cannot list", "/hollow", "edge", "a bad spec", "terminal"]
    {
        assert!(broken.contains(text), "{text} is not in {broken}");
    }
    assert!(page.contains("&lt;script&gt;alert(&quot;x&quot;)") && !page.contains("<script"));
    assert!(!brief(&get("?format=html&match=%22%3E%3Cscript%3E", "").await?).contains("<script"));
    assert!(brief(&get("?format=html&limit=1", "").await?).contains("The first 1 of 5"));
    for query in ["?limit=0", "?limit=1001", "?limit=x", "?format=xml"] {
        assert_eq!(get(query, "").await?.status(), 400, "{query}");
    }
    Ok(())
}
