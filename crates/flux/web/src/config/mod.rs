//! The configuration: what users write, and what it means once checked.

mod document;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, num::NonZeroUsize, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use kube_manager::flags::GoDuration;
use strum::IntoEnumIterator;
use url::Url;

pub(crate) use self::document::SIZE_LIMIT;
use self::document::{Document, OAuth2, Spec};
use crate::{
    claims::{Mapping, Rule},
    user::Subject,
    verb::Verb,
};

const API_VERSION: &str = "web.fluxcd.controlplane.io/v1";
const SCOPES: [&str; 5] = ["openid", "offline_access", "profile", "email", "groups"];

const SCRAPE_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Config {
    pub(crate) cached_search: bool,
    /// `None` if usage is not collected.
    pub(crate) scrape_interval: Option<Duration>,
    pub(crate) audited: Vec<Verb>,
    /// Whether an action needs only its own verb, and runs as the manager.
    pub(crate) is_fine_grained: bool,
    pub(crate) authentication: Authentication,
}

#[derive(Default)]
pub(crate) enum Authentication {
    #[default]
    None,
    Anonymous(Subject),
    Oidc(Box<Oidc>),
}

pub(crate) struct Oidc {
    /// Without a slash at its end.
    pub(crate) base_url: String,
    pub(crate) secure: bool,
    pub(crate) session_duration: Duration,
    pub(crate) user_cache_size: NonZeroUsize,
    pub(crate) issuer: String,
    pub(crate) client_id: String,
    pub(crate) client_secret: String,
    pub(crate) scopes: Vec<String>,
    /// More parameters of the redirect to the issuer, which beat our own.
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) auto_login: bool,
    pub(crate) mapping: Mapping,
}

impl Config {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self> {
        let Document { api_version, kind, spec } = document::read(bytes)?;
        ensure!(api_version.trim() == API_VERSION, "apiVersion must be {API_VERSION}");
        ensure!(kind.trim() == "Config", "kind must be Config");
        Self::of(spec.unwrap_or_default())
    }

    /// What holds without a configuration.
    pub(crate) fn defaults() -> Result<Self> {
        Self::of(Spec::default())
    }

    fn of(mut spec: Spec) -> Result<Self> {
        let (actions, metrics) =
            (spec.user_actions.take().unwrap_or_default(), spec.metrics.take().unwrap_or_default());
        let interval = scrape_interval(given(&metrics.scrape_interval))
            .context("spec.metrics.scrapeInterval")?;
        Ok(Self {
            cached_search: spec.search.as_ref().is_some_and(|search| search.cached == Some(true)),
            scrape_interval: (metrics.disabled != Some(true)).then_some(interval),
            audited: audited(&actions.audit.unwrap_or_default())
                .context("spec.userActions.audit")?,
            is_fine_grained: match given(&actions.access) {
                None | Some("Impersonated") => false,
                Some("FineGrained") => true,
                Some(_) => bail!("spec.userActions.access must be Impersonated or FineGrained"),
            },
            authentication: authentication(spec)?,
        })
    }
}

fn scrape_interval(text: Option<&str>) -> Result<Duration> {
    ensure!(!text.is_some_and(|it| it.starts_with('-')), "it must not be negative");
    Ok(match text.unwrap_or("0").parse::<GoDuration>()?.get() {
        Duration::ZERO => SCRAPE_INTERVAL,
        interval => interval.clamp(Duration::from_secs(15), Duration::from_secs(600)),
    })
}

fn audited(names: &[String]) -> Result<Vec<Verb>> {
    if matches!(names, [only] if only.trim() == "*") {
        return Ok(Verb::iter().collect());
    }
    let mut verbs = Vec::new();
    for name in names.iter().map(|name| name.trim()) {
        ensure!(name != "*", "\"*\" must stand alone");
        let known = Verb::iter().map(Verb::name).collect::<Vec<_>>().join(", ");
        let verb = name.parse().ok().with_context(|| format!("{name:?} is not one of {known}"))?;
        ensure!(!verbs.contains(&verb), "{name:?} is listed twice");
        verbs.push(verb);
    }
    Ok(verbs)
}

