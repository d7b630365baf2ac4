//! What the cluster has of Flux, apart from its objects.

use anyhow::Result;
use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{Node, Secret},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd,
};
use kube::{Api, Client, api::ListParams, core::ApiResource};
use kube_manager_apply::{Health, State};
use kube_manager_flux_api::{
    keys,
    report::{ComponentReport, DistributionReport, OperatorReport},
};
use serde_json::Value;

use super::paging::for_each;
use crate::json::{present, text};

/// The entitlement is left for the caller.
pub(crate) async fn distribution(client: &Client) -> Result<DistributionReport> {
    let crds = Api::<Crd>::all(client.clone());
    let Some(crd) = crds.get_metadata_opt("gitrepositories.source.toolkit.fluxcd.io").await? else {
        return Ok(DistributionReport { status: "Not Installed".into(), ..Default::default() });
    };
    let labels = crd.metadata.labels.unwrap_or_default();
    let label = |key: &str| labels.get(key).and_then(|value| present(value));
    let bootstrapped = || label(keys::KUSTOMIZATION_NAME).map(|_| "flux bootstrap".to_owned());
    Ok(DistributionReport {
        status: "Installed".into(),
        version: label("app.kubernetes.io/version"),
        managed_by: label("app.kubernetes.io/managed-by").or_else(bootstrapped),
        ..Default::default()
    })
}

/// The vendor, once there is a token.
pub(crate) async fn vendor(client: &Client, namespace: &str) -> Result<Option<String>> {
    let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
    let secret = secrets.get_opt("flux-operator-entitlement").await?;
    let data = secret.and_then(|secret| secret.data).unwrap_or_default();
    let value = |key: &str| data.get(key).filter(|value| !value.0.is_empty());
    Ok(value("token").and(value("vendor")).map(|vendor| String::from_utf8_lossy(&vendor.0).into()))
}

/// Reads one Node's metadata, where the server says how many more there are.
pub(crate) async fn nodes(client: &Client) -> Result<i64> {
    let (nodes, mut params) = (Api::<Node>::all(client.clone()), ListParams::default().limit(1));
    let mut count = 0;
    loop {
        let page = nodes.list_metadata(&params).await?;
        count += i64::try_from(page.items.len())?;
        match (page.metadata.remaining_item_count, page.metadata.continue_) {
            (None, Some(token)) if !token.is_empty() => {
                params = params.limit(500).continue_token(&token);
            }
            (remaining, _) => return Ok(count + remaining.unwrap_or_default()),
        }
    }
}

pub(crate) fn operator(version: &str) -> OperatorReport {
    use std::env::consts::{ARCH, OS};
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        "powerpc64" => "ppc64le",
        other => other,
    };
    let platform = format!("{os}/{arch}");
    OperatorReport { api_version: keys::API_VERSION.into(), version: version.into(), platform }
}

pub(crate) async fn components(client: &Client, namespace: &str) -> Result<Vec<ComponentReport>> {
    let mut components = Vec::new();
    let keep = |mut deployment: Value| {
        // The items of a built-in list do not name their kind.
        (deployment["apiVersion"], deployment["kind"]) = ("apps/v1".into(), "Deployment".into());
        let health = Health::of(&deployment);
        components.push(ComponentReport {
            name: text(&deployment, "/metadata/name").into(),
            ready: health.state() == State::Current,
            status: format!("{} {}", health.state(), health.message()),
            image: text(&deployment, "/spec/template/spec/containers/0/image").into(),
        });
    };
    let labelled = ListParams::default().labels("app.kubernetes.io/part-of=flux");
    for_each(client, &ApiResource::erase::<Deployment>(&()), Some(namespace), labelled, keep)
        .await?;
    components.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(components)
}
