//! The manual's Rust blocks, from `build.rs`. That this compiles is the test.

mod given;

// What the tutorial's files take from their crate.
use sites::Site;

#[allow(unused, unnameable_test_items, unreachable_pub, clippy::all, reason = "they are fragments")]
mod blocks {
    /// The files are the reader's.
    macro_rules! include_str {
        ($path:literal) => {
            ""
        };
    }

    include!(concat!(env!("OUT_DIR"), "/blocks.rs"));
}
