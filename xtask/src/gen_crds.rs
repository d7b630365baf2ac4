//! `cargo xtask gen-crds`: the files in `deploy/<binary>/crds`, from the Rust types.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;

use crate::generated::{Generated, list};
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
    generate(root)?.check(root)
}

fn write(root: &Path) -> Result<()> {
    generate(root)?.write(root)
}

fn generate(root: &Path) -> Result<Generated> {
    let mut present = Vec::new();
    for binary in list(root, Path::new("deploy"))? {
        let files = list(root, &binary.join("crds"))?.into_iter();
        present.extend(files.filter(|file| file.extension().is_some_and(|end| end == "yaml")));
    }
    Ok(Generated { command: "gen-crds", what: "CRDs", source: "type", files: render()?, present })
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
    use std::fs;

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
