//! Files that a command writes, and how those in the repository depart from them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// All paths are relative to the root.
pub(crate) struct Generated {
    pub(crate) command: &'static str,
    pub(crate) what: &'static str,
    pub(crate) source: &'static str,
    /// With the text that each should have.
    pub(crate) files: Vec<(PathBuf, String)>,
    /// The files that are there now, where the command writes.
    pub(crate) present: Vec<PathBuf>,
}

/// How a file departs from its source, with the text that it should have.
enum Drift<'a> {
    Missing(&'a str),
    Differs(&'a str),
    LeftOver,
}

impl Generated {
    pub(crate) fn check(&self, root: &Path) -> Result<()> {
        let Self { command, what, source, .. } = self;
        let lines: Vec<String> = (self.drift(root)?.iter())
            .map(|(path, drift)| match drift {
                Drift::Missing(_) => format!("{} is missing", path.display()),
                Drift::Differs(_) => format!("{} differs from its {source}", path.display()),
                Drift::LeftOver => format!("{} comes from no {source}", path.display()),
            })
            .collect();
        ensure!(lines.is_empty(), "run `cargo xtask {command}`:\n  {}", lines.join("\n  "));
        println!("the {what} are up to date");
        Ok(())
    }

    pub(crate) fn write(&self, root: &Path) -> Result<()> {
        for (path, drift) in self.drift(root)? {
            let (file, name) = (root.join(path), path.display());
            match drift {
                Drift::Missing(text) | Drift::Differs(text) => {
                    fs::create_dir_all(file.parent().unwrap_or(root))
                        .and_then(|()| fs::write(&file, text))
                        .with_context(|| format!("cannot write {name}"))?;
                    println!("wrote {name}");
                }
                Drift::LeftOver => {
                    fs::remove_file(&file).with_context(|| format!("cannot remove {name}"))?;
                    println!("removed {name}");
                }
            }
        }
        println!("the {} are up to date", self.what);
        Ok(())
    }

    fn drift(&self, root: &Path) -> Result<Vec<(&Path, Drift<'_>)>> {
        let others = self.present.iter().filter(|path| self.files.iter().all(|it| it.0 != **path));
        let mut drift = Vec::from_iter(others.map(|path| (&**path, Drift::LeftOver)));
        for (path, wanted) in &self.files {
            if !self.present.contains(path) {
                drift.push((path, Drift::Missing(wanted)));
                continue;
            }
            let found = fs::read(root.join(path));
            let found = found.with_context(|| format!("cannot read {}", path.display()))?;
            // By line, since git may check files out with CRLF.
            if !String::from_utf8_lossy(&found).lines().eq(wanted.lines()) {
                drift.push((path, Drift::Differs(wanted)));
            }
        }
        drift.sort_by_key(|it| it.0);
        Ok(drift)
    }
}

/// The entries of a folder that may be absent. All paths are relative to `root`.
pub(crate) fn list(root: &Path, dir: &Path) -> Result<Vec<PathBuf>> {
    if !root.join(dir).is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(root.join(dir))
        .and_then(|entries| entries.map(|entry| Ok(dir.join(entry?.file_name()))).collect())
        .with_context(|| format!("cannot list {}", dir.display()))
}
