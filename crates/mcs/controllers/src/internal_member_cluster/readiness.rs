//! Whether this replica can report to the hub, or could if it led.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::ensure;
use kube_manager::{Manager, Task, Watch};

use super::record::Record;

/// A look is at the informers' caches, and costs no request.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Readiness {
    has_record: AtomicBool,
    is_failing: AtomicBool,
}

impl Readiness {
    /// Adds the check `name`, and the task that looks for a record in any of the watches.
    pub(super) fn add(
        self: Arc<Self>,
        manager: Manager,
        name: &str,
        watches: Vec<Watch<Record>>,
    ) -> Manager {
        let state = self.clone();
        let look = Task::every_replica(format!("{name}-readiness"), async move |cx| {
            let looking = async {
                loop {
                    let mut found = false;
                    for watch in &watches {
                        found = found || watch.list().await.is_ok_and(|it| !it.is_empty());
                    }
                    state.has_record.store(found, Relaxed);
                    tokio::time::sleep(LOOK_AGAIN).await;
                }
            };
            tokio::select! {
                () = cx.stopping() => Ok(()),
                never = looking => never,
            }
        });
        manager.add(look).readiness_check(name, move || {
            ensure!(
                self.has_record.load(Relaxed),
                "the hub shows no InternalMemberCluster for this member in an enabled version"
            );
            ensure!(!self.is_failing.load(Relaxed), "the last report to the hub failed");
            Ok(())
        })
    }

    pub(super) fn note_report(&self, succeeded: bool) {
        self.is_failing.store(!succeeded, Relaxed);
    }
}
