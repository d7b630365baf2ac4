//! Upstream CRDs and goldens, which a project tests against but does not hold.

use std::{io::Write, path::PathBuf};

/// The directory that `KUBE_MANAGER_CORPUS` names, unless that is unset or empty.
pub fn path() -> Option<PathBuf> {
    std::env::var_os("KUBE_MANAGER_CORPUS").filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

/// Like [`path`], for a test that cannot run without it: says on standard error that it is skipped.
pub fn or_skip(test: &str) -> Option<PathBuf> {
    let path = path();
    if path.is_none() {
        // The test harness would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: KUBE_MANAGER_CORPUS is not set");
    }
    path
}
