//! The test kit, tested on real servers.
#![allow(clippy::unwrap_used)]

mod apply;
mod audit;
mod identity;
mod plane;
mod process;
mod programs;
mod proxy;
mod support;
