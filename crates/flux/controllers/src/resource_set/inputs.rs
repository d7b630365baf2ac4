//! A set's inputs: gathered from itself and its providers, and combined.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use kube::{Resource, ResourceExt};
use kube_manager::{Cluster, Key, Strict};
use kube_manager_flux_api::{
    ResourceSet, ResourceSetInputProvider,
    common::Input,
    keys::{self, reason},
    resource_set::Strategy,
};
use serde_json::{Value, json};

use super::links::Pick;
use crate::{json::weigh_map, lifecycle::stalled};

const INPUTS: usize = 50_000;
/// Each one reads all the providers that it matches.
const SELECTORS: usize = 64;
const PERMUTATIONS: usize = 10_000;
/// The most memory that the combined inputs may take.
const SIZE_LIMIT: usize = 128 << 20;

/// The inputs of the set itself, or of one provider.
pub(super) struct Source {
    name: String,
    /// What each of its inputs is to say of its origin.
    provider: Value,
    inputs: Vec<Input>,
    /// A provider that has never exported says nothing about what should exist.
    is_pending: bool,
}

impl Source {
    fn new<K: Resource<DynamicType = ()>>(object: &K, inputs: Vec<Input>) -> Self {
        let provider = json!({
            "apiVersion": keys::API_VERSION,
            "kind": K::kind(&()),
            "name": object.name_any(),
            "namespace": object.namespace(),
        });
        Self { name: object.name_any(), provider, inputs, is_pending: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    pub(super) fn pending_name(&self) -> Option<&str> {
        self.is_pending.then_some(&self.name)
    }
}

pub(super) fn picks(set: &ResourceSet) -> Result<Vec<Pick>> {
    let picks = set.spec.inputs_from.iter().enumerate().map(|(at, reference)| {
        match (reference.name.clone().filter(|name| !name.is_empty()), &reference.selector) {
            (Some(name), _) => Ok(Pick::Named(name)),
            (None, Some(selector)) => (selector.clone().try_into().map(Pick::Labelled))
                .with_context(|| format!("spec.inputsFrom[{at}].selector is invalid")),
            (None, None) => Err(anyhow!("spec.inputsFrom[{at}] has no name and no selector")),
        }
    });
    let picks = picks.collect::<Result<Vec<_>>>()?;
    let selectors = picks.iter().filter(|pick| matches!(pick, Pick::Labelled(_))).count();
    ensure!(selectors <= SELECTORS, "spec.inputsFrom has more than {SELECTORS} selectors");
    Ok(picks)
}

/// The set's own inputs, and then each picked provider's, by name. Also the picks that found none.
pub(super) async fn gather(
    cluster: &Cluster,
    set: &ResourceSet,
    picks: &[Pick],
) -> Result<(Vec<Source>, Vec<usize>)> {
    let namespace = set.namespace().unwrap_or_default();
    let (cluster, mut providers) = (cluster.in_namespace(&namespace), BTreeMap::<String, _>::new());
    // What a stalled provider exported is not what its spec asks for now.
    let strict = Strict::<ResourceSetInputProvider>::new();
    let mut unmatched = Vec::new();
    for (at, pick) in picks.iter().enumerate() {
        let found = match pick {
            Pick::Labelled(selector) => {
                let picked = cluster.list_matching::<ResourceSetInputProvider>(selector.clone());
                let mut found = Vec::new();
                for key in picked.await?.keys().cloned().collect::<Vec<_>>() {
                    found.extend(strict.get(&cluster, key).await?);
                }
                found
            }
            Pick::Named(name) if providers.contains_key(name) => continue,
            Pick::Named(name) => {
                let absent =
                    || anyhow!("ResourceSetInputProvider {namespace}/{name} does not exist");
                let found = strict.get(&cluster, Key::named(name)).await?;
                vec![found.ok_or_else(|| stalled(reason::BUILD_FAILED, absent()))?]
            }
        };
        unmatched.extend(found.is_empty().then_some(at));
        providers.extend(found.into_iter().map(|provider| (provider.name_any(), provider)));
    }
    let provided = providers.into_values().map(|mut provider| {
        let status = provider.status.take().unwrap_or_default();
        let is_pending = status.last_exported_revision.is_none_or(|it| it.is_empty());
        Source { is_pending, ..Source::new(&provider, status.exported_inputs) }
    });
    let own = Source::new(set, set.spec.inputs.clone());
    Ok(([own].into_iter().chain(provided).collect(), unmatched))
}

pub(super) fn combine(mut sources: Vec<Source>, strategy: Strategy) -> Result<Vec<Input>> {
    sources.retain(|source| !source.is_empty());
    let total: usize = sources.iter().map(|source| source.inputs.len()).sum();
    ensure!(total <= INPUTS, "there are more than {INPUTS} inputs");
    for Source { provider, inputs, .. } in &mut sources {
        inputs.iter_mut().for_each(|input| drop(input.insert("provider".into(), provider.clone())));
    }
    if strategy != Strategy::Permute || sources.is_empty() {
        return Ok(sources.into_iter().flat_map(|source| source.inputs).collect());
    }
    let count = sources.iter().fold(1_usize, |count, it| count.saturating_mul(it.inputs.len()));
    ensure!(count <= PERMUTATIONS, "the inputs have more than {PERMUTATIONS} permutations");
    let size = sources.iter().fold(0_usize, |size, Source { inputs, .. }| {
        size.saturating_add(inputs.iter().map(weigh_map).sum::<usize>() * (count / inputs.len()))
    });
    ensure!(size <= SIZE_LIMIT, "the {count} permutations would take more than 128 MiB");

    let keys: Vec<_> = sources.iter().map(|source| key_of(&source.name)).collect();
    let permutations = (0..count).map(|number| {
        let (mut input, mut id, mut stride) = (Input::new(), Vec::new(), count);
        for (key, source) in keys.iter().zip(&sources) {
            stride /= source.inputs.len();
            let index = number / stride % source.inputs.len();
            input.insert(key.clone(), source.inputs[index].clone().into());
            id.push(format!("{key}={index}"));
        }
        input
            .insert("id".into(), adler2::adler32_slice(id.join("/").as_bytes()).to_string().into());
        input
    });
    Ok(permutations.collect())
}

/// A source's name as a template's field: `my-app.v2` is `my_app_v2`.
fn key_of(name: &str) -> String {
    let name = name.to_lowercase();
    let words = name.split(|c: char| c.is_whitespace() || c.is_ascii_punctuation());
    let words = words.map(|word| word.replace(|c: char| !c.is_ascii_alphanumeric(), ""));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(name: &str, count: usize, padding: usize) -> Source {
        let input = |n| json!({"n": n, "pad": " ".repeat(padding)}).as_object().unwrap().clone();
        Source {
            name: name.into(),
            provider: Value::Null,
            inputs: (0..count).map(input).collect(),
            is_pending: false,
        }
    }

    #[test]
    fn the_last_source_varies_fastest_and_an_empty_one_is_left_out() {
        let sources = vec![source("my-app.v2", 2, 0), source("none", 0, 0), source("b", 3, 0)];
        let inputs = combine(sources, Strategy::Permute).unwrap();
        let pairs = inputs.iter().map(|it| format!("{}{}", it["my_app_v2"]["n"], it["b"]["n"]));
        assert_eq!(pairs.collect::<Vec<_>>(), ["00", "01", "02", "10", "11", "12"]);
        // zlib's Adler-32 of `my_app_v2=1/b=2`.
        assert_eq!(inputs[5]["id"], "754255100");
    }

    #[test]
    fn too_many_or_too_large_permutations_are_refused() {
        let permute = |a, b| combine(vec![a, b], Strategy::Permute).map_err(|it| it.to_string());
        assert_eq!(permute(source("a", 100, 0), source("b", 100, 0)).unwrap().len(), 10_000);
        assert!(permute(source("a", 73, 0), source("b", 137, 0)).unwrap_err().contains("10000"));
        assert!(permute(source("a", 1, 1 << 20), source("b", 200, 0)).unwrap_err().contains("MiB"));
    }

    #[test]
    fn too_many_inputs_are_refused() {
        let sources = vec![source("a", 1, 0), source("b", 50_000, 0)];
        let error = combine(sources, Strategy::Flatten).unwrap_err();
        assert_eq!(error.to_string(), "there are more than 50000 inputs");
    }

    #[test]
    fn a_key_has_single_underscores_between_words() {
        assert_eq!(key_of("--My  app._é_v2-"), "my_app_v2");
    }
}
