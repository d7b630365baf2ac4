use std::cmp::Reverse;

use crate::components::{Object, Policy};

/// Objects that belong together: those to keep, and those to remove.
#[derive(Clone)]
#[must_use]
pub(crate) struct Component {
    /// Its name in errors.
    pub(crate) name: &'static str,
    /// The objects that must exist, in the order in which to write them.
    pub(crate) kept: Vec<Object>,
    /// The objects that must not exist, in the order in which to delete them.
    pub(crate) removed: Vec<Object>,
    /// An object that shows the installation to be ours. Unless it holds, nothing is removed.
    pub(crate) mark: Option<Object>,
}

impl Component {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, kept: Vec::new(), removed: Vec::new(), mark: None }
    }

    /// Every object that it names.
    pub(crate) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.kept.iter().chain(&self.removed).chain(&self.mark)
    }

    pub(crate) fn keep(mut self, objects: impl IntoIterator<Item = Object>) -> Self {
        self.kept.extend(objects);
        self.kept.sort_by_key(Object::stage);
        self
    }

    /// Objects that we only amend are left alone.
    pub(crate) fn remove(mut self, objects: impl IntoIterator<Item = Object>) -> Self {
        self.removed.extend(objects.into_iter().filter(|it| it.policy != Policy::Amend));
        self.removed.sort_by_key(|object| Reverse(object.stage()));
        self
    }

    /// Keeps the objects while `on`, and otherwise leaves them as they are.
    pub(crate) fn keep_if(self, on: bool, objects: impl IntoIterator<Item = Object>) -> Self {
        if on { self.keep(objects) } else { self }
    }

    /// Keeps the objects while `on`, and otherwise removes them.
    pub(crate) fn switch(self, on: bool, objects: impl IntoIterator<Item = Object>) -> Self {
        if on { self.keep(objects) } else { self.remove(objects) }
    }

    pub(crate) fn marked_by(self, mark: Object) -> Self {
        Self { mark: Some(mark), ..self }
    }
}
