//! The faults that a scenario is run again with, and which of them a test makes.

use std::{env, fmt};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

/// A write, known by what it does. Its place among all writes differs from run to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct WriteId {
    pub(super) step: usize,
    /// The verb and the object: `patch status of widgets.example.com default/blue`.
    pub(super) what: String,
    /// From 1, among the step's accepted writes of the same `what`.
    pub(super) ordinal: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Strike {
    KillBefore,
    KillAfter,
    LoseAnswer,
}

pub(super) enum Fault {
    /// After a kill the operator starts again in the step `restart`, once that has been taken.
    At { write: WriteId, strike: Strike, restart: usize },
    /// The watches of one resource, or all.
    HoldWatches(Option<String>),
}

pub(super) struct Rerun {
    pub(super) fault: Fault,
    description: String,
}

impl Rerun {
    pub(super) fn new(fault: Fault, steps: &[&str]) -> Self {
        let description = match &fault {
            Fault::HoldWatches(None) => "all watches held back".to_owned(),
            Fault::HoldWatches(Some(resource)) => format!("watches of {resource} held back"),
            Fault::At { write, strike, restart } => {
                let how = match strike {
                    Strike::KillBefore => "killed before",
                    Strike::KillAfter => "killed after",
                    Strike::LoseAnswer => "answer lost to",
                };
                let down = (*restart > write.step).then(|| steps[*restart]);
                let down = down.map(|step| format!(", and down until {step:?}"));
                format!("{how} {}{}", write.describe(steps), down.unwrap_or_default())
            }
        };
        Self { fault, description }
    }
}

impl WriteId {
    pub(super) fn describe(&self, steps: &[&str]) -> String {
        format!("{} #{} in {:?}", self.what, self.ordinal, steps[self.step])
    }
}

impl fmt::Display for Rerun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

#[derive(Debug)]
pub(super) enum Selection {
    All,
    Sample(usize),
    Only(String),
}

impl Selection {
    pub(super) fn or_from_env(self) -> Result<Self> {
        Ok(match env::var("KUBE_MANAGER_CRASHES") {
            Err(env::VarError::NotPresent) => self,
            text => match text?.trim() {
                "" => self,
                "all" => Self::All,
                text => text.parse().map_or_else(|_| Self::Only(text.to_owned()), Self::Sample),
            },
        })
    }

    /// A sample goes on past the reruns that are not reached.
    pub(super) fn is_met_by(&self, struck: usize) -> bool {
        matches!(self, Self::Sample(count) if struck >= *count)
    }

    /// The reruns in the order in which to make them.
    pub(super) fn choose(&self, mut reruns: Vec<Rerun>, seed: &str) -> Result<Vec<Rerun>> {
        match self {
            Self::All => {}
            // By description, so that neither the writes' order nor a stray write reshuffles it.
            Self::Sample(_) => {
                reruns.sort_by_cached_key(|it| Sha256::digest(format!("{seed} {it}")).to_vec());
            }
            Self::Only(text) => {
                let all: Vec<String> = reruns.iter().map(Rerun::to_string).collect();
                reruns.retain(|it| it.description.contains(text));
                ensure!(!reruns.is_empty(), "no rerun has {text:?}:\n{}", all.join("\n"));
            }
        }
        Ok(reruns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_depends_on_the_seed_and_not_on_the_order() {
        let sample = |numbers: Vec<u8>, seed| {
            let held = |it: u8| Rerun::new(Fault::HoldWatches(Some(it.to_string())), &[]);
            let chosen = Selection::Sample(3).choose(numbers.into_iter().map(held).collect(), seed);
            chosen.unwrap().iter().map(Rerun::to_string).collect::<Vec<_>>()
        };
        let first = sample((0..50).collect(), "");
        assert_eq!(sample((0..50).rev().collect(), ""), first);
        assert_ne!(sample((0..50).collect(), "other"), first);
    }
}
