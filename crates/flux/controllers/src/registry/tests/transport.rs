use std::sync::Arc;

use crate::registry::http::{Client, Credential, Request, Retry, Tls};
use anyhow::Result;
use http::Method;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use url::Url;

use super::{Server, assert_fails, client, reply};

#[tokio::test]
async fn a_redirect_takes_secrets_along_only_within_the_origin() -> Result<()> {
    let other = Server::start(|_, _, _| reply(200, &[], "there")).await;
    let away = other.url("/c");
    let home = Server::start(move |target, _, _| {
        reply(307, &[("location", if target.starts_with("/a") { "/b" } else { away.as_str() })], "")
    })
    .await;

    let request = Request::get(home.url("/a")).credential(Credential::bearer("t")?);
    assert_eq!(client().send(&request).await?.body, b"there");
    assert_eq!(home.seen(), [("/a".into(), "Bearer t".into()), ("/b".into(), "Bearer t".into())]);

    let post = Request::new(Method::POST, home.url("/a")).form(&[("token", "hunter2")]);
    assert_fails(client().send(&post).await, "may not have its body");
    assert_eq!(other.seen(), [("/c".into(), String::new())]);
    Ok(())
}

#[tokio::test]
async fn errors_hold_no_secret() -> Result<()> {
    let server = Server::start(|target, credential, _| match &target[..2] {
        "/e" => reply(403, &[], &format!(r#"{{"message": "bad {credential}"}}"#)),
        "/t" => reply(200, &[], r#""hunter2""#),
        "/p" => reply(500, &[], "hunter2"),
        _ => reply(302, &[("location", target)], ""),
    })
    .await;
    let client = client();
    let get = async |path: &str| {
        let url = format!("http://me:hunter2@{}{path}?key=hunter2", server.host).parse()?;
        client.send(&Request::get(url).credential(Credential::bearer("hunter2")?)).await?.success()
    };

    assert_fails(get("/echo").await, "/echo responded 403 Forbidden: bad Bearer ***");
    assert_fails(get("/text").await?.json::<Vec<u8>>(), "line 1");
    assert_fails(get("/page").await, "500");
    assert_fails(get("/loop").await, "more than 10 times");
    assert_fails(Credential::bearer("hunter2\nx"), "line break");
    Ok(())
}

#[tokio::test]
async fn only_what_was_asked_for_is_retried() -> Result<()> {
    for (retry, status, wait, attempts) in [
        (Retry::Connection, 503, "0", 1),
        (Retry::Transient, 503, "0", 3),
        (Retry::Transient, 404, "0", 1),
        (Retry::Transient, 429, "60", 1),
    ] {
        let server =
            Server::start(move |_, _, _| reply(status, &[("retry-after", wait)], "")).await;
        let response = client().send(&Request::get(server.url("/")).retry(retry)).await?;
        assert_eq!((response.status.as_u16(), server.seen().len()), (status, attempts));
    }
    Ok(())
}

#[tokio::test]
async fn a_dropped_connection_is_retried_and_an_endless_body_is_cut_off() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?).parse()?;
    tokio::spawn(async move {
        drop(listener.accept().await);
        let (mut stream, _) = listener.accept().await.unwrap();
        let _ = stream.read(&mut [0; 1024]).await;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        while stream.write_all(&[b'x'; 1024]).await.is_ok() {}
    });

    let request = Request::get(url).limit(5000).retry(Retry::Connection);
    assert_fails(client().send(&request).await, "more than 5000 bytes");
    Ok(())
}

/// A self-signed certificate that is an authority too, and its key.
fn self_signed(name: &str, until: i32) -> Result<(String, String)> {
    let (key, mut params) = (KeyPair::generate()?, CertificateParams::new([name.to_owned()])?);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.not_after = rcgen::date_time_ymd(until, 1, 1);
    Ok((params.self_signed(&key)?.pem(), key.serialize_pem()))
}

/// Serves TLS. It redirects to `location` if there is one, and else says whether it was shown `client`.
async fn serve_tls(own: &(String, String), client: &str, location: Option<Url>) -> Result<Url> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(PemObject::from_pem_slice(client.as_bytes())?)?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
        .allow_unauthenticated()
        .build()?;
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(
            vec![PemObject::from_pem_slice(own.0.as_bytes())?],
            PrivateKeyDer::from_pem_slice(own.1.as_bytes())?,
        )?;
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("https://{}", listener.local_addr()?).parse()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(mut stream) = acceptor.accept(stream).await else { continue };
            let _ = stream.read(&mut [0; 1024]).await;
            let known = stream.get_ref().1.peer_certificates().is_some();
            let response = match &location {
                Some(url) => format!("HTTP/1.0 302 Found\r\nlocation: {url}\r\n\r\n"),
                None => format!("HTTP/1.0 200 OK\r\n\r\n{known}"),
            };
            let _ = (stream.write_all(response.as_bytes()).await, stream.shutdown().await);
        }
    });
    Ok(url)
}

#[tokio::test]
async fn certificates_are_checked_and_shown_only_to_their_origin() -> Result<()> {
    let good = self_signed("127.0.0.1", 4000)?;
    let (misnamed, expired) = (self_signed("other.test", 4000)?, self_signed("127.0.0.1", 2001)?);
    let me = rcgen::generate_simple_self_signed(["me".into()])?;
    let (me, key) = (me.cert.pem(), me.signing_key.serialize_pem());
    let bundle = format!("\u{feff}{}{}{}", good.0, misnamed.0, expired.0).replace('\n', " \r\n ");
    let trusting = Client::new(
        "test",
        &Tls {
            authority: Some(bundle.into()),
            identity: Some((me.clone().into(), key.into())),
            ..Tls::default()
        },
    )?;
    let get = async |url: &Url| trusting.send(&Request::get(url.clone())).await;

    let server = serve_tls(&good, &me, None).await?;
    assert_eq!(get(&server).await?.body, b"true");
    assert_eq!(get(&serve_tls(&good, &me, Some(server.clone())).await?).await?.body, b"false");

    assert_fails(client().send(&Request::get(server)).await, "certificate");
    assert_fails(get(&serve_tls(&misnamed, &me, None).await?).await, "not valid for name");
    assert_fails(get(&serve_tls(&expired, &me, None).await?).await, "expired");
    let stranger = self_signed("127.0.0.1", 4000)?;
    assert_fails(get(&serve_tls(&stranger, &me, None).await?).await, "certificate");

    let plain = Server::start(|_, _, _| reply(200, &[], "")).await;
    let downgrade = serve_tls(&good, &me, Some(plain.url("/"))).await?;
    assert_fails(get(&downgrade).await, "does not use HTTPS");
    assert_fails(
        Client::new("test", &Tls { authority: Some("hunter2".into()), ..Tls::default() }),
        "CA certificate",
    );
    Ok(())
}
