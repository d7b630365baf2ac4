//! The controllers of govmomi mode, which makes VMs by calling vCenter.

pub mod machine;
