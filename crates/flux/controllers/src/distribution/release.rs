//! The files of one version of Flux.

use std::{collections::BTreeMap, fmt};

use anyhow::{Context, Result, ensure};
use kube_manager_flux_api::{
    FluxInstance,
    instance::{FluxInstanceSpec, FluxInstanceStatus},
};

use crate::distribution::{Build, build, catalogue::minor};
use crate::registry::{Range, Version, parse_version};

/// One version of Flux, in memory.
pub struct Release {
    pub(crate) version: Version,
    pub(crate) name: String,
    /// By their path in the distribution.
    pub(crate) files: BTreeMap<String, Vec<u8>>,
    /// The status of an installation that has this very version.
    pub(crate) installed: Option<FluxInstanceStatus>,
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

    /// Readies it to take the place of what `instance` has installed, and says whether that
    /// raises the minor.
    ///
    /// It fails if it would lower the minor, since Flux's stored objects cannot go back, or the patch
    /// version when the spec does not ask for that. At the same version, a build restarts no Pod
    /// merely because another program, with another bundle, made the installation.
    pub(crate) fn succeed(&mut self, instance: &FluxInstance) -> Result<bool> {
        let revision = instance.status.as_ref().and_then(|it| it.last_applied_revision.as_deref());
        let name = revision.and_then(|it| it.split('@').next()).unwrap_or_default();
        let Some(installed) = parse_version(name) else { return Ok(false) };
        let ours = &self.name;
        ensure!(
            self.minor() >= minor(&installed),
            "cannot downgrade Flux from {name} to {ours}: only the patch version may go back"
        );
        let range: Range = instance.spec.distribution.version.parse()?;
        ensure!(
            self.version >= installed || !range.matches(&installed),
            "Flux {name} is installed, and the distribution has only {ours}: add {name} to it, or \
         set spec.distribution.version to {ours} to go back"
        );
        self.installed = instance.status.clone().filter(|_| self.version == installed);
        Ok(self.minor() > minor(&installed))
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Release").field(&self.name).finish()
    }
}
