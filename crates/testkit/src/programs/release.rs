//! Installing from the Kubernetes and etcd projects' own releases.
//!
//! curl and tar do the work: they already follow the machine's proxy and trust
//! settings, and they spare every user of the kit a dozen crates.

use std::env::consts;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::{ETCD, KUBERNETES, progress};
use crate::Process;
use crate::pki::hex;

const MAX_PROGRAM: u64 = 512 << 20;
const MAX_CHECKSUMS: u64 = 1 << 20;

pub(super) fn install(mirror: Option<&str>, staging: &Path, bin: &Path) -> Result<()> {
    let arch = match (consts::OS, consts::ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        (os, arch) => bail!(
            "there is no release of kube-apiserver to download for {os} on {arch}; put micromamba \
             on the PATH, or set KUBEBUILDER_ASSETS"
        ),
    };
    let root = mirror.map_or_else(|| Ok("https:/"), check_mirror)?;

    let release = format!("{root}/github.com/etcd-io/etcd/releases/download/v{ETCD}");
    let folder = format!("etcd-v{ETCD}-linux-{arch}");
    let archive = staging.join("etcd.tar.gz");
    fetch(&format!("{release}/{folder}.tar.gz"), &format!("{release}/SHA256SUMS"), &archive)?;
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(&archive).arg("-C").arg(bin);
    Process::run(tar.args(["--no-same-owner", "--strip-components=1", &format!("{folder}/etcd")]))?;

    for name in ["kube-apiserver", "kube-controller-manager", "kubectl"] {
        let url = format!("{root}/dl.k8s.io/release/v{KUBERNETES}/bin/linux/{arch}/{name}");
        fetch(&url, &format!("{url}.sha256"), &bin.join(name))?;
        fs::set_permissions(bin.join(name), Permissions::from_mode(0o755))?;
    }
    Ok(())
}

fn check_mirror(mirror: &str) -> Result<&str> {
    // Checked first and never quoted: the URL reaches curl's arguments and our messages.
    ensure!(!mirror.contains('@'), "KUBE_MANAGER_MIRROR may not hold credentials; use ~/.netrc");
    let web = mirror.parse::<http::Uri>().is_ok_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none()
    });
    ensure!(web, "KUBE_MANAGER_MIRROR must be an http:// or https:// URL without a query");
    Ok(mirror.trim_end_matches('/'))
}

fn fetch(url: &str, checksums_url: &str, target: &Path) -> Result<()> {
    progress(&format!("downloading {url}"));
    let name = url.rsplit('/').next().unwrap_or(url);
    download(checksums_url, target, MAX_CHECKSUMS)?;
    let expected = published(&String::from_utf8_lossy(&fs::read(target)?), name)
        .with_context(|| format!("{checksums_url} has no SHA-256 checksum for {name}"))?;
    download(url, target, MAX_PROGRAM)?;
    let actual = sha256(target)?;
    ensure!(actual == expected, "{url} is corrupt: its checksum is {actual}, not {expected}");
    Ok(())
}

fn download(url: &str, target: &Path, limit: u64) -> Result<()> {
    let redirects = if url.starts_with("https:") { "=https" } else { "=http,https" };
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--globoff", "--netrc-optional"])
        .args(["--location", "--proto-redir", redirects, "--retry", "2"])
        .args(["--connect-timeout", "30", "--speed-limit", "1000", "--speed-time", "60"])
        .args(["--max-filesize", &limit.to_string(), "--url", url, "--output"]);
    Process::run(curl.arg(target)).with_context(|| format!("cannot download {url}"))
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

fn sha256(path: &Path) -> Result<String> {
    let (mut file, mut hasher, mut chunk) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(hex(&hasher.finalize())),
            count => hasher.update(&chunk[..count]),
        }
    }
}
