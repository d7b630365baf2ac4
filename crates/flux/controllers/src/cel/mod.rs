//! [CEL](https://cel.dev) expressions over JSON, safe to take from a tenant.
//!
//! ```
//! use kube_manager_flux_controllers::cel::Expression;
//!
//! let ready = Expression::parse("status.?replicas.orValue(0) >= 2")?;
//! let mut variables = serde_json::Map::new();
//! variables.insert("status".into(), serde_json::json!({"replicas": 3}));
//! assert_eq!(ready.evaluate(&variables)?, true);
//! # Ok::<(), kube_manager_flux_controllers::cel::Error>(())
//! ```
//!
//! Expressions are parsed, not type-checked. They have the standard macros, optional
//! syntax with `first()` and `last()`, comparison across number types, and the strings, sets and `base64` extensions, and `json.encode`.
//!
//! # Limits
//!
//! | What | Limit |
//! |---|---|
//! | Length of an expression | 8 KiB |
//! | Nesting | 100 brackets, or operations of which each is an operand of the next |
//! | Steps of one evaluation | 250,000 |
//! | Size of all values that it reads and makes | 64 MiB, an element counting as 64 bytes |
//! | Nesting of a value | 128 |
//! | A regular expression | 1 KiB; 512 KiB compiled |
//!
//! The `cel` crate has no such limits, so the syntax tree is rewritten to report to a
//! meter. The crate recurses with large frames, so it runs on a short-lived thread with a
//! stack of known size, which also turns a panic into an error.

mod error;
mod guarded;
mod instrument;
mod json;
mod meter;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::{fmt, thread};

use cel::{Context, Env, IdedExpr};
use serde_json::{Map, Value};

pub use crate::cel::error::Error;
use crate::cel::meter::Meter;

const MAX_LENGTH: usize = 8 << 10;
/// Brackets, and operations of which each is an operand of the next.
const MAX_DEPTH: u16 = 100;
/// Address space: only the pages that are touched take memory.
const STACK: usize = 128 << 20;

static ENV: LazyLock<Result<Arc<Env>, Error>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings).map_err(Error::new)?;
    env.add_extension(cel::extensions::encoders).map_err(Error::new)?;
    Ok(Arc::new(env))
});

/// A parsed expression. Cheap to clone.
#[derive(Clone)]
pub struct Expression(Arc<Parsed>);

struct Parsed {
    source: String,
    tree: IdedExpr,
    /// The field names and strings that the source spells out, which an error may repeat.
    words: BTreeSet<String>,
}

impl Expression {
    /// Parses `source`. The error gives the line and column of the first mistake.
    pub fn parse(source: &str) -> Result<Self, Error> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        if source.len() > MAX_LENGTH {
            return Err(Error::new(format!("the expression is longer than {MAX_LENGTH} bytes")));
        }
        isolated(|| {
            let parser = ENV.clone()?.parser().max_recursion_depth(MAX_DEPTH);
            let parser = parser.enable_optional_syntax(true).error_recovery_limit(1);
            let mut tree = parser.parse(source).map_err(|errors| Error::syntax(&errors))?;
            let words = instrument::instrument(&mut tree)?;
            Ok(Self(Arc::new(Parsed { source: source.to_owned(), tree, words })))
        })
    }

    /// Evaluates the expression with each key of `variables` as a variable.
    ///
    /// JSON integers are CEL `int`s. In the result, an empty optional is `null` and a
    /// timestamp is RFC 3339 text. An error never quotes a value, so it may be logged even
    /// where the variables are secret.
    pub fn evaluate(&self, variables: &Map<String, Value>) -> Result<Value, Error> {
        isolated(|| {
            let meter = Arc::new(Meter::default());
            let mut context = Context::with_env(ENV.clone()?);
            meter.install(&mut context)?;
            for (name, value) in variables {
                context.add_variable_as_val(name, json::to_cel(value, 0)?);
            }
            let result = cel::Value::resolve_val(&self.0.tree, &context);
            // `||`, `all` and their like absorb errors, but must not absorb a limit.
            meter.verdict()?;
            let value = result.map_err(|error| Error::evaluation(&error, &self.0.words))?;
            json::from_cel(value.as_ref())
        })
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Expression").field(&self.0.source).finish()
    }
}

fn isolated<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("cel".into()).stack_size(STACK);
        let thread = builder
            .spawn_scoped(scope, work)
            .map_err(|error| Error::new(format!("cannot start a thread for CEL: {error}")))?;
        thread.join().unwrap_or_else(|_| Err(Error::new("the CEL interpreter failed")))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_without_its_message() {
        let error = super::isolated::<()>(|| panic!("hunter2")).unwrap_err();
        assert_eq!(error.to_string(), "the CEL interpreter failed");
    }
}
