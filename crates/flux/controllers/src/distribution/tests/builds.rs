//! Versions and builds.

use std::{collections::BTreeMap, fs};

use crate::distribution::{Build, Distribution, preflight};
use anyhow::Result;
use kube_manager_flux_api::{FluxInstance, instance::FluxInstanceSpec};
use serde_json::{Value, json};

use super::SAMPLE;

fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let name = |it: &Value| format!("{}/{}", it["kind"], it["metadata"]["name"]).replace('"', "");
    objects.into_iter().map(|object| (name(&object), object)).collect()
}

fn build(version: &str, more: Value) -> Result<Build> {
    let mut spec = json!({"distribution": {"version": version, "registry": "ghcr.io/fluxcd"}});
    json_patch::merge(&mut spec, &more);
    let spec: FluxInstanceSpec = serde_json::from_value(spec)?;
    Distribution::at(SAMPLE)?.choose(version)?.build("gitops", &spec)
}

#[test]
#[ignore = "needs KUBE_MANAGER_CORPUS"]
fn every_golden_case_builds_its_objects() -> Result<()> {
    let corpus = corpus::require();
    let distribution = Distribution::at(corpus.join("flux/golden/distribution"))?;
    for case in ["default", "small-sync-git", "tenants-openshift", "shards", "patches-bucket"] {
        let read =
            |end| fs::read_to_string(corpus.join(format!("flux/golden/instance/{case}{end}")));
        let FluxInstance { metadata, spec, .. } = serde_saphyr::from_str(&read(".yaml")?)?;
        let release = distribution.choose(&spec.distribution.version)?;
        let built = by_name(release.build(&metadata.namespace.unwrap(), &spec)?.objects);
        let expected = by_name(serde_saphyr::from_multiple(&read(".expected.yaml")?)?);
        let difference = json_patch::diff(&json!(built), &json!(expected));
        assert!(difference.is_empty(), "{case}: {difference}");
    }
    Ok(())
}

#[test]
fn a_shard_gets_the_profile_and_the_patches_of_its_controller() -> Result<()> {
    let patch = "[{op: add, path: /spec/template/spec/containers/0/args/-, value: --mine}]";
    let built = build(
        "2.x",
        json!({
            "components": ["source-controller"],
            "cluster": {"size": "medium"},
            "storage": {"class": "fast", "size": "1Gi"},
            "sharding": {"key": "shard", "shards": ["a"]},
            "kustomize": {"patches": [{"patch": patch, "target": {"kind": "Deployment", "name": "source-controller"}}]},
        }),
    )?;
    let objects = by_name(built.objects);
    let pod = &objects["Deployment/source-controller-a"]["spec"]["template"]["spec"];
    let args = json!([
        "--events-addr=",
        "--watch-all-namespaces=true",
        "--log-level=info",
        "--storage-adv-addr=source-controller.$(RUNTIME_NAMESPACE).svc.cluster.local.",
        "--storage-adv-addr=source-controller-a.$(RUNTIME_NAMESPACE).svc.cluster.local.",
        "--watch-label-selector=shard=a",
        "--helm-cache-max-size=50",
        "--helm-cache-ttl=720m",
        "--helm-cache-purge-interval=60m",
        "--concurrent=5",
        "--feature-gates=ObjectLevelWorkloadIdentity=false",
        "--mine",
    ]);
    assert_eq!(pod["containers"][0]["args"], args);
    assert_eq!(
        pod["containers"][0]["resources"]["limits"],
        json!({"cpu": "2000m", "memory": "1Gi"})
    );
    assert_eq!(pod["volumes"], json!([{"name": "data", "emptyDir": {}}]));
    assert!(!objects.contains_key("PersistentVolumeClaim/source-controller-a"));
    assert_eq!(
        objects["ClusterRoleBinding/crd-controller-gitops"]["roleRef"]["name"],
        "crd-controller-gitops"
    );
    Ok(())
}

#[test]
fn components_are_read_after_the_patches_and_sync_fields_stay_text() -> Result<()> {
    let patch =
        "[{op: replace, path: /spec/template/spec/containers/0/image, value: 'host:5000/helm:1'}]";
    let built = build(
        "2.6.x",
        json!({
            "components": ["helm-controller", "source-controller"],
            "sync": {"kind": "OCIRepository", "url": "oci://host/a", "ref": "1.0", "path": "no", "interval": "90s"},
            "kustomize": {"patches": [{"patch": patch, "target": {"kind": "Deployment", "name": "helm.*"}}]},
        }),
    )?;
    let [helm, source] = &built.components[..] else { anyhow::bail!("{:?}", built.components) };
    assert_eq!(
        json!(helm),
        json!({"name": "helm-controller", "repository": "host:5000/helm", "tag": "1"})
    );
    assert!(source.tag == "v2.6.0-sample" && source.digest.is_some());
    let spec = json!({"url": "oci://host/a", "ref": {"tag": "1.0"}, "interval": "1m30s"});
    assert_eq!(by_name(built.objects)["OCIRepository/gitops"]["spec"], spec);
    Ok(())
}

