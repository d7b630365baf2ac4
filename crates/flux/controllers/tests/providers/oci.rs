//! Tags of a real registry.

use std::process::Command;

use anyhow::{Context, Result};
use http::Method;
use kube_manager_flux_controllers::registry::{
    Login, Repository,
    http::{Client, Credential, Request, Tls},
};
use kube_manager_testkit::{Process, eventually, free_port};
use serde_json::json;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use url::Url;

use crate::{
    env::{Env, SECRET, id},
    mock::{Mock, reply},
};

/// Of [`SECRET`], by bcrypt.
const HASH: &str = "$2b$04$abcdefghijklmnopqrstuufbu7IbsAKnz0sK.RhkuQd5ApLvLcZVy";

struct Registry {
    host: String,
    url: Url,
    client: Client,
    _process: Process,
    _home: TempDir,
}

impl Registry {
    async fn start(env: &Env, tls: bool) -> Result<Self> {
        let (home, own) = (TempDir::new()?, env.plane.serving_certificate()?);
        let host = format!("127.0.0.1:{}", free_port()?);
        let mut config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": "data"}},
            "http": {"addr": host},
            "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
        });
        if tls {
            config["http"]["tls"] = json!({"certificate": "tls.crt", "key": "tls.key"});
        }
        let (config, users) = (config.to_string(), format!("me:{HASH}\n"));
        for (name, text) in [
            ("config.yaml", &*config),
            ("htpasswd", &users),
            ("tls.crt", own.cert_pem()),
            ("tls.key", own.key_pem()),
        ] {
            std::fs::write(home.path().join(name), text)?;
        }
        let process = Process::spawn(
            Command::new("docker-registry").args(["serve", "config.yaml"]).current_dir(&home),
        )?;
        eventually("the registry", async || Ok(std::net::TcpStream::connect(&host)?)).await?;
        let url =
            format!("{}://{host}/v2/team/app/", if tls { "https" } else { "http" }).parse()?;
        let client =
            Client::new("test", &Tls { authority: Some(own.ca_pem().into()), ..Tls::default() })?;
        Ok(Self { host, url, client, _process: process, _home: home })
    }

    /// Pushes an artifact whose layer is the tag's name, and gives the digest that the registry reports.
    async fn push(&self, tag: &str) -> Result<String> {
        let send = async |request: Request| {
            self.client.send(&request.credential(Credential::basic("me", SECRET)?)).await?.success()
        };
        let mut blobs = Vec::new();
        for blob in ["{}", tag] {
            let digest: String =
                Sha256::digest(blob).iter().map(|it| format!("{it:02x}")).collect();
            let digest = format!("sha256:{digest}");
            let upload = send(Request::new(Method::POST, self.url.join("blobs/uploads/")?)).await?;
            let url =
                format!("{}&digest={digest}", upload.header("location").context("no location")?);
            send(Request::new(Method::PUT, url.parse()?).body(blob)).await?;
            blobs.push(json!({"mediaType": "application/octet-stream", "digest": digest, "size": blob.len()}));
        }
        let kind = "application/vnd.oci.image.manifest.v1+json";
        let manifest = json!({"schemaVersion": 2, "mediaType": kind, "config": blobs[0], "layers": [blobs[1]]});
        let request = Request::new(Method::PUT, self.url.join(&format!("manifests/{tag}"))?);
        let response =
            send(request.header("content-type", kind).body(manifest.to_string())).await?;
        Ok(response.header("docker-content-digest").context("no digest")?.to_owned())
    }

    async fn pull_secret(&self, env: &Env, name: &str, password: &str) -> Result<()> {
        let config = json!({"auths": {&self.host: {"username": "me", "password": password}}});
        env.secret(name, json!({".dockerconfigjson": config.to_string()})).await
    }
}

async fn start() -> Result<Env> {
    Env::start(Mock::start(|_| reply(404, &[], "")).await?).await
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn tags_come_in_semver_order_with_true_digests() -> Result<()> {
    let env = start().await?;
    let registry = Registry::start(&env, true).await?;
    let mut inputs = Vec::new();
    for tag in ["v1.10.0", "1.9.0", "1.2.0", "2.0.0", "1.11.0-rc.1", "latest"] {
        inputs.push(json!({"id": id(tag), "tag": tag, "digest": registry.push(tag).await?}));
    }
    registry.pull_secret(&env, "login", SECRET).await?;
    registry.pull_secret(&env, "wrong", &format!("not-{SECRET}")).await?;
    env.secret("ca", json!({"ca.crt": env.plane.ca_pem()})).await?;
    let mut spec = json!({
        "type": "OCIArtifactTag",
        "url": format!("oci://{}/team/app", registry.host),
        "secretRef": {"name": "login"},
        "certSecretRef": {"name": "ca"},
        "filter": {"semver": "1.x"},
    });

    let before = env.reconcile("p", spec.clone()).await?;
    assert_eq!(before.inputs(), json!(inputs[..3]));

    spec["secretRef"]["name"] = "wrong".into();
    let outcome = env.reconcile("p", spec.clone()).await?;
    assert_eq!(
        outcome.assert_failed("401 Unauthorized: authentication required").exports(),
        before.exports()
    );
    spec.as_object_mut().unwrap().remove("certSecretRef");
    env.reconcile("p", spec.clone()).await?.assert_failed("certificate");
    (spec["insecure"], spec["secretRef"]["name"]) = (true.into(), "login".into());
    assert_eq!(env.reconcile("p", spec).await?.inputs(), before.inputs());

    let reference = format!("oci://{}/team/app", registry.host).parse()?;
    let repository =
        Repository::new(&registry.client, &reference, Some(Login::password("me", SECRET)))?;
    let digest = inputs[5]["digest"].as_str().unwrap();
    for version in ["latest", digest] {
        let artifact = repository.pull(version, 100).await?;
        assert_eq!((&*artifact.digest, &*artifact.layer), (digest, &b"latest"[..]));
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn an_accounts_pull_secrets_open_a_plain_local_registry() -> Result<()> {
    let env = start().await?;
    let registry = Registry::start(&env, false).await?;
    for tag in ["a", "c", "b"] {
        registry.push(tag).await?;
    }
    registry.pull_secret(&env, "login", SECRET).await?;
    env.create(
        "ServiceAccount",
        "puller",
        json!({"imagePullSecrets": [{"name": "later"}, {"name": "login"}]}),
    )
    .await?;
    let mut spec =
        json!({"type": "OCIArtifactTag", "url": format!("oci://{}/team/app", registry.host)});

    env.reconcile("p", spec.clone()).await?.assert_failed("401");
    spec["serviceAccountName"] = "puller".into();
    env.reconcile("p", spec.clone())
        .await?
        .assert_failed("does not speak HTTPS, so it gets no login");
    let login = json!({"username": "me", "password": SECRET});
    let config = json!({"auths": {format!("http://{}", registry.host): login}});
    env.secret("later", json!({".dockerconfigjson": config.to_string()})).await?;
    assert_eq!(env.reconcile("p", spec.clone()).await?.column("tag"), ["c", "b", "a"]);

    spec["url"] = format!("oci://{}/team/other", registry.host).into();
    env.reconcile("p", spec).await?.assert_failed("404");
    Ok(())
}
