//! The manager against real API servers.
mod caller;
mod controllers;
mod diagnostics;
mod election;
mod fleets;
mod isolation;
mod lifecycle;
mod pauses;
mod plugins;
#[cfg(feature = "pprof")]
mod profiles;
mod shards;
mod singles;
#[cfg(feature = "otlp")]
mod traces;
mod webhook_server;
mod webhooks;
mod world;
