//! `checksumFrom`: digests of ConfigMaps and Secrets, by which a change in them rolls Pods.
//!
//! The hashed bytes are a contract: another digest would restart every Pod that has one.
//! No error quotes the data.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube_manager::{Cluster, Key};
use kube_manager_flux_api::{
    common::CommonMetadata,
    keys::{CHECKSUM, CHECKSUM_FROM},
};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{copies, links::Followed};
use crate::{json::text, rendered::Rendered};

/// Each source that is not rendered costs a request.
const SOURCES: usize = 1000;
/// The most that is hashed for one set.
const SIZE_LIMIT: usize = 64 << 20;

/// The checksums that a set's objects ask for.
pub(super) struct Checksums {
    /// The sources in each distinct value of the annotation.
    wanted: BTreeMap<String, Vec<Followed>>,
    /// The place of each ConfigMap and Secret among the rendered objects.
    rendered: HashMap<Followed, usize>,
}

pub(super) fn find(objects: &mut [Rendered], common: Option<&CommonMetadata>) -> Result<Checksums> {
    let (mut values, mut rendered) = (BTreeSet::new(), HashMap::new());
    let for_all = common.and_then(|it| it.annotations.get(CHECKSUM_FROM));
    let mut note = |at: usize, object: &mut Value| {
        // Annotations that are no map are refused later.
        if let Some(value) = for_all
            && let annotations @ (Value::Null | Value::Object(_)) =
                &mut object["metadata"]["annotations"]
        {
            annotations[CHECKSUM_FROM] = value.as_str().into();
        }
        visit(object, &mut |value, _| _ = values.insert(value));
        if let ("v1", kind @ ("ConfigMap" | "Secret")) =
            (text(object, "/apiVersion"), text(object, "/kind"))
        {
            let key = Key::new(text(object, "/metadata/namespace"), text(object, "/metadata/name"));
            rendered.insert((kind.to_owned(), key), at);
        }
    };
    objects.iter_mut().enumerate().for_each(|(at, object)| object.edit(|it| note(at, it)));
    let wanted = values.into_iter().map(|value| sources(&value).map(|sources| (value, sources)));
    let sums = Checksums { wanted: wanted.collect::<Result<_>>()?, rendered };
    ensure!(
        sums.external_names().len() <= SOURCES,
        "the set's checksums have more than {SOURCES} sources"
    );
    Ok(sums)
}

impl Checksums {
    /// The sources that the set does not render.
    pub(super) fn external(&self) -> impl Iterator<Item = Followed> {
        self.wanted.values().flatten().filter(|it| !self.rendered.contains_key(it)).cloned()
    }

