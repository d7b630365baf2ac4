//! A limit on what a download may put on the disk, which git and Helm have no option for.

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use kube_manager::Amount;
use walkdir::WalkDir;

const PERIOD: Duration = Duration::from_millis(100);
/// What the smallest file or folder takes.
const BLOCK: u64 = 4096;

/// Runs `download`, and drops it as soon as `folder` is seen to hold more than `limit` bytes.
pub(super) async fn within<T>(
    folder: &Path,
    limit: Amount,
    download: impl Future<Output = Result<T>>,
) -> Result<T> {
    let room = limit.ceil().and_then(|bytes| u64::try_from(bytes).ok()).unwrap_or(0);
    let mut download = std::pin::pin!(download);
    loop {
        let ended = tokio::time::timeout(PERIOD, &mut download).await;
        let folder = folder.to_owned();
        ensure!(
            tokio::task::spawn_blocking(move || fits(&folder, room)).await?,
            "the source takes more than {limit} on disk, which is -application-size-limit"
        );
        if let Ok(outcome) = ended {
            return outcome;
        }
    }
}

/// Files that come and go meanwhile may be missed, and links are not followed.
fn fits(folder: &Path, room: u64) -> bool {
    let files = WalkDir::new(folder).min_depth(1).into_iter().flat_map(|entry| entry?.metadata());
    files.map(|about| about.len().max(BLOCK)).try_fold(room, u64::checked_sub).is_some()
}
