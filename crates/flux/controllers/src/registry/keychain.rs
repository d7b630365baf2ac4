//! The logins in docker config Secrets.

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use k8s_openapi::api::core::v1::Secret;
use secrecy::SecretString;
use serde_json::Value;

use crate::registry::http::without_bom;
use crate::registry::reference::{DOCKER_HUB, Reference, canonical_host};

/// Registry logins, matched to an address as the kubelet matches them.
///
/// A key is a host, perhaps with a scheme, a port, `*` for part of a label, and a path that the
/// repository must start with. The first config that has a match wins, with its most specific key.
#[derive(Clone, Debug, Default)]
pub(crate) struct Keychain {
    configs: Vec<Vec<Entry>>,
}

/// What proves who we are to a registry. `Debug` hides it.
#[derive(Clone, Debug)]
pub struct Login {
    pub(crate) proof: Proof,
    /// It is from a docker config whose key does not start with `http://`.
    pub(crate) needs_tls: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Proof {
    Password {
        username: String,
        password: SecretString,
    },
    /// An OAuth refresh token, for the token realm.
    Identity(SecretString),
    /// A bearer token, for the registry itself.
    Registry(SecretString),
}

#[derive(Clone, Debug)]
struct Entry {
    host: String,
    path: String,
    login: Login,
}

impl Login {
    /// A user name and its password.
    pub fn password(username: impl Into<String>, password: impl Into<String>) -> Self {
        Self { proof: Proof::password(username, password), needs_tls: false }
    }
}

impl Proof {
    fn password(username: impl Into<String>, password: impl Into<String>) -> Self {
        Self::Password { username: username.into(), password: password.into().into() }
    }
}

impl Keychain {
    /// Adds a Secret's `.dockerconfigjson`, else its `.dockercfg`.
    pub(crate) fn add_secret(&mut self, secret: &Secret) -> Result<()> {
        let data = |key| Some(&*secret.data.as_ref()?.get(key)?.0).filter(|it| !it.is_empty());
        let config = data(".dockerconfigjson").or_else(|| data(".dockercfg"));
        self.add(config.context("it has no key .dockerconfigjson")?)
    }

    /// Adds a docker config, with its logins under `auths` or, in the old form, at the top.
    pub(crate) fn add(&mut self, config: &[u8]) -> Result<()> {
        // The parser's own message could quote a password.
        let config: Value = serde_json::from_slice(without_bom(config)).map_err(|error| {
            anyhow!(
                "the docker config is not JSON, at line {}, column {}",
                error.line(),
                error.column()
            )
        })?;
        let logins = config.get("auths").unwrap_or(&config).as_object();
        let mut entries = Vec::new();
        for (key, fields) in logins.context("the docker config has no object of logins")? {
            let (host, path) = split_key(key);
            let proof = proof(fields).with_context(|| format!("the login for {host} is broken"))?;
            let needs_tls = !key.trim().starts_with("http://");
            let login = proof.map(|proof| Login { proof, needs_tls });
            entries.extend(login.map(|login| Entry { host, path, login }));
        }
        self.configs.push(entries);
        Ok(())
    }

