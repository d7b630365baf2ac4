//! The releases that a storage path or an artifact holds, and the choice among them.

use std::{
    collections::BTreeMap,
    fmt,
    fs::{self, File},
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use kube_manager::internal::input;

use crate::distribution::{Release, archive};
use crate::registry::{Range, Version, parse_version};

const MAX_VERSIONS: usize = 1_000;
const MAX_FILE: usize = 2 << 20;
const MAX_RELEASE: usize = 8 << 20;
const MAX_RELEASE_FILES: usize = 100;
const FOLDERS: [&str; 2] = ["flux", "flux-images"];

/// Releases of Flux: `flux/<version>/` has the manifests, `flux-images/<version>/` the images.
pub struct Distribution<'a> {
    place: Place<'a>,
    /// With the name of each one's folder.
    versions: BTreeMap<Version, String>,
}

enum Place<'a> {
    Directory(PathBuf),
    Archive(&'a [u8]),
}

impl<'a> Distribution<'a> {
    /// The distribution in a directory.
    pub fn at(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let folder = path.join("flux");
        let unreadable = || format!("cannot read the distribution at {}", folder.display());
        let mut found = Self { place: Place::Directory(path), versions: BTreeMap::new() };
        for entry in fs::read_dir(&folder).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            if entry.path().is_dir() {
                found.offer(&entry.file_name().to_string_lossy())?;
            }
        }
        Ok(found)
    }

    /// The distribution in a gzipped tar, all of which is checked. Nothing is written to disk.
    ///
    /// It refuses an archive that is damaged, unpacks to more than 100 MiB, or has an entry
    /// that is neither a file nor a directory or whose path leaves the archive.
    pub fn packed(gzip: &'a [u8]) -> Result<Self> {
        let mut found = Self { place: Place::Archive(gzip), versions: BTreeMap::new() };
        archive::walk(gzip, |path, _| match path {
            ["flux", version, _] => found.offer(version),
            _ => Ok(()),
        })?;
        ensure!(!found.versions.is_empty(), "the archive has no folder flux/<version>");
        Ok(found)
    }

    fn offer(&mut self, name: &str) -> Result<()> {
        if let Some(version) = parse_version(name) {
            // Of two spellings, the same one must win in every order of reading.
            let known = self.versions.entry(version).or_default();
            *known = name.max(known.as_str()).to_owned();
        }
        ensure!(self.versions.len() <= MAX_VERSIONS, "there are over {MAX_VERSIONS} versions");
        Ok(())
    }

    /// Reads the highest release in a range, such as `2.x`.
    pub fn choose(&self, range: &str) -> Result<Release> {
        let wanted: Range = range.parse().context("spec.distribution.version")?;
        let chosen = self.versions.iter().rfind(|(version, _)| wanted.matches(version));
        let (version, name) = chosen.with_context(|| {
            let newest: Vec<_> = self.versions.values().rev().take(30).collect();
            format!("no version matches spec.distribution.version {range:?}; there are {newest:?}")
        })?;
        Ok(Release {
            version: version.clone(),
            name: name.clone(),
            files: self.files(name)?,
            installed: None,
        })
    }

    /// Forgets each version whose minor `other` lacks, since a new minor may need a new build.
    pub(crate) fn within_minors_of(mut self, other: &Distribution<'_>) -> Self {
        let is_known = |it: &Version| other.versions.keys().any(|known| minor(known) == minor(it));
        self.versions.retain(|version, _| is_known(version));
        self
    }

    /// The highest 2.x that is no pre-release, if it is above this release.
    pub(crate) fn newer_than(&self, release: &Release) -> Option<&str> {
        let newest = self.versions.iter().rfind(|(it, _)| it.major == 2 && it.pre.is_empty());
        newest.filter(|(it, _)| **it > release.version).map(|(_, name)| name.as_str())
    }

    fn files(&self, version: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let (mut files, mut size) = (BTreeMap::new(), 0);
        let mut keep = |folder: &str, name: &str, content: &mut dyn Read| {
            let path = format!("{folder}/{version}/{name}");
            let content =
                input::read(content, MAX_FILE).with_context(|| format!("cannot read {path}"))?;
            size += content.len();
            files.insert(path, content);
            ensure!(
                size <= MAX_RELEASE && files.len() <= MAX_RELEASE_FILES,
                "{version} has more than {} MiB or {MAX_RELEASE_FILES} files",
                MAX_RELEASE >> 20
            );
            Ok(())
        };
        let is_yaml = |name: &str| name.ends_with(".yaml");
        match &self.place {
            Place::Archive(gzip) => archive::walk(gzip, |path, content| match *path {
                [folder, of, name]
                    if FOLDERS.contains(&folder) && of == version && is_yaml(name) =>
                {
                    keep(folder, name, content)
                }
                _ => Ok(()),
            })?,
            Place::Directory(root) => {
                for folder in FOLDERS {
                    let directory = root.join(folder).join(version);
                    let unreadable = |path: &Path| format!("cannot read {}", path.display());
                    let entries = match fs::read_dir(&directory) {
                        Err(error) if error.kind() == ErrorKind::NotFound => continue,
                        entries => entries.with_context(|| unreadable(&directory))?,
                    };
                    for entry in entries {
                        let path = entry.with_context(|| unreadable(&directory))?.path();
                        let name = path.file_name().unwrap_or_default().to_string_lossy();
                        if is_yaml(&name) && path.is_file() {
                            let mut file = File::open(&path).with_context(|| unreadable(&path))?;
                            keep(folder, &name, &mut file)?;
                        }
                    }
                }
            }
        }
        Ok(files)
    }
}

impl fmt::Debug for Distribution<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.versions.values()).finish()
    }
}

/// Checks that a storage path is one: its `flux-images/VERSION` must be 2.2.0 or later.
pub(crate) fn preflight(storage: &Path) -> Result<()> {
    let path = storage.join("flux-images/VERSION");
    let content = input::read_file(&path, MAX_FILE);
    let version =
        parse_version(content.with_context(|| format!("cannot read {}", path.display()))?.trim());
    ensure!(
        version.is_some_and(|version| minor(&version) >= (2, 2)),
        "{} must hold a version, v2.2.0 or later",
        path.display()
    );
    Ok(())
}

pub(crate) fn minor(version: &Version) -> (u64, u64) {
    (version.major, version.minor)
}
