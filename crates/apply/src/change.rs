use std::fmt;

use crate::Id;

/// What was done to one object. It prints as `Kind/namespace/name created`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    id: Id,
    verb: Verb,
}

/// A way to change an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verb {
    /// It did not exist, or was replaced by force.
    Created,
    /// It had drifted, or was taken over.
    Configured,
    /// It was pruned.
    Deleted,
}

impl Change {
    pub(crate) fn logged(id: Id, verb: Verb) -> Self {
        let change = Self { id, verb };
        tracing::debug!("{change}");
        change
    }

    /// The object.
    pub fn id(&self) -> &Id {
        &self.id
    }

    /// What was done to it.
    pub fn verb(&self) -> Verb {
        self.verb
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.verb {
            Verb::Created => "created",
            Verb::Configured => "configured",
            Verb::Deleted => "deleted",
        };
        write!(f, "{} {verb}", self.id)
    }
}