    /// The login for an address, if there is one.
    pub(crate) fn login(&self, reference: &Reference) -> Option<Login> {
        self.configs.iter().find_map(|entries| {
            let matching = entries.iter().filter(|entry| entry.matches(reference));
            let best = matching.max_by_key(|entry| (!entry.host.contains('*'), entry.path.len()));
            best.map(|entry| entry.login.clone())
        })
    }
}

impl Entry {
    fn matches(&self, reference: &Reference) -> bool {
        let split = |host: &str| -> Vec<String> {
            let host = host.strip_suffix(":443").unwrap_or(host);
            host.split_inclusive(':').flat_map(|it| it.split('.')).map(Into::into).collect()
        };
        let (patterns, labels) = (split(&self.host), split(&reference.host));
        let within = reference.repository.strip_prefix(&self.path);
        patterns.len() == labels.len()
            && patterns.iter().zip(&labels).all(|(pattern, label)| match pattern.split_once('*') {
                Some((start, end)) => label.strip_prefix(start).is_some_and(|it| it.ends_with(end)),
                None => pattern == label,
            })
            && within.is_some_and(|rest| {
                self.path.is_empty() || rest.is_empty() || rest.starts_with('/')
            })
    }
}

fn split_key(key: &str) -> (String, String) {
    let key = key.trim();
    let key = key.split_once("://").map_or(key, |(_, rest)| rest);
    let key = key.rsplit_once('@').map_or(key, |(_, rest)| rest);
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let host = canonical_host(host).unwrap_or_else(|_| host.to_ascii_lowercase());
    // Docker writes the API's version into keys, as in `https://index.docker.io/v1/`.
    let path = match path.split_once('/').unwrap_or((path, "")) {
        ("v1" | "v2", rest) => rest,
        _ => path,
    };
    let host = if host == "registry.hub.docker.com" { DOCKER_HUB.to_owned() } else { host };
    (host, path.trim_matches('/').to_owned())
}

fn proof(fields: &Value) -> Result<Option<Proof>> {
    let field = |name: &str| fields.get(name)?.as_str().map(str::trim).filter(|it| !it.is_empty());
    if let Some(token) = field("registrytoken") {
        return Ok(Some(Proof::Registry(token.into())));
    }
    if let Some(token) = field("identitytoken") {
        return Ok(Some(Proof::Identity(token.into())));
    }
    if let Some(auth) = field("auth") {
        let auth: String = auth.chars().filter(|it| *it != '=' && !it.is_whitespace()).collect();
        let text = STANDARD_NO_PAD.decode(auth).ok().and_then(|it| String::from_utf8(it).ok());
        let Some((username, password)) = text.as_deref().and_then(|it| it.split_once(':')) else {
            bail!("its auth is not <username>:<password> in base64");
        };
        return Ok(Some(Proof::password(username, password.trim_end_matches(['\r', '\n']))));
    }
    let password = fields.get("password").and_then(Value::as_str);
    Ok(field("username").zip(password).map(|(name, password)| Proof::password(name, password)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn user(keychain: &Keychain, address: &str) -> Option<String> {
        match keychain.login(&format!("oci://{address}").parse().unwrap())?.proof {
            Proof::Password { username, .. } => Some(username),
            Proof::Identity(_) => Some("identity".into()),
            Proof::Registry(_) => Some("registry".into()),
        }
    }

    #[test]
    fn the_most_specific_key_of_the_first_config_wins() {
        let as_user = |name: &str| json!({"username": name, "password": "p"});
        let mut keychain = Keychain::default();
        let first = json!({"auths": {
            "r.example": as_user("host"),
            "https://r.example/team/": as_user("team"),
            "*.example": as_user("wild"),
            "r.example:5000": {"auth": "cG9ydDpwOnE=\n"},
            "https://index.docker.io/v1/": as_user("hub"),
            "id.test": {"identitytoken": "t", "username": "<token>"},
            "empty.test": {},
        }});
        keychain.add(format!("\u{feff}{first:#}\r\n").as_bytes()).unwrap();
        let old = json!({"r.example": as_user("late"), "empty.test": as_user("old")}).to_string();
        let data = [(".dockercfg".into(), k8s_openapi::ByteString(old.into()))];
        keychain.add_secret(&Secret { data: Some(data.into()), ..Secret::default() }).unwrap();

        for (address, expected) in [
            ("r.example/app", Some("host")),
            ("r.example:443/app", Some("host")),
            ("r.example/team/app", Some("team")),
            ("r.example/teammate/app", Some("host")),
            ("s.example/app", Some("wild")),
            ("r.example:5000/app", Some("port")),
            ("docker.io/alpine", Some("hub")),
            ("id.test/app", Some("identity")),
            ("empty.test/app", Some("old")),
            ("a.s.example/app", None),
            ("r.example.test/app", None),
            ("r.example:5001/app", None),
        ] {
            assert_eq!(user(&keychain, address).as_deref(), expected, "{address}");
        }
    }

    #[test]
    fn a_broken_config_is_refused_without_being_quoted() {
        for config in
            [r#""hunter2""#, "{hunter2", r#"{"auths": {"r.example": {"auth": "hunter2"}}}"#]
        {
            let error = format!("{:#}", Keychain::default().add(config.as_bytes()).unwrap_err());
            assert!(!error.contains("hunter2"), "{error}");
        }
        assert!(!format!("{:?}", Login::password("me", "hunter2")).contains("hunter2"));
    }
}
