//! The settings of a controller that has none of its own.

/// Settings for a controller's `add`.
#[derive(Clone, Debug)]
pub struct Options {
    /// How many objects are reconciled at once. The default is 10.
    pub workers: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { workers: 10 }
    }
}
