//! Govmomi mode's kinds, in `infrastructure.cluster.x-k8s.io/v1beta2`.

mod clone;
mod cluster;
mod machine;
mod zone;

pub use self::{clone::*, cluster::*, machine::*, zone::*};
