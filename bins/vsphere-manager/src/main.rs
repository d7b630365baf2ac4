//! Cluster API's infrastructure provider for vSphere.

fn main() {}
