//! The test kit, tested on real servers.
#![allow(clippy::unwrap_used)]

mod audit;
mod identity;
mod plane;
mod support;
