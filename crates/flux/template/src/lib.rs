//! Renders the templates of a Flux ResourceSet to Kubernetes objects.
//!
//! ```
//! use serde_json::json;
//!
//! let item = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "<< inputs.team | slugify >>"}});
//! let input = serde_json::from_value(json!({"team": "R&D Zürich"}))?;
//! let objects = kube_manager_flux_template::render(&[item], None, &[input])?;
//! assert_eq!(objects[0]["metadata"]["name"], "randd-zurich");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The dialect is Go's `text/template` with the delimiters `<<` and `>>` and the hermetic
//! functions of slim-sprig. `docs/flux-manager/templates.md` is its manual and lists the limits.
//!
//! # Why an engine of our own
//!
//! Templates come from tenants, so every step and every allocation, also inside `printf`
//! and the printing of values, has to be paid for from one budget before it happens. And
//! sprig's `set` and `unset` change a map in place, for all who hold it. The `gotmpl` crate
//! has immutable maps and no way to share such a budget; both would need a fork.
//!
//! # Map
//!
//! `render` drives: `yaml::write` lays an item out as text, `syntax` parses it, `execute`
//! runs it with `functions`, and `yaml::read` makes objects of the output. `go` holds what
//! Go's standard library decides (printing, JSON, time), and `budget` every limit. Tests
//! compare all of it with what Go itself answers, as recorded by the program in `oracle/`.

mod budget;
mod error;
mod execute;
mod functions;
mod go;
mod render;
mod syntax;
#[cfg(test)]
mod tests;
mod value;
mod yaml;

pub use crate::error::Error;
pub use crate::render::render;
