//! From what a provider found to what it exports.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use kube_manager_flux_api::common::Input;
use serde_json::Value;

use crate::json::depth;

/// etcd stores 1.5 MiB an object.
const MAX_BYTES: usize = 1400 << 10;
/// Well below the depth at which the provider itself would no longer decode.
const MAX_DEPTH: usize = 64;
const TEXTS: [&str; 8] = ["id", "sha", "branch", "tag", "digest", "title", "author", "slug"];

/// A branch, tag, request or environment. What is empty is not exported.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Item {
    pub(crate) id: String,
    pub(crate) sha: String,
    pub(crate) branch: String,
    pub(crate) tag: String,
    pub(crate) digest: String,
    pub(crate) title: String,
    pub(crate) author: String,
    pub(crate) slug: String,
    pub(crate) labels: Vec<String>,
}

impl Item {
    /// Objects are named after the id, so its checksum can never change.
    pub(crate) fn named(name: &str) -> Self {
        Self { id: adler2::adler32_slice(name.as_bytes()).to_string(), ..Self::default() }
    }

    pub(crate) fn branch(branch: String, sha: String) -> Self {
        let named = Self::named(&branch);
        Self { branch, sha, ..named }
    }

    pub(crate) fn tag(tag: String, sha: String) -> Self {
        let named = Self::named(&tag);
        Self { tag, sha, ..named }
    }

    /// About how much memory it holds.
    pub(crate) fn size(&self) -> usize {
        let texts =
            [&self.sha, &self.branch, &self.tag, &self.title, &self.author, &self.slug].into_iter();
        texts.chain(&self.labels).map(|it| it.len() + size_of::<String>()).sum()
    }

    pub(crate) fn into_input(self) -> Input {
        let Self { id, sha, branch, tag, digest, title, author, slug, labels } = self;
        let texts = TEXTS.into_iter().zip([id, sha, branch, tag, digest, title, author, slug]);
        let texts = texts.filter(|(_, it)| !it.is_empty()).map(|(key, it)| (key.into(), it.into()));
        texts.chain((!labels.is_empty()).then(|| ("labels".into(), labels.into()))).collect()
    }
}

/// A skipped item keeps the fields that it was last exported with, or is left out.
pub(crate) fn unless_skipped(items: Vec<Item>, skip: &[String], before: &[Input]) -> Vec<Input> {
    let before: HashMap<&str, &Input> =
        before.iter().filter_map(|input| Some((input.get("id")?.as_str()?, input))).collect();
    let export = |item: Item| {
        let has = |label: &str| item.labels.iter().any(|it| it == label);
        if !skip.iter().any(|rule| rule.strip_prefix('!').map_or_else(|| has(rule), |it| !has(it)))
        {
            return Some(item.into_input());
        }
        // Other keys were defaults, which may have changed since.
        let mut input = (*before.get(&*item.id)?).clone();
        input.retain(|key, _| key == "labels" || TEXTS.contains(&&**key));
        Some(input)
    };
    items.into_iter().filter_map(export).collect()
}

/// Fills in the keys that each input lacks, provided that the result can be stored.
pub(crate) fn add_defaults(inputs: &mut [Input], defaults: &Input) -> Result<()> {
    // One at a time, so that large defaults are not copied ten thousand times.
    check_size(inputs.iter_mut().map(|input| {
        for (key, value) in defaults {
            input.entry(key).or_insert_with(|| value.clone());
        }
        // Equal inputs must have equal digests.
        input.sort_keys();
        input.values_mut().for_each(Value::sort_all_objects);
        &*input
    }))
}

pub(crate) fn check_size<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Result<()> {
    let mut bytes = 0;
    for input in inputs {
        ensure!(
            input.values().all(|value| depth(value) <= MAX_DEPTH),
            "a value is nested more than {MAX_DEPTH} levels deep"
        );
        bytes += serde_json::to_vec(input)?.len();
        ensure!(
            bytes <= MAX_BYTES,
            "the inputs exceed the {} KiB that a status can hold; lower spec.filter.limit",
            MAX_BYTES >> 10
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inputs(value: Value) -> Vec<Input> {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn ids_are_adler_32_in_decimal() {
        assert_eq!(Item::named("Wikipedia").id, "300286872");
    }

    #[test]
    fn a_skipped_item_keeps_its_fields_or_stays_out() {
        let item = |id: &str, labels: &[&str]| Item {
            id: id.into(),
            sha: "new".into(),
            labels: labels.iter().map(|it| it.to_string()).collect(),
            ..Item::default()
        };
        let items =
            vec![item("1", &["ci"]), item("2", &["ci", "hold"]), item("3", &[]), item("4", &[])];
        let before =
            inputs(json!([{"id": "2", "sha": "old", "env": "x"}, {"id": "3", "labels": ["ci"]}]));

        assert_eq!(
            unless_skipped(items, &["hold".into(), "!ci".into()], &before),
            inputs(json!([
                {"id": "1", "sha": "new", "labels": ["ci"]},
                {"id": "2", "sha": "old"},
                {"id": "3", "labels": ["ci"]},
            ]))
        );
    }

    #[test]
    fn what_a_status_cannot_hold_is_refused() {
        let large = inputs(json!([{"text": "x".repeat(1 << 20)}])).remove(0);
        assert!(add_defaults(&mut [Input::new()], &large).is_ok());
        let mut many = vec![Input::new(); 10_000];
        assert!(add_defaults(&mut many, &large).is_err());
        assert!(many[2].is_empty());

        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        assert!(check_size(&inputs(json!([{"a": nested(64)}]))).is_ok());
        assert!(check_size(&inputs(json!([{"a": nested(65)}]))).is_err());
    }
}