fn authentication(spec: Spec) -> Result<Authentication> {
    let base_url = given(&spec.base_url).map(web_url).transpose().context("spec.baseURL")?;
    let Some(block) = spec.authentication else { return Ok(Authentication::None) };
    let session_duration = given(&block.session_duration)
        .map_or(Ok(Duration::from_secs(168 * 3600)), positive_duration)
        .context("spec.authentication.sessionDuration")?;
    // As in Go, zero is the same as leaving it out.
    let user_cache_size = block.user_cache_size.and_then(NonZeroUsize::new);
    let user_cache_size = user_cache_size.unwrap_or(NonZeroUsize::MIN.saturating_add(99));

    match (given(&block.kind), block.anonymous, block.oauth2) {
        (Some("Anonymous"), Some(user), None) => {
            Subject::new(&user.username.unwrap_or_default(), &user.groups.unwrap_or_default())
                .map(Authentication::Anonymous)
                .context("spec.authentication.anonymous")
        }
        (Some("OAuth2"), None, Some(block)) => {
            let required = |name: &str, value| {
                given(value).with_context(|| format!("{OAUTH2}.{name} is required"))
            };
            let provider = required("provider", &block.provider)?;
            ensure!(provider == "OIDC", "{OAUTH2}.provider must be OIDC");
            let issuer = web_url(required("issuerURL", &block.issuer_url)?)
                .with_context(|| format!("{OAUTH2}.issuerURL"))?;
            let base_url = base_url.context("spec.baseURL is required with OAuth2")?;
            let scopes = block.scopes.iter().flatten().map(|scope| scope.trim().to_owned());
            let scopes: Vec<String> = scopes.collect();
            Ok(Authentication::Oidc(Box::new(Oidc {
                base_url: base_url.trim_end_matches('/').into(),
                secure: spec.insecure != Some(true),
                session_duration,
                user_cache_size,
                issuer: issuer.into(),
                client_id: required("clientID", &block.client_id)?.into(),
                client_secret: required("clientSecret", &block.client_secret)?.into(),
                scopes: if scopes.is_empty() { SCOPES.map(String::from).into() } else { scopes },
                mapping: mapping(&block)?,
                parameters: block.auth_url_params.unwrap_or_default(),
                auto_login: block.auto_login == Some(true),
            })))
        }
        (Some("Anonymous"), ..) => {
            bail!("spec.authentication: type Anonymous needs the block anonymous, and no other")
        }
        (Some("OAuth2"), ..) => {
            bail!("spec.authentication: type OAuth2 needs the block oauth2, and no other")
        }
        _ => bail!("spec.authentication.type must be Anonymous or OAuth2"),
    }
}

const OAUTH2: &str = "spec.authentication.oauth2";

fn mapping(block: &OAuth2) -> Result<Mapping> {
    let rule = |path: &str, source: Option<&str>| {
        let path = format!("{OAUTH2}.{path}");
        let source = source.with_context(|| format!("{path} is required"))?;
        Rule::parse(path, source)
    };
    let (mut variables, mut validations) = (Vec::new(), Vec::new());
    for (i, variable) in block.variables.iter().flatten().enumerate() {
        let name = given(&variable.name);
        let name = name.with_context(|| format!("{OAUTH2}.variables[{i}].name is required"))?;
        let path = format!("variables[{i}].expression");
        variables.push((name.to_owned(), rule(&path, given(&variable.expression))?));
    }
    for (i, check) in block.validations.iter().flatten().enumerate() {
        let message = given(&check.message)
            .with_context(|| format!("{OAUTH2}.validations[{i}].message is required"))?;
        let path = format!("validations[{i}].expression");
        validations.push((rule(&path, given(&check.expression))?, message.to_owned()));
    }
    let name = block
        .profile
        .as_ref()
        .and_then(|profile| given(&profile.name))
        .unwrap_or("has(claims.name) ? claims.name : (has(claims.email) ? claims.email : '')");
    let (username, groups) = match &block.impersonation {
        None => (None, None),
        Some(block) => match (given(&block.username), given(&block.groups)) {
            (None, None) => bail!("{OAUTH2}.impersonation needs username or groups"),
            given => given,
        },
    };
    // As the API server has it: anyone can put another's address into their profile.
    if username.is_none() {
        let check = "!has(claims.email_verified) || !(claims.email_verified in [false, 'false'])";
        let message = format!(
            "the email is not verified; to use it or another claim, set {OAUTH2}.impersonation.username"
        );
        validations.push((rule("impersonation.username", Some(check))?, message));
    }
    let username = username.unwrap_or("has(claims.email) ? claims.email : ''");
    let groups = groups.unwrap_or("has(claims.groups) ? claims.groups : []");
    Ok(Mapping {
        variables,
        validations,
        name: rule("profile.name", Some(name))?,
        username: rule("impersonation.username", Some(username))?,
        groups: rule("impersonation.groups", Some(groups))?,
    })
}

fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

fn web_url(text: &str) -> Result<&str> {
    let url = Url::parse(text)?;
    ensure!(matches!(url.scheme(), "http" | "https"), "it must start with https:// or http://");
    ensure!(url.query().is_none() && url.fragment().is_none(), "it must have no query or fragment");
    Ok(text)
}

fn positive_duration(text: &str) -> Result<Duration> {
    let duration = text.parse::<GoDuration>()?.get();
    ensure!(duration >= Duration::from_secs(1), "it must be at least 1s");
    Ok(duration)
}
