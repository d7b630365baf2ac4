//! The manager against real API servers.
mod backoffs;
mod caller;
mod children;
mod controllers;
mod diagnostics;
mod election;
mod fences;
mod fleets;
mod isolation;
mod lifecycle;
mod namespaces;
mod outcomes;
mod pauses;
mod plugins;
#[cfg(all(feature = "pprof", target_os = "linux"))]
mod profiles;
mod shards;
mod shops;
mod singles;
mod slots;
mod strictness;
#[cfg(feature = "otlp")]
mod traces;
mod webhook_server;
mod webhooks;
mod wiring;
mod world;
