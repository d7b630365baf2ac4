//! The objects that a Flux object has applied.

use std::collections::HashMap;

use anyhow::Context;
use axum::http::StatusCode;
use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use k8s_openapi::api::core::v1::Secret;
use kube_manager::internal::input;
use kube_manager_apply::Id;
use kube_manager_flux_controllers::report::{items, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Call;
use crate::{
    failure::{Failure, Result},
    store::{Target, builtin},
};

const RELEASE_LIMIT: usize = 32 << 20;
/// How many kinds one request looks up.
pub(super) const DISCOVERY_LIMIT: usize = 100;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    name: String,
    namespace: String,
    kind: String,
    api_version: String,
    /// It is in another cluster, so an object of its name in this one is a stranger.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    remote: bool,
}

pub(super) async fn of(call: &Call, object: &Value) -> Result<Vec<Entry>> {
    if object["kind"] == "ArtifactGenerator" {
        let artifacts = items(object, "/status/inventory").iter().map(|artifact| Entry {
            name: text(artifact, "/name").into(),
            namespace: text(artifact, "/namespace").into(),
            kind: "ExternalArtifact".into(),
            api_version: "source.toolkit.fluxcd.io/v1".into(),
            remote: false,
        });
        return Ok(artifacts.collect());
    }
    let entries = items(object, "/status/inventory/entries");
    // Helm's storage of a release in another cluster is there too.
    let remote = !object["spec"]["kubeConfig"].is_null();
    if entries.is_empty() && object["kind"] == "HelmRelease" && !remote {
        return of_helm_release(call, object).await;
    }
    let entries = entries.iter().filter_map(|entry| parse(text(entry, "/id"), text(entry, "/v")));
    Ok(entries.map(|entry| Entry { remote, ..entry }).collect())
}

fn parse(id: &str, version: &str) -> Option<Entry> {
    let id = Id::from_stored(id).ok()?;
    let group = id.group();
    Some(Entry {
        name: id.name().into(),
        namespace: id.namespace().into(),
        kind: id.kind().into(),
        api_version: if group.is_empty() { version.into() } else { format!("{group}/{version}") },
        remote: false,
    })
}

async fn of_helm_release(call: &Call, object: &Value) -> Result<Vec<Entry>> {
    let latest = items(object, "/status/history").iter().max_by_key(|it| it["version"].as_u64());
    let Some(latest) = latest else { return Ok(Vec::new()) };
    let name = format!("sh.helm.release.v1.{}.v{}", text(latest, "/name"), latest["version"]);
    let target = Target::new(builtin::<Secret>(), text(object, "/status/storageNamespace"), &name);
    let Some(target) = target else { return Ok(Vec::new()) };
    let Some(secret) = call.user.store().get(&target).await? else { return Ok(Vec::new()) };
    let read = tokio::task::spawn_blocking(move || read_release(text(&secret, "/data/release")));
    let mut entries =
        read.await.map_err(Into::into).flatten().map_err(|error: anyhow::Error| {
            Failure::new(StatusCode::BAD_GATEWAY, format!("cannot read {target}: {error}"))
        })?;

    let mut namespaced = HashMap::new();
    for entry in &mut entries {
        let kind = (entry.api_version.clone(), entry.kind.clone());
        if !namespaced.contains_key(&kind) && namespaced.len() < DISCOVERY_LIMIT {
            let found = call.app.cluster.discover(&kind.0, &kind.1).await;
            namespaced.insert(kind.clone(), found.ok().map(|kind| kind.is_namespaced()));
        }
        match namespaced.get(&kind).copied().flatten() {
            Some(false) => entry.namespace.clear(),
            _ if entry.namespace.is_empty() => entry.namespace = text(latest, "/namespace").into(),
            _ => {}
        }
    }
    Ok(entries)
}

/// No error quotes the release, which holds the chart's Secrets.
fn read_release(stored: &str) -> anyhow::Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Release {
        #[serde(default)]
        manifest: String,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        api_version: String,
        kind: String,
        metadata: Names,
    }
    #[derive(Deserialize)]
    struct Names {
        name: String,
        namespace: Option<String>,
    }

    // Once by Helm, and once by the API server.
    let packed = STANDARD.decode(stored).and_then(|helm| STANDARD.decode(helm));
    let packed = packed.ok().context("the release is not base64")?;
    let json = input::read(GzDecoder::new(&packed[..]), RELEASE_LIMIT)
        .context("cannot unpack the release")?;
    let release: Release = serde_json::from_slice(&json).ok().context("the release is not JSON")?;

    // One document at a time, so that one which does not parse hides no other.
    let yaml = input::Yaml { last_key_wins: true, ..input::Yaml::KUBECTL };
    let heads = release.manifest.split("\n---").filter_map(|it| yaml.document::<Head>(it).ok());
    let entries = heads.map(|Head { api_version, kind, metadata: Names { name, namespace } }| {
        Entry { name, namespace: namespace.unwrap_or_default(), kind, api_version, remote: false }
    });
    Ok(entries.collect())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn stored(json: &[u8]) -> String {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(json).unwrap();
        STANDARD.encode(STANDARD.encode(gzip.finish().unwrap()))
    }

    #[test]
    fn an_id_names_its_object() {
        let entry = parse("_a__b_c_rbac.authorization.k8s.io_ClusterRole", "v1").unwrap();
        assert_eq!((&*entry.namespace, &*entry.name, &*entry.kind), ("", "a:b_c", "ClusterRole"));
        assert_eq!(parse("apps_web__Service", "v1").unwrap().api_version, "v1");
        assert_eq!(parse("apps_web", "v1"), None);
    }

    #[test]
    fn a_bad_document_of_a_release_hides_no_other() {
        let map = "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}\r\ndata: {a: b, a: c}";
        let manifest = format!("---\n# Source: x\n{map}\n---\n# none\n---\n{{[\n---\r\n{map}\n");
        let release = serde_json::json!({"manifest": manifest}).to_string();
        assert_eq!(read_release(&stored(release.as_bytes())).unwrap().len(), 2);
    }

    #[test]
    fn a_damaged_or_huge_release_is_refused() {
        let cause = |stored: &str| read_release(stored).unwrap_err().to_string();
        assert_eq!(cause("!"), "the release is not base64");
        assert_eq!(cause(&STANDARD.encode(STANDARD.encode("plain"))), "cannot unpack the release");
        assert_eq!(cause(&stored(b"\"hunter2\"")), "the release is not JSON");
        assert_eq!(cause(&stored(&vec![b' '; 33 << 20])), "cannot unpack the release");
    }
}
