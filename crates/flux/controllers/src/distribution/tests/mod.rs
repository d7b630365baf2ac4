//! Builds from directories and archives.

mod archives;
mod builds;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/sample");