    /// The same as the status has them: distinct, and sorted.
    pub(super) fn external_names(&self) -> Vec<String> {
        let names = self.external().map(|(kind, key)| format!("{kind}/{key}"));
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Reads each external source once, as whoever `cluster` is.
    pub(super) async fn stamp(&self, cluster: &Cluster, objects: &mut [Rendered]) -> Result<()> {
        let (mut digests, mut known, mut size) = (HashMap::new(), HashMap::new(), 0);
        for (value, sources) in &self.wanted {
            let mut hash = Sha256::new();
            for source @ (kind, key) in sources {
                if !known.contains_key(source) {
                    let bytes = match self.rendered.get(source) {
                        Some(at) => hashed(source, &objects[*at].get()),
                        None => {
                            copies::read(cluster, source).await.and_then(|it| hashed(source, &it))
                        }
                    };
                    known.insert(
                        source,
                        bytes
                            .with_context(|| format!("cannot take the checksum of {kind}/{key}"))?,
                    );
                }
                size += known[source].len();
                ensure!(size <= SIZE_LIMIT, "the set's checksums cover more than 64 MiB");
                hash.update(&known[source]);
            }
            digests.insert(value, format!("sha256:{}", hex::encode(hash.finalize())));
        }
        let mut stamp = |value: String, annotations: &mut Map<String, Value>| {
            annotations.extend(digests.get(&value).map(|it| (CHECKSUM.into(), it.as_str().into())));
        };
        objects.iter_mut().for_each(|object| object.edit(|it| visit(it, &mut stamp)));
        Ok(())
    }
}

/// Shows each value of the annotation, at any depth, with the annotations that it is among.
fn visit(value: &mut Value, show: &mut impl FnMut(String, &mut Map<String, Value>)) {
    if let Some(Value::Object(annotations)) =
        value.get_mut("metadata").and_then(|it| it.get_mut("annotations"))
        && let Some(sources) =
            annotations.get(CHECKSUM_FROM).and_then(Value::as_str).filter(|it| !it.is_empty())
    {
        show(sources.to_owned(), annotations);
    }
    match value {
        Value::Object(fields) => fields.values_mut().for_each(|it| visit(it, show)),
        Value::Array(items) => items.iter_mut().for_each(|it| visit(it, show)),
        _ => {}
    }
}

fn sources(value: &str) -> Result<Vec<Followed>> {
    let parse = |item: &str| {
        let (kind, place) =
            item.split_once('/').filter(|it| matches!(it.0, "ConfigMap" | "Secret"))?;
        Some((kind.to_owned(), copies::reference(place, false)?.0))
    };
    let items = value.split(',').map(str::trim).filter(|item| !item.is_empty());
    let parsed = items.map(|item| {
        parse(item).with_context(|| format!("{CHECKSUM_FROM} has \"{item:.300}\", not ConfigMap/namespace/name or Secret/namespace/name"))
    });
    parsed.collect()
}

/// What a source adds to a digest: its name, and then its keys and values, each ended by a zero byte.
fn hashed((kind, key): &Followed, object: &Value) -> Result<Vec<u8>> {
    let maps = match kind.as_str() {
        "Secret" => [("data", true), ("stringData", false)],
        _ => [("data", false), ("binaryData", true)],
    };
    let mut data = BTreeMap::new();
    for (field, is_base64) in maps {
        // In flux-operator, one value that is no string keeps its whole map out of the digest.
        let map = object[field].as_object().filter(|map| map.values().all(Value::is_string));
        for (key, value) in map.into_iter().flatten() {
            let value = value.as_str().unwrap_or_default();
            let bytes = match is_base64 {
                true => BASE64_STANDARD.decode(value.replace(['\r', '\n'], "")).ok(),
                false => Some(value.into()),
            };
            data.insert(key, bytes.with_context(|| format!("{field}.{key} is not base64"))?);
        }
    }
    let entries = data.iter().flat_map(|(key, value)| [key.as_bytes(), b"\0", value, b"\0"]);
    Ok(format!("{kind}/{key}\0").bytes().chain(entries.flatten().copied()).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_map_with_a_null_has_no_keys_and_bad_base64_is_not_quoted() {
        let source = ("Secret".to_owned(), Key::new("a", "b"));
        let bytes =
            hashed(&source, &json!({"data": {"k": "dg=="}, "stringData": {"k": "w", "l": null}}));
        assert_eq!(bytes.unwrap(), b"Secret/a/b\0k\0v\0");
        let error = hashed(&source, &json!({"data": {"k": "hunter2!"}})).unwrap_err();
        assert_eq!(error.to_string(), "data.k is not base64");
    }

    proptest! {
        #![proptest_config(crate::registry::tests::seeded())]

        #[test]
        fn what_parses_has_three_parts_in_each_item(value in "((Secret|ConfigMap|x)?(/[ab]?){0,3} ?, ?){0,3}") {
            let items: Vec<_> = value.split(',').map(str::trim).filter(|it| !it.is_empty()).collect();
            let is_whole = |it: &&str| it.split('/').map(str::is_empty).eq([false; 3]) && !it.starts_with('x');
            let names = sources(&value).ok().map(|all| all.iter().map(|(kind, key)| format!("{kind}/{key}")).collect::<Vec<_>>().join(","));
            prop_assert_eq!(names, items.iter().all(is_whole).then(|| items.join(",")));
        }
    }
}
