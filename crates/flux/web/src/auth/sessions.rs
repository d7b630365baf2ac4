//! Sessions under OIDC. The browser holds them; the cluster holds only who has signed out.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::StatusCode;
use jiff::Timestamp;
use kube_manager::Cluster;
use lru::LruCache;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::OnceCell, time::Instant};

use super::{
    cookies::{Jar, Session},
    hash, impersonate,
    issuer::{Denial, Issuer, Tokens},
    sign_out::{Epochs, key},
    state::Seal,
};
use crate::{
    config::Oidc,
    failure::{Failure, Result},
    user::{Access, Subject, User},
};

/// A page sends several requests at once, and many issuers take a refresh token only once.
/// For this long, all who bring the same token get the same response.
const SHARE_REFRESH: Duration = Duration::from_secs(30);

type Refresh = (Instant, Arc<OnceCell<Tokens>>);

pub(crate) struct Sessions {
    pub(crate) config: Arc<Oidc>,
    pub(crate) issuer: Arc<Issuer>,
    pub(crate) seal: Seal,
    cluster: Cluster,
    epochs: Epochs,
    users: Mutex<LruCache<Subject, Arc<Access>>>,
    /// By the hash of the refresh token.
    refreshes: Mutex<LruCache<String, Refresh>>,
}

impl Sessions {
    pub(crate) fn new(
        cluster: &Cluster,
        namespace: &str,
        config: Arc<Oidc>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            issuer: Arc::new(Issuer::new(config.clone())?),
            seal: Seal::new(&config.client_secret)?,
            cluster: cluster.clone(),
            epochs: Epochs::new(cluster, namespace),
            users: Mutex::new(LruCache::sparse(config.user_cache_size)),
            refreshes: Mutex::new(LruCache::sparse(config.user_cache_size.saturating_add(100))),
            config,
        })
    }

    /// The user of a request. Renews or ends the session in `jar` where that is due.
    pub(crate) async fn user(&self, jar: &mut Jar) -> Result<User> {
        let found = match jar.session() {
            Some(session) => self.resume(session, jar).await,
            None => Err(Denial::Refused("there is no session".into())),
        };
        found.map_err(|denial| match denial {
            Denial::Unreachable(message, cause) => {
                tracing::warn!("cannot check a session: {cause}");
                Failure::unavailable(message)
            }
            Denial::Refused(cause) => {
                tracing::debug!("a request has no user: {cause}");
                jar.end_session(self.config.secure);
                Failure::new(StatusCode::UNAUTHORIZED, "sign in to go on")
            }
        })
    }

    async fn resume(&self, mut session: Session, jar: &mut Jar) -> Result<User, Denial> {
        let before = session.clone();
        let admitted = self.admit(&mut session).await;
        // Also in an outage, since the old refresh token may be spent.
        if session != before && !matches!(admitted, Err(Denial::Refused(_))) {
            self.store(&session, jar)?;
        }
        admitted
    }

    /// Stores the session of a login, if its tokens stand for a user. `signed_out` is the [`key`] of
    /// a user whose sign-out in this browser is yet to be recorded.
    pub(crate) async fn begin(
        &self,
        tokens: Tokens,
        nonce: &str,
        signed_out: Option<String>,
        jar: &mut Jar,
    ) -> Result<(), Denial> {
        let claims = self.issuer.verify(&tokens.id, Some(nonce)).await?;
        self.config.mapping.apply(&claims).map_err(Denial::refused)?;
        if signed_out == Some(key(&claims)) {
            self.epochs.advance(&claims).await?;
        }
        let session = Session {
            id_token: tokens.id,
            refresh_token: tokens.refresh.unwrap_or_default(),
            session_start: Some(Timestamp::now()),
            epoch: self.epochs.current(&claims).await?,
        };
        self.store(&session, jar)
    }

    /// Ends every session of this one's user. One that has ended already ends no other.
    pub(crate) async fn end(&self, session: &mut Session) -> Result<(), Denial> {
        let claims = self.admit(session).await?.claims.unwrap_or_default();
        self.epochs.advance(&claims).await?;
        if !session.refresh_token.is_empty()
            && let Err(Denial::Refused(cause) | Denial::Unreachable(_, cause)) =
                self.issuer.revoke(&session.refresh_token).await
        {
            tracing::info!("a session has ended, but its refresh token is not revoked: {cause}");
        }
        Ok(())
    }

    fn store(&self, session: &Session, jar: &mut Jar) -> Result<(), Denial> {
        let Oidc { session_duration, secure, .. } = *self.config;
        jar.store(session, session_duration, secure).map_err(Denial::refused)
    }

    /// Refreshes the tokens of `session` if they stand for no user as they are.
    async fn admit(&self, session: &mut Session) -> Result<User, Denial> {
        let (claims, (username, subject)) = match self.identify(&session.id_token).await {
            Err(Denial::Refused(_)) if !session.refresh_token.is_empty() => {
                let Tokens { id, refresh } = self.refresh(&session.refresh_token).await?;
                session.id_token = id;
                refresh.into_iter().for_each(|token| session.refresh_token = token);
                self.identify(&session.id_token).await
            }
            verdict => verdict,
        }?;
        let epoch = self.epochs.current(&claims).await?;
        if !epoch.is_empty()
            && verify_slices_are_equal(epoch.as_bytes(), session.epoch.as_bytes()).is_err()
        {
            return Err(Denial::Refused("its user has signed out".into()));
        }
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

    async fn identify(&self, id_token: &str) -> Result<(Value, (String, Subject)), Denial> {
        let claims = self.issuer.verify(id_token, None).await?;
        let names = self.config.mapping.apply(&claims).map_err(Denial::refused)?;
        Ok((claims, names))
    }

    async fn refresh(&self, token: &str) -> Result<Tokens, Denial> {
        let shared = {
            let mut refreshes = self.refreshes.lock();
            let fresh = || (Instant::now(), Arc::default());
            let refresh = refreshes.get_or_insert_mut(hash(token), fresh);
            if refresh.0.elapsed() > SHARE_REFRESH {
                *refresh = fresh();
            }
            refresh.1.clone()
        };
        // On a task of its own: if the browser hangs up, its next request needs the response.
        let (issuer, token) = (self.issuer.clone(), token.to_owned());
        let asked = async move { shared.get_or_try_init(|| issuer.refresh(&token)).await.cloned() };
        tokio::spawn(asked).await.map_err(|_| Denial::no_provider("a refresh was cut short"))?
    }
}
