//! Distributions from a registry.

use std::{process::Command, sync::Arc};

use anyhow::{Context, Result};
use axum::{Router, http::Uri};
use flate2::{Compression, write::GzEncoder};
use k8s_openapi::api::core::v1::Secret;
use kube_manager_flux_api::{FluxInstance, keys};
use kube_manager_testkit::{Objects, Process, eventually, free_port};
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use crate::world::{FLUX, World, assert_has, ready, sample, serve};

const PASSWORD: &str = "s3cret-pw";
/// Of [`PASSWORD`], by bcrypt.
const HASH: &str = "$2b$04$abcdefghijklmnopqrstuufbu7IbsAKnz0sK.RhkuQd5ApLvLcZVy";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

fn digest(bytes: &[u8]) -> String {
    format!(
        "sha256:{}",
        Sha256::digest(bytes).iter().map(|it| format!("{it:02x}")).collect::<String>()
    )
}

/// The sample's 2.8.0 under each of these names, and perhaps one more entry.
fn layer(versions: &[&str], extra: Option<(&str, EntryType, u64)>) -> Vec<u8> {
    let mut builder = Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for version in versions {
        builder.append_dir_all(format!("flux/{version}"), sample().join("flux/v2.8.0")).unwrap();
    }
    if let Some((path, kind, size)) = extra {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        builder.append(&header, &[][..]).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn manifest(layer: &[u8]) -> String {
    let [config, layer] = [b"{}", layer].map(|blob| {
        json!({"mediaType": "application/octet-stream", "digest": digest(blob), "size": blob.len()})
    });
    json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
        .to_string()
}

/// Pushes under the tag `latest`, and gives the manifest's digest.
async fn push(host: &str, layer: &[u8]) -> Result<String> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let send = async |request: reqwest::RequestBuilder| {
        request.basic_auth("me", Some(PASSWORD)).send().await?.error_for_status()
    };
    for blob in [b"{}", layer] {
        let upload = send(client.post(format!("http://{host}/v2/flux/blobs/uploads/"))).await?;
        let location = upload.headers().get("location").context("no location")?.to_str()?;
        send(client.put(format!("{location}&digest={}", digest(blob))).body(blob.to_vec())).await?;
    }
    let request = client.put(format!("http://{host}/v2/flux/manifests/latest"));
    send(request.header("content-type", MANIFEST).body(manifest(layer))).await?;
    Ok(digest(manifest(layer).as_bytes()))
}

#[tokio::test]
#[ignore = "needs docker-registry"]
async fn a_new_artifact_rolls_out_and_a_dead_registry_is_reported() -> Result<()> {
    let (world, home) = (World::new().await?, tempfile::tempdir()?);
    let host = format!("127.0.0.1:{}", free_port()?);
    let config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": "data"}},
        "http": {"addr": host},
        "auth": {"htpasswd": {"realm": "test", "path": "htpasswd"}},
    });
    std::fs::write(home.path().join("config.yaml"), config.to_string())?;
    std::fs::write(home.path().join("htpasswd"), format!("me:{HASH}\n"))?;
    let registry = Process::spawn(
        Command::new("docker-registry").args(["serve", "config.yaml"]).current_dir(&home),
    )?;
    eventually("the registry", async || Ok(std::net::TcpStream::connect(&host)?)).await?;
    let first = push(&host, &layer(&["v2.8.1"], None)).await?;

    let instance = json!({
        "metadata": {"annotations": {keys::RECONCILE_ARTIFACT_EVERY: "300ms"}},
        "spec": {"distribution": {
            "version": "2.x",
            "registry": "ghcr.io/fluxcd",
            "artifact": format!("oci://{host}/flux:latest"),
            "artifactPullSecret": "pull",
        }},
    });
    world.plane.create::<FluxInstance>(FLUX, instance).await?;
    let _manager = world.run(&sample()).await?;
    let status = world.until(|status| ready(status)["reason"] == "ArtifactFailed").await?;
    assert_has(ready(&status), "the pull Secret flux-system/pull does not exist");
    let logins =
        json!({"auths": {format!("http://{host}"): {"username": "me", "password": PASSWORD}}});
    let secret = json!({"stringData": {".dockerconfigjson": logins.to_string()}});
    world.plane.create::<Secret>("flux-system/pull", secret).await?;
    let status = world.succeeded().await?;
    assert_eq!(status["lastArtifactRevision"], first);
    assert_has(&status["lastAppliedRevision"], "v2.8.1@");

    let second = push(&host, &layer(&["v2.8.1", "v2.8.2", "v2.9.0"], None)).await?;
    let status = world.until(|status| status["lastArtifactRevision"] == second).await?;
    assert_has(&status["lastAppliedRevision"], "v2.8.2@");
    world.plane.audit().assert_settles(&world.user).await?;

    drop(registry);
    world.event("ArtifactFailed", "cannot fetch the artifact").await?;
    assert_eq!(ready(&world.plane.read::<FluxInstance>(FLUX).await?["status"])["status"], "True");
    let status = world.change(json!({}), "ArtifactFailed").await?;
    assert_has(&status["conditions"], "ProgressingWithRetry");
    Ok(())
}

#[tokio::test]
async fn a_bad_artifact_is_refused_by_name_and_changes_nothing() -> Result<()> {
    let sound = layer(&["v2.8.0"], None);
    let served = Arc::new(Mutex::new((manifest(&sound), sound.clone())));
    let serving = served.clone();
    let host = serve(Router::new().fallback(async move |uri: Uri| {
        let (manifest, layer) = serving.lock().clone();
        if uri.path().contains("/blobs/") { layer } else { manifest.into_bytes() }
    }));
    let artifact = format!("oci://{}/flux:stable", host.await?);
    let world = World::new().await?;
    let _manager = world.run(&sample()).await?;
    world.create("2.x").await?;
    let spec = json!({"distribution": {"artifact": artifact}});
    let good = world.change(spec, "ReconciliationSucceeded").await?;
    let before = world.metadata(&good, "resourceVersion").await?;

    let honest = |layer: Vec<u8>| (manifest(&layer), layer);
    let with = |path, kind, size| honest(layer(&["v2.8.5"], Some((path, kind, size))));
    let mut huge: Value = serde_json::from_str(&manifest(&sound))?;
    huge["layers"][0]["size"] = (17 << 20).into();
    for (answers, cause) in [
        (honest(sound[..sound.len() / 2].into()), "the archive is damaged"),
        (with("../outside", EntryType::Regular, 0), "leaves the archive"),
        (with("link", EntryType::Symlink, 0), "is a link"),
        (with("bomb", EntryType::Regular, 1 << 30), "more than 100 MiB"),
        ((huge.to_string(), Vec::new()), "the limit is"),
        ((manifest(&sound), b"other".into()), "does not match its digest"),
    ] {
        *served.lock() = answers;
        let status = world.change(json!({}), "ArtifactFailed").await?;
        assert_has(ready(&status), cause);
        assert_has(ready(&status), &artifact);
        for field in ["inventory", "lastAttemptedRevision", "lastArtifactRevision"] {
            assert_eq!(status[field], good[field]);
        }
    }
    *served.lock() = honest(sound);
    world.succeeded().await?;
    assert_eq!(world.metadata(&good, "resourceVersion").await?, before);
    Ok(())
}
