//! The cache of sessions.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use sha2::{Digest, Sha256};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::{Credentials, Error, ErrorKind, Result, Session, transport};

/// How long a caller waits for a login or a check, counted from when that began.
const LOGIN_WAIT: Duration = Duration::from_secs(40);
/// How long a refused login is not repeated, so that a fleet does not lock its account.
const REFUSAL_HOLDS: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(3600);

/// Sessions by server, thumbprint, user and password. Clones share them.
///
/// Each has its own lock, so one slow server delays no other, and callers that wait together
/// share one login or one check. Once a server has timed out, callers get that error at once
/// while a single attempt goes on in the background.
#[derive(Clone, Default)]
pub struct Sessions(Arc<Mutex<Cache>>);

#[derive(Default)]
struct Cache {
    slots: HashMap<Key, (Arc<Slot>, Instant)>,
    closed: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    sdk: Url,
    thumbprint: String,
    username: String,
    password_hash: [u8; 32],
}

#[derive(Default)]
struct Slot {
    session: Arc<tokio::sync::Mutex<Option<Session>>>,
    /// When the last attempt ended, and its error.
    last: Mutex<Option<(Instant, Option<Error>)>>,
}

impl Sessions {
    /// A live session. `server` is a host, `host:port`, IPv6 address or URL. Its certificate must
    /// have the `thumbprint`, which may be empty, or be trusted by the system.
    pub async fn get(&self, server: &str, thumbprint: &str, user: &Credentials) -> Result<Session> {
        let key = Key {
            sdk: transport::address(server)?,
            thumbprint: thumbprint.into(),
            username: user.username.clone(),
            password_hash: Sha256::digest(user.password.expose_secret()).into(),
        };
        let (slot, asked) = (self.slot(&key)?, Instant::now());
        let last = slot.last.lock().clone();
        match last {
            Some((_, Some(error))) if error.kind() == ErrorKind::TimedOut => {
                if let Ok(held) = slot.session.clone().try_lock_owned() {
                    self.attempt(slot, held, key, user.clone());
                }
                return Err(error);
            }
            Some((ended, Some(error)))
                if error.kind() == ErrorKind::NotAuthenticated
                    && ended.elapsed() < REFUSAL_HOLDS =>
            {
                return Err(error);
            }
            _ => {}
        }
        let held = timeout(LOGIN_WAIT, slot.session.clone().lock_owned()).await;
        let held = held.map_err(|_| Error::new(ErrorKind::TimedOut, "the login takes too long"))?;
        let last = slot.last.lock().clone();
        match (last.filter(|(ended, _)| *ended >= asked), &*held) {
            (Some((_, Some(error))), _) => Err(error),
            (Some(_), Some(session)) => Ok(session.clone()),
            _ => self.attempt(slot, held, key, user.clone()).await.map_err(|_| closed())?,
        }
    }

    /// Checks or renews a session in a task, so that a caller who gives up leaves no half of one.
    fn attempt(
        &self,
        slot: Arc<Slot>,
        mut held: tokio::sync::OwnedMutexGuard<Option<Session>>,
        key: Key,
        user: Credentials,
    ) -> tokio::task::JoinHandle<Result<Session>> {
        let cache = self.0.clone();
        tokio::spawn(async move {
            let outcome = async {
                if cache.lock().closed {
                    return Err(closed());
                }
                if let Some(session) = &*held {
                    if session.is_alive().await? {
                        return Ok(session.clone());
                    }
                    session.log_out().await;
                    *held = None;
                }
                Ok(held.insert(Session::open(key.sdk, &key.thumbprint, &user).await?).clone())
            };
            let outcome = outcome.await;
            *slot.last.lock() = Some((Instant::now(), outcome.as_ref().err().cloned()));
            outcome
        })
    }

    fn slot(&self, key: &Key) -> Result<Arc<Slot>> {
        let mut cache = self.0.lock();
        if cache.closed {
            return Err(closed());
        }
        if let Some((slot, used)) = cache.slots.get_mut(key) {
            *used = Instant::now();
            return Ok(slot.clone());
        }
        // Those of replaced passwords, which vCenter has ended by now.
        cache.slots.retain(|_, (_, used)| used.elapsed() < IDLE);
        Ok(cache.slots.entry(key.clone()).or_insert((Arc::default(), Instant::now())).0.clone())
    }

    /// Logs out of every session and opens no more. Those in use get 3 s to be dropped, and the
    /// whole takes at most 6 s.
    pub async fn close(&self) {
        let slots: Vec<_> = {
            let mut cache = self.0.lock();
            cache.closed = true;
            cache.slots.drain().map(|(_, (slot, _))| slot).collect()
        };
        let deadline = Instant::now() + Duration::from_secs(3);
        let log_out = async |slot: Arc<Slot>| {
            let Ok(mut held) = tokio::time::timeout_at(deadline, slot.session.lock()).await else {
                return;
            };
            let Some(session) = held.take() else { return };
            while Arc::strong_count(&session.login) > 1 && Instant::now() < deadline {
                sleep(Duration::from_millis(20)).await;
            }
            session.log_out().await;
        };
        join_all(slots.into_iter().map(log_out)).await;
    }
}

fn closed() -> Error {
    Error::new(ErrorKind::Stopped, "the process is stopping")
}
