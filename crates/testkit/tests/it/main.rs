//! The test kit, tested on real servers.
#![allow(clippy::unwrap_used)]

mod apply;
mod audit;
mod crashes;
mod identity;
mod plane;
mod planted;
mod process;
mod programs;
mod proxy;
mod support;
