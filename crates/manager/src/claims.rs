use std::{collections::HashSet, sync::Arc};

use kube_manager_cluster::Key;
use parking_lot::Mutex;

/// Keeps a controller's workers from working on one thing at once, where two of its objects can
/// lead to the same thing. Clones share their claims, which hold within this process alone.
///
/// ```
/// # use kube_manager::{Claims, Key};
/// let releases = Claims::default();
/// let claim = releases.claim(Key::new("shop", "web"));
/// assert!(claim.is_some());
/// // This worker should return `Action::retry()`.
/// assert!(releases.claim(Key::new("shop", "web")).is_none());
/// assert!(releases.claim(Key::new("shop", "db")).is_some());
///
/// drop(claim);
/// assert!(releases.claim(Key::new("shop", "web")).is_some());
/// ```
#[derive(Clone, Debug, Default)]
pub struct Claims(Arc<Mutex<HashSet<Key>>>);

/// The sole right to a key of some [`Claims`], until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Claim(Claims, Key);

impl Claims {
    /// `None` while another has the key.
    #[must_use]
    pub fn claim(&self, key: impl Into<Key>) -> Option<Claim> {
        let key = key.into();
        let free = self.0.lock().insert(key.clone());
        free.then(|| Claim(self.clone(), key))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
