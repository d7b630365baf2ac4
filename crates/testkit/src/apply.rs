//! Putting CRDs and manifests on a control plane.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::rest::{Rest, code, explain, items, segment};
use crate::wait::retry;
use crate::yaml::{self, Manifest};
use crate::{ControlPlane, rbac};

pub(crate) const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

impl ControlPlane {
    /// Applies CRDs and waits until each version is served and can be discovered.
    /// Several tests may install the same CRD at once.
    pub async fn install_crds(
        &self,
        crds: impl IntoIterator<Item = CustomResourceDefinition>,
    ) -> Result<()> {
        let manifests: Result<Vec<Manifest>> =
            crds.into_iter().map(|crd| Manifest::new(serde_json::to_value(crd)?)).collect();
        self.apply("default", manifests.context("cannot install a CRD")?).await
    }

    /// [`install_crds`](Self::install_crds) for those in a file, or in the
    /// `.yaml`, `.yml` and `.json` files directly in a directory. Other kinds
    /// are passed over; finding no CRD is an error.
    pub async fn install_crds_from(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut manifests = yaml::read(path.as_ref())?;
        manifests.retain(Manifest::is_crd);
        ensure!(!manifests.is_empty(), "there is no CRD in {}", path.as_ref().display());
        self.apply("default", manifests).await
    }

    /// Applies YAML documents as the administrator, by forced server-side apply.
    ///
    /// Nothing is sent unless all of it parses. CRDs and Namespaces go first.
    /// When this returns, the CRDs are served and the RBAC rules are in force.
    /// Unknown fields are errors. An object without a namespace goes to `default`.
    pub async fn apply_yaml(&self, yaml: &str) -> Result<()> {
        self.apply_yaml_in("default", yaml).await
    }

    /// [`apply_yaml`](Self::apply_yaml) with another namespace for objects that name none.
    pub async fn apply_yaml_in(&self, namespace: &str, yaml: &str) -> Result<()> {
        let manifests = yaml::parse(yaml)?;
        ensure!(!manifests.is_empty(), "the YAML holds no object");
        self.apply(namespace, manifests).await
    }

    pub(crate) async fn apply(&self, namespace: &str, manifests: Vec<Manifest>) -> Result<()> {
        let rest = self.rest();
        let (crds, mut others): (Vec<_>, Vec<_>) =
            manifests.into_iter().partition(Manifest::is_crd);
        let mut uids = Vec::new();
        for crd in &crds {
            let applied = apply_one(&rest, namespace, crd).await?;
            uids.push(applied["metadata"]["uid"].to_string());
        }
        for crd in &crds {
            let what = format!("CustomResourceDefinition {} to be served", crd.name);
            retry(self.timeout, &what, || check_served(&rest, &crd.name)).await?;
        }
        self.tell_collector(uids)?;

        others.sort_by_key(|manifest| manifest.kind != "Namespace");
        for manifest in &others {
            apply_one(&rest, namespace, manifest).await?;
        }
        if others.iter().any(|manifest| manifest.group() == rbac::GROUP) {
            self.sync_rbac(&rest).await?;
        }
        Ok(())
    }
}

async fn apply_one(rest: &Rest, namespace: &str, manifest: &Manifest) -> Result<Value> {
    let Manifest { api_version, kind, name, object } = manifest;
    let outcome = async {
        let base = match api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
            None => format!("/api/{}", segment(api_version)),
        };
        let listed = rest.get(&base).await;
        ensure!(code(&listed) != Some(404), "the server has no API {api_version}; install its CRD");
        let listed = listed.map_err(explain)?;
        let (plural, namespaced) = items(&listed["resources"])
            .filter(|resource| resource["kind"] == *kind)
            .filter_map(|resource| Some((resource["name"].as_str()?, &resource["namespaced"])))
            .find(|(plural, _)| !plural.contains('/'))
            .with_context(|| format!("the server has no kind {kind} in {api_version}"))?;
        let own = object["metadata"]["namespace"].as_str().filter(|own| !own.is_empty());
        let scope = match namespaced.as_bool() {
            Some(true) => format!("/namespaces/{}", segment(own.unwrap_or(namespace))),
            _ => String::new(),
        };
        let path = format!("{base}{scope}/{plural}/{}", segment(name));
        rest.apply(&path, object).await.map_err(explain)
    };
    outcome.await.with_context(|| format!("cannot apply {kind} {name}"))
}

/// The condition, the handler and the two forms of discovery each catch up on their own.
async fn check_served(rest: &Rest, name: &str) -> Result<()> {
    let crd = rest.get(&format!("{CRDS}/{}", segment(name))).await.map_err(explain)?;
    let conditions = &crd["status"]["conditions"];
    if !items(conditions).any(|it| it["type"] == "Established" && it["status"] == "True") {
        bail!("it is not established; its conditions are {conditions}");
    }
    let (plural, group) = name.split_once('.').context("its name has no group")?;
    let aggregated = rest.0.list_api_groups_aggregated().await.map_err(explain)?;
    for version in items(&crd["spec"]["versions"]).filter(|version| version["served"] == true) {
        let version = version["name"].as_str().unwrap_or_default();
        let base = format!("/apis/{group}/{version}");
        let listed = rest.get(&base).await.map_err(explain)?;
        let in_plain = items(&listed["resources"]).any(|resource| resource["name"] == plural);
        let in_aggregated = (aggregated.items.iter())
            .filter(|it| it.metadata.as_ref().and_then(|meta| meta.name.as_deref()) == Some(group))
            .flat_map(|it| &it.versions)
            .filter(|it| it.version.as_deref() == Some(version))
            .flat_map(|it| &it.resources)
            .any(|it| it.resource.as_deref() == Some(plural));
        ensure!(in_plain && in_aggregated, "discovery does not list {version}");
        // A 500 is the handler's own response, as when its conversion webhook is not up yet.
        let list = rest.get(&format!("{base}/{plural}?limit=1")).await;
        if code(&list) != Some(500) {
            list.map_err(explain)?;
        }
    }
    Ok(())
}
