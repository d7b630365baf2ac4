//! The webhook server, called directly: bad input, TLS, start and stop.

use std::{fs, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{ResourceExt, core::DynamicObject};
use kube_manager::{Manager, Task, Tls, Webhook, Webhooks, flags::Logging};
use kube_manager_testkit::{eventually, free_port, metric};
use rustls::{CipherSuite, version::TLS12};
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    caller::{Caller, brief, install},
    webhooks::{Site, v1, with_conversions},
    world::{A_WHILE, Journal, Log, Running, SECOND, assert_fails_with},
};

const JSON: &[(&str, &str)] = &[("content-type", "application/json")];
const VALIDATE: &str = "/validate--v1-configmap";

fn allow() -> Webhook {
    Webhook::validating(async |_: ConfigMap, _| Ok(()))
}

fn review(operation: &str, object: Value) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {"uid": "u", "operation": operation, "object": object},
    })
}

async fn ask(caller: &Caller, path: &str, review: &Value) -> Result<Value> {
    let answer = caller.send(&format!("POST {path}"), JSON, review.to_string()).await?;
    ensure!(answer.status() == 200, "{}", brief(&answer));
    Ok(serde_json::from_slice::<Value>(answer.body())?["response"].take())
}

async fn is_served(caller: &Caller) -> Result<()> {
    let response = ask(caller, VALIDATE, &review("CREATE", json!({}))).await?;
    ensure!(response["allowed"] == true, "{response}");
    Ok(())
}

