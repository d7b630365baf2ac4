//! What the settings of all controllers have in common.

/// Declares a controller's `Options`: its workers, described by the doc comment, and any further
/// fields, which start at their type's default.
macro_rules! options {
    ($(#[$doc:meta])+ workers $(, $field:ident: $type:ty)*) => {
        /// Settings for [`add`].
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct Options {
            workers: usize,
            $($field: $type,)*
        }

        impl Default for Options {
            fn default() -> Self {
                Self { workers: 10, $($field: Default::default(),)* }
            }
        }

        impl Options {
            $(#[$doc])+
            /// The default is 10.
            pub fn workers(mut self, workers: usize) -> Self {
                self.workers = workers;
                self
            }
        }
    };
}

pub(crate) use options;
