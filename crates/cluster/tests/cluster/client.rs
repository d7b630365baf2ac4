//! What every request goes through.

use std::{
    net::Ipv4Addr,
    pin::pin,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, api::DynamicObject};
use kube_manager_cluster::{ClusterConfig, ErrorKind, Kind, internal};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::support::*;

#[tokio::test]
async fn every_request_carries_the_headers_and_the_agent() -> Result<()> {
    let env = Env::new().await?;
    let config = env.config().header("X-Tenant", "a")?.header("x-tenant", "b")?;
    let cluster = env.connect(config.user_agent("agent/1")).await?;

    let _maps = env.started(cluster.watch::<ConfigMap>()).await?;
    cluster.create(&map("a", "1")).await?;
    let plain = Api::<ConfigMap>::default_namespaced(cluster.client());
    assert_eq!(value(plain.get_opt("a").await?).as_deref(), Some("1"));
    assert!(plain.get_opt("absent").await?.is_none());

    assert_eq!(env.proxy.requests().len(), 5);
    for request in env.proxy.requests() {
        assert_eq!(request.headers.get_all("x-tenant").iter().collect::<Vec<_>>(), ["a", "b"]);
        assert_eq!(request.headers["user-agent"], "agent/1");
        assert_eq!(
            (request.version, request.connection),
            (http::Version::HTTP_2, env.proxy.requests()[0].connection)
        );
    }
    for (name, value) in [("Authorization", "hunter2"), ("Host", "a"), ("x", "hunter2\r\ny: z")] {
        assert!(!failure(env.config().header(name, value))?.to_string().contains("hunter2"));
    }
    Ok(())
}

#[tokio::test]
async fn the_rate_limit_holds_requests_back_but_no_watch() -> Result<()> {
    let env = Env::new().await?;
    let cluster = env.connect(env.config().rate_limit(0.001, 2)).await?;
    cluster.get::<Secret>("a").await?;

    let _maps = env.started(cluster.watch::<ConfigMap>()).await?;

    assert!(timeout(Duration::from_millis(300), cluster.get::<Secret>("a")).await.is_err());
    assert_eq!(env.count("get"), 1);
    Ok(())
}

#[tokio::test]
async fn a_request_is_repeated_only_where_that_is_safe() -> Result<()> {
    let env = Env::new().await?;
    let (pause, since) = (Duration::from_secs(1), Instant::now());
    let _throttled = env.proxy.when().writes().times(1).throttle(pause);
    env.cluster.create(&map("a", "")).await?;
    assert!(env.writes() == 2 && since.elapsed() >= pause);

    let _dropped = env.proxy.when().verb("get").times(1).drop_answer();
    assert!(env.cluster.get::<ConfigMap>("a").await?.is_some());
    assert_eq!(env.count("get"), 2);

    let failing = env.proxy.when().writes().answer(500);
    assert_eq!(failure(env.cluster.create(&map("b", "")).await)?.code(), Some(500));
    assert_eq!(env.writes(), 3);
    failing.lift();

    let _endless = env.proxy.when().writes().throttle(Duration::ZERO);
    assert_eq!(failure(env.cluster.create(&map("b", "")).await)?.code(), Some(429));
    assert_eq!(env.writes(), 3 + 11);
    Ok(())
}

#[tokio::test]
async fn a_request_fails_at_its_time_limit() -> Result<()> {
    let env = Env::new().await?;
    let cluster = env.connect(env.config().timeout(Duration::from_millis(300))).await?;
    let _slow = env.proxy.when().delay(Duration::from_secs(600));

    let error = failure(cluster.get::<ConfigMap>("a").await)?;

    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(&error, &["cannot get ConfigMap", "no response within 300ms"]);
    Ok(())
}

#[tokio::test]
async fn a_warning_is_logged_once() -> Result<()> {
    let env = Env::new().await?;
    for name in ["a", "b"] {
        let misspelt = object(json!({"metadata": {"name": name}, "dtaa": {}}))?;
        env.cluster.of_kind(Kind::of::<ConfigMap>()).create::<DynamicObject>(&misspelt).await?;
    }
    assert_eq!(env.logged("unknown field \"dtaa\""), 1);
    Ok(())
}

#[tokio::test]
async fn a_closed_fence_refuses_a_queued_write() -> Result<()> {
    let env = Env::new().await?;
    let cluster = env.connect(env.config().rate_limit(1.0, 1)).await?;
    let ((fence, leader), wanted) = (leading()?, map("a", ""));
    let first = pin!(cluster.get::<ConfigMap>("a"));
    let mut both = pin!(futures::future::join(first, leader.enter(cluster.create(&wanted))));
    assert!(futures::poll!(&mut both).is_pending());

    fence.close();

    assert_eq!((failure(both.await.1)?.kind(), env.writes()), (ErrorKind::NotLeader, 0));
    Ok(())
}

#[tokio::test]
async fn a_closed_fence_refuses_a_retried_write_and_a_plain_clients_but_no_read() -> Result<()> {
    let env = Env::new().await?;
    let ((fence, leader), wanted) = (leading()?, map("a", ""));
    let cluster = internal::bind(&env.cluster, leader);
    let plain = Api::<ConfigMap>::default_namespaced(cluster.client());
    let throttled = env.proxy.when().writes().times(1).throttle(Duration::from_secs(2));

    let (created, closed) = tokio::join!(cluster.create(&wanted), async {
        throttled.wait_for_hits(1).await.map(|()| fence.close())
    });

    closed?;
    assert_eq!(failure(created)?.kind(), ErrorKind::NotLeader);
    assert!(plain.create(&Default::default(), &wanted).await.is_err());
    assert!(cluster.get::<ConfigMap>("a").await?.is_none());
    assert!(env.writes() == 1 && !fence.has_outstanding_write(Duration::from_secs(600)));
    Ok(())
}

#[tokio::test]
async fn a_refused_secret_is_not_quoted() -> Result<()> {
    let env = Env::new().await?;
    let secrets = env.cluster.of_kind(Kind::of::<Secret>());
    let text = json!({".dockerconfigjson": "hunter2"});
    for mut body in [
        json!({"type": "kubernetes.io/dockerconfigjson", "stringData": text}),
        json!({"data": {"key": "hunter2!"}}),
        json!({"data": {"key": ["hunter2"]}}),
        json!({"data": "hunter2"}),
    ] {
        body["metadata"]["name"] = "a".into();
        let bad: DynamicObject = object(body)?;
        for error in [failure(secrets.create(&bad).await)?, failure(secrets.apply(&bad).await)?] {
            assert_says(&error, &["Secret", "the server refused"]);
            assert!(!format!("{error:?}").contains("hunter2"), "{error}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn requests_tunnel_through_an_http_proxy() -> Result<()> {
    let env = Env::new().await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let mut config = env.plane.config();
    let server = config.cluster_url.authority().context("no host")?.to_string();
    config.proxy_url = Some(format!("http://me:p%40ss@{}", listener.local_addr()?).parse()?);
    let cluster = env.connect(ClusterConfig::from(config)).await?;

    let mut head = String::new();
    let tunnel = async {
        let mut client = BufReader::new(listener.accept().await?.0);
        while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(&server).await?).await
    };
    tokio::select! {
        ended = tunnel => anyhow::bail!("the tunnel ended: {ended:?}"),
        listed = cluster.list::<ConfigMap>() => listed?,
    };

    assert!(head.starts_with(&format!("CONNECT {server} ")), "{head}");
    assert!(head.contains("Basic bWU6cEBzcw=="), "{head}");
    Ok(())
}
