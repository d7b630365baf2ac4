//! The controllers' images: registry, tag and digest.

use anyhow::{Context, Result, ensure};
use kube_manager_flux_api::instance::{Component, ComponentImage};
use serde::Deserialize;
use serde_json::Value;

use super::plan::Plan;
use crate::distribution::{
    object::{Object, text},
    yaml,
};
use crate::json::given;

const MAX_REFERENCE: usize = 1024;

/// For an image's name in the manifests, the whole reference that takes its place.
pub(super) struct Rewrite {
    name: String,
    reference: String,
}

#[derive(Deserialize)]
struct List {
    images: Vec<Listed>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    new_tag: String,
    digest: Option<String>,
}

pub(super) fn wanted(plan: &Plan<'_>, objects: &[Object]) -> Result<Vec<Rewrite>> {
    let registry = plan.spec.distribution.registry.trim().trim_end_matches('/');
    ensure!(!registry.is_empty(), "spec.distribution.registry is empty");
    let list = list(plan, registry)?;
    let entry = |it: &Component| {
        list.iter().find(|listed| listed.name.rsplit('/').next() == Some(it.name()))
    };
    let is_whole = plan.components.iter().all(|it| entry(it).is_some());
    let rewrites = plan.components.iter().map(|component| {
        let name = component.name();
        let (tag, digest) = match entry(component).filter(|_| is_whole) {
            Some(listed) => (listed.new_tag.clone(), given(&listed.digest)),
            None => {
                let image = image_of(*component, objects);
                (image.with_context(|| format!("{name}.yaml has no Deployment {name}"))?.tag, None)
            }
        };
        let repository = format!("{registry}/{name}");
        let mut running = plan.release.installed.iter().flat_map(|status| &status.components);
        let running = running.find(|it| it.repository == repository && it.tag == tag);
        let digest = digest.or(running.and_then(|it| given(&it.digest)));
        let digest = digest.map(|digest| format!("@{digest}")).unwrap_or_default();
        let reference = format!("{repository}:{tag}{digest}");
        ensure!(reference.len() <= MAX_REFERENCE, "the image of {name} has too long a name");
        Ok(Rewrite { name: format!("fluxcd/{name}"), reference })
    });
    rewrites.collect()
}

fn list(plan: &Plan<'_>, registry: &str) -> Result<Vec<Listed>> {
    let variant = match (given(&plan.spec.distribution.variant), registry) {
        (Some(variant), _) => variant,
        (_, "fluxcd" | "ghcr.io/fluxcd") => "upstream-alpine",
        (_, "ghcr.io/controlplaneio-fluxcd/alpine") => "enterprise-alpine",
        (_, "ghcr.io/controlplaneio-fluxcd/distroless-fips") => "enterprise-distroless-fips",
        (
            _,
            "ghcr.io/controlplaneio-fluxcd/distroless"
            | "709825985650.dkr.ecr.us-east-1.amazonaws.com/controlplane/fluxcd",
        ) => "enterprise-distroless",
        _ => return Ok(Vec::new()),
    };
    let (Some(text), path) = plan.release.file("flux-images", variant)? else {
        return Ok(Vec::new());
    };
    let mut images = Vec::new();
    for document in yaml::documents(text, yaml::V1_2).context(path.clone())? {
        images.extend(List::deserialize(document).context(path.clone())?.images);
    }
    // To go on would unpin every image.
    ensure!(!images.is_empty(), "{path} lists no images");
    Ok(images)
}

pub(super) fn rewrite(object: &mut Object, rewrites: &[Rewrite]) {
    for list in ["containers", "initContainers"] {
        for container in object.list(&format!("/spec/template/spec/{list}")).into_iter().flatten() {
            let Some(Value::String(image)) = container.get_mut("image") else { continue };
            if let Some(rewrite) = rewrites.iter().find(|it| it.name == split(image).0) {
                image.clone_from(&rewrite.reference);
            }
        }
    }
}

/// Leaves out a controller that a patch has deleted.
pub(super) fn running(plan: &Plan<'_>, objects: &[Object]) -> Vec<ComponentImage> {
    plan.components.iter().filter_map(|component| image_of(*component, objects)).collect()
}

fn image_of(component: Component, objects: &[Object]) -> Option<ComponentImage> {
    let name = component.name();
    let deployment = objects.iter().find(|it| it.kind() == "Deployment" && it.name() == name)?;
    let containers = deployment.value["spec"]["template"]["spec"]["containers"].as_array()?;
    let manager = containers.iter().find(|it| it["name"] == "manager")?;
    let (repository, tag, digest) = split(text(&manager["image"]));
    Some(ComponentImage {
        name: name.into(),
        repository: repository.into(),
        tag: tag.unwrap_or(if digest.is_some() { "" } else { "latest" }).into(),
        digest: digest.map(Into::into),
    })
}

/// The repository, the tag and the digest.
fn split(image: &str) -> (&str, Option<&str>, Option<&str>) {
    let (rest, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
    match rest.rsplit_once(':') {
        Some((repository, tag)) if !tag.contains('/') => (repository, Some(tag), digest),
        _ => (rest, None, digest),
    }
}
