//! What a list asks for.

use kube_manager_flux_controllers::report::Row;
use serde::Deserialize;

use crate::failure::{Failure, Result};

/// The longest name that an object can have.
const LENGTH_LIMIT: usize = 253;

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
                return Err(Failure::bad_request("a filter is longer than 253 bytes"));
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

    /// The same for a search, in which a name without wildcards is a part of one. Beside it, that name.
    pub(super) fn for_search(self) -> Result<(Self, String)> {
        let mut filter = self.checked()?;
        let typed = filter.name.to_ascii_lowercase();
        if !typed.contains('*') {
            filter.name =
                typed.strip_prefix('!').map_or(format!("*{typed}*"), |rest| format!("!*{rest}*"));
        }
        Ok((filter, typed))
    }

    /// The names of objects are in lower case. A leading `!` negates.
    pub(super) fn accepts_name(&self, name: &str) -> bool {
        match self.name.strip_prefix('!') {
            Some(pattern) => !matches(pattern, name),
            None => self.name.is_empty() || matches(&self.name, name),
        }
    }

    /// Whatever its status, since a list counts each.
    pub(super) fn accepts(&self, row: &Row) -> bool {
        (self.kind.is_empty() || self.kind.eq_ignore_ascii_case(&row.kind))
            && (self.namespace.is_empty() || self.namespace == row.namespace)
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
}
