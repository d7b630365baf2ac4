//! Go's `text/template` with the hermetic functions of slim-sprig, for templates that tenants write.
//!
//! ```
//! use kube_manager_template::{Data, Dialect, Engine};
//!
//! let template = Dialect::go().functions(&["trunc"]).parse("{{ .name | trunc 4 }}-0")?;
//! let data = Data::new(&serde_json::from_str(r#"{"name": "workers"}"#)?)?;
//! assert_eq!(Engine::default().render(&template, &data)?, "work-0");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A key that a map lacks is an error, as with Go's `missingkey=error`.
//! `docs/managers/flux-manager/templates.md` lists the functions, the limits and the differences from Go.
//!
//! # Why an engine of our own
//!
//! Every step and every allocation, also inside `printf` and the printing of values, has to
//! be paid for from one budget before it happens. And sprig's `set` and `unset` change a map
//! in place, for all who hold it. The `gotmpl` crate has immutable maps and no way to share
//! such a budget; both would need a fork.
//!
//! # Map
//!
//! `syntax` parses a template in a dialect, and `execute` runs it with `functions`. `go` holds
//! what Go's standard library decides (printing, JSON, time), `yaml` what `sigs.k8s.io/yaml`
//! does, and `budget` every limit. Tests compare all of it with what Go itself answers, as
//! recorded by the program in `oracle/`.

mod budget;
mod engine;
mod error;
mod execute;
mod functions;
mod go;
mod syntax;
#[cfg(test)]
mod tests;
mod time;
mod value;
mod yaml;

pub use crate::engine::{Data, Engine};
pub use crate::error::{Error, Place};
pub use crate::syntax::Dialect;
pub use crate::syntax::Template;

/// For the managers' crates. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::engine::{escaping, read_yaml, with_string_maps, write_yaml};
    pub use crate::go::re2::translate as translate_re2;
    use crate::{Dialect, Error, Place};

    /// The function `inputs` gives the data, and dot starts as nil.
    pub const fn data_as_inputs(dialect: Dialect) -> Dialect {
        dialect.data_as_inputs()
    }

    /// For what a caller finds wrong with a document.
    pub fn fault(place: Place, cause: impl Into<String>) -> Error {
        Error::new(place, cause)
    }
}
