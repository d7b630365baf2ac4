//! What two runs without faults agree on, and how a rerun departs from it.

use std::collections::{BTreeMap, BTreeSet};

use super::masks::is_uid;
use super::rerun::{Fault, Rerun, Strike, WriteId};
use super::state::{Fields, Place, State};

/// Shorter random values, such as counters, can be equal by chance.
const SHORTEST_COPY: usize = 8;
const LONGEST_SHOWN: usize = 200;

/// What one run did.
#[derive(Default)]
pub(super) struct Trace {
    pub(super) checkpoints: Vec<Checkpoint>,
    pub(super) writes: Vec<WriteId>,
    /// The resources that the operator both wrote and watched.
    pub(super) cached: BTreeSet<String>,
    pub(super) has_struck: bool,
    pub(super) failure: Option<String>,
}

/// The end of a step.
#[derive(Clone)]
pub(super) struct Checkpoint {
    pub(super) step: String,
    pub(super) state: State,
    /// How many values a field has had so far, where that is more than one.
    pub(super) changes: BTreeMap<Place, usize>,
}

pub(super) struct Expected {
    checkpoints: Vec<Checkpoint>,
    /// For each step, the sets of random fields that hold one value.
    copies: Vec<Vec<Vec<Place>>>,
    random: BTreeSet<Place>,
    pub(super) writes: Vec<WriteId>,
    cached: BTreeSet<String>,
}

impl Expected {
    /// Fails with the differences if the runs differ in more than values.
    pub(super) fn learn(one: &Trace, two: &Trace) -> Result<Self, String> {
        let mut writes = two.writes.clone();
        writes.extend(one.writes.iter().filter(|it| !two.writes.contains(it)).cloned());
        writes.sort_by_key(|it| it.step);
        let (checkpoints, cached) = (one.checkpoints.clone(), &one.cached | &two.cached);
        let mut all =
            Self { checkpoints, copies: Vec::new(), random: BTreeSet::new(), writes, cached };
        if !all.steps().iter().eq(two.checkpoints.iter().map(|it| &it.step)) {
            return Err("they take different steps".to_owned());
        }

        for (first, second) in all.checkpoints.iter_mut().zip(&two.checkpoints) {
            let mut copies: BTreeMap<_, Vec<Place>> = BTreeMap::new();
            for (address, fields) in &first.state.0 {
                for (path, value) in fields {
                    let place = (address.clone(), path.clone());
                    if let Some(other) = second.state.get(&place).filter(|it| *it != value) {
                        all.random.insert(place.clone());
                        if value.len() >= SHORTEST_COPY {
                            copies.entry((value, other)).or_default().push(place);
                        }
                    }
                }
            }
            all.copies.push(copies.into_values().filter(|it| it.len() > 1).collect());
            for (place, count) in &second.changes {
                let most = first.changes.entry(place.clone()).or_default();
                *most = (*most).max(*count);
            }
        }
        for (step, checkpoint) in two.checkpoints.iter().enumerate() {
            let differences = all.differences(step, checkpoint, false);
            if !differences.is_empty() {
                return Err(format!("after {:?}:\n{}", checkpoint.step, differences.join("\n")));
            }
        }
        Ok(all)
    }

    pub(super) fn steps(&self) -> Vec<&str> {
        self.checkpoints.iter().map(|it| it.step.as_str()).collect()
    }

    /// The random fields, but for those that hold uids.
    pub(super) fn random(&self) -> impl Iterator<Item = &Place> {
        let values = |place| self.checkpoints.iter().filter_map(move |it| it.state.get(place));
        self.random.iter().filter(move |place| !values(place).all(|it| is_uid(it)))
    }

    pub(super) fn reruns(&self) -> Vec<Rerun> {
        let (steps, mut faults) = (self.steps(), Vec::new());
        for write in &self.writes {
            let at = |strike, restart| Fault::At { write: write.clone(), strike, restart };
            let strikes = [Strike::KillBefore, Strike::KillAfter, Strike::LoseAnswer];
            faults.extend(strikes.map(|strike| at(strike, write.step)));
            // A restart repairs most things, unless the object has changed or gone meanwhile.
            let later = (write.step + 1..steps.len())
                .filter(|it| [write.step + 1, steps.len() - 1].contains(it));
            faults.extend(later.map(|restart| at(Strike::KillBefore, restart)));
        }
        faults.push(Fault::HoldWatches(None));
        faults.extend(self.cached.iter().map(|it| Fault::HoldWatches(Some(it.clone()))));
        faults.into_iter().map(|fault| Rerun::new(fault, &steps)).collect()
    }

