//! The objects that install a manager, from its wiring. An [`Operator`](crate::Operator) and this
//! project's own managers are printed with it. It may change in any release.

mod admission;
mod base;
mod command;
mod rbac;
mod workload;

use serde_json::{Value, json};

pub use self::{
    admission::WebhookService,
    base::Base,
    command::{Request, command, is_asked_for, nowhere},
    rbac::{Account, Rights, aggregated_role},
    workload::{Callers, Workload},
};
pub(crate) use self::{
    admission::configuration,
    base::print,
    command::{parse, run, words},
};

/// An object with `fields` beside its type and its name. An empty namespace is none.
pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, fields: Value) -> Value {
    let namespace = Some(namespace).filter(|it| !it.is_empty());
    let metadata = json!({"name": name, "namespace": namespace});
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    json_patch::merge(&mut object, &fields);
    object
}

/// `kubectl apply` keeps a copy of an object in an annotation, and those may have 256 KiB together.
pub(crate) const APPLY_LIMIT: usize = 255 << 10;
