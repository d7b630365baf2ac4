//! Totals over all test binaries, from what `cargo test` prints.

use std::collections::BTreeSet;

#[derive(Debug, Default)]
pub(super) struct Summary {
    pub(super) passed: u64,
    /// Tests that failed, and binaries that died.
    pub(super) failures: Vec<String>,
    pub(super) ignored: Vec<Ignored>,
    /// What tests that did run have left out for want of the corpus.
    pub(super) partial: BTreeSet<String>,
    binary: Binary,
}

/// A test marked `#[ignore = "needs A, B and C"]`, for the corpus and for programs that we
/// cannot install.
#[derive(Debug)]
pub(super) struct Ignored {
    pub(super) name: String,
    pub(super) reason: String,
}

/// The test binary that runs now.
#[derive(Debug, Default)]
struct Binary {
    name: String,
    /// It has started its tests, and given no result yet.
    unfinished: bool,
    /// The passes that no result has counted yet.
    passed: u64,
    failures: BTreeSet<String>,
    /// We are in its closing list of failures.
    listing: bool,
    /// How it ended, if that was not by a test harness's own exit codes.
    death: Option<String>,
}

impl Summary {
    pub(super) fn read(&mut self, line: &str) {
        let binary = &mut self.binary;
        if binary.listing
            && let Some(name) = line.strip_prefix("    ")
        {
            binary.failures.insert(name.to_owned());
            return;
        }
        binary.listing = line == "failures:";

        if let Some(name) =
            line.strip_prefix("     Running ").or(line.strip_prefix("   Doc-tests "))
        {
            self.end_binary();
            self.binary.name = name.to_owned();
        } else if let Some(rest) = line.strip_prefix("error: test failed, to rerun pass ") {
            binary.name = rest.to_owned();
        } else if line.starts_with("  process didn't exit successfully: ")
            && !binary.name.is_empty()
        {
            binary.death = line.rsplit_once("` ").map(|(_, status)| status.to_owned());
        } else if line.starts_with("running ") && line.trim_end_matches('s').ends_with(" test") {
            binary.unfinished = true;
        } else if let Some(counts) = line.strip_prefix("test result: ") {
            let passed = counts.split_once(" passed;").and_then(|(it, _)| it.rsplit(' ').next());
            self.passed += passed.and_then(|count| count.parse::<u64>().ok()).unwrap_or(0);
            (binary.unfinished, binary.passed) = (false, 0);
        } else if let Some((_, part)) = line.split_once("SKIPPED ") {
            self.partial.insert(part.to_owned());
        } else if let Some(test) = line.strip_prefix("test ") {
            binary.passed += u64::from(test.ends_with(" ... ok"));
            binary.failures.extend(test.strip_suffix(" ... FAILED").map(str::to_owned));
            self.ignored.extend(test.split_once(" ... ignored").map(|(name, reason)| Ignored {
                name: name.to_owned(),
                reason: reason.trim_start_matches(", ").to_owned(),
            }));
        }
    }

    pub(super) fn end_binary(&mut self) {
        let Binary { name, unfinished, passed, failures, death, .. } =
            std::mem::take(&mut self.binary);
        self.passed += passed;
        self.failures.extend(failures);
        if unfinished || death.is_some() {
            let how = death.unwrap_or_else(|| "before its last test".to_owned());
            self.failures.push(format!("the test binary {name} died {how}"));
        }
    }
}

impl Ignored {
    pub(super) fn needs(&self) -> impl Iterator<Item = &str> {
        let list = self.reason.strip_prefix("needs ").unwrap_or_default();
        list.split([' ', ',']).filter(|word| !matches!(*word, "" | "and"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(output: &str) -> Summary {
        let mut summary = Summary::default();
        output.lines().for_each(|line| summary.read(line));
        summary.end_binary();
        summary
    }

    #[test]
    fn totals_add_up_over_binaries_and_an_ignored_test_names_its_needs() {
        let summary = summary(
            "     Running tests/a.rs (target/debug/deps/a-1)
running 5 tests
test a::b ... ok
test a::c ... FAILED
test a::d ... ignored, needs helm, git and docker-registry
test a::e ... ignored
test a::f ... SKIPPED the goldens: KUBE_MANAGER_CORPUS is not set
FAILED
failures:

    a line of a test's output
failures:
    a::c
    a::f

test result: FAILED. 1 passed; 2 failed; 2 ignored; 0 measured; 9 filtered out
error: test failed, to rerun pass `-p a --test a`
   Doc-tests a
running 4 tests
test result: ok. 4 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
        );
        assert_eq!(summary.passed, 5);
        assert_eq!(summary.failures, ["a::c", "a::f"]);
        assert_eq!(
            Vec::from_iter(&summary.partial),
            ["the goldens: KUBE_MANAGER_CORPUS is not set"]
        );
        let ignored: Vec<(&str, Vec<&str>)> =
            summary.ignored.iter().map(|it| (&*it.name, it.needs().collect())).collect();
        assert_eq!(ignored, [("a::d", vec!["helm", "git", "docker-registry"]), ("a::e", vec![])]);
    }

    #[test]
    fn a_binary_that_dies_is_a_failure_with_its_name() {
        let summary = summary(
            "     Running tests/a.rs (target/debug/deps/a-1)
running 2 tests
test one ... ok
error: test failed, to rerun pass `-p a --test a`

Caused by:
  process didn't exit successfully: `deps/a-1` (signal: 11, SIGSEGV: invalid memory reference)
     Running tests/b.rs (target/debug/deps/b-1)
running 1 test
     Running tests/c.rs (target/debug/deps/c-1)
running 0 tests
test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out",
        );
        assert_eq!(summary.passed, 1);
        assert_eq!(
            summary.failures,
            [
                "the test binary `-p a --test a` died (signal: 11, SIGSEGV: invalid memory reference)",
                "the test binary tests/b.rs (target/debug/deps/b-1) died before its last test",
            ]
        );
    }
}
