//! Sessions under OIDC. The browser holds them; the server holds only caches.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::digest::{SHA256, digest};
use axum::http::StatusCode;
use kube_manager::Cluster;
use lru::LruCache;
use parking_lot::Mutex;
use tokio::{sync::OnceCell, time::Instant};

use super::{
    cookies::{Jar, Session},
    impersonate,
    issuer::{Denial, Issuer, Tokens},
    state::Seal,
};
use crate::{
    config::Oidc,
    failure::{Failure, Result},
    user::{Access, Subject, User},
};

/// A page sends several requests at once, and many issuers take a refresh token only once.
/// For this long, all who bring the same token get the same answer.
const SHARE_REFRESH: Duration = Duration::from_secs(30);

type Refresh = (Instant, Arc<OnceCell<Tokens>>);

pub(crate) struct Sessions {
    pub(super) config: Oidc,
    pub(super) issuer: Arc<Issuer>,
    pub(super) seal: Seal,
    cluster: Cluster,
    users: Mutex<LruCache<Subject, Arc<Access>>>,
    /// By the hash of the refresh token.
    refreshes: Mutex<LruCache<Vec<u8>, Refresh>>,
}

impl Sessions {
    pub(super) fn new(cluster: &Cluster, config: Oidc) -> anyhow::Result<Self> {
        // Made unbounded and then limited, since `new` would allocate all of it at once.
        let (mut users, mut refreshes) = (LruCache::unbounded(), LruCache::unbounded());
        users.resize(config.user_cache_size);
        refreshes.resize(config.user_cache_size.saturating_add(100));
        Ok(Self {
            issuer: Arc::new(Issuer::new(&config)?),
            seal: Seal::new(config.client_secret.secret())?,
            cluster: cluster.clone(),
            users: Mutex::new(users),
            refreshes: Mutex::new(refreshes),
            config,
        })
    }

    /// The user of a request. Renews or ends the session in `jar` where that is due.
    pub(super) async fn user(&self, jar: &mut Jar) -> Result<User> {
        let found = match jar.session() {
            Some(session) => self.resume(session, jar).await,
            None => Err(Denial::Refused("there is no session".into())),
        };
        found.map_err(|denial| match denial {
            Denial::Unreachable(cause) => {
                tracing::warn!("cannot check a session: {cause}");
                Failure::unavailable("the identity provider cannot be reached")
            }
            Denial::Refused(cause) => {
                tracing::debug!("a request has no user: {cause}");
                jar.end_session(self.config.secure);
                Failure::new(StatusCode::UNAUTHORIZED, "sign in to go on")
            }
        })
    }

    async fn resume(&self, session: Session, jar: &mut Jar) -> Result<User, Denial> {
        match self.admit(&session, None).await {
            Err(Denial::Refused(_)) if !session.refresh_token.is_empty() => {}
            verdict => return verdict,
        }
        let tokens = self.refresh(&session.refresh_token).await?;
        let refresh_token = tokens.refresh.unwrap_or(session.refresh_token);
        self.begin(&Session { id_token: tokens.id, refresh_token, ..session }, None, jar).await
    }

    /// Stores a session if it stands for a user.
    pub(super) async fn begin(
        &self,
        session: &Session,
        nonce: Option<&str>,
        jar: &mut Jar,
    ) -> Result<User, Denial> {
        let user = self.admit(session, nonce).await?;
        let Oidc { session_duration, secure, .. } = self.config;
        jar.store(session, session_duration, secure).map_err(Denial::refused)?;
        Ok(user)
    }

    async fn admit(&self, session: &Session, nonce: Option<&str>) -> Result<User, Denial> {
        let claims = self.issuer.verify(&session.id_token, nonce).await?;
        let (username, subject) = self.config.mapping.apply(&claims).map_err(Denial::refused)?;
        let access = (self.users.lock())
            .get_or_insert(subject.clone(), || impersonate(&self.cluster, &subject))
            .clone();
        Ok(User {
            username,
            impersonation: Some(subject),
            claims: Some(claims),
            session_start: session.session_start,
            access,
        })
    }

    async fn refresh(&self, token: &str) -> Result<Tokens, Denial> {
        let shared = {
            let key = digest(&SHA256, token.as_bytes()).as_ref().to_vec();
            let mut refreshes = self.refreshes.lock();
            let fresh = || (Instant::now(), Arc::default());
            let refresh = refreshes.get_or_insert_mut(key, fresh);
            if refresh.0.elapsed() > SHARE_REFRESH {
                *refresh = fresh();
            }
            refresh.1.clone()
        };
        // On a task of its own: if the browser hangs up, its next request needs the answer.
        let (issuer, token) = (self.issuer.clone(), token.to_owned());
        let asked = async move { shared.get_or_try_init(|| issuer.refresh(&token)).await.cloned() };
        tokio::spawn(asked)
            .await
            .map_err(|_| Denial::Unreachable("a refresh was cut short".into()))?
    }
}
