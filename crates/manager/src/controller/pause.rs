use std::{fmt, panic::AssertUnwindSafe, sync::Arc};

use anyhow::Result;
use futures::{FutureExt, future::BoxFuture};
use kube_manager_cluster::{Key, Object};

use super::{
    Source, panic_error,
    source::{Feed, Origin},
};

/// A switch in one object that holds [controllers](crate::Controller::paused_by) back.
///
/// No reconcile starts while it holds, or while the object is unread or does not decode.
/// One that is running goes on. When the pause ends, every key runs.
///
/// ```no_run
/// # use k8s_openapi::api::core::v1::{ConfigMap, Service};
/// # use kube_manager::{Cluster, Controller, Key, Pause};
/// # fn example(home: &Cluster) {
/// let key = Key::new("operators", "maintenance");
/// let pause = Pause::when(home, key, |map: Option<&ConfigMap>| map.is_some());
/// let services = Controller::<Service>::new(home).paused_by(&pause);
/// # }
/// ```
#[derive(Clone)]
pub struct Pause {
    key: Key,
    feed: Arc<dyn Fn() -> Feed + Send + Sync>,
    holds: Arc<dyn Fn() -> BoxFuture<'static, Result<bool>> + Send + Sync>,
}

impl Pause {
    /// A pause that holds while `holds` says so of the object at `key`, in a `&Cluster` or a
    /// [`Watch`](crate::Watch). It gets `None` if there is no such object.
    pub fn when<K: Object>(
        source: impl Into<Source<K>>,
        key: impl Into<Key>,
        holds: impl Fn(Option<&K>) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (source, key) = (source.into(), key.into());
        let reading = Arc::new((source.watch(None, None), key.clone(), holds));
        let holds = move || {
            let reading = reading.clone();
            async move {
                let (watch, key, holds) = &*reading;
                let object = watch.get(key).await?;
                Ok(holds(object.as_ref()))
            }
            .boxed()
        };
        let name = key.name().to_owned();
        let feed = move || {
            let name = name.clone();
            let mut feed = source.clone().feed(false, move |change, sink, _, _| {
                if change.key().name() == name {
                    sink.pause_changed();
                }
            });
            if matches!(feed.origin, Origin::Each(_)) {
                feed.problem = Some("its pause needs one cluster, not a pool".into());
            }
            feed
        };
        Self { key, feed: Arc::new(feed), holds: Arc::new(holds) }
    }

    pub(super) fn feed(&self) -> Feed {
        (self.feed)()
    }

    pub(super) async fn any_holds(pauses: &[Self]) -> Result<bool> {
        for pause in pauses {
            let response = AssertUnwindSafe((pause.holds)()).catch_unwind().await;
            if response.map_err(|panic| panic_error(&*panic))?? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl fmt::Debug for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pause").field(&self.key).finish()
    }
}
