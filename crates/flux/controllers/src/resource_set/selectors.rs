//! Tells a selector whose providers have gone from one that was edited to match none.
//!
//! The first is how users take an environment down. The second is usually a typing mistake, and
//! would prune the same objects. Each success notes its selectors in the set's history.

use kube_manager_flux_api::{
    ResourceSet,
    keys::{self, reason},
};

use crate::lifecycle::{Managed, digest, is_annotated};

/// The key in a history entry's metadata.
pub(super) const NOTE: &str = "selectors";

fn fingerprint(set: &ResourceSet, at: usize) -> String {
    let digest = digest(&set.spec.inputs_from.get(at));
    digest.trim_start_matches("sha256:").chars().take(8).collect()
}

/// What a success notes. `None` for a set without selectors.
pub(super) fn note(set: &ResourceSet) -> Option<String> {
    let selectors = set.spec.inputs_from.iter().enumerate().filter(|(_, it)| it.selector.is_some());
    let all: Vec<_> = selectors.map(|(at, _)| fingerprint(set, at)).collect();
    (!all.is_empty()).then(|| all.join(","))
}

/// The first of the `unmatched` entries of `inputsFrom` that the last success did not have.
pub(super) fn unconfirmed(set: &ResourceSet, unmatched: &[usize]) -> Option<usize> {
    if is_annotated(set, keys::PRUNE_UNMATCHED, keys::ENABLED) {
        return None;
    }
    let mut history = set.status.iter().flat_map(|status| &status.history);
    let success = history.find(|it| it.last_reconciled_status == reason::RECONCILIATION_SUCCEEDED);
    let Some(noted) = success.and_then(|it| it.metadata.get(NOTE)) else {
        // A history without notes can still show that this very spec has succeeded.
        let has_succeeded = set.ready().is_some_and(|ready| {
            ready.reason == reason::RECONCILIATION_SUCCEEDED
                && ready.observed_generation == set.metadata.generation
        });
        return unmatched.first().copied().filter(|_| !has_succeeded);
    };
    unmatched.iter().copied().find(|at| !noted.split(',').any(|it| it == fingerprint(set, *at)))
}
