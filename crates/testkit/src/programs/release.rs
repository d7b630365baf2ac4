//! Installing from the Kubernetes and etcd projects' own releases.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use sha2::{Sha256, Sha512};

use super::version::Version;
use super::{ETCD, download};

const ENVTEST: &str = "kubernetes-sigs/controller-tools";

pub(super) fn install_on_linux(root: &str, version: Version, arch: &str, bin: &Path) -> Result<()> {
    let kubernetes = format!("{root}/dl.k8s.io/release");
    let version = if version.is_release() {
        version
    } else {
        let url = format!("{kubernetes}/stable-{version}.txt");
        (Version::parse(&download::text(&url)?).ok())
            .filter(|newest| newest.is_release() && version.includes(*newest))
            .with_context(|| format!("{url} names no release of {version}"))?
    };
    for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
        let url = format!("{kubernetes}/v{version}/bin/linux/{arch}/{name}");
        fetch(&url, &format!("{url}.sha256"), &bin.join(name))?;
        fs::set_permissions(bin.join(name), Permissions::from_mode(0o755))?;
    }

    let etcd = format!("{root}/github.com/etcd-io/etcd/releases/download/v{ETCD}");
    let (folder, archive) = (format!("etcd-v{ETCD}-linux-{arch}"), bin.with_file_name("etcd.tgz"));
    fetch(&format!("{etcd}/{folder}.tar.gz"), &format!("{etcd}/SHA256SUMS"), &archive)?;
    download::unpack(&archive, &folder, &["etcd"], bin)
}

/// Kubernetes builds servers for macOS only in envtest's bundles, and not of every release.
pub(super) fn install_on_mac(root: &str, version: Version, arch: &str, bin: &Path) -> Result<()> {
    #[derive(Deserialize)]
    struct Index {
        releases: BTreeMap<String, BTreeMap<String, Bundle>>,
    }
    #[derive(Deserialize)]
    struct Bundle {
        hash: String,
    }

    let url = format!("{root}/raw.githubusercontent.com/{ENVTEST}/HEAD/envtest-releases.yaml");
    let index: Index = serde_saphyr::from_str(&download::text(&url)?)
        .with_context(|| format!("{url} is no list of releases"))?;
    let file = |release: Version| format!("envtest-v{release}-darwin-{arch}.tar.gz");
    let bundles = index.releases.iter().filter_map(|(tag, files)| {
        let release = Version::parse(tag).ok().filter(|it| version.includes(*it))?;
        Some((release, &files.get(&file(release))?.hash))
    });
    let (release, hash) = bundles
        .max()
        .with_context(|| format!("{url} lists no Kubernetes {version} for macOS on {arch}"))?;

    let folder = format!("{root}/github.com/{ENVTEST}/releases/download/envtest-v{release}");
    let archive = bin.with_file_name("envtest.tgz");
    download::checked::<Sha512>(&format!("{folder}/{}", file(release)), hash, &archive)?;
    let names = ["etcd", "kube-apiserver", "kubectl"];
    download::unpack(&archive, "controller-tools/envtest", &names, bin)
}

fn fetch(url: &str, checksums_url: &str, target: &Path) -> Result<()> {
    let name = url.rsplit('/').next().unwrap_or(url);
    let expected = published(&download::text(checksums_url)?, name)
        .with_context(|| format!("{checksums_url} has no SHA-256 checksum for {name}"))?;
    download::checked::<Sha256>(url, &expected, target)
}

/// Finds a file's checksum in `sha256sum` output, or takes one that stands alone.
fn published(checksums: &str, name: &str) -> Option<String> {
    checksums.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next().filter(|sum| sum.len() == 64)?;
        let ours = words.next().is_none_or(|file| file.rsplit(['/', '*']).next() == Some(name));
        ours.then(|| sum.to_lowercase())
    })
}
