//! The manager against real API servers.
