//! What the tests of controllers, elections and the lifecycle share.

use std::{
    fmt::Debug,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, ensure};
use k8s_openapi::api::{coordination::v1 as coordination, core::v1::ConfigMap};
use kube::{ResourceExt, core::ObjectMeta};
use kube_manager::{
    Action, Cluster, ClusterConfig, Context, Controller, Lease, Manager, Task, flags::Logging,
};
use kube_manager_testkit::{ControlPlane, eventually, free_port, http_get, metric};
use parking_lot::Mutex;
use tempfile::NamedTempFile;
use tokio::{sync::oneshot, task::JoinHandle};
use tracing::{Dispatch, dispatcher::DefaultGuard};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
/// Long enough for something that should not happen to show.
pub(crate) const A_WHILE: Duration = Duration::from_millis(1500);

/// A namespace of its own on the shared control plane.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) plane: ControlPlane,
    pub(crate) namespace: String,
    /// The test's own view, apart from any manager's.
    pub(crate) admin: Cluster,
}

impl World {
    pub(crate) async fn new() -> Result<Self> {
        let plane = ControlPlane::shared().await?;
        let namespace = plane.namespace("manager").await?;
        let admin = ClusterConfig::from(plane.config()).connect().await?.in_namespace(&namespace);
        Ok(Self { plane, namespace, admin })
    }

    pub(crate) async fn connect(&self, config: impl Into<ClusterConfig>) -> Result<Cluster> {
        Ok(config.into().connect().await?.in_namespace(&self.namespace))
    }

    pub(crate) async fn cluster(&self) -> Result<Cluster> {
        self.connect(self.plane.config()).await
    }

    /// A Lease that expires in 6 s, and whose holder gives up after 4.
    pub(crate) fn lease(&self, cluster: &Cluster, name: &str) -> Lease {
        Lease::new(cluster, name).in_namespace(&self.namespace).timing(
            6 * SECOND,
            4 * SECOND,
            SECOND / 2,
        )
    }

    pub(crate) async fn holder(&self, lease: &str) -> Result<String> {
        let lease = self.admin.get::<coordination::Lease>(lease).await?.context("no Lease")?;
        Ok(lease.spec.and_then(|spec| spec.holder_identity).unwrap_or_default())
    }

    pub(crate) async fn put(&self, name: &str, value: &str) -> Result<ConfigMap> {
        let set = |map: &mut ConfigMap| map.data = Some([("value".into(), value.into())].into());
        Ok(self.admin.ensure(&map(name), set).await?.into_inner())
    }
}

pub(crate) fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

pub(crate) fn map(name: &str) -> ConfigMap {
    ConfigMap { metadata: named(name), ..ConfigMap::default() }
}

/// A manager in the background, with its metrics on a port.
pub(crate) struct Running {
    stop: Option<oneshot::Sender<()>>,
    task: JoinHandle<Result<()>>,
    port: u16,
}

impl Running {
    pub(crate) fn start(manager: Manager) -> Result<Self> {
        let ((stop, stopped), port) = (oneshot::channel(), free_port()?);
        let manager = manager.metrics(format!("127.0.0.1:{port}"));
        let task = tokio::spawn(manager.run_until(async { _ = stopped.await }));
        Ok(Self { stop: Some(stop), task, port })
    }

    pub(crate) fn ask_to_stop(&mut self) {
        self.stop = None;
    }

    pub(crate) async fn stop(mut self) -> Result<()> {
        self.ask_to_stop();
        self.ended().await
    }

    pub(crate) async fn ended(&mut self) -> Result<()> {
        tokio::time::timeout(60 * SECOND, &mut self.task).await.context("it is still running")??
    }

    pub(crate) async fn scrape(&self) -> Result<String> {
        Ok(http_get(&format!("http://127.0.0.1:{}/metrics", self.port)).await?.into_body())
    }

