//! The objects that another one points to. Those that the user may not read are left out.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{api::ListParams, core::Selector};
use kube_manager_flux_controllers::report::{Row, items, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Named};
use crate::{
    failure::{Result, unless_forbidden},
    kinds,
};

const PROVIDER: &str = "ResourceSetInputProvider";

/// The kinds that apply objects, each with the group of its two owner labels.
pub(super) const OWNERS: [(&str, &str); 4] = [
    ("FluxInstance", "fluxcd.controlplane.io"),
    ("ResourceSet", "resourceset.fluxcd.controlplane.io"),
    ("Kustomization", "kustomize.toolkit.fluxcd.io"),
    ("HelmRelease", "helm.toolkit.fluxcd.io"),
];

/// What applied an object, according to its labels.
pub(super) fn owner(object: &Value) -> Option<Named> {
    OWNERS.iter().find_map(|(kind, group)| {
        let label = |part| object["metadata"]["labels"][format!("{group}/{part}")].as_str();
        let (namespace, name) = (label("namespace")?.into(), label("name")?.into());
        Some(Named { kind: (*kind).into(), namespace, name })
    })
}

pub(super) async fn source(call: &Call, object: &Value) -> Result<Option<Value>> {
    let Some(mut source) = follow(call, object).await? else { return Ok(None) };
    if source["kind"] == "HelmChart" {
        source = follow(call, &source).await?.unwrap_or(source);
    }
    let (row, origin) = (Row::of(&source), &source["status"]["artifact"]["metadata"]);
    let origin =
        |key| origin[format!("org.opencontainers.image.{key}")].as_str().unwrap_or_default();
    let url = source["spec"]["url"].as_str().or(source["spec"]["endpoint"].as_str());
    Ok(Some(json!({
        "kind": row.kind,
        "name": row.name,
        "namespace": row.namespace,
        "url": url.unwrap_or_default(),
        "originURL": origin("source"),
        "originRevision": origin("revision"),
        "status": row.status,
        "message": row.message,
    })))
}

async fn follow(call: &Call, object: &Value) -> Result<Option<Value>> {
    let places: &[&str] = match text(object, "/kind") {
        "Kustomization" | "HelmChart" | "ImageUpdateAutomation" => &["/spec/sourceRef"],
        "HelmRelease" => &["/spec/chartRef", "/spec/chart/spec/sourceRef"],
        _ => &[],
    };
    let Some(to) = places.iter().find_map(|at| object.pointer(at)) else { return Ok(None) };
    let namespace = match text(to, "/namespace") {
        "" => text(object, "/metadata/namespace"),
        namespace => namespace,
    };
    unless_forbidden(call.read(text(to, "/kind"), namespace, text(to, "/name")).await)
}

/// `None` for all but a ResourceSet.
pub(super) async fn input_providers(call: &Call, set: &Value) -> Result<Option<Vec<Value>>> {
    let Some(kind) = kinds::find(PROVIDER).filter(|_| set["kind"] == "ResourceSet") else {
        return Ok(None);
    };
    let Some(kind) = call.app.versions.of(kind).await? else { return Ok(None) };
    let (namespace, mut found) = (text(set, "/metadata/namespace"), BTreeMap::new());
    let mut keep = |provider: Value| {
        let (name, kind) = (text(&provider, "/metadata/name"), text(&provider, "/spec/type"));
        found.insert(name.to_owned(), json!({"name": name, "namespace": namespace, "type": kind}));
    };
    for from in items(set, "/spec/inputsFrom") {
        if let Some(name) = from["name"].as_str() {
            unless_forbidden(call.read(PROVIDER, namespace, name).await)?.map(&mut keep);
        } else if let Some(params) = selecting(&from["selector"]) {
            // A selector that the server refuses is the set's problem, and shows in its status.
            let _ = call.user.store().list(&kind, Some(namespace), params, &mut keep).await;
        }
    }
    Ok(Some(found.into_values().collect()))
}

/// `None` for what is no label selector.
pub(super) fn selecting(selector: &Value) -> Option<ListParams> {
    let selector = Selector::try_from(LabelSelector::deserialize(selector).ok()?).ok()?;
    Some(ListParams::default().labels_from(&selector))
}
