//! What the workspace tests against but does not hold, such as upstream's CRDs and a forge, and
//! what its own releases stored.

mod gitea;
mod newer;
mod planned;
pub mod recorded;
pub mod stored;

use std::{collections::BTreeSet, io::Write, path::PathBuf};

use serde_json::Value;

pub use self::{
    gitea::Gitea,
    newer::install_newer_crds,
    planned::{Planned, fits},
};

/// The directory that `KUBE_MANAGER_CORPUS` names, unless that is unset or empty.
pub fn path() -> Option<PathBuf> {
    std::env::var_os("KUBE_MANAGER_CORPUS").filter(|dir| !dir.is_empty()).map(PathBuf::from)
}

/// The corpus, for a test marked `#[ignore = "needs KUBE_MANAGER_CORPUS"]`. `cargo xtask test`
/// runs such a test when the variable is set, and otherwise lists it as not run.
///
/// # Panics
///
/// If there is no corpus.
#[expect(clippy::panic, reason = "only tests call this")]
pub fn require() -> PathBuf {
    path().unwrap_or_else(|| panic!("this test needs KUBE_MANAGER_CORPUS"))
}

/// Like [`path`], for a test that does more with it: says on standard error what is left out.
pub fn or_skip(test: &str) -> Option<PathBuf> {
    let path = path();
    if path.is_none() {
        // The test harness would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: KUBE_MANAGER_CORPUS is not set");
    }
    path
}

/// How a CRD's `spec` differs from upstream's, a leaf a line. Words for people do not count.
pub fn crd_differences(ours: &Value, theirs: &Value) -> Vec<String> {
    differences(ours, theirs, false)
}

/// Like [`crd_differences`], and rules' messages and `format: int64` must match too.
pub fn strict_crd_differences(ours: &Value, theirs: &Value) -> Vec<String> {
    differences(ours, theirs, true)
}

fn differences(ours: &Value, theirs: &Value, strict: bool) -> Vec<String> {
    let (ours, theirs) = (facts("", ours, strict), facts("", theirs, strict));
    let missing = theirs.difference(&ours).map(|fact| format!("lacks {fact}"));
    missing.chain(ours.difference(&theirs).map(|fact| format!("adds {fact}"))).collect()
}

fn facts(path: &str, value: &Value, strict: bool) -> BTreeSet<String> {
    let says_nothing = |key: &str, value: &Value| match key {
        "description" => value.is_string(),
        "message" => !strict && value.is_string(),
        "format" => !strict && value == "int64",
        "categories" | "shortNames" => value.as_array().is_some_and(Vec::is_empty),
        "subresources" => value.as_object().is_some_and(|it| it.is_empty()),
        _ => false,
    };
    match value {
        Value::Object(map) if !map.is_empty() => (map.iter())
            .filter(|(key, value)| !says_nothing(key, value))
            .flat_map(|(key, value)| facts(&format!("{path}.{key}"), value, strict))
            .collect(),
        Value::Array(items) if path.ends_with(".required") => {
            items.iter().flat_map(|item| facts(path, item, strict)).collect()
        }
        Value::Array(items) if !items.is_empty() => (items.iter().enumerate())
            .flat_map(|(index, item)| facts(&format!("{path}[{index}]"), item, strict))
            .collect(),
        Value::Number(number) => [format!("{path} = {}", number.as_f64().unwrap_or(0.0))].into(),
        other => [format!("{path} = {other}")].into(),
    }
}
