//! The cluster crate against real API servers.

mod applies;
mod client;
mod credentials;
mod edits;
mod events;
mod impersonation;
mod kubectl;
mod own_writes;
mod owners;
mod plugins;
mod pool;
mod reads;
mod refusals;
mod restores;
mod server;
mod support;
mod values;
mod verbs;
mod watches;
