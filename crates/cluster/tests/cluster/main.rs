//! The cluster crate against real API servers.

mod applies;
mod edits;
mod own_writes;
mod server;
mod support;
