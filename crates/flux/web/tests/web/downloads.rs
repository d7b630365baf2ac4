//! Artifacts.

use std::net::SocketAddr;

use anyhow::Result;
use axum::{Router, response::Redirect, routing::get};
use kube_manager_flux_web::Options;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::{
    flux::{artifact, merged, put},
    server::{Launch, about, anonymous, plane, tenant},
};

pub(crate) const HOST: &str = "source-controller.flux-system.svc.invalid";
pub(crate) const CONTENT: &str = "tarball";

/// The fields of a source whose artifact is at `path` of [`HOST`], with the digest of [`CONTENT`].
pub(crate) fn stored_at(path: &str) -> Value {
    let digest = "sha256:db4b4d0d1cb480bf9aeea253771c00febe627f236765fa37d6a5614f079a3aa0";
    json!({"status": {"artifact": {"url": format!("http://{HOST}{path}"), "digest": digest}}})
}

/// Stands in for source-controller.
pub(crate) async fn file_server() -> Result<SocketAddr> {
    let routes = Router::new()
        .route("/artifact.tar.gz", get(async || CONTENT))
        .route("/theirs.tar.gz", get(async || "hidden"))
        .route("/large", get(async || vec![0_u8; (50 << 20) + 1]))
        .route("/moved", get(async || Redirect::to("/artifact.tar.gz")));
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let address = socket.local_addr()?;
    tokio::spawn(axum::serve(socket, routes).into_future());
    Ok(address)
}

#[tokio::test]
async fn a_download_gives_the_content_that_has_the_objects_digest_and_nothing_else() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("artifacts").await?;
    let user = tenant(&plane, ns).await?;
    user.allow_in(ns, "source.toolkit.fluxcd.io", &["buckets"], &["download"]).await?;
    let launch = Launch::new(ns)?.with(anonymous(user.name()));
    let options = Options {
        artifact_servers: [(HOST.into(), file_server().await?)].into(),
        ..launch.options.clone()
    };
    let server = Launch { options, ..launch }.start(&plane).await?;
    let download = async |name: &str, path: &str| {
        let object = format!("Bucket/{ns}/{name}");
        put(&plane, &object, merged(artifact("", "r", 1), stored_at(path))).await?;
        server.client().get(&about("/api/v1/artifact/download", &object)).await
    };

    // More than are held at once.
    for name in ["a", "b", "c", "d", "e"] {
        let response = download(name, "/artifact.tar.gz").await?;
        assert_eq!((response.status, response.body.as_str()), (200, CONTENT));
        let disposition = format!("attachment; filename=\"Bucket-{ns}-{name}.tar.gz\"");
        assert_eq!(response.header("content-disposition"), disposition);
    }
    for (name, cause) in
        [("theirs.tar.gz", "digest"), ("large", "50 MiB"), ("moved", "303"), ("absent", "404")]
    {
        let response = download(name, &format!("/{name}")).await?;
        assert!(response.status == 502 && response.body.contains(cause), "{response:?}");
        assert!(!response.body.contains("hidden"));
    }
    Ok(())
}

#[tokio::test]
async fn a_download_from_loopback_is_refused_without_a_connection() -> Result<()> {
    let plane = plane().await?;
    let ns = &plane.namespace("downloads").await?;
    let own = std::net::TcpListener::bind("127.0.0.1:0")?;
    own.set_nonblocking(true)?;
    let (port, user) = (own.local_addr()?.port(), tenant(&plane, ns).await?);
    user.allow_in(ns, "source.toolkit.fluxcd.io", &["buckets"], &["download"]).await?;
    let server = Launch::new(ns)?.with(anonymous(user.name())).start(&plane).await?;
    let download =
        async |path: &str| server.client().get(&about("/api/v1/artifact/download", path)).await;

    for (i, (host, cause)) in
        [("127.0.0.1", "IP address"), ("2130706433", "IP address"), ("localhost", "loopback")]
            .iter()
            .enumerate()
    {
        let path = format!("Bucket/{ns}/b{i}");
        put(&plane, &path, artifact(&format!("http://{host}:{port}/a.tar.gz"), "r", 1)).await?;
        let response = download(&path).await?;
        assert!(response.status == 502 && response.body.contains(cause), "{response:?}");
    }
    assert_eq!(own.accept().err().map(|error| error.kind()), Some(std::io::ErrorKind::WouldBlock));

    put(&plane, &format!("Bucket/{ns}/bare"), json!({})).await?;
    for (kind, status) in [("Bucket", 404), ("HelmChart", 403), ("Kustomization", 400)] {
        assert_eq!(download(&format!("{kind}/{ns}/bare")).await?.status, status, "{kind}");
    }
    Ok(())
}
