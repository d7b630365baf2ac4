//! Decides what a recorded event becomes: a new one, a higher count, or nothing.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use tokio::time::Instant;

use super::Report;
use crate::{names::is_dns_subdomain, recent::Recent};

const REMEMBERED: usize = 4096;
const BURST: f64 = 25.0;
const REFILL: Duration = Duration::from_secs(300);
/// This many different messages for one reason, without a pause this long, become one event.
const SIMILAR: usize = 10;
const SIMILAR_WITHIN: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub(super) struct Occurrence {
    pub(super) name: String,
    pub(super) message: String,
    pub(super) count: u32,
    pub(super) first: jiff::Timestamp,
}

pub(super) struct Correlator {
    hasher: RandomState,
    allowances: Recent<u64, (f64, Instant)>,
    similar: Recent<u64, (HashSet<u64>, Instant)>,
    occurrences: Recent<u64, Occurrence>,
    last_stamp: i128,
}

impl Default for Correlator {
    fn default() -> Self {
        Self {
            hasher: RandomState::new(),
            allowances: Recent::new(REMEMBERED),
            similar: Recent::new(REMEMBERED),
            occurrences: Recent::new(REMEMBERED),
            last_stamp: 0,
        }
    }
}

impl Correlator {
    pub(super) fn observe(&mut self, report: &Report, now: Instant) -> Option<Occurrence> {
        let Report { about, source, event, at, .. } = report;
        let object = (&about.api_version, &about.kind, &about.namespace, &about.name, &about.uid);
        let subject = self.hasher.hash_one((source, object, event.severity));
        let reason = self.hasher.hash_one((subject, &event.reason));
        let exact = self.hasher.hash_one((reason, &event.message, &event.annotations));

        let (messages, last) = self.similar.get_or_insert(reason, || (HashSet::new(), now));
        if now - std::mem::replace(last, now) > SIMILAR_WITHIN {
            messages.clear();
        }
        let combined = messages.len() + 1 >= SIMILAR && !messages.contains(&exact);
        if !combined {
            messages.insert(exact);
        }

        // Names must differ also where the clock is coarse.
        self.last_stamp = at.as_nanosecond().max(self.last_stamp + 1);
        let name = || event_name(about.name.as_deref().unwrap_or(""), self.last_stamp);
        let occurrence =
            self.occurrences.get_or_insert(if combined { reason } else { exact }, || Occurrence {
                name: name(),
                message: String::new(),
                count: 0,
                first: *at,
            });
        let prefix = if combined { "(combined from similar events): " } else { "" };
        occurrence.message = format!("{prefix}{}", event.message);
        occurrence.count = occurrence.count.saturating_add(1);

        let (tokens, last) = self.allowances.get_or_insert(subject, || (BURST, now));
        *tokens =
            BURST.min(*tokens + (now - std::mem::replace(last, now)).div_duration_f64(REFILL));
        (*tokens >= 1.0).then(|| {
            *tokens -= 1.0;
            occurrence.clone()
        })
    }
}

fn event_name(object: &str, stamp: i128) -> String {
    let name = format!("{object}.{stamp:x}");
    if is_dns_subdomain(&name) { name } else { uuid::Uuid::new_v4().to_string() }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::ObjectReference;

    use super::*;
    use crate::Event;

    fn report(event: Event) -> Report {
        let about = ObjectReference { name: Some("web".into()), ..Default::default() };
        Report { about, source: "test".into(), event, at: jiff::Timestamp::now(), fence: None }
    }

    #[test]
    fn repeats_count_up_and_are_throttled_after_a_burst() {
        let (mut correlator, now) = (Correlator::default(), Instant::now());
        let repeated = report(Event::normal("Why", "same"));
        let sent: Vec<_> = (0..30).filter_map(|_| correlator.observe(&repeated, now)).collect();
        assert_eq!((sent.len(), sent[24].count, &sent[24].name), (25, 25, &sent[0].name));

        assert!(correlator.observe(&report(Event::warning("Why", "same")), now).is_some());
        assert_eq!(correlator.observe(&repeated, now + REFILL).unwrap().count, 31);
    }

    #[test]
    fn the_tenth_message_for_a_reason_starts_a_combined_event() {
        let (mut correlator, now) = (Correlator::default(), Instant::now());
        let mut observe =
            |n, at| correlator.observe(&report(Event::normal("Why", format!("{n}"))), at);
        let sent: Vec<_> = (1..=11).filter_map(|n| observe(n, now)).collect();
        assert_eq!(sent[8].message, "9");
        assert_eq!(sent[10].message, "(combined from similar events): 11");
        assert_eq!((sent[10].count, &sent[10].name), (2, &sent[9].name));
        assert_eq!(observe(12, now + 2 * SIMILAR_WITHIN).unwrap().message, "12");
    }

    #[test]
    fn a_name_that_would_be_invalid_becomes_a_uuid() {
        assert_eq!(event_name("web", 255), "web.ff");
        for object in ["system:node", &"a".repeat(253), ""] {
            assert!(uuid::Uuid::parse_str(&event_name(object, 255)).is_ok());
        }
    }
}