#[test]
fn a_spec_that_cannot_be_built_is_refused_by_name() {
    let identity =
        json!({"objectLevelWorkloadIdentity": true, "multitenantWorkloadIdentity": true});
    let stray = json!({"patch": "{apiVersion: v1, kind: Service, metadata: {name: none}}"});
    for (version, more, cause) in [
        ("3.x", json!({}), r#"there are ["v2.8.0", "v2.6.0"]"#),
        ("soon", json!({}), "spec.distribution.version"),
        ("2.6.x", json!({"components": ["source-watcher"]}), "source-watcher needs Flux 2.7"),
        ("2.6.x", json!({"cluster": identity}), "multitenantWorkloadIdentity needs Flux 2.7"),
        ("2.x", json!({"components": ["source-watcher"]}), "no flux/v2.8.0/source-watcher.yaml"),
        ("2.x", json!({"components": ["helm-controller", "helm-controller"]}), "twice"),
        ("2.x", json!({"sharding": {"shards": ["A b"]}}), "spec.sharding.shards"),
        ("2.x", json!({"cluster": {"domain": "a".repeat(600)}}), "spec.cluster.domain"),
        ("2.x", json!({"kustomize": {"patches": [stray]}}), "there is no Service/none"),
        (
            "2.x",
            json!({"kustomize": {"patches": [{"patch": "[]", "target": {"name": "("}}]}}),
            "target: name",
        ),
    ] {
        let error = format!("{:#}", build(version, more).map(drop).expect_err(cause));
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_git_repository_on_aws_needs_flux_2_9() -> Result<()> {
    let sync = json!({"kind": "GitRepository", "url": "https://host/a", "ref": "main", "path": ".", "provider": "aws"});
    let error = build("2.8.x", json!({"sync": sync})).map(drop).unwrap_err();
    assert!(format!("{error:#}").contains("aws for a GitRepository needs Flux 2.9"), "{error:#}");

    let newer = tempfile::tempdir()?;
    for folder in ["flux", "flux-images"] {
        let to = newer.path().join(folder).join("v2.9.0");
        fs::create_dir_all(&to)?;
        for file in fs::read_dir(format!("{SAMPLE}/{folder}/v2.8.0"))? {
            let file = file?;
            fs::copy(file.path(), to.join(file.file_name()))?;
        }
    }
    fs::copy(format!("{SAMPLE}/flux-images/VERSION"), newer.path().join("flux-images/VERSION"))?;
    let spec =
        json!({"distribution": {"version": "2.x", "registry": "ghcr.io/fluxcd"}, "sync": sync});
    let built = Distribution::at(newer.path())?
        .choose("2.x")?
        .build("gitops", &serde_json::from_value(spec)?)?;
    assert_eq!(by_name(built.objects)["GitRepository/gitops"]["spec"]["provider"], "aws");
    Ok(())
}

/// Builds over an installation of `installed`, and says whether that raises the minor.
fn build_over(range: &str, installed: &str, mut status: Value) -> Result<(bool, Build)> {
    status["lastAppliedRevision"] = format!("{installed}@sha256:0").into();
    let distribution = json!({"version": range, "registry": "mirror.example"});
    let spec = json!({"distribution": distribution, "sharding": {"shards": ["a"]}});
    let instance: FluxInstance =
        serde_json::from_value(json!({"metadata": {}, "spec": spec, "status": status}))?;
    let mut release = Distribution::at(SAMPLE)?.choose(range)?;
    Ok((release.succeed(&instance)?, release.build("gitops", &instance.spec)?))
}

#[test]
fn only_the_patch_version_may_go_back_and_only_when_asked() -> Result<()> {
    let distribution = Distribution::at(SAMPLE)?;
    let (old, new) = (distribution.choose("2.6.x")?, distribution.choose("2.x")?);
    assert_eq!([&old, &new].map(|it| distribution.newer_than(it)), [Some("v2.8.0"), None]);
    let raises = |range, installed| build_over(range, installed, json!({})).map(|it| it.0);
    assert!(raises("2.x", "v2.6.0")?);
    assert!(!raises("2.x", "")? && !raises("2.8.0", "v2.8.3")?);
    assert!(raises("2.6.x", "v2.7.0").is_err());
    let error = raises("2.x", "v2.8.3").unwrap_err().to_string();
    assert!(error.contains("set spec.distribution.version to v2.8.0"), "{error}");
    Ok(())
}

#[test]
fn an_installation_keeps_its_digests_and_its_unsharded_controllers_until_its_next_version()
-> Result<()> {
    let mut components = build_over("2.x", "", json!({}))?.1.components;
    assert_eq!(components[0].digest, None);
    components[0].digest = Some("sha256:1".into());
    let entries = ["source-controller", "source-controller-a", "helm-controller"]
        .map(|name| json!({"id": format!("gitops_{name}_apps_Deployment"), "v": "v1"}));
    let status = json!({"components": components, "inventory": {"entries": entries}});

    for (installed, is_kept) in [("v2.8.0", true), ("v2.6.0", false)] {
        let (_, build) = build_over("2.x", installed, status.clone())?;
        assert_eq!(build.components == components, is_kept);
        let objects = by_name(build.objects);
        assert_eq!(objects.contains_key("Deployment/helm-controller-a"), !is_kept);
        let main = objects["Deployment/helm-controller"].to_string();
        assert_eq!(main.contains("--watch-label-selector"), !is_kept);
        assert!(objects.contains_key("Deployment/kustomize-controller-a"));
    }
    Ok(())
}

#[test]
fn preflight_wants_a_recent_version() -> Result<()> {
    let home = tempfile::tempdir()?;
    assert!(preflight(home.path()).is_err());
    fs::create_dir(home.path().join("flux-images"))?;
    for (text, passes) in [("\u{feff}v2.2.0 \r\n", true), ("v2.1.9", false), ("", false)] {
        fs::write(home.path().join("flux-images/VERSION"), text)?;
        assert_eq!(preflight(home.path()).is_ok(), passes, "{text:?}");
    }
    Ok(())
}
