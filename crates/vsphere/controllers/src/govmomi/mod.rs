//! The controllers of govmomi mode, which makes VMs by calling vCenter.

pub mod cluster;
pub mod credentials;
pub mod identity;
pub mod machine;
mod secret;
pub mod vm;
pub mod zone;
