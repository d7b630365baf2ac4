//! Makes a sign-out hold for every copy of a session, on every replica and after a restart.
//!
//! A Secret has an *epoch* for each user who has signed out: a random value, which each sign-out
//! replaces. A session carries the epoch in which it began, and is good while that one lasts.
//! Whoever holds a cookie can edit it, so a time or an id of the session would prove nothing.

use std::{
    collections::{BTreeMap, VecDeque},
    convert::Infallible,
    time::Duration,
};

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::api::ObjectMeta;
use kube_manager::Cluster;
use openidconnect::Nonce;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{Authenticator, cookies::Session, issuer::Denial};
use crate::app::App;

const SECRET: &str = "flux-web-sign-outs";
/// Keeps the Secret well under 1 MiB. An epoch cannot expire, since a refresh token need not.
const USERS: usize = 5000;
const PENDING: usize = 1000;
/// For each try, since a user waits for the first.
const PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Epochs {
    /// Reads live: a cache would let a replica admit a session that another has ended.
    cluster: Cluster,
    namespace: String,
}

impl Epochs {
    pub(super) fn new(app: &App) -> Self {
        Self { cluster: app.cluster.live(), namespace: app.options.namespace.clone() }
    }

    /// Empty if the user has never signed out.
    pub(super) async fn current(&self, claims: &Value) -> Result<String, Denial> {
        let secret = self.cluster.get::<Secret>((&self.namespace, SECRET)).await;
        let epoch = secret.map_err(no_secret)?.and_then(|it| it.data?.remove(&key(claims)));
        Ok(String::from_utf8_lossy(&epoch.unwrap_or_default().0).into())
    }

    pub(super) async fn advance(&self, claims: &Value) -> Result<(), Denial> {
        // The time comes first, so that the least epoch is the oldest.
        let epoch = format!("{}.{}", Timestamp::now().as_second(), Nonce::new_random().secret());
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

fn key(claims: &Value) -> String {
    let user = json!([claims["iss"], claims["sub"]]).to_string();
    URL_SAFE_NO_PAD.encode(digest(&SHA256, user.as_bytes()))
}

fn no_secret(error: kube_manager::Error) -> Denial {
    let cause = format!("{error}; sign-in needs get, create and patch on the Secret {SECRET}");
    Denial::Unreachable("The Kubernetes API server cannot be asked about your session", cause)
}

/// The sign-outs that an outage has kept from being recorded.
#[derive(Default)]
pub(crate) struct SignOuts(Mutex<VecDeque<Session>>);

/// Ends a session now, or else as soon as the provider and the API server answer.
pub(super) async fn sign_out(app: &App, mut session: Session) {
    let end = async {
        match app.site().as_ref().map(|site| &site.authenticator) {
            Ok(Authenticator::Oidc(sessions)) => sessions.end(&mut session).await,
            Ok(Authenticator::Fixed(_)) => Ok(()),
            Err(failure) => Err(Denial::no_provider(&failure.message)),
        }
    };
    let cause = match timeout(PATIENCE, end).await {
        Ok(Ok(()) | Err(Denial::Refused(_))) => return,
        Ok(Err(Denial::Unreachable(_, cause))) => cause,
        Err(late) => late.to_string(),
    };
    tracing::warn!("a sign-out is not recorded yet: {cause}");
    let mut pending = app.sign_outs.0.lock();
    if pending.len() < PENDING {
        pending.push_back(session);
    }
}

pub(crate) async fn keep_signing_out(app: &App) -> Infallible {
    loop {
        sleep(RETRY).await;
        let pending = std::mem::take(&mut *app.sign_outs.0.lock());
        for session in pending {
            sign_out(app, session).await;
        }
    }
}
