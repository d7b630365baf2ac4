//! Configuration, the rules for all requests, and the stop.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams};
use kube_manager_flux_web::{Options, Source};
use kube_manager_testkit::eventually;
use reqwest::Method;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::{
    flux,
    server::{Client, Launch, Server, anonymous, document, plane},
};

#[tokio::test]
async fn a_secret_configures_the_server_live_and_a_broken_one_changes_nothing() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("configured").await?;
    let launch = Launch::new(ns)?;
    let server = Launch {
        options: Options { config: Source::Secret("web".into()), ..launch.options.clone() },
        ..launch
    }
    .start(&plane)
    .await?;
    let (client, secrets) = (server.client(), flux::api(&plane, "Secret", ns));
    assert_eq!(client.get("/api/v1/report").await?.status, 503);
    assert_eq!(client.get("/resources").await?.status, 200);

    let write = async |text: &str| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"config.yaml": text}});
        secrets.patch("web", &PatchParams::apply("test"), &Patch::Apply(secret)).await
    };
    let user =
        async || anyhow::Ok(client.read("report").await?["spec"]["userInfo"]["username"].take());
    let becomes = async |name: &str| {
        write(&document(&anonymous(name))).await?;
        eventually("the new user", async || {
            ensure!(user().await? == name);
            Ok(())
        })
        .await
    };
    // Nothing shows when a state has been refused, so this looks for a while.
    let stays = async |name: &str| {
        for _ in 0..10 {
            assert_eq!(user().await?, name);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        anyhow::Ok(())
    };
    becomes("first").await?;
    becomes("second").await?;
    for broken in [document(&json!({"authenticaton": {}})).as_str(), "{", ""] {
        write(broken).await?;
        stays("second").await?;
    }
    secrets.delete("web", &Default::default()).await?;
    stays("second").await?;
    becomes("third").await
}

/// 127.0.0.2 stands for the Pod's address.
#[tokio::test]
async fn without_authentication_only_localhost_is_served_also_after_a_change() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("reach").await?;
    let launch = Launch { host: "127.0.0.2", ..Launch::new(ns)? };
    let server = Launch {
        options: Options { config: Source::Secret("web".into()), ..launch.options.clone() },
        ..launch
    }
    .start(&plane)
    .await?;
    let (pod, local) = (server.client(), Client::of(&format!("http://localhost:{}", server.port)));
    let secrets = flux::api(&plane, "Secret", ns);
    for (spec, open, shut) in
        [(json!({}), &local, &pod), (anonymous("all"), &pod, &local), (json!({}), &local, &pod)]
    {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"config.yaml": document(&spec)}});
        secrets.patch("web", &PatchParams::apply("test"), &Patch::Apply(secret)).await?;
        eventually("the listener moves", async || open.read("report").await).await?;
        eventually("the other closes", async || {
            ensure!(shut.get("/api/v1/report").await.is_err());
            Ok(())
        })
        .await?;
    }

    let rebound = local.request(Method::GET, "/api/v1/report").header("host", "elsewhere.test");
    let response = local.send(rebound).await?;
    assert!(response.status == 403 && response.body.contains("Anonymous"), "{response:?}");
    Ok(())
}

#[tokio::test]
async fn a_taken_port_stops_the_manager() -> Result<()> {
    let plane = plane().await?;
    let taken = TcpListener::bind("127.0.0.1:0").await?;
    let launch = Launch { port: taken.local_addr()?.port(), ..Launch::new("default")? };
    let failed = async { launch.start(&plane).await?.outcome().await }.await.err();
    assert!(format!("{:#}", failed.context("it started")?).contains("cannot listen on 127.0.0.1"));
    Ok(())
}

