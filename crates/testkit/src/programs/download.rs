//! Downloading files, and checking them.
//!
//! curl and tar do the work: they already follow the machine's proxy and trust
//! settings, and they spare every user of the kit a dozen crates.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sha2::Digest;

use super::progress;
use crate::Process;
use crate::pki::hex;

const MAX_PROGRAM: u64 = 512 << 20;
const MAX_TEXT: u64 = 4 << 20;

/// What goes before `/<host>/<path>` in each URL.
pub(super) fn root(mirror: Option<&str>) -> Result<&str> {
    let Some(mirror) = mirror else { return Ok("https:/") };
    // Checked first and never quoted: the URL reaches curl's arguments and our messages.
    ensure!(!mirror.contains('@'), "KUBE_MANAGER_MIRROR may not hold credentials; use ~/.netrc");
    let web = mirror.parse::<http::Uri>().is_ok_and(|uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none()
    });
    ensure!(web, "KUBE_MANAGER_MIRROR must be an http:// or https:// URL without a query");
    Ok(mirror.trim_end_matches('/'))
}

pub(super) fn text(url: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    curl(url, file.path(), MAX_TEXT)?;
    Ok(String::from_utf8_lossy(&fs::read(&file)?).into_owned())
}

/// Downloads a file whose checksum by `D` must be `expected`.
pub(super) fn checked<D: Digest>(url: &str, expected: &str, target: &Path) -> Result<()> {
    progress(&format!("downloading {url}"));
    curl(url, target, MAX_PROGRAM)?;
    let (mut file, mut hasher, mut chunk) = (File::open(target)?, D::new(), vec![0; 1 << 16]);
    while let count @ 1.. = file.read(&mut chunk)? {
        hasher.update(&chunk[..count]);
    }
    let actual = hex(&hasher.finalize());
    ensure!(actual == expected, "{url} is corrupt: its checksum is {actual}, not {expected}");
    Ok(())
}

/// Puts these files of the archive's `folder` directly into `bin`.
pub(super) fn unpack(archive: &Path, folder: &str, names: &[&str], bin: &Path) -> Result<()> {
    let mut tar = Command::new("tar");
    tar.arg("-xzf").arg(archive).arg("-C").arg(bin).arg("--no-same-owner");
    tar.arg(format!("--strip-components={}", folder.split('/').count()));
    Process::run(tar.args(names.iter().map(|name| format!("{folder}/{name}"))))
}

fn curl(url: &str, target: &Path, limit: u64) -> Result<()> {
    let redirects = if url.starts_with("https:") { "=https" } else { "=http,https" };
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--silent", "--show-error", "--globoff", "--netrc-optional"])
        .args(["--location", "--proto-redir", redirects, "--retry", "2"])
        .args(["--connect-timeout", "30", "--speed-limit", "1000", "--speed-time", "60"])
        .args(["--max-filesize", &limit.to_string(), "--url", url, "--output"]);
    Process::run(curl.arg(target)).with_context(|| format!("cannot download {url}"))
}
