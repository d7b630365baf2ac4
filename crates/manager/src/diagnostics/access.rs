//! Who may use a secure listener: a TokenReview, then a SubjectAccessReview.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures::FutureExt;
use http::{HeaderMap, StatusCode, header, request::Parts};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, UserInfo},
    authorization::v1::SubjectAccessReview,
};
use kube::{Api, Client, Resource, api::PostParams};
use kube_manager_cluster::{Cluster, internal};
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout},
};

use crate::server::{self, Handler, Request, Response};

/// Includes the wait for a turn.
const REVIEW_TIMEOUT: Duration = Duration::from_secs(10);
/// Anyone who reaches the port can cause reviews, so few run at a time.
const CONCURRENT_REVIEWS: usize = 4;
const REMEMBERED: NonZeroUsize = NonZeroUsize::new(1024).expect("not zero");
const TOKEN_TERM: Duration = Duration::from_secs(60);
const ALLOW_TERM: Duration = Duration::from_secs(300);
const DENY_TERM: Duration = Duration::from_secs(30);

pub(super) struct Guard {
    client: Client,
    turns: Semaphore,
    /// `None` for a token that the server does not accept.
    users: Memory<Option<Arc<UserInfo>>>,
    decisions: Memory<bool>,
}

impl Guard {
    /// Reviews get connections of their own, so that they spend none of the controllers' rate limit.
    pub(super) async fn new(cluster: Cluster) -> Result<Self> {
        let detach = move || internal::detach(&cluster, "/diagnostics", REVIEW_TIMEOUT);
        Ok(Self {
            client: tokio::task::spawn_blocking(detach).await??.client(),
            turns: Semaphore::new(CONCURRENT_REVIEWS),
            users: Memory::new(),
            decisions: Memory::new(),
        })
    }

    pub(super) fn around(self, handler: Handler) -> Handler {
        let guard = Arc::new(self);
        Arc::new(move |request| {
            let (guard, handler) = (guard.clone(), handler.clone());
            async move {
                let (head, body) = request.into_parts();
                match guard.refusal(&head).await {
                    Some(refusal) => refusal,
                    None => handler(Request::from_parts(head, body)).await,
                }
            }
            .boxed()
        })
    }

    /// The codes and texts are controller-runtime's.
    async fn refusal(&self, request: &Parts) -> Option<Response> {
        let refuse = |status, text: &str| Some(server::text(status, format!("{text}\n")));
        let Some(token) = bearer(&request.headers) else {
            return refuse(StatusCode::UNAUTHORIZED, "Unauthorized");
        };
        let user = self.authenticate(token).await.unwrap_or_else(|error| {
            tracing::warn!("cannot create a TokenReview: {error:#}");
            None
        });
        let Some(user) = user else {
            return refuse(StatusCode::INTERNAL_SERVER_ERROR, "Authentication failed");
        };
        let name = user.username.as_deref().unwrap_or("");
        match self.authorize(&user, request).await {
            Ok(true) => None,
            Ok(false) => {
                refuse(StatusCode::FORBIDDEN, &format!("Authorization denied for user {name}"))
            }
            Err(error) => {
                tracing::warn!("cannot create a SubjectAccessReview: {error:#}");
                let text = format!("Authorization for user {name} failed");
                refuse(StatusCode::INTERNAL_SERVER_ERROR, &text)
            }
        }
    }

    async fn authenticate(&self, token: &str) -> Result<Option<Arc<UserInfo>>> {
        if let Some(known) = self.users.get(token, Instant::now()) {
            return Ok(known);
        }
        let review: TokenReview = self.review(json!({"token": token})).await?;
        let accepted = review.status.filter(|status| status.authenticated == Some(true));
        let user = accepted.and_then(|status| status.user).map(Arc::new);
        self.users.put(token, user.clone(), Instant::now() + TOKEN_TERM);
        Ok(user)
    }

    async fn authorize(&self, user: &UserInfo, request: &Parts) -> Result<bool> {
        let (path, verb) = (request.uri.path(), request.method.as_str().to_lowercase());
        let spec = json!({
            "user": user.username,
            "uid": user.uid,
            "groups": user.groups,
            "extra": user.extra,
            "nonResourceAttributes": {"path": path, "verb": verb},
        });
        let question = spec.to_string();
        if let Some(known) = self.decisions.get(&question, Instant::now()) {
            return Ok(known);
        }
        let review: SubjectAccessReview = self.review(spec).await?;
        let allowed = review.status.is_some_and(|status| status.allowed);
        let term = if allowed { ALLOW_TERM } else { DENY_TERM };
        self.decisions.put(&question, allowed, Instant::now() + term);
        Ok(allowed)
    }

    async fn review<K>(&self, spec: Value) -> Result<K>
    where
        K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + Serialize + DeserializeOwned,
    {
        let review: K = serde_json::from_value(json!({"metadata": {}, "spec": spec}))?;
        let asking = async {
            let _turn = self.turns.acquire().await?;
            let response =
                Api::all(self.client.clone()).create(&PostParams::default(), &review).await;
            response.map_err(|error| match error {
                kube::Error::Api(status) => anyhow::anyhow!(status.message),
                // Its text may quote the response, which repeats the token.
                kube::Error::SerdeError(_) => anyhow::anyhow!("the response does not decode"),
                other => other.into(),
            })
        };
        timeout(REVIEW_TIMEOUT, asking).await.context("no response in time")?
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let mut words = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_ascii_whitespace();
    words.next().filter(|scheme| scheme.eq_ignore_ascii_case("bearer")).and(words.next())
}

/// Recent verdicts by the hash of their question, so that it holds no token.
struct Memory<T>(Mutex<LruCache<[u8; 32], (T, Instant)>>);

impl<T: Clone> Memory<T> {
    fn new() -> Self {
        Self(Mutex::new(LruCache::new(REMEMBERED)))
    }

    fn get(&self, question: &str, now: Instant) -> Option<T> {
        let hash: [u8; 32] = Sha256::digest(question).into();
        self.0
            .lock()
            .get(&hash)
            .filter(|(_, until)| now < *until)
            .map(|(response, _)| response.clone())
    }

    fn put(&self, question: &str, response: T, until: Instant) {
        self.0.lock().put(Sha256::digest(question).into(), (response, until));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reviews_expire_and_the_oldest_make_room() {
        let (memory, now) = (Memory::new(), Instant::now());
        for n in 0..=REMEMBERED.get() {
            memory.put(&n.to_string(), n, now + DENY_TERM);
        }
        assert_eq!([memory.get("0", now), memory.get("1", now)], [None, Some(1)]);
        assert_eq!(memory.get("1", now + DENY_TERM), None);
    }
}