#[tokio::test]
async fn a_bad_admission_review_is_denied_with_its_code_and_never_quoted() -> Result<()> {
    let log = Log::with(Logging::new().verbosity(9));
    let site = Site::new().await?;
    let running = site.start(site.server().add(allow())).await?;
    let good = review("CREATE", json!({})).to_string();
    let padded = |size: usize| good.clone() + &" ".repeat(size - good.len());
    let create = |object| review("CREATE", object).to_string();
    let mut other_kind = review("CREATE", json!({}));
    other_kind["request"]["kind"] = json!({"group": "", "version": "v1", "kind": "Secret"});
    let deep = good.replace("{}", &format!("{{\"x\":{}{}}}", "[".repeat(9999), "]".repeat(9999)));

    let cases = [
        (JSON, padded((7 << 20) - 1), 200, ""),
        (JSON, review("CONNECT", json!(7)).to_string(), 200, ""),
        (JSON, padded(7 << 20), 413, "smaller than"),
        (JSON, String::new(), 400, "empty"),
        (&[("content-type", "application/json; charset=utf-8")], good.clone(), 400, "content type"),
        (&[], good.clone(), 400, "content type"),
        (JSON, "hunter2".into(), 400, "not JSON"),
        (JSON, r#"{"request": "hunter2"}"#.into(), 400, "not an AdmissionReview"),
        (JSON, "{}".into(), 400, "no request"),
        (JSON, good.replace("/v1", "/v9"), 400, "apiVersion"),
        (JSON, create(Value::Null), 400, "no object"),
        (JSON, review("DELETE", json!({})).to_string(), 400, "no oldObject"),
        (JSON, create(json!({"data": "hunter2"})), 400, "data: expected a map"),
        (JSON, other_kind.to_string(), 400, "not Secret"),
        (JSON, deep, 400, "nested"),
    ];
    for (headers, body, code, text) in cases.clone() {
        let answer = site.caller.send(&format!("POST {VALIDATE}"), headers, body).await?;
        let shown = brief(&answer);
        let response = &serde_json::from_slice::<Value>(answer.body())?["response"];
        assert_eq!(
            (answer.status().as_u16(), &response["status"]["code"]),
            (200, &json!(code)),
            "{shown}"
        );
        assert_eq!(response["allowed"], code == 200, "{shown}");
        assert!(shown.contains(text) && !shown.contains("hunter2"), "{shown}");
    }
    let log = log.text();
    assert!(log.contains("refusing a request") && !log.contains("hunter2"), "{log}");
    assert_eq!(site.caller.send("POST /other", JSON, "").await?.status(), 404);

    let (hook, all) = (("webhook", VALIDATE), cases.len() as f64);
    running
        .shows("controller_runtime_webhook_requests_total", &[hook, ("code", "200")], all)
        .await?;
    running
        .shows("controller_runtime_webhook_requests_total", &[hook, ("code", "500")], 0.0)
        .await?;
    running.shows("controller_runtime_webhook_latency_seconds_count", &[hook], all).await?;
    running.shows("controller_runtime_webhook_requests_in_flight", &[hook], 0.0).await
}

#[tokio::test]
async fn a_defaulter_patches_only_its_change_and_skips_deletes() -> Result<()> {
    let site = Site::new().await?;
    let hook = Webhook::defaulting(async |mut map: ConfigMap, _| {
        map.labels_mut().entry("team".into()).or_insert("shop".into());
        Ok(map)
    });
    let _running = site.start(site.server().add(hook.at("/label"))).await?;
    let caller = Caller { h2: false, ..site.caller.clone() };
    let object =
        |labels| json!({"metadata": {"creationTimestamp": null, "labels": labels}, "x": 1});

    let response = ask(&caller, "/label", &review("UPDATE", object(json!({"a": "b"})))).await?;
    let patch: Value =
        serde_json::from_slice(&STANDARD.decode(response["patch"].as_str().unwrap())?)?;
    assert_eq!(patch, json!([{"op": "add", "path": "/metadata/labels/team", "value": "shop"}]));
    assert_eq!(response["patchType"], "JSONPatch");
    for review in [review("CREATE", object(json!({"team": "x"}))), review("DELETE", Value::Null)] {
        let unchanged = json!({"uid": "u", "allowed": true, "status": {"code": 200}});
        assert_eq!(ask(&caller, "/label", &review).await?, unchanged);
    }
    Ok(())
}

#[tokio::test]
async fn conversion_keeps_the_order_and_one_bad_object_fails_all() -> Result<()> {
    let site = Site::new().await?;
    let running = site.start(with_conversions(site.server())).await?;
    let plank = |version, spec: Value| {
        let version = format!("hooks.example.com/{version}");
        json!({"apiVersion": version, "kind": "Plank", "metadata": {"name": "p"}, "spec": spec})
    };
    let convert = async |objects: &[Value]| {
        let request =
            json!({"uid": "u", "desiredAPIVersion": "hooks.example.com/v3", "objects": objects});
        ask(&site.caller, "/convert", &json!({"request": request})).await
    };
    let (good, done) = (plank("v1", json!({"metres": 1})), plank("v3", json!({"millimetres": 7})));

    let response = convert(&[good.clone(), done.clone()]).await?;
    let objects = [plank("v3", json!({"millimetres": 1000})), done];
    assert_eq!(
        response,
        json!({"uid": "u", "convertedObjects": objects, "result": {"status": "Success"}})
    );
    for (bad, cause) in [
        (
            plank("v1", json!({"metres": 13})),
            "Plank p from hooks.example.com/v1 to hooks.example.com/v3: unlucky",
        ),
        (plank("v1", json!({"metres": 666})), "panicked"),
        (plank("v1", json!({"metres": "x"})), "spec.metres"),
        (plank("v1", json!({"metres": 1, "oiled": false})), "it has the field spec.oiled, which"),
        (plank("v9", json!({})), "no webhook converts"),
        (json!(7), "without apiVersion"),
    ] {
        let response = convert(&[good.clone(), bad]).await?;
        assert_eq!(response["convertedObjects"], json!([]));
        assert_eq!(response["result"]["status"], "Failure");
        assert!(response["result"]["message"].to_string().contains(cause), "{response}");
    }
    running.shows("controller_runtime_conversion_webhook_panics_total", &[], 1.0).await?;

    for body in ["", "{", "{}"] {
        assert_eq!(site.caller.send("POST /convert", JSON, body).await?.status(), 400, "{body}");
    }
    let caller = Caller { h2: false, ..site.caller.clone() };
    let answer = caller.raw("POST /convert HTTP/1.1\r\ncontent-length: 268435456\r\n\r\n").await?;
    assert!(answer.starts_with("HTTP/1.1 413"), "{answer}");
    Ok(())
}

#[tokio::test]
async fn bad_wiring_stops_the_start_by_name() -> Result<()> {
    let site = Site::new().await?;
    let hooked = || site.server().add(allow());
    let plank = || Webhook::defaulting(async |plank: v1::Plank, _| Ok(plank));
    for (server, cause) in [
        (
            hooked().add(plank()).add(plank()),
            "two webhooks have the path /mutate-hooks-example-com-v1-plank",
        ),
        (
            with_conversions(hooked().add(allow().at("/convert"))),
            "two webhooks have the path /convert",
        ),
        (
            with_conversions(with_conversions(hooked())),
            "two webhooks convert hooks.example.com/v1 Plank",
        ),
        (
            hooked().add(Webhook::converting(async |it: v1::Plank| Ok(it))),
            "two versions of one kind",
        ),
        (hooked().add(allow().at("no/slash")), "\"no/slash\" is not a URL path"),
        (hooked().add(Webhook::validating(async |_: DynamicObject, _| Ok(()))), "needs a path"),
        (hooked().tls(site.tls().files("absent.crt", "tls.key")), "absent.crt"),
        (hooked().tls(site.tls().client_ca("tls.key")), "the client CA is not"),
        (hooked().tls(site.tls().min_version("1.3")), "unknown TLS version \"1.3\""),
    ] {
        assert_fails_with(Manager::new("m").webhooks(server).run_until(async {}).await, cause);
    }
    // A server that is off, or has nothing to serve, needs no certificate.
    let nowhere = Tls::new().directory(site.certificates.path().join("absent"));
    for server in [Webhooks::new("0").add(allow()), site.server()] {
        Manager::new("m").webhooks(server.tls(nowhere.clone())).run_until(async {}).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_new_certificate_is_served_and_a_bad_pair_keeps_the_old() -> Result<()> {
    let site = Site::new().await?;
    let [first, second] = [(); 2].map(|()| site.world.plane.serving_certificate().unwrap());
    let directory = site.certificates.path();
    install(&first, directory)?;
    let tls = site.tls().reload_every(Duration::from_millis(20));
    let running = site.start(site.server().tls(tls).add(allow())).await?;

    fs::write(directory.join("tls.crt"), second.cert_pem())?;
    eventually("the bad pair to be read", async || {
        let count = async |name| metric(&running.scrape().await?, name, &[]);
        let errors = count("certwatcher_read_certificate_errors_total").await?;
        ensure!(errors > 1.0 && count("certwatcher_read_certificate_total").await? > errors);
        Ok(())
    })
    .await?;
    assert!(site.caller.is_shown(&first).await?);

    fs::write(directory.join("tls.key"), second.key_pem())?;
    eventually("the new certificate", async || {
        ensure!(site.caller.is_shown(&second).await?);
        is_served(&site.caller).await
    })
    .await
}

#[tokio::test]
async fn clients_must_meet_the_version_the_authority_and_the_time_limit() -> Result<()> {
    let site = Site::new().await?;
    let tls =
        site.tls().client_ca("ca.crt").min_version("VersionTLS13").handshake_timeout(3 * SECOND);
    let _running = site.start(site.server().tls(tls).add(allow())).await?;
    let mut silent = TcpStream::connect(site.caller.address()).await?;

    let identity = Some(site.world.plane.client_certificate("apiserver")?);
    let known = Caller { identity, ..site.caller.clone() };
    is_served(&known).await?;
    assert!(is_served(&site.caller).await.is_err());
    assert!(Caller { versions: vec![&TLS12], ..known }.handshake().await.is_err());
    assert_eq!(timeout(60 * SECOND, silent.read(&mut [0])).await??, 0);
    Ok(())
}

#[tokio::test]
async fn the_named_cipher_suite_and_h2_are_negotiated() -> Result<()> {
    let site = Site::new().await?;
    let tls = site.tls().cipher_suites(["TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305"]);
    let _running = site.start(site.server().tls(tls).add(allow())).await?;
    let stream = Caller { versions: vec![&TLS12], ..site.caller.clone() }.handshake().await?;
    let (_, session) = stream.get_ref();
    let suite = session.negotiated_cipher_suite().unwrap().suite();
    assert_eq!(suite, CipherSuite::TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256);
    assert_eq!(session.alpn_protocol(), Some(&b"h2"[..]));
    Ok(())
}

#[tokio::test]
async fn a_standbys_webhook_may_write() -> Result<()> {
    let (site, journal) = (Site::new().await?, Journal::default());
    let (world, home) = (&site.world, site.world.cluster().await?);
    let leader = Manager::new("leader").elect(world.lease(&world.cluster().await?, "lock"));
    let leader = Running::start(leader.add(journal.leader("leader")))?;
    journal.sees("leader leads").await?;
    let standby = Manager::new("standby").elect(world.lease(&home, "lock"));
    let reserve = Webhook::validating(move |_: ConfigMap, _| {
        let home = home.clone();
        async move { Ok(home.create(&crate::world::map("reserved")).await.map(drop)?) }
    });
    let standby = Running::start(standby.webhooks(site.server().add(reserve)))?;
    site.caller.listening().await?;

    is_served(&site.caller).await?;

    assert!(world.admin.get::<ConfigMap>("reserved").await?.is_some());
    standby.stop().await?;
    leader.stop().await
}

/// A webhook at `/slow` that answers once `go` is cancelled.
fn slow(journal: &Journal, go: &CancellationToken) -> Webhook {
    let shared = Arc::new((journal.clone(), go.clone()));
    let hook = Webhook::validating(move |_: ConfigMap, _| {
        let shared = shared.clone();
        async move {
            shared.0.note("asked");
            let _ended = shared.0.note_on_drop("handler ended".into());
            shared.1.cancelled().await;
            Ok(())
        }
    });
    hook.at("/slow")
}

fn ask_slowly(caller: Caller) -> tokio::task::JoinHandle<Result<Value>> {
    tokio::spawn(async move { ask(&caller, "/slow", &review("CREATE", json!({}))).await })
}

#[tokio::test]
async fn a_stop_fails_readiness_serves_while_tasks_drain_and_then_answers_what_was_asked()
-> Result<()> {
    let (site, journal) = (Site::new().await?, Journal::default());
    let (finish, answer) = (CancellationToken::new(), CancellationToken::new());
    let (probes, caller, finished) =
        (Caller::http(free_port()?), site.caller.clone(), finish.clone());
    let server = site.server().linger(Duration::ZERO).add(allow()).add(slow(&journal, &answer));
    let started = server.started_check();
    assert!(started().is_err());
    let noting = journal.clone();
    let task = Task::every_replica("needs-webhooks", async move |_| {
        is_served(&caller).await?;
        noting.note("served at the start");
        finished.cancelled().await;
        Ok(())
    });
    let manager = Manager::new("m").health(probes.address()).liveness_check("webhook", started);
    let mut running = Running::start(manager.add(task).webhooks(server))?;
    let probe =
        async |path| anyhow::Ok(brief(&probes.send(&format!("GET {path}"), &[], "").await?));
    journal.sees("served at the start").await?;
    assert_eq!(probe("/readyz/webhook").await?, "200 ok");

    running.ask_to_stop();
    tokio::time::sleep(A_WHILE).await;
    assert!(probe("/readyz").await?.contains("[-]webhook failed"));
    assert_eq!(probe("/healthz").await?, "200 ok");
    let asked = [true, false].map(|h2| ask_slowly(Caller { h2, ..site.caller.clone() }));
    journal.reaches("asked", 2).await?;

    finish.cancel();
    eventually("the port to close", async || {
        ensure!(TcpStream::connect(site.caller.address()).await.is_err());
        Ok(())
    })
    .await?;
    answer.cancel();
    for request in asked {
        assert_eq!(request.await??["allowed"], true);
    }
    running.ended().await
}

#[tokio::test]
async fn the_lease_is_released_while_the_server_lingers() -> Result<()> {
    let (site, journal) = (Site::new().await?, Journal::default());
    let manager = Manager::new("m")
        .elect(site.world.lease(&site.world.cluster().await?, "lock"))
        .add(journal.leader("m"))
        .grace_period(Duration::MAX)
        .webhooks(site.server().linger(Duration::MAX).add(allow()));
    let mut running = Running::start(manager)?;
    journal.sees("m leads").await?;
    running.ask_to_stop();
    eventually("the release", async || {
        ensure!(site.world.holder("lock").await?.is_empty());
        Ok(())
    })
    .await?;
    tokio::time::sleep(A_WHILE).await;
    is_served(&site.caller).await
}

#[tokio::test]
async fn the_grace_period_ends_lingering_and_a_stuck_handler() -> Result<()> {
    let (site, journal) = (Site::new().await?, Journal::default());
    let server = site.server().linger(Duration::MAX).add(slow(&journal, &CancellationToken::new()));
    let running = Running::start(Manager::new("m").grace_period(2 * SECOND).webhooks(server))?;
    site.caller.listening().await?;
    let stuck = ask_slowly(site.caller.clone());
    journal.sees("asked").await?;
    running.stop().await?;
    assert!(stuck.await?.is_err());
    journal.sees("handler ended").await
}

#[tokio::test]
async fn a_conversion_is_refused_if_and_only_if_its_type_would_lose_a_field() -> Result<()> {
    #[derive(Clone, Debug, kube::CustomResource, serde::Deserialize, serde::Serialize)]
    #[kube(group = "hooks.example.com", version = "v0", kind = "Plank", schema = "disabled")]
    struct OldSpec {
        #[serde(alias = "meters")]
        metres: u32,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        oiled: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        marks: Vec<Mark>,
        #[serde(default, skip_serializing_if = "Value::is_null")]
        free: Value,
    }
    #[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
    #[serde(tag = "type")]
    enum Mark {
        Knot { depth: Option<u8> },
        Crack {},
    }
    let site = Site::new().await?;
    let hook = Webhook::converting(async |Plank { metadata, spec }| {
        Ok(v1::Plank { metadata, spec: v1::PlankSpec { metres: spec.metres } })
    });
    let _running = site.start(site.server().add(hook)).await?;

    let knot = json!({"type": "Knot", "depth": 1});
    for (mut plank, lost) in [
        (json!({"spec": {"meters": 1, "oiled": false, "marks": [], "gone": null}}), None),
        (json!({"spec": {"metres": 1, "free": {"a/b": [{}]}}, "metadata": {"new": 1}}), None),
        (json!({"spec": {"metres": 1, "a/b": {"c": ["hunter2"]}}}), Some("spec.a/b.c[]")),
        (json!({"spec": {"metres": 1, "emptyDir": {}}}), Some("spec.emptyDir")),
        (json!({"spec": {"metres": 1}, "status": {"ready": false}}), Some("status.ready")),
        (
            json!({"spec": {"metres": 1, "marks": [knot, {"type": "Crack", "depth": 1}]}}),
            Some("spec.marks[].depth"),
        ),
    ] {
        (plank["apiVersion"], plank["kind"]) = ("hooks.example.com/v0".into(), "Plank".into());
        plank["metadata"]["name"] = "p".into();
        let request =
            json!({"uid": "u", "desiredAPIVersion": "hooks.example.com/v1", "objects": [plank]});
        let result = &ask(&site.caller, "/convert", &json!({"request": request})).await?["result"];
        let message = result["message"].as_str().unwrap_or_default();
        let named = message.split("it has the field ").nth(1).and_then(|it| it.split(',').next());
        assert_eq!((named, result["status"] == "Success"), (lost, lost.is_none()), "{result}");
        assert!(!message.contains("hunter2"));
    }
    Ok(())
}

#[tokio::test]
async fn a_defaulter_is_denied_rather_than_lose_a_field_of_an_item_that_it_changed() -> Result<()> {
    #[derive(Clone, Debug, kube::CustomResource, serde::Deserialize, serde::Serialize)]
    #[kube(group = "hooks.example.com", version = "v1", kind = "Route", schema = "disabled")]
    struct RouteSpec {
        rules: Vec<Rule>,
    }
    #[derive(Clone, Debug, serde::Deserialize, serde::Serialize)]
    struct Rule {
        host: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        tls: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
    }
    let site = Site::new().await?;
    let hook = Webhook::defaulting(async |mut route: Route, _| {
        route.spec.rules.retain(|rule| !rule.host.is_empty());
        route.spec.rules.iter_mut().for_each(|rule| rule.host.make_ascii_lowercase());
        Ok(route)
    });
    let _running = site.start(site.server().add(hook.at("/routes"))).await?;

    for (rules, outcome) in [
        (json!([{"host": "A", "path": "/"}]), Err("lose the field spec.rules[].path")),
        (json!([{"host": "A", "tls": false}]), Ok(json!([{"host": "a"}]))),
        (json!([{"host": "", "path": "/"}, {"host": "a"}]), Ok(json!([{"host": "a"}]))),
        (
            json!([{"name": "n", "host": "A", "path": "/"}]),
            Ok(json!([{"name": "n", "host": "a", "path": "/"}])),
        ),
    ] {
        let mut route = json!({"metadata": {}, "spec": {"rules": rules}});
        let response = ask(&site.caller, "/routes", &review("CREATE", route.clone())).await?;
        match outcome {
            Ok(rules) => {
                let patch = STANDARD.decode(response["patch"].as_str().unwrap_or_default())?;
                json_patch::patch(
                    &mut route,
                    &serde_json::from_slice::<json_patch::Patch>(&patch)?,
                )?;
                assert_eq!(route["spec"]["rules"], rules);
            }
            Err(cause) => {
                assert_eq!(response["allowed"], false);
                assert!(response["status"]["message"].to_string().contains(cause), "{response}");
            }
        }
    }
    Ok(())
}
