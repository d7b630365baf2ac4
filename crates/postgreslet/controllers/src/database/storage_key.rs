//! The passphrase of a database's volumes. They are lost with it, so it is never rewritten.

use anyhow::{Context, Result};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{Cluster, Error};
use kube_manager_postgreslet_api::keys::SECRET_FINALIZER;

use crate::names::STORAGE_KEY;

const LENGTH: usize = 64;

/// Creates the Secret if there is none, and holds it by a finalizer.
pub(super) async fn keep(service: &Cluster, namespace: &str) -> Result<()> {
    let passphrase = ByteString(passphrase()?);
    let data = [
        ("host-encryption-passphrase".into(), passphrase.clone()),
        ("luks-passphrase".into(), passphrase),
        ("luks-passphrase-name".into(), ByteString("postgreslet".into())),
    ];
    let initial = Secret { data: Some(data.into()), ..named(namespace) };
    let written = service.ensure(&initial, |secret| {
        let held = secret.finalizers().iter().any(|it| it == SECRET_FINALIZER);
        if !held && secret.metadata.deletion_timestamp.is_none() {
            secret.finalizers_mut().push(SECRET_FINALIZER.into());
        }
    });
    Ok(written.await.map(drop)?)
}

/// Lets the Secret go with its namespace.
pub(super) async fn release(service: &Cluster, namespace: &str) -> Result<(), Error> {
    service.live().remove_finalizer(&named(namespace), SECRET_FINALIZER).await.map(drop)
}

fn named(namespace: &str) -> Secret {
    let (name, namespace) = (Some(STORAGE_KEY.into()), Some(namespace.into()));
    Secret { metadata: ObjectMeta { name, namespace, ..Default::default() }, ..Default::default() }
}

/// Uniform over the visible ASCII characters, because other bytes are dropped and not folded.
fn passphrase() -> Result<Vec<u8>> {
    let (mut passphrase, mut bytes) = (Vec::new(), [0; 256]);
    while passphrase.len() < LENGTH {
        getrandom::fill(&mut bytes).ok().context("the system gives no random numbers")?;
        passphrase.extend(bytes.iter().filter(|byte| byte.is_ascii_graphic()));
    }
    passphrase.truncate(LENGTH);
    Ok(passphrase)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn passphrases_differ_and_use_every_visible_character() {
        let all: BTreeSet<_> = (0..200).map(|_| passphrase().unwrap()).collect();
        assert!(all.len() == 200 && all.iter().all(|it| it.len() == 64));
        assert_eq!(all.into_iter().flatten().collect::<BTreeSet<_>>(), (33..=126).collect());
    }
}
