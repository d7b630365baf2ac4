//! Which objects a patch is for.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use kube::core::{Selector, SelectorExt};
use kube_manager_cluster::parse_selector;
use kube_manager_flux_api::instance::Target;
use kube_manager_template::internal::translate_re2;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use crate::distribution::object::{Object, text};

const MAX_FIELD: usize = 4096;

pub(super) struct Selection {
    /// For the group, the version, the kind, the name and the namespace.
    patterns: [Option<Regex>; 5],
    labels: Selector,
    annotations: Selector,
}

impl Selection {
    pub(super) fn new(target: &Target) -> Result<Self> {
        Ok(Self {
            patterns: [
                pattern(&target.group).context("group")?,
                pattern(&target.version).context("version")?,
                pattern(&target.kind).context("kind")?,
                pattern(&target.name).context("name")?,
                pattern(&target.namespace).context("namespace")?,
            ],
            labels: selector(&target.label_selector).context("labelSelector")?,
            annotations: selector(&target.annotation_selector).context("annotationSelector")?,
        })
    }

    pub(super) fn matches(&self, object: &Object) -> bool {
        let (group, version) = object.group_and_version();
        let namespaces = [object.namespace(), &object.first_namespace].map(|name| match name {
            _ if !object.is_namespaced() => "_non_namespaceable_",
            "" => "default",
            name => name,
        });
        let names = [object.name(), &object.first_name];
        let values: [&[&str]; 5] = [&[group], &[version], &[object.kind()], &names, &namespaces];
        let selects = |selector: &Selector, map: &str| {
            selector.selects_all() || selector.matches(&strings(&object.value["metadata"][map]))
        };
        self.patterns.iter().zip(values).all(|(pattern, values)| {
            pattern.as_ref().is_none_or(|pattern| values.iter().any(|it| pattern.is_match(it)))
        }) && selects(&self.labels, "labels")
            && selects(&self.annotations, "annotations")
    }
}

fn bounded(field: &Option<String>) -> Result<&str> {
    let text = field.as_deref().unwrap_or_default();
    ensure!(text.len() <= MAX_FIELD, "it has over {MAX_FIELD} characters");
    Ok(text)
}

fn pattern(field: &Option<String>) -> Result<Option<Regex>> {
    let text = Some(bounded(field)?).filter(|text| !text.is_empty());
    let Some(text) = text else { return Ok(None) };
    let whole = translate_re2(&format!("^(?:{text})$")).map_err(anyhow::Error::msg)?;
    Ok(Some(RegexBuilder::new(&whole).size_limit(1 << 20).octal(true).build()?))
}

fn selector(field: &Option<String>) -> Result<Selector> {
    Ok(parse_selector(bounded(field)?)?)
}

fn strings(map: &Value) -> BTreeMap<String, String> {
    let entries = map.as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}

/// The object that a merge patch without a target names. All end up in one namespace, so the
/// patch's own plays no part.
pub(super) fn named_by<'a>(patch: &Value, objects: &'a mut [Object]) -> Result<&'a mut Object> {
    let [api, kind, name] =
        [&patch["apiVersion"], &patch["kind"], &patch["metadata"]["name"]].map(text);
    let candidates = objects.iter_mut().filter(|it| {
        it.value["apiVersion"] == api
            && it.kind() == kind
            && [it.name(), &it.first_name].contains(&name)
    });
    candidates.min_by_key(|it| it.name() != name).with_context(|| {
        format!("it has no target, and there is no {kind:.100}/{name:.253} in \"{api:.100}\"")
    })
}
