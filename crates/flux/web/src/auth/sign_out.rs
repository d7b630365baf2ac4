//! Makes a sign-out hold for every copy of a session, on every replica and after a restart.
//!
//! A Secret has an *epoch* for each user who has signed out: a random value, which each sign-out
//! replaces. A session carries the epoch in which it began, and is good while that one lasts.
//! Whoever holds a cookie can edit it, so a time or an id of the session would prove nothing.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::ObjectMeta;
use kube_manager::Cluster;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{cookies::Session, hash, issuer::Denial, nonce};

const SECRET: &str = "flux-web-sign-outs";
/// Keeps the Secret well under 1 MiB. An epoch cannot expire, since a refresh token need not.
const USERS: usize = 5000;

pub(crate) struct Epochs {
    /// Reads live: a cache would let a replica admit a session that another has ended.
    cluster: Cluster,
    namespace: String,
}

impl Epochs {
    pub(crate) fn new(cluster: &Cluster, namespace: &str) -> Self {
        Self { cluster: cluster.live(), namespace: namespace.into() }
    }

    /// Empty if the user has never signed out.
    pub(crate) async fn current(&self, claims: &Value) -> Result<String, Denial> {
        let secret = self.cluster.get::<Secret>((&self.namespace, SECRET)).await;
        let epoch = secret.map_err(no_secret)?.and_then(|it| it.data?.remove(&key(claims)));
        Ok(String::from_utf8_lossy(&epoch.unwrap_or_default().0).into())
    }

    pub(crate) async fn advance(&self, claims: &Value) -> Result<(), Denial> {
        // The time comes first, so that the least epoch is the oldest.
        let epoch = format!("{}.{}", Timestamp::now().as_second(), nonce());
        let (name, namespace) = (Some(SECRET.into()), Some(self.namespace.clone()));
        let metadata = ObjectMeta { name, namespace, ..<_>::default() };
        let record = |secret: &mut Secret| {
            let epochs: &mut BTreeMap<_, _> = secret.data.get_or_insert_default();
            epochs.insert(key(claims), ByteString(epoch.clone().into()));
            if epochs.len() > USERS {
                let oldest = epochs.values().min().cloned();
                epochs.retain(|_, epoch| Some(&*epoch) != oldest.as_ref());
            }
        };
        let secret = Secret { metadata, ..<_>::default() };
        self.cluster.ensure(&secret, record).await.map(drop).map_err(no_secret)
    }
}

/// Stands for a user.
pub(crate) fn key(claims: &Value) -> String {
    hash(&json!([claims["iss"], claims["sub"]]).to_string())
}

fn no_secret(error: kube_manager::Error) -> Denial {
    let cause = format!("{error}; sign-in needs get, create and patch on the Secret {SECRET}");
    Denial::Unreachable("The Kubernetes API server cannot be asked about your session", cause)
}

/// The sign-outs that an outage has kept from being recorded.
#[derive(Default)]
pub(crate) struct SignOuts(pub(crate) Mutex<VecDeque<Session>>);
