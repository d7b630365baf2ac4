//! Which sets a change to another object concerns.
//!
//! What a set copies or hashes is known only once it is rendered, so each pass records its links here,
//! always before it reads what they lead to.

use std::collections::{HashMap, HashSet};

use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};
use kube_manager::Key;
use kube_manager_flux_api::ResourceSetInputProvider;
use parking_lot::Mutex;

/// Providers that a set draws on.
#[derive(Clone, Debug)]
pub(super) enum Pick {
    Named(String),
    Labelled(Selector),
}

/// An object's kind and key.
pub(super) type Followed = (String, Key);

#[derive(Default)]
pub(super) struct Links(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    /// By the sets' namespace.
    picks: HashMap<String, HashMap<Key, Vec<Pick>>>,
    followed: HashMap<Key, Vec<Followed>>,
    followers: HashMap<Followed, HashSet<Key>>,
}

impl Links {
    pub(super) fn pick(&self, set: &Key, picks: &[Pick]) {
        let (by_namespace, namespace) = (&mut self.0.lock().picks, set.namespace().unwrap_or(""));
        if !picks.is_empty() {
            by_namespace.entry(namespace.into()).or_default().insert(set.clone(), picks.to_vec());
        } else if let Some(sets) = by_namespace.get_mut(namespace) {
            sets.remove(set);
            if sets.is_empty() {
                by_namespace.remove(namespace);
            }
        }
    }

    /// Replaces the objects that a set follows.
    pub(super) fn follow(&self, set: &Key, objects: Vec<Followed>) {
        let Tables { followed, followers, .. } = &mut *self.0.lock();
        for object in followed.remove(set).into_iter().flatten() {
            if followers.get_mut(&object).is_some_and(|sets| sets.remove(set) && sets.is_empty()) {
                followers.remove(&object);
            }
        }
        for object in &objects {
            followers.entry(object.clone()).or_default().insert(set.clone());
        }
        if !objects.is_empty() {
            followed.insert(set.clone(), objects);
        }
    }

    pub(super) fn forget(&self, set: &Key) {
        self.pick(set, &[]);
        self.follow(set, Vec::new());
    }

    pub(super) fn sets_selecting(&self, provider: &ResourceSetInputProvider) -> Vec<Key> {
        let fits = |pick: &Pick| match pick {
            Pick::Named(name) => provider.metadata.name.as_ref() == Some(name),
            Pick::Labelled(selector) => selector.matches(provider.labels()),
        };
        let tables = self.0.lock();
        let sets =
            tables.picks.get(&provider.namespace().unwrap_or_default()).into_iter().flatten();
        sets.filter(|(_, picks)| picks.iter().any(fits)).map(|(set, _)| set.clone()).collect()
    }

    pub(super) fn sets_following(&self, kind: &str, key: &Key) -> Vec<Key> {
        let tables = self.0.lock();
        tables
            .followers
            .get(&(kind.to_owned(), key.clone()))
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_replaced_and_leave_nothing_behind() {
        let (links, set) = (Links::default(), Key::new("apps", "set"));
        let secret = |name| ("Secret".to_owned(), Key::new("apps", name));
        links.pick(&set, &[Pick::Named("git".into())]);
        links.follow(&set, vec![secret("old")]);
        links.follow(&set, vec![secret("new"), secret("new")]);

        assert_eq!(links.sets_following("Secret", &secret("old").1), []);
        assert_eq!(links.sets_following("ConfigMap", &secret("new").1), []);
        assert_eq!(links.sets_following("Secret", &secret("new").1), std::slice::from_ref(&set));

        links.forget(&set);
        let tables = links.0.lock();
        assert_eq!(tables.picks.len() + tables.followed.len() + tables.followers.len(), 0);
    }
}
