//! Our answers against those that `oracle/main.go` recorded from Go.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;

use super::{read, run};
use crate::error::Error;
use crate::functions::GROUPS;

const TEMPLATES: &str = include_str!("../../oracle/templates.txt");

fn cases(file: &str) -> impl Iterator<Item = &str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with("# "))
}

/// Go's output for each case, or nothing where it reports an error.
fn answers() -> HashMap<String, Option<Json>> {
    let answer = |line| {
        let answer: Json = serde_json::from_str(line).unwrap();
        (answer["case"].as_str().unwrap().to_owned(), answer.get("output").cloned())
    };
    include_str!("../../oracle/expected.jsonl").lines().map(answer).collect()
}

fn compare(file: &str, ours: impl Fn(&str) -> Result<Json, Error>) {
    let answers = answers();
    let mut differences = Vec::new();
    for case in cases(file) {
        let go = answers.get(case).expect("a case has no answer; `go run .` in oracle/");
        let ours = ours(&case.replace('⏎', "\n"));
        if ours.as_ref().ok() != go.as_ref() {
            differences.push(format!("{case}\n    Go: {go:?}\n  ours: {ours:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn templates_give_what_go_gives() {
    let input = serde_json::from_str(include_str!("../../oracle/input.json")).unwrap();
    compare(TEMPLATES, |source| run(source, &input).map(Json::from));
}

#[test]
fn yaml_reads_as_in_go() {
    compare(include_str!("../../oracle/documents.txt"), read);
}

fn names() -> BTreeSet<String> {
    GROUPS.into_iter().flatten().flat_map(|f| f.names).map(|name| name.to_string()).collect()
}

#[test]
fn every_function_is_in_a_case_that_go_renders() {
    let answers = answers();
    let rendered = cases(TEMPLATES).filter(|case| answers[*case].is_some());
    let words: BTreeSet<_> =
        rendered.flat_map(|case| case.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let unused: Vec<_> =
        names().into_iter().filter(|name| !words.contains(name.as_str())).collect();
    // No value is a function, so `call` can only fail.
    assert_eq!(unused, ["call"]);
}

#[test]
fn the_manual_lists_exactly_the_functions_that_exist() {
    let path =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/managers/flux-manager/templates.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let table = manual.lines().skip_while(|line| *line != "| Group | Functions |");
    let mut listed = BTreeSet::new();
    for row in table.skip(2).take_while(|line| line.starts_with('|')) {
        for name in row.split('`').nth(1).unwrap().split(' ') {
            if let Some(name) = name.strip_suffix('*') {
                listed.insert(format!("must{}{}", name[..1].to_uppercase(), &name[1..]));
            }
            listed.insert(name.trim_end_matches('*').to_owned());
        }
    }
    assert_eq!(listed, names());
}
