//! Waits whose failures say what was seen instead.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use crate::ControlPlane;
use crate::rest::{explain, segment};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Calls `check` until it succeeds. After 60 s, fails with its last error.
///
/// Say what is still wrong with [`anyhow::ensure!`], or with
/// [`Context::context`] on an `Option`:
///
/// ```no_run
/// # use anyhow::{Context, ensure};
/// # use k8s_openapi::api::core::v1::Pod;
/// # use kube_manager_testkit::eventually;
/// # async fn test(pods: kube::Api<Pod>) -> anyhow::Result<()> {
/// let pod = eventually("a single Pod", async || {
///     let mut found = pods.list(&Default::default()).await?.items;
///     ensure!(found.len() < 2, "there are {}", found.len());
///     found.pop().context("there is none")
/// })
/// .await?;
/// # Ok(()) }
/// ```
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    eventually_within(DEFAULT_TIMEOUT, what, check).await
}

/// [`eventually`] with another time limit.
pub async fn eventually_within<T>(
    limit: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let mut deadline = Deadline::after(limit);
    loop {
        if let Some(value) = deadline.attempt(what, check()).await? {
            return Ok(value);
        }
    }
}

/// [`eventually_within`] for the kit's own futures, which must stay `Send`:
/// the compiler cannot prove that through an `AsyncFnMut`.
pub(crate) async fn retry<T, F: Future<Output = Result<T>>>(
    limit: Duration,
    what: &str,
    check: impl Fn() -> F,
) -> Result<T> {
    let mut deadline = Deadline::after(limit);
    loop {
        if let Some(value) = deadline.attempt(what, check()).await? {
            return Ok(value);
        }
    }
}

impl ControlPlane {
    /// Waits until the object exists and `accept` likes it, and returns it.
    ///
    /// The namespace of a cluster-scoped object is `""`. A failure shows the
    /// object as last seen, with a Secret's values hidden.
    pub async fn wait_for<K>(
        &self,
        namespace: &str,
        name: &str,
        accept: impl Fn(&K) -> bool,
    ) -> Result<K>
    where
        K: Resource<DynamicType = ()> + DeserializeOwned,
    {
        let (path, label) = locate::<K>(namespace, name);
        let rest = self.rest();
        retry(self.timeout, &label, || async {
            let seen = rest.get(&path).await.map_err(explain)?;
            match K::deserialize(&seen) {
                Ok(object) if accept(&object) => Ok(object),
                Ok(_) => Err(anyhow!("last seen as\n{}", show(seen))),
                Err(error) => Err(anyhow!("cannot decode it ({error}):\n{}", show(seen))),
            }
        })
        .await
    }

    /// Waits until the object does not exist. A terminating object still does.
    ///
    /// A kind that the server does not serve at that scope is an error, so that
    /// a slip in the test cannot pass for a deletion.
    pub async fn wait_gone<K>(&self, namespace: &str, name: &str) -> Result<()>
    where
        K: Resource<DynamicType = ()>,
    {
        let (path, label) = locate::<K>(namespace, name);
        let rest = self.rest();
        retry(self.timeout, &format!("{label} to go"), || async {
            match rest.get(&path).await {
                Ok(seen) => Err(anyhow!("last seen as\n{}", show(seen))),
                Err(kube::Error::Api(status)) if status.code == 404 => status
                    .details
                    .filter(|details| !details.name.is_empty())
                    .map(drop)
                    .with_context(|| format!("nothing is served at {path}; check CRD and scope")),
                Err(error) => Err(explain(error)),
            }
        })
        .await
    }
}

/// An object's path, and its name for people.
fn locate<K: Resource<DynamicType = ()>>(namespace: &str, name: &str) -> (String, String) {
    let scope = (!namespace.is_empty()).then(|| segment(namespace));
    let path = format!("{}/{}", K::url_path(&(), scope.as_deref()), segment(name));
    let slash = if scope.is_some() { "/" } else { "" };
    (path, format!("{} {namespace}{slash}{name}", K::kind(&())))
}

fn show(mut object: Value) -> String {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    if object["kind"] == "Secret" {
        // Annotations too: kubectl keeps a copy of the data in one.
        for pointer in ["/data", "/metadata/annotations"] {
            let map = object.pointer_mut(pointer).and_then(Value::as_object_mut);
            map.into_iter().flatten().for_each(|(_, value)| *value = "(hidden)".into());
        }
    }
    serde_saphyr::to_string(&object).unwrap_or_else(|_| object.to_string())
}

/// Paces a polling loop: quick at first, then gently.
pub(crate) struct Deadline {
    start: Instant,
    limit: Duration,
    pause: Duration,
    last_error: Option<anyhow::Error>,
}

impl Deadline {
    pub(crate) fn after(limit: Duration) -> Self {
        Self { start: Instant::now(), limit, pause: Duration::from_millis(5), last_error: None }
    }

    /// Sleeps before the next try; false when time is up.
    pub(crate) async fn pause(&mut self) -> bool {
        if self.start.elapsed() >= self.limit {
            return false;
        }
        sleep(self.pause).await;
        self.pause = (self.pause * 2).min(Duration::from_millis(100));
        true
    }

    /// One try and the pause after it. `None` asks for another.
    async fn attempt<T>(
        &mut self,
        what: &str,
        check: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        // Even the last try gets long enough to report something.
        let left = self.limit.saturating_sub(self.start.elapsed()).max(Duration::from_secs(5));
        match timeout(left, check).await {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(error)) => self.last_error = Some(error),
            Err(_) => {}
        }
        if self.pause().await {
            return Ok(None);
        }
        let cause = self.last_error.take().unwrap_or_else(|| anyhow!("the check never returned"));
        Err(anyhow!("waited {:?} for {what}: {cause:#}", self.limit))
    }
}