#[tokio::test]
async fn every_response_has_its_headers_and_deep_links_get_the_page() -> Result<()> {
    let server = Launch::new("default")?.start(&plane().await?).await?;
    let client = server.client();
    let page = client.get("/resource/Bucket/a/b").await?;
    assert_eq!((page.status, page.header("content-type")), (200, "text/html; charset=utf-8"));
    let script = page.body.split('"').find(|it| it.ends_with("/main.js")).context("no script")?;
    for (path, status) in [
        ("/", 200),
        (script, 200),
        ("/assets/old/main.js", 404),
        ("/api/v1/nope", 404),
        ("/api/", 404),
        ("/logout", 405),
        ("/api/v1/favorites", 405),
    ] {
        let response = client.get(path).await?;
        let cache = if path == script {
            "public, max-age=31536000, immutable"
        } else {
            "no-cache, no-store, must-revalidate"
        };
        assert_eq!((response.status, response.header("cache-control")), (status, cache), "{path}");
        assert_eq!(
            (response.header("x-frame-options"), response.header("x-content-type-options")),
            ("DENY", "nosniff")
        );
        let policy = response.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    }
    let zipped =
        client.request(Method::GET, script).header("accept-encoding", "gzip").send().await?;
    assert_eq!(zipped.headers()["content-encoding"], "gzip");
    Ok(())
}

#[tokio::test]
async fn cross_site_non_json_and_oversized_posts_are_refused() -> Result<()> {
    let server = Launch::new("default")?.start(&plane().await?).await?;
    let client = server.client();
    let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2));
    for (site, content_type, body, status) in [
        ("same-origin", "application/JSON; charset=utf-8", padded(1 << 20), 200),
        ("cross-site", "application/json", padded(2), 403),
        ("same-site", "application/json", padded(2), 403),
        ("same-origin", "text/plain", padded(2), 415),
        ("same-origin", "application/x-www-form-urlencoded", padded(2), 415),
        ("same-origin", "application/json", padded((1 << 20) + 1), 413),
        ("same-origin", "application/json", "[".repeat(9999), 400),
    ] {
        let request =
            client.request(Method::POST, "/api/v1/favorites").header("sec-fetch-site", site);
        let response = client.send(request.header("content-type", content_type).body(body)).await?;
        assert_eq!(response.status, status, "{site} {content_type}");
    }
    let logout = client.request(Method::POST, "/logout").header("sec-fetch-site", "cross-site");
    assert_eq!(client.send(logout).await?.status, 403);
    Ok(())
}

/// A request of which the server has read all but the body, `{}`.
async fn in_flight(server: &Server) -> Result<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).await?;
    let head = "POST /api/v1/favorites HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n\
                content-length: 2\r\nexpect: 100-continue\r\n\r\n";
    stream.write_all(head.as_bytes()).await?;
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await?;
    Ok(stream)
}

#[tokio::test]
async fn a_stop_lets_a_request_in_flight_finish() -> Result<()> {
    let mut server = Launch::new("default")?.start(&plane().await?).await?;
    let (idle, _silent) = (server.client(), TcpStream::connect(("127.0.0.1", server.port)).await?);
    idle.get("/").await?;
    let (mut stream, mut response) = (in_flight(&server).await?, String::new());

    server.begin_to_stop().await?;
    stream.write_all(b"{}").await?;

    stream.read_to_string(&mut response).await?;
    assert!(
        response.starts_with("HTTP/1.1 200") && response.contains(r#"{"resources":[]}"#),
        "{response}"
    );
    server.outcome().await
}

#[tokio::test]
async fn a_request_that_outlasts_the_stop_is_an_error() -> Result<()> {
    let launch = Launch::new("default")?;
    let options = Options { drain: Duration::from_millis(200), ..launch.options.clone() };
    let mut server = Launch { options, ..launch }.start(&plane().await?).await?;
    let _stream = in_flight(&server).await?;
    server.begin_to_stop().await?;
    let error = server.outcome().await.err().context("it stopped well")?;
    assert!(format!("{error:#}").contains("did not finish"), "{error:#}");
    Ok(())
}
