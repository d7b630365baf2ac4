//! The components in each mode: as rendered, and on a real API server.

mod adoption;
mod crds;
mod modes;
mod rendered;
mod server;
