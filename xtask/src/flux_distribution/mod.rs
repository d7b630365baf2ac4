//! `cargo xtask flux-distribution`: a storage path for flux-manager, from Flux's releases.

#[cfg(test)]
mod tests;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use kube_manager_flux_api::instance::{Component, ComponentImage, FluxInstanceSpec};
use kube_manager_flux_controllers::distribution::Distribution;
use kube_manager_flux_controllers::registry::http::{Client, Request, Tls};
use kube_manager_flux_controllers::registry::{Reference, Repository, Version, parse_version};
use serde_json::json;
use sha2::{Digest, Sha256};

const ARCHIVE: &str = "manifests.tar.gz";
const MAX_DOWNLOAD: usize = 16 << 20;
const MAX_UNPACKED: u64 = 32 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Releases of Flux, such as v2.8.0
    #[arg(required = true, value_delimiter = ',', value_parser = version)]
    versions: Vec<Version>,
    /// The storage path; versions that it has already stay
    #[arg(long, default_value = "target/flux-distribution", value_name = "DIR")]
    output: PathBuf,
    /// Where the releases are, each in a folder named as its version
    #[arg(
        long,
        default_value = "https://github.com/fluxcd/flux2/releases/download",
        value_name = "URL"
    )]
    releases: String,
    /// The registry that is asked for the images' digests
    #[arg(long, default_value = "ghcr.io/fluxcd", value_name = "HOST/PATH")]
    registry: String,
}

fn version(text: &str) -> Result<Version> {
    parse_version(text.trim()).context("expected a whole version, such as v2.8.0")
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: &Args) -> Result<()> {
    lay_out(args).await
}

async fn lay_out(args: &Args) -> Result<()> {
    ensure!(!args.releases.contains('@'), "--releases may not hold credentials");
    let client = Client::new("kube-manager-xtask", &Tls::default())?;
    fs::create_dir_all(&args.output)
        .with_context(|| format!("cannot make {}", args.output.display()))?;
    // The output changes only once every release has been fetched and built.
    let staging = tempfile::tempdir_in(&args.output)?;
    for version in &args.versions {
        stage(&client, args, version, staging.path())
            .await
            .with_context(|| format!("Flux v{version}"))?;
    }
    for folder in ["flux", "flux-images"] {
        for release in fs::read_dir(staging.path().join(folder))? {
            let release = release?;
            let target = args.output.join(folder).join(release.file_name());
            fs::create_dir_all(&target)?;
            // File by file, which keeps the image lists of other variants.
            for file in fs::read_dir(release.path())? {
                let file = file?;
                fs::rename(file.path(), target.join(file.file_name()))?;
            }
        }
    }
    let newest = Distribution::at(&args.output)?.choose(">=0.0.0-0")?;
    fs::write(args.output.join("flux-images/VERSION"), format!("{}\n", newest.name()))?;
    println!("{} holds Flux up to {}", args.output.display(), newest.name());
    Ok(())
}

async fn stage(client: &Client, args: &Args, version: &Version, staging: &Path) -> Result<()> {
    let fetch = async |file: &str| {
        let url = format!("{}/v{version}/{file}", args.releases.trim_end_matches('/'));
        let request = Request::get(url.parse().context("--releases")?).limit(MAX_DOWNLOAD);
        let response = client.send(&request).await.and_then(|response| response.success());
        anyhow::Ok(response.with_context(|| format!("cannot download {file}"))?.body)
    };
    let checksums = fetch(&format!("flux_{version}_checksums.txt")).await?;
    let archive = fetch(ARCHIVE).await?;
    verify(&archive, &String::from_utf8_lossy(&checksums))?;

    let [manifests, lists] =
        ["flux", "flux-images"].map(|it| staging.join(format!("{it}/v{version}")));
    fs::create_dir_all(&manifests).and(fs::create_dir_all(&lists))?;
    let mut spec = FluxInstanceSpec::default();
    spec.distribution.registry = "ghcr.io/fluxcd".into();
    spec.components = unpack(&archive, &manifests).context(ARCHIVE)?;
    let release = Distribution::at(staging)?.choose(&version.to_string())?;

    let mut images = Vec::new();
    for image in release.build("flux-system", &spec)?.components {
        let mut entry = json!({"name": image.repository, "newTag": image.tag});
        match digest(client, &args.registry, &image).await {
            Ok(digest) => entry["digest"] = digest.into(),
            Err(error) => {
                eprintln!("warning: {}:{} is not pinned: {error:#}", image.name, image.tag)
            }
        }
        images.push(entry);
    }
    let list = serde_saphyr::to_string(&json!({"images": images}))?;
    Ok(fs::write(lists.join("upstream-alpine.yaml"), list)?)
}

fn verify(archive: &[u8], checksums: &str) -> Result<()> {
    let mut lines = checksums.trim_start_matches('\u{feff}').lines();
    let published = lines.find_map(|line| {
        let (sum, name) = line.trim().split_once(char::is_whitespace)?;
        (name.trim().trim_start_matches('*') == ARCHIVE).then(|| sum.to_lowercase())
    });
    let published = published.with_context(|| format!("there is no checksum for {ARCHIVE}"))?;
    let actual: String = hex::encode(Sha256::digest(archive));
    ensure!(actual == published, "{ARCHIVE} is corrupt: its checksum is {actual}, not {published}");
    Ok(())
}

/// Writes the files that a build reads, under names of our own, and gives the components.
fn unpack(archive: &[u8], folder: &Path) -> Result<Vec<Component>> {
    let mut components = Vec::new();
    for entry in tar::Archive::new(GzDecoder::new(archive).take(MAX_UNPACKED)).entries()? {
        let mut entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let Some(name) = path.trim_start_matches("./").strip_suffix(".yaml") else { continue };
        let component = serde_json::from_value::<Component>(name.into()).ok();
        if component.is_some() || ["rbac", "policies"].contains(&name) {
            ensure!(entry.header().entry_type().is_file(), "{path} is no file");
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            ensure!(content.len() as u64 == entry.size(), "{path} is cut short");
            fs::write(folder.join(format!("{name}.yaml")), content)?;
            components.extend(component);
        }
    }
    Ok(components)
}

async fn digest(client: &Client, registry: &str, image: &ComponentImage) -> Result<String> {
    let reference: Reference =
        format!("oci://{}/{}", registry.trim_end_matches('/'), image.name).parse()?;
    Repository::new(client, &reference, None)?.digest(&image.tag).await
}
