//! The configuration as it is written. Every field may be absent or null.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use kube_manager::internal::input;
use serde::Deserialize;

pub(crate) const SIZE_LIMIT: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub(super) api_version: String,
    pub(super) kind: String,
    pub(super) spec: Option<Spec>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    #[serde(rename = "baseURL")]
    pub(super) base_url: Option<String>,
    pub(super) insecure: Option<bool>,
    pub(super) search: Option<Search>,
    pub(super) metrics: Option<Metrics>,
    pub(super) user_actions: Option<UserActions>,
    pub(super) authentication: Option<Authentication>,
}

#[derive(Deserialize)]
pub(super) struct Search {
    pub(super) cached: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metrics {
    pub(super) disabled: Option<bool>,
    pub(super) scrape_interval: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct UserActions {
    pub(super) access: Option<String>,
    pub(super) audit: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Authentication {
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    pub(super) session_duration: Option<String>,
    pub(super) user_cache_size: Option<usize>,
    pub(super) anonymous: Option<Anonymous>,
    pub(super) oauth2: Option<OAuth2>,
}

#[derive(Deserialize)]
pub(super) struct Anonymous {
    pub(super) username: Option<String>,
    pub(super) groups: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct OAuth2 {
    pub(super) provider: Option<String>,
    #[serde(rename = "clientID")]
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    #[serde(rename = "issuerURL")]
    pub(super) issuer_url: Option<String>,
    #[serde(rename = "authURLParams")]
    pub(super) auth_url_params: Option<BTreeMap<String, String>>,
    pub(super) auto_login: Option<bool>,
    pub(super) scopes: Option<Vec<String>>,
    pub(super) variables: Option<Vec<Variable>>,
    pub(super) validations: Option<Vec<Validation>>,
    pub(super) profile: Option<Profile>,
    pub(super) impersonation: Option<Impersonation>,
}

#[derive(Deserialize)]
pub(super) struct Variable {
    pub(super) name: Option<String>,
    pub(super) expression: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Validation {
    pub(super) expression: Option<String>,
    pub(super) message: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Profile {
    pub(super) name: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Impersonation {
    pub(super) username: Option<String>,
    pub(super) groups: Option<String>,
}

/// An error has a position or a path, and no excerpt, which could hold the client secret.
pub(super) fn read(bytes: &[u8]) -> Result<Document> {
    ensure!(bytes.len() <= SIZE_LIMIT, "it is larger than 1 MiB");
    let text = &input::text(bytes)?;
    ensure!(!text.trim().is_empty(), "it is empty");
    let options = input::Yaml { max_depth: 16, ..input::Yaml::KUBECTL }.options();
    let mut unknown = Vec::new();
    let document = serde_saphyr::with_deserializer_from_str_with_options(text, options, |yaml| {
        // A `?` is an `Option` on the way.
        serde_ignored::deserialize(yaml, |path| unknown.push(path.to_string().replace(".?", "")))
    })
    .map_err(|error| anyhow!("{error}"))?;
    ensure!(unknown.is_empty(), "unknown fields: {}", unknown.join(", "));
    Ok(document)
}
