//! Types of Cluster API's vSphere provider, and views of the kinds around it.
//!
//! | Module | Kinds |
//! |---|---|
//! | [`govmomi`] | those of a provider that calls vCenter |
//! | [`supervisor`] | those of a provider that writes VirtualMachines |
//! | [`capi`] | views of Cluster API's own |
//! | [`vm_operator`], [`topology`] | views of a supervisor's VMs, zones and networks |
//!
//! ```
//! use kube_manager_vsphere_api::govmomi::VSphereMachine;
//!
//! let json = r#"{"spec": {"template": "ubuntu", "network": {"devices": []}}}"#;
//! let machine: VSphereMachine = serde_json::from_str(json)?;
//! assert_eq!(machine.spec.vm.template, "ubuntu");
//! assert!(!machine.status.conditions.is_true("Ready"));
//! # Ok::<(), serde_json::Error>(())
//! ```
//!
//! As in Go, an absent field reads as its zero value. A view has only the fields that the
//! provider uses: edit an object through one, and never replace an object with one.
//! The crate needs no client and no async runtime.

pub mod capi;
pub mod common;
pub mod conditions;
pub mod crds;
pub mod govmomi;
pub mod keys;
pub mod supervisor;
pub mod topology;
pub mod vm_operator;
