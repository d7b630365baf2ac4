//! Flux's CRDs and objects, for a cluster in which no Flux runs. The web tests use this too.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use jiff::{Timestamp, ToSpan};
use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams},
    core::{ApiResource, GroupVersionKind},
};
use kube_manager_flux_controllers::report::{FLUX_KINDS, OWN_KINDS};
use kube_manager_testkit::ControlPlane;
use serde_json::{Value, json};

fn corpus() -> Option<PathBuf> {
    corpus::path().map(|corpus| corpus.join("flux"))
}

pub(crate) async fn install_own_crds(plane: &ControlPlane) -> Result<()> {
    match corpus() {
        Some(corpus) => plane.install_crds_from(corpus.join("crds")).await,
        None => plane.install_crds(kube_manager_flux_api::crds()).await,
    }
}

/// Flux's own with the corpus, and otherwise ones that take any content.
pub(crate) async fn install_flux_crds(plane: &ControlPlane) -> Result<()> {
    let mut crds = Vec::new();
    if let Some(corpus) = corpus() {
        for file in fs::read_dir(corpus.join("golden/distribution/flux/v2.8.0"))? {
            let documents: Vec<Value> =
                serde_saphyr::from_multiple(&fs::read_to_string(file?.path())?)?;
            crds.extend(
                documents.into_iter().filter(|it| it["kind"] == "CustomResourceDefinition"),
            );
        }
    } else {
        for kind in FLUX_KINDS {
            let mut crd = open_crd(&resource(kind.name));
            crd["metadata"]["labels"]["app.kubernetes.io/part-of"] = "flux".into();
            crds.push(crd);
        }
    }
    for crd in &mut crds {
        crd["metadata"]["labels"]["app.kubernetes.io/version"] = "v2.8.0".into();
        crd["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "flux-operator".into();
    }
    plane.install_crds(serde_json::from_value::<Vec<_>>(crds.into())?).await
}

pub(crate) fn open_crd(kind: &ApiResource) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{}", kind.plural, kind.group)},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.kind, "plural": kind.plural},
            "versions": [{
                "name": kind.version, "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}

pub(crate) fn resource(kind: &str) -> ApiResource {
    let flux = FLUX_KINDS.iter().chain(OWN_KINDS).find(|it| it.name == kind);
    let (group, version) = match (kind, flux) {
        ("Alert" | "Provider", Some(flux)) => (flux.group, "v1beta3"),
        ("HelmRelease", Some(flux)) => (flux.group, "v2"),
        ("ArtifactGenerator", Some(flux)) => (flux.group, "v1beta1"),
        (_, Some(flux)) => (flux.group, "v1"),
        ("Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet", _) => ("apps", "v1"),
        ("CronJob" | "Job", _) => ("batch", "v1"),
        ("PodMetrics", _) => ("metrics.k8s.io", "v1beta1"),
        _ => ("", "v1"),
    };
    let name = GroupVersionKind::gvk(group, version, kind);
    match kind {
        "PodMetrics" => ApiResource::from_gvk_with_plural(&name, "pods"),
        _ => ApiResource::from_gvk(&name),
    }
}

pub(crate) fn api(plane: &ControlPlane, kind: &str, namespace: &str) -> Api<DynamicObject> {
    match namespace {
        "" => Api::all_with(plane.client(), &resource(kind)),
        _ => Api::namespaced_with(plane.client(), namespace, &resource(kind)),
    }
}

/// The least that Flux's CRDs accept.
fn spec(kind: &str) -> Value {
    let source = |kind| json!({"kind": kind, "name": "source"});
    let spec = match kind {
        "Kustomization" => json!({"prune": true, "sourceRef": source("GitRepository")}),
        "HelmRelease" => {
            json!({"chart": {"spec": {"chart": "app", "sourceRef": source("HelmRepository")}}})
        }
        "HelmChart" => json!({"chart": "app", "sourceRef": source("HelmRepository")}),
        "GitRepository" | "HelmRepository" => json!({"url": "https://git.example.com/app"}),
        "OCIRepository" => json!({"url": "oci://registry.example.com/app"}),
        "Bucket" => json!({"endpoint": "s3.example.com", "bucketName": "app"}),
        "ImageRepository" => json!({"image": "registry.example.com/app"}),
        "Alert" => {
            return json!({"providerRef": {"name": "chat"}, "eventSources": [source("Bucket")]});
        }
        "ResourceSetInputProvider" => return json!({"type": "Static"}),
        "FluxInstance" => {
            return json!({"distribution": {"version": "2.x", "registry": "ghcr.io/fluxcd"}});
        }
        "ResourceSet" => return json!({"resources": []}),
        _ => return Value::Null,
    };
    merged(spec, json!({"interval": "10m"}))
}

/// As a JSON merge patch.
pub(crate) fn merged(mut base: Value, patch: Value) -> Value {
    let (Some(fields), Value::Object(changes)) = (base.as_object_mut(), &patch) else {
        return patch;
    };
    for (key, change) in changes {
        let before = fields.remove(key).unwrap_or(json!({}));
        if !change.is_null() {
            fields.insert(key.clone(), merged(before, change.clone()));
        }
    }
    base
}

/// Creates `Kind/namespace/name` with these fields over the least, and then writes its status.
pub(crate) async fn put(plane: &ControlPlane, path: &str, fields: Value) -> Result<Value> {
    let [kind, namespace, name] = path.splitn(3, '/').collect::<Vec<_>>()[..] else {
        anyhow::bail!("{path} is not Kind/namespace/name")
    };
    let least =
        json!({"apiVersion": resource(kind).api_version, "kind": kind, "metadata": {"name": name}});
    let mut object = merged(merged(least, json!({"spec": spec(kind)})), fields);
    let (api, status) =
        (api(plane, kind, namespace), object.as_object_mut().and_then(|it| it.remove("status")));
    let created = api.create(&Default::default(), &serde_json::from_value(object)?).await;
    let mut object = created.with_context(|| format!("cannot create {path}"))?;
    if let Some(status) = status {
        let patch = Patch::Merge(json!({"status": status}));
        let patched = api.patch_status(name, &PatchParams::default(), &patch).await;
        object = patched.with_context(|| format!("cannot write the status of {path}"))?;
    }
    Ok(json!(object))
}

pub(crate) fn minutes_ago(minutes: i64) -> String {
    (Timestamp::now() - minutes.minutes()).strftime("%FT%TZ").to_string()
}

/// The fields of an object whose Ready condition changed some minutes ago.
pub(crate) fn ready(status: &str, reason: &str, message: &str, minutes: i64) -> Value {
    json!({"status": {"conditions": [{
        "type": "Ready", "status": status, "reason": reason, "message": message,
        "lastTransitionTime": minutes_ago(minutes),
    }]}})
}

pub(crate) fn artifact(url: &str, revision: &str, size: u64) -> Value {
    json!({"status": {"artifact": {
        "url": url, "revision": revision, "size": size, "path": "artifact.tar.gz",
        "digest": format!("sha256:{}", "9f86d081".repeat(8)), "lastUpdateTime": minutes_ago(42),
    }}})
}

/// A Deployment of one pod, which is available or not.
pub(crate) fn deployment(name: &str, image: &str, is_up: bool) -> Value {
    let (up, labels) = (i32::from(is_up), json!({"app": name}));
    json!({
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": image}]}},
        },
        "status": {
            "observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": up, "availableReplicas": up,
            "conditions": [
                {"type": "Available", "status": if is_up { "True" } else { "False" }},
                {"type": "Progressing", "status": if is_up { "True" } else { "False" },
                 "reason": if is_up { "NewReplicaSetAvailable" } else { "ProgressDeadlineExceeded" }},
            ],
        },
    })
}
