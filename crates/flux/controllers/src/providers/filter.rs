//! Which results are kept, and in what order.

use anyhow::{Context, Result};
use kube_manager_flux_api::provider as api;
use kube_manager_template::internal::translate_re2;
use regex::{Regex, RegexBuilder};

use crate::registry::Range;

const MAX_PATTERN: usize = 16 << 10;
const MAX_COMPILED: usize = 4 << 20;

pub(crate) struct Filter {
    /// As the user wrote it, and compiled.
    include: Option<(String, Regex)>,
    exclude: Option<(String, Regex)>,
    range: Option<Range>,
    pub(crate) labels: Vec<String>,
    pub(crate) limit: usize,
}

/// `spec.filter.limit`, where 0 and less mean the default.
pub(crate) fn limit(spec: Option<&api::Filter>) -> usize {
    let limit = spec.and_then(|it| usize::try_from(it.limit?).ok());
    limit.filter(|limit| *limit > 0).unwrap_or(100)
}

impl Filter {
    pub(crate) fn new(spec: Option<&api::Filter>) -> Result<Self> {
        let limit = limit(spec);
        let spec = spec.cloned().unwrap_or_default();
        let range = spec.semver.filter(|it| !it.trim().is_empty()).map(|it| it.parse());
        Ok(Self {
            include: first(
                "include",
                [spec.include_environment, spec.include_tag, spec.include_branch],
            )?,
            exclude: first(
                "exclude",
                [spec.exclude_environment, spec.exclude_tag, spec.exclude_branch],
            )?,
            range: range.transpose().context("spec.filter.semver is not valid")?,
            labels: spec.labels,
            limit,
        })
    }

    pub(crate) fn include_pattern(&self) -> Option<&str> {
        self.include.as_ref().map(|(text, _)| &**text)
    }

    pub(crate) fn admits(&self, name: &str) -> bool {
        self.include.as_ref().is_none_or(|(_, regex)| regex.is_match(name))
            && self.exclude.as_ref().is_none_or(|(_, regex)| !regex.is_match(name))
    }

    pub(crate) fn admits_labels(&self, labels: &[String]) -> bool {
        self.labels.iter().all(|label| labels.contains(label))
    }

    /// The highest tags that pass, up to the limit.
    pub(crate) fn best_tags<T>(&self, mut tags: Vec<T>, name: impl Fn(&T) -> &str) -> Vec<T> {
        tags.retain(|tag| self.admits(name(tag)));
        match &self.range {
            Some(range) => tags = range.select(tags, name),
            None => tags.sort_by(|a, b| name(b).cmp(name(a))),
        }
        tags.truncate(self.limit);
        tags
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    anyhow::ensure!(pattern.len() <= MAX_PATTERN, "a pattern may have {MAX_PATTERN} bytes at most");
    let pattern = translate_re2(pattern).map_err(anyhow::Error::msg)?;
    Ok(RegexBuilder::new(&pattern).size_limit(MAX_COMPILED).octal(true).build()?)
}

/// The first of the three patterns that is set. It applies whatever is being listed.
fn first(verb: &str, patterns: [Option<String>; 3]) -> Result<Option<(String, Regex)>> {
    let mut fields = ["Environment", "Tag", "Branch"].into_iter().zip(patterns);
    let Some((noun, text)) =
        fields.find_map(|(noun, it)| Some((noun, it.filter(|it| !it.is_empty())?)))
    else {
        return Ok(None);
    };
    let regex = compile(&text).with_context(|| format!("spec.filter.{verb}{noun} is not valid"))?;
    Ok(Some((text, regex)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn filter(spec: Value) -> Result<Filter> {
        Filter::new(Some(&serde_json::from_value(spec)?))
    }

    #[test]
    fn tags_are_filtered_then_sorted_then_cut() {
        let tags = ["v1.9.0", "1.10.0", "latest", "2.0.0-rc.1", "v1.2", "Z"];
        for (spec, expected) in [
            (json!({"limit": 0}), &["v1.9.0", "v1.2", "latest", "Z", "2.0.0-rc.1", "1.10.0"][..]),
            (json!({"semver": ">=1"}), &["1.10.0", "v1.9.0"]),
            (json!({"semver": ">=1.0.0-0", "limit": 2}), &["2.0.0-rc.1", "1.10.0"]),
            (json!({"semver": "*", "excludeTag": "10", "limit": 1}), &["v1.9.0"]),
            (json!({"includeBranch": "late"}), &["latest"]),
            (json!({"includeBranch": "late", "includeTag": "Z", "includeEnvironment": ""}), &["Z"]),
            (json!({"includeTag": "Z", "includeEnvironment": "rc"}), &["2.0.0-rc.1"]),
        ] {
            assert_eq!(
                filter(spec.clone()).unwrap().best_tags(tags.into(), |it| it),
                expected,
                "{spec}"
            );
        }
    }

    #[test]
    fn an_error_names_the_field() {
        for field in ["semver", "excludeTag", "includeBranch"] {
            let error = filter(json!({field: "("})).err().unwrap().to_string();
            assert_eq!(error, format!("spec.filter.{field} is not valid"));
        }
    }
}
