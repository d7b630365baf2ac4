//! What the hub's order asks of this agent.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube_manager::Assessment;
use kube_manager_mcs_api::hub::{
    AgentStatus, CONDITION_JOINED, REASON_AGENT_JOINED, REASON_AGENT_LEFT, STATE_LEAVE,
};

use super::{Version, record::Record};

/// The time to the next heartbeat. `chance`, from 0 to 1, spreads those of a fleet by ±5 %.
pub(super) fn period(record: &Record, chance: f64) -> Duration {
    let seconds = f64::from(record.spec.heartbeat_period_seconds.clamp(1, 600));
    Duration::from_millis((seconds * (950.0 + 100.0 * chance)) as u64)
}

/// Whether a leave is ordered, and neither this process nor an earlier one has reported it.
pub(super) fn must_leave(record: &Record) -> bool {
    record.spec.state == STATE_LEAVE && !record.is_acknowledged()
}

pub(super) fn join(entry: &mut AgentStatus, order: &Record, now: Timestamp) {
    let joined = Assessment::new(CONDITION_JOINED, true, REASON_AGENT_JOINED);
    joined.observed(order).set_in(&mut entry.conditions);
    entry.last_received_heartbeat = Some(Time(now));
}

pub(super) fn leave(entry: &mut AgentStatus, order: &Record, version: Version) {
    let left = Assessment::new(CONDITION_JOINED, false, REASON_AGENT_LEFT);
    left.observed(order).set_in(&mut entry.conditions);
    if version == Version::V1Alpha1 {
        entry.last_received_heartbeat = None;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json, to_value};

    use super::*;

    fn order(state: &str, period: i32) -> Record {
        let spec = json!({"state": state, "heartbeatPeriodSeconds": period});
        from_value(json!({"metadata": {"generation": 2}, "spec": spec})).unwrap()
    }

    #[test]
    fn heartbeats_follow_the_period_within_its_limits() {
        for (seconds, chance, millis) in
            [(60, 0.0, 57_000), (60, 1.0, 63_000), (-1, 0.5, 1000), (i32::MAX, 0.5, 600_000)]
        {
            let next = Duration::from_millis(millis);
            assert_eq!(period(&order("Join", seconds), chance), next);
        }
        assert!(!must_leave(&order("Pause", 60)));
    }

    #[test]
    fn a_leave_is_reported_once_for_each_generation() {
        let (mut record, order) = (order("Leave", 60), order("Leave", 60));
        assert!(must_leave(&record));
        record.change_entry(|entry| leave(entry, &order, Version::V1Beta1));
        assert!(!must_leave(&record));
        record.metadata.generation = Some(4);
        assert!(must_leave(&record));
    }

    #[test]
    fn an_unreadable_entry_is_replaced_only_if_it_is_ours() {
        let broken = |agent| json!({"type": agent, "lastReceivedHeartbeat": "never"});
        let mut record = order("Join", 60);
        let mut stored = to_value(&record).unwrap();
        stored["status"]["agentStatus"] =
            json!([broken("MultiClusterServiceAgent"), broken("MemberAgent")]);
        record = from_value(stored).unwrap();

        record.change_entry(|entry| join(entry, &order("Join", 60), Timestamp::UNIX_EPOCH));

        let entries = &to_value(&record).unwrap()["status"]["agentStatus"];
        assert_eq!(entries[0]["lastReceivedHeartbeat"], "1970-01-01T00:00:00Z");
        assert_eq!((&entries[1], entries.get(2)), (&broken("MemberAgent"), None));
    }
}
