//! The web server in a manager, on a real API server.

mod access;
mod actions;
mod browser;
mod downloads;
#[path = "../../../controllers/tests/report/flux.rs"]
mod flux;
mod issuer;
mod pages;
mod reading;
mod server;
mod serving;
mod shop;
mod signing_in;
mod signing_out;
mod tls;
mod truthful;
mod workloads;
