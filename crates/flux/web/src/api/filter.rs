//! What a list asks for.

use std::cmp::Reverse;

use jiff::Timestamp;
use kube_manager_flux_report::internal::Row;
use serde::Deserialize;

use crate::failure::{Failure, Result};

/// The longest name that an object can have, with wildcards to spare.
const LENGTH_LIMIT: usize = 512;

/// An empty field lets everything pass.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Filter {
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) namespace: String,
    pub(super) status: String,
    #[serde(rename = "type")]
    pub(super) severity: String,
}

impl Filter {
    pub(super) fn checked(mut self) -> Result<Self> {
        let Self { kind, name, namespace, status, severity } = &mut self;
        for field in [kind, name, namespace, status, severity] {
            if field.len() > LENGTH_LIMIT {
                return Err(Failure::bad_request("a filter is longer than 512 bytes"));
            }
            *field = field.trim().to_owned();
        }
        if self.name.contains('*') {
            self.name.make_ascii_lowercase();
        }
        Ok(self)
    }

    /// The name, if it is one that a selector can hold as it is.
    pub(super) fn exact_name(&self) -> Option<&str> {
        Some(&*self.name).filter(|name| kube_manager::names::is_dns_subdomain(name))
    }

    /// The names of objects are in lower case.
    pub(super) fn accepts_name(&self, name: &str) -> bool {
        self.name.is_empty() || matches(&self.name, name)
    }

    pub(super) fn accepts(&self, row: &Row) -> bool {
        (self.kind.is_empty() || self.kind.eq_ignore_ascii_case(&row.kind))
            && (self.namespace.is_empty() || self.namespace == row.namespace)
            && (self.status.is_empty() || self.status.eq_ignore_ascii_case(row.status.into()))
            && self.accepts_name(&row.name)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    let after = |rest: &'_ str, part: &str| rest.find(part).map(|at| at + part.len());
    inner.is_some_and(|inner| {
        middle.split('*').try_fold(inner, |rest, part| Some(&rest[after(rest, part)?..])).is_some()
    })
}

/// The newest of any number of items, in the memory of twice as many as are wanted.
pub(super) struct Newest<T> {
    limit: usize,
    items: Vec<(Timestamp, T)>,
}

impl<T> Newest<T> {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, items: Vec::new() }
    }

    pub(super) fn push(&mut self, time: Timestamp, item: T) {
        self.items.push((time, item));
        if self.items.len() >= 2 * self.limit {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.items.sort_by_key(|(time, _)| Reverse(*time));
        self.items.truncate(self.limit);
    }

    /// What each part has kept, together and newest first.
    pub(super) fn merge(parts: impl IntoIterator<Item = Self>) -> Vec<T> {
        let mut all = Self::new(usize::MAX);
        for mut part in parts {
            part.trim();
            all.items.append(&mut part.items);
        }
        all.trim();
        all.items.into_iter().map(|(_, item)| item).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn by_definition(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => (0..=name.len()).any(|at| by_definition(rest, &name[at..])),
            [one, rest @ ..] => name.first() == Some(one) && by_definition(rest, &name[1..]),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]
        #[test]
        fn a_wildcard_is_any_text(pattern in "[ab*]{0,6}", name in "[ab]{0,6}") {
            let expected = by_definition(pattern.as_bytes(), name.as_bytes());
            prop_assert_eq!(matches(&pattern, &name), expected);
        }
    }

    #[test]
    fn each_part_keeps_its_newest() {
        let part = |seconds: std::ops::Range<i64>| {
            let mut part = Newest::new(2);
            seconds.for_each(|at| part.push(Timestamp::from_second(at).unwrap(), at));
            part
        };
        assert_eq!(Newest::merge([part(0..9), part(20..23)]), [22, 21, 8, 7]);
    }
}
