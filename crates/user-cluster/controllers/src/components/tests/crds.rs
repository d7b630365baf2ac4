//! The built-in CRDs, and those from a directory.

use std::fs;

use crate::components::{Policy, crd_dir::read_crds, crds, object::Stage};
use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::modes::{Mode, upstream_crds};

const PROVIDERS: &str = "providers.externaldata.gatekeeper.sh";

fn providers() -> CustomResourceDefinition {
    crds().into_iter().find(|crd| crd.name_any() == PROVIDERS).unwrap()
}

fn read(files: &[(&str, &[u8])]) -> Result<Vec<CustomResourceDefinition>> {
    let directory = tempfile::tempdir()?;
    for (name, bytes) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, bytes)?;
    }
    read_crds(directory.path())
}

#[test]
fn an_open_schema_only_fills_a_gap_and_a_given_crd_is_enforced() {
    let mode = Mode::full().with(|options, _| options.crds = vec![providers()]);
    let kept: Vec<_> =
        mode.kept().into_iter().filter(|it| it.stage() == Stage::Definitions).collect();
    assert_eq!(kept.len(), crds().len());
    for crd in kept {
        let name = crd.key.name();
        let ours =
            name.ends_with(".cluster.k8s.io") || name.starts_with("applicationinstallations");
        let expected = if ours || name == PROVIDERS { Policy::Keep } else { Policy::Create };
        assert_eq!(crd.policy, expected, "{name}");
    }
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn the_built_in_crds_have_upstreams_names_versions_labels_and_subresources() -> Result<()> {
    let outline = |crd: &CustomResourceDefinition| {
        let (spec, names) = (&crd.spec, &crd.spec.names);
        let versions = spec.versions.iter().map(|it| {
            let subresources = it.subresources.clone().unwrap_or_default();
            json!([it.name, it.served, it.storage, it.deprecated, subresources])
        });
        let short_names = names.short_names.clone().unwrap_or_default();
        let names = json!([names.kind, names.plural, names.singular, short_names]);
        json!([crd.name_any(), crd.labels(), spec.scope, names, versions.collect::<Value>()])
    };
    let ours: Vec<_> = crds().iter().map(outline).collect();
    assert_eq!(ours.len(), 17);
    corpus::require();
    for folder in upstream_crds("the comparison of CRDs") {
        let theirs = read_crds(&folder)?;
        assert_eq!(theirs.len(), folder.read_dir()?.count());
        for theirs in theirs.iter().map(outline) {
            assert_eq!(ours.iter().find(|it| it[0] == theirs[0]), Some(&theirs));
        }
    }
    Ok(())
}

#[test]
fn a_file_reads_alike_however_it_was_saved() -> Result<()> {
    let text = serde_saphyr::to_string(&providers())?;
    let windows = format!("\u{feff}---\n{text}---\n# the end\n").replace('\n', " \r\n");
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [providers()]}).to_string();
    for file in [
        ("a.yaml", text.as_bytes()),
        ("below/A.YML", windows.as_bytes()),
        ("a.json", list.as_bytes()),
    ] {
        let others = [
            ("..data/a.yaml", text.as_bytes()),
            ("README.md", b"["),
            ("kustomization.yaml", b"a: b"),
        ];
        assert_eq!(read(&[&[file], &others[..]].concat())?, [providers()], "{}", file.0);
    }
    let unused = text.replace("externaldata.gatekeeper.sh", "example.test");
    assert_eq!(read(&[("a.yaml", unused.as_bytes())])?, []);
    Ok(())
}

#[test]
fn a_bad_file_is_named_with_the_cause() -> Result<()> {
    let good = serde_saphyr::to_string(&providers())?;
    for (bytes, cause) in [
        (b"a: [".to_vec(), "not valid YAML"),
        (b"\xff\x00".to_vec(), "UTF-8"),
        (b"kind: ConfigMap".to_vec(), "object 1: it is not a CustomResourceDefinition"),
        (good.replace("plural: providers", "plural: others").into(), "plural and group"),
        (good.replace("storage: true", "storage: false").into(), "one storage version"),
        (good.replace("openAPIV3Schema", "other").into(), "has no schema"),
        (format!("{good}---\n{good}").into(), "is in both"),
        (vec![b' '; (16 << 20) + 1], "larger than 16 MiB"),
    ] {
        let error = format!("{:#}", read(&[("bad.yaml", &bytes)]).unwrap_err());
        assert!(error.contains("bad.yaml") && error.contains(cause), "{error}");
    }
    Ok(())
}
