//! The manager against real API servers.
mod controllers;
mod election;
mod fleets;
mod isolation;
mod lifecycle;
mod shards;
mod world;
