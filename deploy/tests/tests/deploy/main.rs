//! What `deploy/` ships, on real API servers and through `promtool`.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod bases;
mod exported;
mod monitoring;

use std::path::{Path, PathBuf};

fn deploy_dir() -> PathBuf {
    Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("..")
}
