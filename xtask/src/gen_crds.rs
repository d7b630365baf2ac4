//! `cargo xtask gen-crds`: the files in `deploy/<binary>/crds`, from the Rust types.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;

use crate::workspace;

/// The CRDs that one binary needs in one of its clusters.
struct Set {
    binary: &'static str,
    cluster: &'static str,
    crds: fn() -> Vec<CustomResourceDefinition>,
}

const SETS: &[Set] = &[
    Set { binary: "flux-manager", cluster: "home", crds: kube_manager_flux_api::crds },
    Set { binary: "mcs-manager", cluster: "hub", crds: kube_manager_mcs_api::hub::crds },
    Set { binary: "mcs-manager", cluster: "member", crds: kube_manager_mcs_api::member::crds },
    Set { binary: "postgreslet", cluster: "control", crds: kube_manager_postgreslet_api::crds },
    Set {
        binary: "user-cluster-manager",
        cluster: "user",
        crds: kube_manager_user_cluster_controllers::components::crds,
    },
    Set {
        binary: "vsphere-manager",
        cluster: "govmomi",
        crds: kube_manager_vsphere_api::crds::govmomi,
    },
    Set {
        binary: "vsphere-manager",
        cluster: "supervisor",
        crds: kube_manager_vsphere_api::crds::supervisor,
    },
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write nothing, and fail if a file is missing, differs or is left over
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let root = workspace::root()?;
    if args.check { check(&root) } else { write(&root) }
}

pub(crate) fn check(root: &Path) -> Result<()> {
    let lines: Vec<String> = drift(root)?
        .iter()
        .map(|(path, drift)| match drift {
            Drift::Missing(_) => format!("{} is missing", path.display()),
            Drift::Differs(_) => format!("{} differs from its type", path.display()),
            Drift::LeftOver => format!("{} comes from no type", path.display()),
        })
        .collect();
    ensure!(lines.is_empty(), "run `cargo xtask gen-crds`:\n  {}", lines.join("\n  "));
    println!("the CRDs are up to date");
    Ok(())
}

fn write(root: &Path) -> Result<()> {
    for (path, drift) in drift(root)? {
        let (file, name) = (root.join(&path), path.display());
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
    check(root)
}

/// How a file departs from the types, with the text that it should have.
enum Drift {
    Missing(String),
    Differs(String),
    LeftOver,
}

fn drift(root: &Path) -> Result<BTreeMap<PathBuf, Drift>> {
    let mut drift = BTreeMap::new();
    for binary in list(root, Path::new("deploy"))? {
        let files = list(root, &binary.join("crds"))?.into_iter();
        let manifests = files.filter(|file| file.extension().is_some_and(|end| end == "yaml"));
        drift.extend(manifests.map(|file| (file, Drift::LeftOver)));
    }
    for (path, wanted) in render()? {
        if drift.remove(&path).is_none() {
            drift.insert(path, Drift::Missing(wanted));
            continue;
        }
        let found = fs::read(root.join(&path));
        let found = found.with_context(|| format!("cannot read {}", path.display()))?;
        // By line, since git may check files out with CRLF.
        if !String::from_utf8_lossy(&found).lines().eq(wanted.lines()) {
            drift.insert(path, Drift::Differs(wanted));
        }
    }
    Ok(drift)
}

/// The entries of a folder that may be absent. All paths are relative to `root`.
fn list(root: &Path, dir: &Path) -> Result<Vec<PathBuf>> {
    if !root.join(dir).is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(root.join(dir))
        .and_then(|entries| entries.map(|entry| Ok(dir.join(entry?.file_name()))).collect())
        .with_context(|| format!("cannot list {}", dir.display()))
}

fn render() -> Result<Vec<(PathBuf, String)>> {
    let mut files = Vec::new();
    for Set { binary, cluster, crds } in SETS {
        for crd in crds() {
            let name = crd.name_any();
            let yaml = serde_saphyr::to_string(&crd).with_context(|| format!("CRD {name}"))?;
            files.push((
                format!("deploy/{binary}/crds/{cluster}-{name}.yaml").into(),
                format!(
                    "# For the {cluster} cluster. Written by `cargo xtask gen-crds`; do not edit.\n\
                     ---\n{yaml}"
                ),
            ));
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_read_back_as_the_crds() {
        let crds = SETS.iter().flat_map(|set| (set.crds)());
        for ((_, text), crd) in render().unwrap().iter().zip(crds) {
            assert_eq!(serde_saphyr::from_str::<CustomResourceDefinition>(text).unwrap(), crd);
        }
    }

    #[test]
    fn each_kind_of_drift_is_named_and_repaired() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path();
        write(root).unwrap();
        let files = render().unwrap();
        fs::remove_file(root.join(&files[0].0)).unwrap();
        fs::write(root.join(&files[1].0), "edited").unwrap();
        fs::write(root.join(&files[2].0), files[2].1.replace('\n', "\r\n")).unwrap();
        fs::write(root.join("deploy/mcs-manager/crds/old.yaml"), "").unwrap();

        let error = check(root).unwrap_err().to_string();

        assert!(error.contains(&format!("{} is missing", files[0].0.display())), "{error}");
        assert!(error.contains(&format!("{} differs", files[1].0.display())), "{error}");
        assert!(error.contains("old.yaml comes from no type"), "{error}");
        assert_eq!(error.lines().count(), 4, "{error}");
        write(root).unwrap();
        check(root).unwrap();
    }
}
