//! For controllers that sum up all objects of a kind, without decoding all on each change.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, bail};
use futures::future::BoxFuture;
use kube_manager::{Action, Cluster, ErrorKind, Key, Object, Source, Watch};
use parking_lot::Mutex;
use tokio::{
    sync::{self, MappedMutexGuard, MutexGuard},
    time::Instant,
};

/// One small value for each object that decodes.
pub(crate) struct Digest<K, T> {
    watch: Watch<K>,
    value_of: fn(K) -> T,
    stale: Arc<Mutex<BTreeSet<Key>>>,
    values: sync::Mutex<Option<BTreeMap<Key, T>>>,
}

impl<K: Object, T: PartialEq + 'static> Digest<K, T> {
    pub(crate) fn new(cluster: &Cluster, value_of: fn(K) -> T) -> Self {
        let (stale, values) = Default::default();
        Self { watch: cluster.watch(), value_of, stale, values }
    }

    /// Triggers when a value changes. The digest is current only while a controller has this source.
    pub(crate) fn changes(&self) -> Source<K> {
        let (value_of, stale) = (self.value_of, self.stale.clone());
        Source::from(&self.watch).filter(move |change| {
            let differs = change.differs(value_of);
            if differs {
                stale.lock().insert(change.key().clone());
            }
            differs
        })
    }

    pub(crate) async fn current(&self) -> Result<MappedMutexGuard<'_, BTreeMap<Key, T>>> {
        let mut guard = self.values.lock().await;
        let stale = std::mem::take(&mut *self.stale.lock());
        // Taken out meanwhile, so that after an error the next call starts afresh.
        let values = match guard.take() {
            Some(mut values) => {
                for key in stale {
                    match self.watch.get(&key).await {
                        Ok(Some(object)) => values.insert(key, (self.value_of)(object)),
                        Err(error) if error.kind() != ErrorKind::Undecodable => bail!(error),
                        _ => values.remove(&key),
                    };
                }
                values
            }
            None => {
                let all = self.watch.list().await?;
                all.readable().map(|object| (Key::of(&object), (self.value_of)(object))).collect()
            }
        };
        Ok(MutexGuard::map(guard, |slot| slot.insert(values)))
    }
}

/// A reconciler that turns a burst of changes into a few runs of `report`, and so a few writes.
///
/// It requeues if a good run has only just ended. A failed one sets no gap, since putting off
/// its retry would count as a success and clear the back-off.
pub(crate) fn paced<C, F: Future<Output = Result<()>> + Send + 'static>(
    report: fn(C) -> F,
) -> impl Fn(C) -> BoxFuture<'static, Result<Action>> {
    let next = Arc::new(Mutex::new(Instant::now()));
    move |cx| {
        let (next, report) = (next.clone(), report(cx));
        Box::pin(async move {
            let wait = next.lock().duration_since(Instant::now());
            if !wait.is_zero() {
                return Ok(Action::requeue(wait));
            }
            report.await?;
            *next.lock() = Instant::now() + Duration::from_millis(250);
            Ok(Action::await_change())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pass_waits_for_the_gap_after_a_good_one_but_not_after_a_failure() {
        let (run, ms) = (paced(std::future::ready), Duration::from_millis);
        let fail = async || run(Err(anyhow::anyhow!("refused"))).await;
        assert!(fail().await.is_err() && fail().await.is_err());

        assert_eq!(run(Ok(())).await.unwrap(), Action::await_change());
        tokio::time::advance(ms(100)).await;
        assert_eq!(fail().await.unwrap(), Action::requeue(ms(150)));
        tokio::time::advance(ms(150)).await;
        assert!(fail().await.is_err());
    }
}
