//! Credentials from the seed's Secrets.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube_manager::{Cluster, internal::input};
use kube_manager_user_cluster_api::applications::SecretKey;

/// The platform's mark of a Secret for applications. The namespace also has the control plane's keys.
const SECRET_TYPE: &str = "apps.kubermatic.k8c.io/secret-type";

/// The text under a key, without the byte order mark and the line end that a file may have given it.
/// `field` names the reference in errors.
pub(super) async fn read(seed: &Cluster, field: &str, key: Option<&SecretKey>) -> Result<String> {
    let key = key.with_context(|| format!("the credentials have no {field}"))?;
    let text = read_beside(seed, key, &key.key).await;
    text.and_then(|text| text.context("the key is missing"))
        .with_context(|| format!("cannot read {field} from {}", place(seed, key, &key.key)))
}

/// Another key of a credential's Secret, if it is there. The API has no field for what says whom
/// a credential is for, so that lies beside it.
pub(super) async fn read_beside(
    seed: &Cluster,
    credential: &SecretKey,
    key: &str,
) -> Result<Option<String>> {
    let secret =
        seed.get::<Secret>(&credential.name).await?.context("the Secret does not exist")?;
    ensure!(
        secret.annotations().contains_key(SECRET_TYPE),
        "Secret {} is not for applications; if it is, annotate it {SECRET_TYPE}=helm or git",
        credential.name
    );
    let Some(bytes) = secret.data.and_then(|mut data| data.remove(key)) else { return Ok(None) };
    let text = input::text(&bytes.0).with_context(|| format!("cannot read key {key}"))?;
    Ok(Some(text.trim_end_matches(['\r', '\n']).to_owned()))
}

/// Names a key of a credential's Secret, for a message.
pub(super) fn place(seed: &Cluster, credential: &SecretKey, key: &str) -> String {
    format!("key {key} of the seed's Secret {}/{}", seed.namespace().unwrap_or(""), credential.name)
}

/// Who receives a request to `url`, and whether in the clear. It is compared as text, so a URL
/// that another parser would read differently, such as one with a login, equals no plain one.
pub(super) fn origin(url: &str) -> String {
    let plain = url.get(..7).is_some_and(|scheme| scheme.eq_ignore_ascii_case("http://"));
    let (scheme, port) = if plain { ("http", ":80") } else { ("https", ":443") };
    let host = authority(url);
    format!("{scheme}://{}", host.strip_suffix(port).unwrap_or(host).to_ascii_lowercase())
}

/// `url` without its login.
pub(super) fn anonymous(url: &str) -> String {
    let login = authority(url).trim_end_matches(|it| it != '@');
    url.replacen(login, "", 1)
}

/// The password in a URL such as `https://user:password@host/path`.
pub(super) fn password_in(url: &str) -> Option<&str> {
    let (user, _) = authority(url).rsplit_once('@')?;
    Some(user.split_once(':')?.1)
}

/// What lies between a URL's scheme and its path.
pub(super) fn authority(url: &str) -> &str {
    url.split_once("://").and_then(|(_, rest)| rest.split('/').next()).unwrap_or("")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_found_in_urls() {
        assert_eq!(password_in("https://me:a@b:c@host:1/x@y"), Some("a@b:c"));
        assert_eq!(password_in("ssh://git@host:22/x"), None);
        assert_eq!(password_in("git@host:a/b"), None);
        assert_eq!(anonymous("https://me:a@b@host/x@y"), "https://host/x@y");
    }

    #[test]
    fn an_origin_is_a_host_a_port_and_whether_there_is_tls() {
        let is_own = |url| origin(url) == origin("https://git.example.com/team/apps");
        for url in ["https://GIT.example.com:443/charts", "oci://git.example.com/charts"] {
            assert!(is_own(url), "{url}");
        }
        for url in [
            "http://git.example.com/charts",
            "HTTP://git.example.com/charts",
            "https://git.example.com:8443",
            "https://git.example.com.example.org",
            "https://git.example.com@example.org",
            "https://example.org#@git.example.com",
        ] {
            assert!(!is_own(url), "{url}");
        }
    }
}
