//! What a crash test found.

use std::fmt;

use super::expected::{Expected, Trace};

/// The outcome of a [`CrashTest`](crate::CrashTest). `Display` gives all of it but the passes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrashReport {
    /// The operator's writes in the runs without faults.
    pub writes: Vec<String>,
    /// The reruns whose fault struck, and which reached the same states.
    pub passed: Vec<String>,
    /// The reruns in which the write never came, or no event was held back. They show nothing.
    pub not_reached: Vec<String>,
    /// The reruns that went wrong, each with its differences.
    pub failed: Vec<(String, String)>,
    /// The fields, other than uids, that were taken for random.
    pub random: Vec<String>,
    possible: usize,
}

impl CrashReport {
    pub(super) fn new(expected: &Expected, possible: usize) -> Self {
        Self {
            writes: expected.writes.iter().map(|it| it.describe(&expected.steps())).collect(),
            passed: Vec::new(),
            not_reached: Vec::new(),
            failed: Vec::new(),
            random: expected.random().map(|(address, path)| format!("{address} {path}")).collect(),
            possible,
        }
    }

    pub(super) fn add(&mut self, rerun: String, trace: Trace) {
        let (word, list) = match (trace.failure, trace.has_struck) {
            (None, true) => ("passed", &mut self.passed),
            (None, false) => ("not reached", &mut self.not_reached),
            (Some(failure), has_struck) => {
                let rerun = if has_struck { rerun } else { format!("{rerun} (before the fault)") };
                eprintln!("FAILED: {rerun}\n{failure}");
                return self.failed.push((rerun, failure));
            }
        };
        eprintln!("{word}: {rerun}");
        list.push(rerun);
    }
}

impl fmt::Display for CrashReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { writes, passed, not_reached, failed, random, possible } = self;
        let [writes, passed, unreached, failures] =
            [writes.len(), passed.len(), not_reached.len(), failed.len()];
        let made = passed + unreached + failures;
        write!(
            f,
            "{writes} writes, {made} of {possible} reruns: \
             {passed} passed, {failures} failed, {unreached} not reached"
        )?;
        random.iter().try_for_each(|field| write!(f, "\nrandom: {field}"))?;
        not_reached.iter().try_for_each(|rerun| write!(f, "\nnot reached: {rerun}"))?;
        failed.iter().try_for_each(|(rerun, failure)| write!(f, "\n\nFAILED: {rerun}\n{failure}"))
    }
}
