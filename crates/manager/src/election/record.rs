//! A Lease's spec, and when it is free. No I/O, and no clock but the one passed in.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

pub(super) fn holder(spec: &Value) -> &str {
    spec["holderIdentity"].as_str().unwrap_or("")
}

/// Makes `spec` ours, or renews it if it is. `exists` is false for a Lease about to be created.
pub(super) fn claim(
    spec: &mut Value,
    identity: &str,
    duration: Duration,
    exists: bool,
    now: Timestamp,
) {
    if !spec.is_object() {
        *spec = json!({});
    }
    if holder(spec) != identity {
        let transitions = spec["leaseTransitions"].as_i64().unwrap_or(0) + i64::from(exists);
        spec["leaseTransitions"] = transitions.min(i32::MAX.into()).into();
        spec["holderIdentity"] = identity.into();
        spec["acquireTime"] = micro_time(now);
    }
    spec["leaseDurationSeconds"] = duration.as_secs().into();
    spec["renewTime"] = micro_time(now);
}

/// Frees a spec that we hold.
pub(super) fn release(spec: &mut Value, now: Timestamp) {
    spec["holderIdentity"] = "".into();
    spec["leaseDurationSeconds"] = 1.into();
    spec["acquireTime"] = micro_time(now);
    spec["renewTime"] = micro_time(now);
}

/// The server wants exactly six digits.
fn micro_time(time: Timestamp) -> Value {
    time.strftime("%FT%T%.6fZ").to_string().into()
}

/// Judges expiry by our own clock alone: a Lease is free once its spec has not
/// changed for its duration. The times in it are the holder's, and prove nothing.
#[derive(Default)]
pub(crate) struct Observer {
    spec: Option<Value>,
    held_until: Option<Instant>,
    duration: Duration,
}

impl Observer {
    /// Notes the spec, or the Lease's absence. Returns until when another holds it.
    pub(crate) fn observe(
        &mut self,
        spec: Option<&Value>,
        identity: &str,
        now: Instant,
    ) -> Option<Instant> {
        if spec != self.spec.as_ref() {
            let held = match spec {
                Some(spec) => {
                    let seconds = spec["leaseDurationSeconds"].as_u64().unwrap_or(0);
                    self.duration = Duration::from_secs(seconds.min(i32::MAX as u64));
                    !["", identity].contains(&holder(spec))
                }
                // Deleting a Lease does not stop its holder.
                None => self.held_until.is_some(),
            };
            self.held_until = held.then(|| now + self.duration);
            self.spec = spec.cloned();
        }
        self.held_until.filter(|until| *until > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TERM: Duration = Duration::from_secs(15);

    fn held_by(holder: &str, renewed: &str) -> Value {
        json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed})
    }

    #[test]
    fn a_long_dead_lease_is_still_waited_out_and_each_renewal_restarts_the_wait() {
        let (mut observer, start) = (Observer::default(), Instant::now());
        let mut observe = |renewed, at| observer.observe(Some(&held_by("them", renewed)), "us", at);
        assert_eq!(observe("1970", start), Some(start + TERM));
        assert_eq!(observe("1971", start + TERM), Some(start + 2 * TERM));
        assert_eq!(observe("1971", start + 2 * TERM), None);
    }

    #[test]
    fn a_released_absent_or_own_lease_is_free_but_a_deleted_one_is_not() {
        let (mut observer, now) = (Observer::default(), Instant::now());
        for spec in [None, Some(held_by("", "")), None, Some(held_by("us", "")), Some(Value::Null)]
        {
            assert_eq!(observer.observe(spec.as_ref(), "us", now), None, "{spec:?}");
        }
        observer.observe(Some(&held_by("them", "")), "us", now);
        assert_eq!(observer.observe(None, "us", now + TERM), Some(now + 2 * TERM));
    }

    #[test]
    fn records_are_written_as_client_go_writes_them() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut spec = json!({"holderIdentity": "them", "leaseTransitions": 3, "future": true});
        claim(&mut spec, "us", TERM, true, at(1));
        claim(&mut spec, "us", TERM, true, at(2));
        let expected = json!({
            "holderIdentity": "us", "leaseDurationSeconds": 15, "leaseTransitions": 4, "future": true,
            "acquireTime": "1970-01-01T00:00:01.000000Z", "renewTime": "1970-01-01T00:00:02.000000Z",
        });
        assert_eq!(spec, expected);
        release(&mut spec, at(3));
        assert_eq!((holder(&spec), &spec["leaseTransitions"]), ("", &json!(4)));

        let mut new = Value::Null;
        claim(&mut new, "us", TERM, false, at(1));
        assert_eq!(new["leaseTransitions"], 0);
    }
}
