//! Credentials from the seed's Secrets.

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Secret;
use kube_manager::Cluster;
use kube_manager_user_cluster_api::applications::SecretKey;

/// The text under a key, without the byte order mark and the line end that a file may have given it.
/// `field` names the reference in errors.
pub(super) async fn read(seed: &Cluster, field: &str, key: Option<&SecretKey>) -> Result<String> {
    let SecretKey { name, key, .. } =
        key.with_context(|| format!("the credentials lack {field}"))?;
    let read = async {
        let secret = seed.get::<Secret>(name).await?.context("the Secret does not exist")?;
        let bytes =
            secret.data.and_then(|mut data| data.remove(key)).context("the key is missing")?;
        let text = String::from_utf8(bytes.0).map_err(|_| anyhow!("it is not UTF-8"))?;
        anyhow::Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
    };
    read.await.with_context(|| {
        let namespace = seed.namespace().unwrap_or("");
        format!("cannot read {field} from key {key} of the seed's Secret {namespace}/{name}")
    })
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
    }
}
