//! HTTP clients and rate limits, kept between reconciles.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, bail};
use jiff::Timestamp;
use lru::LruCache;
use parking_lot::Mutex;

use crate::providers::tokens::Fingerprint;
use crate::registry::http::{Client, Tls};

const CLIENTS: NonZeroUsize = NonZeroUsize::new(32).unwrap();
const HOLDS: NonZeroUsize = NonZeroUsize::new(1024).unwrap();
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

pub(crate) struct Clients {
    user_agent: String,
    by_certificates: Mutex<LruCache<Tls, Client>>,
    holds: Mutex<LruCache<Fingerprint, Timestamp>>,
}

impl Clients {
    pub(crate) fn new(user_agent: &str) -> Self {
        Self {
            user_agent: user_agent.to_owned(),
            by_certificates: Mutex::new(LruCache::new(CLIENTS)),
            holds: Mutex::new(LruCache::new(HOLDS)),
        }
    }

    pub(crate) fn get(&self, tls: &Tls) -> Result<Client> {
        let mut clients = self.by_certificates.lock();
        clients.try_get_or_insert(tls.clone(), || Client::new(&self.user_agent, tls)).cloned()
    }

    /// Notes that a forge wants no request from this caller for a while. GitHub bans those who go on.
    pub(crate) fn hold(&self, caller: Fingerprint, wait: Duration) {
        if let Ok(until) = Timestamp::now().checked_add(wait.min(LONGEST_HOLD)) {
            self.holds.lock().put(caller, until);
        }
    }

    pub(crate) fn ensure_not_held(&self, caller: Fingerprint) -> Result<()> {
        match self.holds.lock().get(&caller) {
            Some(until) if Timestamp::now() < *until => {
                bail!("the forge's rate limit is used up; nothing is sent before {until:.0}")
            }
            _ => Ok(()),
        }
    }
}
