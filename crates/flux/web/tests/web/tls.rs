//! Sign-in as it is deployed: TLS in front of the pages, and in front of the provider.

use std::{env, fs, process::Command, sync::Arc};

use anyhow::Result;
use kube_manager::{Cluster, Manager};
use kube_manager_flux_web::{Options, Source, add};
use kube_manager_testkit::{Certificate, Process, eventually, free_port};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use serde_json::json;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
};

use crate::{
    browser::{Browser, button},
    flux::merged,
    issuer,
    server::{Client, Launch, document, plane},
};

/// Ends TLS for the server on `port`, and gives the URL of that.
pub(crate) async fn front(certificate: &Certificate, port: u16) -> Result<String> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![PemObject::from_pem_slice(certificate.cert_pem().as_bytes())?],
            PrivateKeyDer::from_pem_slice(certificate.key_pem().as_bytes())?,
        )?;
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("https://{}", socket.local_addr()?);
    tokio::spawn(async move {
        while let Ok((stream, _)) = socket.accept().await {
            let handshake = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut outer = handshake.await?;
                copy_bidirectional(&mut outer, &mut TcpStream::connect(("127.0.0.1", port)).await?)
                    .await
            });
        }
    });
    Ok(url)
}

/// The authorities come from the environment, so the test runs itself again as the server.
#[tokio::test]
#[ignore = "needs chromedriver, node and npm"]
async fn a_browser_signs_in_and_out_over_tls() -> Result<()> {
    if let (Ok(address), Ok(file)) = (env::var("SERVE_AT"), env::var("SERVE_CONFIG")) {
        let options = Options {
            address: address.to_string().parse()?,
            config: Source::File(file.into()),
            ..Options::new("default", "v0.1.0")
        };
        return add(Manager::new("web"), &Cluster::infer().await?, options).run().await;
    }
    let (plane, port, provider_port) = (plane().await?, free_port()?, free_port()?);
    let (certificate, files) = (plane.serving_certificate()?, tempfile::tempdir()?);
    let (site, url) = (front(&certificate, port).await?, front(&certificate, provider_port).await?);
    let provider = issuer::real_at(provider_port, &url, &site).await?;
    let spec = merged(issuer::config(port, &url), json!({"baseURL": site}));

    let wary = Launch::new("default")?.with(spec.clone()).start(&plane).await?;
    let client = wary.client();
    assert_eq!(client.get("/oauth2/authorize").await?.header("location"), "/");
    assert_eq!(client.cookie("auth-error")["msg"], "The identity provider cannot be reached.");

    let (authority, config) = (files.path().join("ca.pem"), files.path().join("config.yaml"));
    fs::write(&authority, certificate.ca_pem())?;
    fs::write(&config, document(&spec))?;
    let mut command = Command::new(env::current_exe()?);
    command.args(["--ignored", "--exact", "tls::a_browser_signs_in_and_out_over_tls"]).env_clear();
    command.env("SSL_CERT_FILE", authority).env("KUBECONFIG", plane.kubeconfig());
    command.env("SERVE_AT", format!("127.0.0.1:{port}")).env("SERVE_CONFIG", config);
    let _server = Process::spawn(&mut command)?;
    let direct = Client::of(&format!("http://127.0.0.1:{port}"));
    eventually("the server", async || direct.get("/").await).await?;

    let browser = Browser::start(&site).await?;
    browser.open("/user/profile").await?;
    browser.click("//a[starts-with(., 'Sign in')]").await?;
    browser.shows(&["email: on-call@example.com", &url]).await?;
    browser.expect("location.href", format!("{site}/user/profile")).await?;
    let cookie = browser.cookie("auth-storage").await?;
    assert_eq!(json!([cookie["secure"], cookie["httpOnly"]]), json!([true, true]));

    browser.click(&button("Sign out")).await?;
    provider.wait_for_log("a grant is revoked").await?;
    assert!(!provider.log().contains("login_prompt"));
    browser.click("//a[starts-with(., 'Sign in')]").await?;
    browser.shows(&["On-call <b>engineer</b>"]).await?;
    provider.wait_for_log("asked for login_prompt").await.map(drop)
}
