//! `status.history`.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_manager::flags::GoDuration;
use kube_manager_flux_api::common::Snapshot;
use serde::Serialize;
use sha2::{Digest, Sha256};

const KEPT: usize = 5;

/// `sha256:<hex>` of a value's JSON. Maps must be ordered for it to be stable.
pub(crate) fn digest(value: &(impl Serialize + ?Sized)) -> String {
    // Only a map with keys that are no strings can fail.
    format!("sha256:{}", hex::encode(Sha256::digest(serde_json::to_vec(value).unwrap_or_default())))
}

/// What a reconcile worked on.
pub(crate) struct Subject {
    pub(crate) digest: String,
    pub(crate) metadata: BTreeMap<String, String>,
}

pub(crate) fn record(
    history: &mut Vec<Snapshot>,
    Subject { digest, metadata }: Subject,
    reason: &str,
    took: Duration,
    now: Time,
) {
    let same = |old: &Snapshot| old.digest == digest && old.last_reconciled_status == reason;
    let old = history.iter().position(same).map(|at| history.remove(at));
    let snapshot = Snapshot {
        first_reconciled: old.as_ref().map_or(&now, |old| &old.first_reconciled).clone(),
        total_reconciliations: old.map_or(0, |old| old.total_reconciliations).saturating_add(1),
        last_reconciled: now,
        last_reconciled_duration: GoDuration::from(took).to_string(),
        last_reconciled_status: reason.to_owned(),
        digest,
        metadata,
    };
    history.insert(0, snapshot);
    history.truncate(KEPT);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_moves_to_the_front_and_five_are_kept() {
        let mut history = Vec::new();
        let runs = ["a Ok", "b Ok", "a Bad", "c Ok", "a Ok", "d Ok", "e Ok"];
        for (second, run) in (0..).zip(runs) {
            let (digest, reason) = run.split_once(' ').unwrap();
            let subject = Subject { digest: digest.into(), metadata: BTreeMap::new() };
            let now = Time(jiff::Timestamp::from_second(second).unwrap());
            record(&mut history, subject, reason, Duration::from_millis(1500), now);
        }
        let told = history.iter().map(|it| {
            let (first, last) =
                (it.first_reconciled.0.as_second(), it.last_reconciled.0.as_second());
            let (count, reason) = (it.total_reconciliations, &it.last_reconciled_status);
            format!("{} {reason} x{count} {first}-{last}", it.digest)
        });
        let expected = ["e Ok x1 6-6", "d Ok x1 5-5", "a Ok x2 0-4", "c Ok x1 3-3", "a Bad x1 2-2"];
        assert_eq!(told.collect::<Vec<_>>(), expected);
        assert_eq!(history[0].last_reconciled_duration, "1.5s");
    }

    #[test]
    fn the_digest_is_that_of_the_json() {
        let of_empty_list = "4f53cda18c2baa0c0354bb5f9a3ecbe5ed12ab4d8e11ba873c2f11161202b945";
        assert_eq!(digest(&[0; 0]), format!("sha256:{of_empty_list}"));
    }
}
