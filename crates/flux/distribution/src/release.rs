//! The files of one version of Flux.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, ensure};
use kube_manager_flux_api::instance::FluxInstanceSpec;
use kube_manager_flux_registry::internal::{Version, parse_version};

use crate::{Build, build, distribution::minor};

/// One version of Flux, in memory.
pub struct Release {
    pub(crate) version: Version,
    pub(crate) name: String,
    /// By their path in the distribution.
    pub(crate) files: BTreeMap<String, Vec<u8>>,
}

impl Release {
    /// The version as its folder spells it, such as `v2.8.0`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Builds the objects of a FluxInstance in `namespace`.
    pub fn build(&self, namespace: &str, spec: &FluxInstanceSpec) -> Result<Build> {
        build::run(self, namespace, spec)
    }

    pub(crate) fn minor(&self) -> (u64, u64) {
        minor(&self.version)
    }

    /// The text of `<folder>/<version>/<name>.yaml`, if there is such a file, and that path.
    pub(crate) fn file(&self, folder: &str, name: &str) -> Result<(Option<&str>, String)> {
        let path = format!("{folder}/{}/{name}.yaml", self.name);
        let text = self.files.get(&path).map(|content| str::from_utf8(content)).transpose();
        Ok((text.with_context(|| format!("{path} is not UTF-8"))?, path))
    }
}

/// Whether a release raises the minor of an installed revision (`v2.6.0@sha256:…`).
/// It fails if it would lower it, since Flux's stored objects cannot go back.
pub fn upgrades(release: &Release, revision: Option<&str>) -> Result<bool> {
    let name = revision.and_then(|it| it.split('@').next()).unwrap_or_default();
    let Some(installed) = parse_version(name) else { return Ok(false) };
    ensure!(
        release.minor() >= minor(&installed),
        "cannot downgrade Flux from {name} to {}: only the patch version may go back",
        release.name
    );
    Ok(release.minor() > minor(&installed))
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Release").field(&self.name).finish()
    }
}