    pub(crate) async fn shows(
        &self,
        name: &str,
        labels: &[(&str, &str)],
        value: f64,
    ) -> Result<()> {
        eventually(&format!("{name} {labels:?} to be {value}"), async || {
            let found = metric(&self.scrape().await?, name, labels)?;
            ensure!(found == value, "it is {found}");
            Ok(())
        })
        .await
    }
}

/// The log of this thread, and so of all tasks of a test's runtime, until it is dropped.
pub(crate) struct Log {
    file: NamedTempFile,
    _default: DefaultGuard,
}

impl Log {
    pub(crate) fn capture() -> Self {
        Self::with(Logging::new())
    }

    pub(crate) fn with(logging: Logging) -> Self {
        // tracing caches whether anyone wants a call site. While it knows one subscriber alone, it
        // asks only the thread that gets there first, which may be another test's and have none.
        static OTHERS: LazyLock<[Dispatch; 2]> =
            LazyLock::new(|| [(); 2].map(|()| Logging::new().verbosity(9).build(std::io::sink).0));
        LazyLock::force(&OTHERS);
        let file = NamedTempFile::new().expect("a log file");
        let (subscriber, _) = logging.build(Arc::new(file.reopen().expect("a log file")));
        Self { file, _default: tracing::dispatcher::set_default(&subscriber) }
    }

    pub(crate) fn text(&self) -> String {
        std::fs::read_to_string(&self.file).expect("a log file")
    }

    pub(crate) fn count(&self, text: &str) -> usize {
        self.text().lines().filter(|line| line.contains(text)).count()
    }
}

/// What tasks and reconcilers did, and when.
#[derive(Clone, Default)]
pub(crate) struct Journal(Arc<Mutex<Vec<(String, Instant)>>>);

impl Journal {
    pub(crate) fn note(&self, entry: impl Into<String>) {
        self.0.lock().push((entry.into(), Instant::now()));
    }

    pub(crate) fn entries(&self) -> Vec<String> {
        self.0.lock().iter().map(|(entry, _)| entry.clone()).collect()
    }

    pub(crate) fn times(&self, entry: &str) -> Vec<Instant> {
        self.0.lock().iter().filter(|(other, _)| other == entry).map(|(_, at)| *at).collect()
    }

    pub(crate) fn count(&self, entry: &str) -> usize {
        self.times(entry).len()
    }

    pub(crate) async fn reaches(&self, entry: &str, count: usize) -> Result<()> {
        eventually(&format!("{count} of {entry:?}"), async || {
            ensure!(self.count(entry) >= count, "there is only {:?}", self.entries());
            Ok(())
        })
        .await
    }

    pub(crate) async fn sees(&self, entry: &str) -> Result<()> {
        self.reaches(entry, 1).await
    }

    /// Notes the name of each object that the controller reconciles.
    pub(crate) fn follow<K: kube_manager::Object>(&self, controller: Controller<K>) -> Task {
        controller.with_state(self.clone()).run(async |object: K, cx: Context<Self>| {
            cx.state().note(object.name_any());
            Ok(Action::await_change())
        })
    }

    /// A leader's task that notes `<name> leads`, and `<name> ended` however it ends.
    pub(crate) fn leader(&self, name: &str) -> Task {
        let (journal, name) = (self.clone(), name.to_owned());
        Task::leader(name.clone(), async move |cx| {
            journal.note(format!("{name} leads"));
            let _ended = journal.note_on_drop(format!("{name} ended"));
            cx.stopping().await;
            Ok(())
        })
    }

    pub(crate) fn note_on_drop(&self, entry: String) -> impl Drop + use<> {
        struct Guard(Journal, String);
        impl Drop for Guard {
            fn drop(&mut self) {
                self.0.note(self.1.clone());
            }
        }
        Guard(self.clone(), entry)
    }
}

#[track_caller]
pub(crate) fn assert_fails_with<T: Debug>(outcome: Result<T>, text: &str) {
    let message = outcome.map_err(|error| format!("{error:#}"));
    assert!(
        message.as_ref().is_err_and(|message| message.contains(text)),
        "{message:?} lacks {text:?}"
    );
}
