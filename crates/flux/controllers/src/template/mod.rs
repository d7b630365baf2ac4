//! Renders the templates of a Flux ResourceSet to Kubernetes objects.
//!
//! ```
//! use serde_json::json;
//!
//! let item = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "<< inputs.team | slugify >>"}});
//! let input = serde_json::from_value(json!({"team": "R&D Zürich"}))?;
//! let objects = kube_manager_flux_controllers::template::render(&[item], None, &[input])?;
//! assert_eq!(objects[0]["metadata"]["name"], "randd-zurich");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The dialect is Go's `text/template` with the delimiters `<<` and `>>` and the hermetic
//! functions of slim-sprig. `docs/flux-manager/templates.md` is its manual and lists the limits.
//!
//! `render` has the engine, `kube-manager-template`, lay an item out as text, run that as a
//! template, and read the output as YAML.

mod error;
mod render;

pub use crate::template::error::Error;
pub use crate::template::render::render;
