//! Short-lived tokens, kept between reconciles.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use kube_manager::{
    Key, Metrics,
    metrics::{Counter, Family, Gauge},
};
use lru::LruCache;
use parking_lot::Mutex;
use secrecy::SecretString;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

const LONGEST: Duration = Duration::from_secs(3600);
const EVENTS: [&str; 2] = ["cache_hit", "cache_miss"];

pub(crate) struct Token {
    pub(crate) secret: SecretString,
    pub(crate) lifetime: Duration,
}

impl Token {
    pub(crate) fn until(secret: impl Into<SecretString>, expiry: Timestamp) -> Self {
        let lifetime = expiry.duration_since(Timestamp::now()).try_into().unwrap_or_default();
        Self { secret: secret.into(), lifetime }
    }
}

/// Stands for all that it takes to get a token, so that only those who could get it share it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub(crate) fn of(parts: &[&str]) -> Self {
        let sum = parts.iter().fold(Sha256::new(), |sum, part| {
            sum.chain_update(part.len().to_le_bytes()).chain_update(part)
        });
        Self(sum.finalize().into())
    }
}

pub(crate) struct Tokens {
    /// `None` when the cache is off.
    kept: Option<Mutex<LruCache<Fingerprint, (SecretString, Instant)>>>,
    longest: Duration,
    events: Family<Counter, 5>,
    requests: Family<Counter, 1>,
    items: Gauge,
    evictions: Counter,
}

impl Tokens {
    pub(crate) fn new(size: usize, longest: Duration, metrics: &Metrics) -> Self {
        let labels = ["event_type", "kind", "name", "exported_namespace", "operation"];
        Self {
            kept: NonZeroUsize::new(size).map(|size| Mutex::new(LruCache::sparse(size))),
            longest: longest.min(LONGEST),
            events: metrics.counter(
                "flux_token_cache_events_total",
                "Hits and misses of each object.",
                labels,
            ),
            requests: metrics.counter(
                "flux_token_cache_requests_total",
                "Requests to the token cache, by whether they ended with a token.",
                ["status"],
            ),
            items: metrics.gauge("flux_token_cached_items", "Tokens in the cache.", []).with([]),
            evictions: metrics
                .counter("flux_token_cache_evictions_total", "Tokens dropped to make room.", [])
                .with([]),
        }
    }

    /// The kept token, or else that of `obtain`, which is then kept for 80 % of its life.
    pub(crate) async fn get(
        &self,
        provider: &Key,
        fingerprint: Fingerprint,
        obtain: impl Future<Output = Result<Token>>,
    ) -> Result<SecretString> {
        let Some(kept) = &self.kept else { return Ok(obtain.await?.secret) };
        let found =
            kept.lock().get(&fingerprint).filter(|(_, until)| Instant::now() < *until).cloned();
        self.events.with(labels(EVENTS[usize::from(found.is_none())], provider)).inc();
        let outcome = match found {
            Some((secret, _)) => Ok(secret),
            None => obtain.await.map(|Token { secret, lifetime }| {
                let until = Instant::now() + (lifetime / 5 * 4).min(self.longest);
                let mut kept = kept.lock();
                if kept
                    .push(fingerprint, (secret.clone(), until))
                    .is_some_and(|old| old.0 != fingerprint)
                {
                    self.evictions.inc();
                }
                self.items.set(kept.len() as f64);
                secret
            }),
        };
        self.requests.with([if outcome.is_ok() { "success" } else { "failure" }]).inc();
        outcome
    }

    /// Drops a token that was refused.
    pub(crate) fn discard(&self, fingerprint: Fingerprint) {
        if let Some(mut kept) = self.kept.as_ref().map(Mutex::lock) {
            kept.pop(&fingerprint);
            self.items.set(kept.len() as f64);
        }
    }

    /// Removes a provider's series.
    pub(crate) fn forget(&self, provider: &Key) {
        for event in EVENTS {
            self.events.remove(labels(event, provider));
        }
    }
}

fn labels<'a>(event: &'a str, provider: &'a Key) -> [&'a str; 5] {
    let namespace = provider.namespace().unwrap_or_default();
    [event, "ResourceSetInputProvider", provider.name(), namespace, "reconcile"]
}

#[cfg(test)]
mod tests {
    use kube_manager_testkit::metric;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Asks for a token that lives so many minutes, and says whether it came from the cache.
    async fn is_kept(tokens: &Tokens, name: &str, minutes: u32) -> bool {
        let mut kept = true;
        let obtain = async {
            kept = false;
            Ok(Token { secret: "t".into(), lifetime: MINUTE * minutes })
        };
        tokens.get(&Key::new("ns", "p"), Fingerprint::of(&[name]), obtain).await.unwrap();
        kept
    }

    #[tokio::test(start_paused = true)]
    async fn a_token_is_kept_for_most_of_its_life_and_an_hour_at_most() {
        for (life, setting, kept) in [(10, 60, 8), (60, 5, 5), (720, 600, 60)] {
            let tokens = Tokens::new(1, MINUTE * setting, &Metrics::default());
            assert!(!is_kept(&tokens, "a", life).await);
            tokio::time::advance(MINUTE * kept - Duration::from_secs(1)).await;
            assert!(is_kept(&tokens, "a", life).await);
            tokio::time::advance(Duration::from_secs(1)).await;
            assert!(!is_kept(&tokens, "a", life).await);
        }
    }

    #[tokio::test]
    async fn the_least_recently_used_makes_room() {
        let metrics = Metrics::default();
        let tokens = Tokens::new(2, LONGEST, &metrics);
        for (name, kept) in
            [("a", false), ("b", false), ("a", true), ("c", false), ("a", true), ("b", false)]
        {
            assert_eq!(is_kept(&tokens, name, 60).await, kept, "{name}");
        }
        let page = metrics.render();
        assert_eq!(metric(&page, "flux_token_cache_evictions_total", &[]).unwrap(), 2.0);
        assert_eq!(metric(&page, "flux_token_cached_items", &[]).unwrap(), 2.0);

        let off = Tokens::new(0, LONGEST, &Metrics::default());
        assert!(!is_kept(&off, "a", 60).await && !is_kept(&off, "a", 60).await);
    }
}
