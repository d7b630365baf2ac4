//! Installs Flux, keeps it current, and stamps out resources from templates.

fn main() {}
