//! What a real API server makes of the objects.
//!
//! Webhooks and the APIService name hosts that only a real seed has, so they are never stored.

use std::collections::BTreeSet;

use crate::components::{Object, crd_dir::read_crds, object::Stage};
use anyhow::{Context, Result, ensure};
use kube::{
    Api, ResourceExt,
    core::{ApiResource, DynamicObject, GroupVersionKind},
};
use kube_manager_testkit::ControlPlane;
use serde_json::json;

use super::modes::{Mode, render, upstream_crds};

/// Creates or adopts an object under strict validation, and checks that it then needs no change.
async fn write(plane: &ControlPlane, object: &Object, dry_run: bool) -> Result<DynamicObject> {
    let kind = GroupVersionKind::try_from(object.blank().types.unwrap())?;
    let resource = ApiResource::from_gvk(&kind);
    let api = match object.key.namespace() {
        Some(namespace) => Api::namespaced_with(plane.client(), namespace, &resource),
        None => Api::<DynamicObject>::all_with(plane.client(), &resource),
    };
    let existing = api.get_opt(object.key.name()).await?;
    let request = match &existing {
        Some(live) => {
            http::Request::builder().method("PUT").uri(url(&api, &live.name_any(), dry_run))
        }
        None => http::Request::builder().method("POST").uri(url(&api, "", dry_run)),
    };
    let mut wanted = existing.unwrap_or_else(|| object.blank());
    object.enforce(&mut wanted)?;
    let request = request.header("content-type", "application/json");
    let stored = plane.client().request(request.body(serde_json::to_vec(&wanted)?)?).await;
    let stored: DynamicObject = stored.with_context(|| format!("{object} is refused"))?;

    let mut again = stored.clone();
    let changed = object.enforce(&mut again)?;
    ensure!(!changed, "{object} does not settle:\n{}\nbecomes\n{}", stored.data, again.data);
    ensure!(!object.replaces(&stored), "{object} would be replaced on every pass");
    Ok(stored)
}

fn url(api: &Api<DynamicObject>, name: &str, dry_run: bool) -> String {
    let path = format!("{}/{name}", api.resource_url());
    let dry_run = if dry_run { "&dryRun=All" } else { "" };
    format!("{}?fieldValidation=Strict{dry_run}", path.trim_end_matches('/'))
}

#[tokio::test]
async fn every_object_of_every_mode_passes_strict_validation_and_settles() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let mut modes = Mode::all();
    for folder in upstream_crds("strict validation") {
        let crds = read_crds(&folder)?;
        modes.push(Mode::full().with(|options, _| options.crds = crds));
    }

    let (mut seen, mut errors) = (BTreeSet::new(), Vec::new());
    for mode in modes {
        let mut objects = mode.kept();
        objects.sort_by_key(Object::stage);
        for object in objects.iter().filter(|it| seen.insert(json!(render(it)).to_string())) {
            let dry_run = object.stage() != Stage::Namespaces;
            errors.extend(write(&plane, object, dry_run).await.err().map(|e| format!("{e:#}")));
        }
    }
    assert!(errors.is_empty(), "{}", errors.join("\n\n"));
    assert!(seen.len() > 200, "only {} objects were tried", seen.len());

    // The same request with a field that does not exist, to show that validation was strict.
    let typo =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "dat": {}});
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "ConfigMap"));
    let request =
        http::Request::post(url(&Api::default_namespaced_with(plane.client(), &kind), "", true))
            .header("content-type", "application/json")
            .body(typo.to_string().into_bytes())?;
    let refusal = plane.client().request_text(request).await.unwrap_err();
    assert!(refusal.to_string().contains("unknown field"), "{refusal}");
    Ok(())
}

#[tokio::test]
async fn the_metrics_service_changes_its_type_both_ways() -> Result<()> {
    let plane = ControlPlane::start().await?;
    for (mode, type_) in [
        (Mode::plain(), "ExternalName"),
        (Mode::full(), "ClusterIP"),
        (Mode::plain(), "ExternalName"),
    ] {
        let service = mode.find("Service kube-system/metrics-server").unwrap();
        let spec = &write(&plane, &service, false).await?.data["spec"];
        assert_eq!(spec["type"], type_);
        assert_eq!(spec["clusterIP"].is_string(), type_ == "ClusterIP", "{spec}");
        assert_eq!(spec["externalName"].is_string(), type_ == "ExternalName", "{spec}");
    }
    Ok(())
}
