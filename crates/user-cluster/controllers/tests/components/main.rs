//! The components in each mode: as rendered, and on a real API server.

#![expect(clippy::unwrap_used, reason = "a test's helpers may panic")]

mod adoption;
mod crds;
mod modes;
mod rendered;
mod server;
