//! The name of a derived Service. MCSs of all namespaces share one namespace of Services.

use kube_manager::Key;
use kube_manager_mcs_api::keys::DERIVED_SERVICE_LABEL;
use kube_manager_mcs_api::member::MultiClusterService;
use sha2::{Digest, Sha256};

use super::{
    observe::{McsMeta, Observed, label},
    service,
};

const MAX_LENGTH: usize = 63;
const HASH_BYTES: usize = 5;
/// More than one hashed name is needed only where someone has taken it on purpose.
const HASHED_NAMES: u32 = 4;

/// The name that the MCS's Service should have, unless every candidate is taken.
pub(super) fn choose(seen: &Observed) -> Option<String> {
    let key = Key::of(&seen.mcs);
    let claimed = label(&seen.mcs, DERIVED_SERVICE_LABEL).filter(|name| holds(seen, name));
    let own = || seen.services.iter().filter(|(_, it)| service::owner(it).as_ref() == Some(&key));
    let is_claimed_own = own().any(|(name, _)| Some(name.as_str()) == claimed);
    // If the label was lost or edited, a Service that works keeps its name, and so its address.
    let working = own().find(|(_, it)| it.metadata.deletion_timestamp.is_none() && !is_claimed_own);
    let name = working.map(|(name, _)| name.as_str()).or(claimed);
    if let Some(name) = name.or_else(|| own().next().map(|(name, _)| name.as_str())) {
        return Some(name.to_owned());
    }
    candidates(&key)
        .find(|name| !seen.services.contains_key(name) && rivals(seen, name).next().is_none())
}

/// Whether the MCS has a right to the name in its label, which may be a copy of another's.
pub(super) fn holds(seen: &Observed, name: &str) -> bool {
    let key = Key::of(&seen.mcs);
    match seen.services.get(name) {
        Some(it) if service::owner(it).as_ref() == Some(&key) => true,
        Some(it) if !service::may_manage(it, &seen.mcs) => false,
        _ => is_valid(name) && rivals(seen, name).all(|rival| is_older(&seen.mcs, rival)),
    }
}

fn rivals<'a>(seen: &'a Observed, name: &'a str) -> impl Iterator<Item = &'a McsMeta> {
    seen.rivals.iter().filter(move |rival| label(*rival, DERIVED_SERVICE_LABEL) == Some(name))
}

fn is_older(mcs: &MultiClusterService, rival: &McsMeta) -> bool {
    (&mcs.metadata.creation_timestamp, Key::of(mcs))
        < (&rival.metadata.creation_timestamp, Key::of(rival))
}

/// The valid names for an MCS's Service, best first.
pub(super) fn candidates(mcs: &Key) -> impl Iterator<Item = String> {
    let (namespace, name) = (mcs.namespace().unwrap_or_default(), mcs.name());
    let plain = format!("{namespace}-{name}");
    let lead = if plain.starts_with(|c: char| c.is_ascii_lowercase()) { "" } else { "mcs-" };
    let stem: String = (lead.chars().chain(plain.chars()))
        .map(|c| if c.is_ascii_lowercase() || c.is_ascii_digit() { c } else { '-' })
        .take(MAX_LENGTH - 1 - 2 * HASH_BYTES)
        .collect();
    let hashed = (0..HASHED_NAMES).map(move |round| {
        let salt = if round == 0 { String::new() } else { format!("/{round}") };
        let digest = Sha256::digest(format!("{namespace}/{name}{salt}"));
        format!("{}-{}", stem.trim_end_matches('-'), hex::encode(&digest[..HASH_BYTES]))
    });
    Some(plain).filter(|name| is_valid(name)).into_iter().chain(hashed)
}

/// Whether a Service can have this name: a label as in RFC 1035.
fn is_valid(name: &str) -> bool {
    kube_manager::names::is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_are_the_same_in_every_release() {
        let first = |namespace, name| candidates(&Key::new(namespace, name)).next().unwrap();
        assert_eq!(first("work", "web"), "work-web");
        assert_eq!(first("work", "web.v2"), "work-web-v2-6ffd711844");
        assert_eq!(first("1st", "web"), "mcs-1st-web-8727f0cab0");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn candidates_are_valid_and_distinct(
            namespace in "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?",
            name in "[a-z0-9]([-.a-z0-9]{0,61}[a-z0-9])?",
        ) {
            let names: BTreeSet<_> = candidates(&Key::new(&namespace, &name)).collect();
            prop_assert!(names.len() >= HASHED_NAMES as usize);
            prop_assert!(names.iter().all(|name| is_valid(name)), "{names:?}");
        }
    }
}
