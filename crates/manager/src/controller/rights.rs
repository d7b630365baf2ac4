//! The rights that follow from a controller's wiring, and those that it declares beside it.

use k8s_openapi::api::core::v1::Event;
use kube_manager_cluster::{Kind, Object, internal};

use super::{Controller, Source, source::Origin};
use crate::{
    Task,
    needs::{self, Need, READ, Reach},
};

impl<K, S> Controller<K, S> {
    /// Declares calls on a `T` that the wiring does not show, for the
    /// [manifests](crate::Operator#manifests). A subresource follows its verb.
    ///
    /// ```no_run
    /// # use k8s_openapi::api::core::v1::{Node, Pod};
    /// # use kube_manager::{Controller, Operator};
    /// # fn example(operator: &Operator) {
    /// let drainer = Controller::<Node>::new(operator)
    ///     .may::<Node>(operator, &["patch"])
    ///     .may::<Pod>(operator, &["list", "create eviction"]);
    /// # }
    /// ```
    #[doc(alias = "rbac")]
    pub fn may<T: Object>(mut self, source: impl Into<Source<T>>, verbs: &[&str]) -> Self {
        self.problem = no_verb(verbs).or(self.problem);
        self.driver.needs.extend(source.into().needs(verbs));
        self
    }
}

impl Task {
    /// Declares the calls that it makes on a `T`, like [`Controller::may`].
    pub fn may<T: Object>(mut self, source: impl Into<Source<T>>, verbs: &[&str]) -> Self {
        self.problem = no_verb(verbs).or(self.problem);
        self.needs.extend(source.into().needs(verbs));
        self
    }
}

fn no_verb(verbs: &[&str]) -> Option<String> {
    let verb = verbs.iter().find(|it| it.is_empty() || it.contains('*'))?;
    Some(format!("it may {verb:?}, which is no verb; name each"))
}

impl<K: Object> Source<K> {
    pub(super) fn reach(&self) -> Option<Reach> {
        let pool = match &self.origin {
            Origin::One(_) => None,
            Origin::Each(pool) => Some(pool),
        };
        Reach::of(&self.watch(None, None), pool)
    }

    pub(super) fn needs(&self, verbs: &[&str]) -> Vec<Need> {
        self.reach().map(|it| it.needs(verbs)).unwrap_or_default()
    }

    /// For its watches, and for those by which its pool finds its members.
    pub(super) fn needs_to_watch(&self) -> Vec<Need> {
        let mut needs = self.needs(READ);
        if let Origin::Each(pool) = &self.origin {
            needs.extend(needs::of_pool(pool));
        }
        needs
    }
}

/// What the pass does to a controller's own objects.
pub(super) struct Writes {
    pub(super) has_finalizer: bool,
    pub(super) is_reported: bool,
    pub(super) is_owner: bool,
    /// Whether it has a partial view of another program's kind, and says nothing of its outcomes.
    pub(super) is_onlooker: bool,
}

impl Writes {
    pub(super) fn needs(&self, own: &Reach) -> Vec<Need> {
        // A custom resource's status also shows that it is stalled.
        let can_stall = !self.is_onlooker && !internal::is_built_in(own.kind().group());
        let verbs = [
            ("patch", self.has_finalizer),
            ("patch status", self.is_reported || can_stall),
            // OpenShift asks for this before it lets a child block its owner's deletion.
            ("update finalizers", self.is_owner),
        ];
        let verbs = Vec::from_iter(verbs.into_iter().filter_map(|(verb, is)| is.then_some(verb)));
        let events: &[&str] = if self.is_onlooker { &[] } else { &["create", "patch"] };
        [own.needs(&verbs), own.beside(Kind::of::<Event>()).needs(events)].concat()
    }
}
