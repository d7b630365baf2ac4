//! The distribution crate, as its users call it.
#![allow(clippy::unwrap_used, reason = "helpers of tests")]

mod archives;
mod builds;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/sample");
