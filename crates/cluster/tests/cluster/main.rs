//! The cluster crate against real API servers.

mod applies;
mod client;
mod credentials;
mod edits;
mod events;
mod impersonation;
mod own_writes;
mod plugins;
mod pool;
mod reads;
mod server;
mod support;
mod watches;