    /// One line each. With `may_lack`, an object that was never made is no difference.
    pub(super) fn differences(
        &self,
        step: usize,
        found: &Checkpoint,
        may_lack: bool,
    ) -> Vec<String> {
        let Some(expected) = self.checkpoints.get(step) else {
            return vec!["the runs without faults had no such step".to_owned()];
        };
        let (wanted, state, mut lines) = (&expected.state.0, &found.state, Vec::new());
        for address in wanted.keys().chain(state.0.keys()).collect::<BTreeSet<_>>() {
            match (wanted.get(address), state.0.get(address)) {
                (Some(wanted), Some(fields)) => self.compare(address, wanted, fields, &mut lines),
                (None, Some(fields)) if fields.contains_key(".deleted") => {
                    lines.push(format!("{address} is missing"));
                }
                (None, _) => lines.push(format!("{address} is extra")),
                (_, None) if may_lack => {}
                (_, None) => lines.push(format!("{address} is missing")),
            }
        }
        for copies in &self.copies[step] {
            let mut values = copies.iter().filter_map(|place| Some((place, state.get(place)?)));
            let Some(((address, path), first)) = values.next() else { continue };
            lines.extend(
                values.filter(|(_, value)| *value != first).map(|((other, at), _)| {
                    format!("{other} {at} no longer equals {address} {path}")
                }),
            );
        }
        for (place @ (address, path), count) in &found.changes {
            let usual = expected.changes.get(place).copied().unwrap_or(1);
            if *count > usual && self.random.contains(place) {
                lines.push(format!("{address} {path} was made again: {count} values, not {usual}"));
            }
        }
        lines
    }

    fn compare(&self, address: &str, wanted: &Fields, found: &Fields, lines: &mut Vec<String>) {
        for path in wanted.keys().chain(found.keys()).collect::<BTreeSet<_>>() {
            let (wanted, found) = (wanted.get(path), found.get(path));
            let is_random = || self.random.contains(&(address.to_owned(), path.clone()));
            if wanted == found || (wanted.is_some() && found.is_some() && is_random()) {
                continue;
            }
            let is_secret = address.starts_with("secrets ")
                && (path.starts_with(".data") || path.starts_with(".metadata.annotations"));
            let show = |value: Option<&String>| match value {
                None => "absent".to_owned(),
                Some(_) if is_secret => "(hidden)".to_owned(),
                Some(_) if is_random() => "(random)".to_owned(),
                Some(value) => format!("{:?}", format!("{value:.LONGEST_SHOWN$}")),
            };
            lines.push(format!("{address} {path} is {}, not {}", show(found), show(wanted)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkpoint(objects: &[(&str, &str)]) -> Checkpoint {
        let object = |(address, value): &(&str, &str)| {
            (address.to_string(), Fields::from([(".data.key".to_owned(), value.to_string())]))
        };
        let state = State(objects.iter().map(object).collect());
        Checkpoint { step: "create".into(), state, changes: BTreeMap::new() }
    }

    fn learn(one: &[(&str, &str)], two: &[(&str, &str)]) -> Result<Expected, String> {
        let trace = |it| Trace { checkpoints: vec![checkpoint(it)], ..Default::default() };
        Expected::learn(&trace(one), &trace(two))
    }

    #[test]
    fn copies_of_a_random_value_must_agree_and_no_secret_is_shown() {
        let run = |own, copy, fixed| [("registry", copy), ("secrets a", own), ("secrets b", fixed)];
        let expected =
            learn(&run("password-1", "password-1", "x"), &run("password-2", "password-2", "x"));
        let check = |it: [_; 3]| expected.as_ref().unwrap().differences(0, &checkpoint(&it), false);
        assert_eq!(check(run("password-3", "password-3", "x")), [""; 0]);
        assert_eq!(
            check(run("password-3", "password-4", "y")),
            [
                "secrets b .data.key is (hidden), not (hidden)",
                "secrets a .data.key no longer equals registry .data.key"
            ]
        );
    }

    #[test]
    fn runs_that_make_other_objects_teach_nothing() {
        let error = learn(&[("a", "")], &[("b", "")]).err().unwrap();
        assert_eq!(error, "after \"create\":\na is missing\nb is extra");
    }
}
