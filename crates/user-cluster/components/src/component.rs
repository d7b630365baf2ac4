use std::cmp::Reverse;

use crate::{Object, Policy};

/// Objects that belong together: those to keep, and those to remove.
#[derive(Clone, Debug)]
#[must_use]
pub struct Component {
    name: &'static str,
    kept: Vec<Object>,
    removed: Vec<Object>,
    mark: Option<Object>,
}

impl Component {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, kept: Vec::new(), removed: Vec::new(), mark: None }
    }

    /// Its name in errors.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The objects that must exist, in the order in which to write them.
    pub fn kept(&self) -> &[Object] {
        &self.kept
    }

    /// The objects that must not exist, in the order in which to delete them.
    pub fn removed(&self) -> &[Object] {
        &self.removed
    }

    /// An object that shows the installation to be ours. Unless it [holds](Object::holds_in),
    /// nothing is removed.
    pub fn mark(&self) -> Option<&Object> {
        self.mark.as_ref()
    }

    /// Every object that it names.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.kept.iter().chain(&self.removed).chain(&self.mark)
    }

    pub(crate) fn keep(mut self, objects: impl IntoIterator<Item = Object>) -> Self {
        self.kept.extend(objects);
        self.kept.sort_by_key(Object::stage);
        self
    }

    /// Objects that we only amend are left alone.
    pub(crate) fn remove(mut self, objects: impl IntoIterator<Item = Object>) -> Self {
        self.removed.extend(objects.into_iter().filter(|it| it.policy() != Policy::Amend));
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
