//! A manager's `--plan`, held against the real run that a test then makes.

use std::{ops::Deref, process::Command};

use anyhow::{Context, Result, ensure};
use kube_manager_testkit::{Audit, ControlPlane, Plan, User};
use serde_json::Value;

/// A plan that came to its end, and stored nothing.
pub struct Planned {
    plan: Plan,
    /// Each cluster's name, the manager's account there, and a mark from before the plan.
    clusters: Vec<(&'static str, User, Audit)>,
}

impl Planned {
    /// Runs the plan. Each cluster comes with the manager's name for it, and its account there.
    pub async fn by(
        manager: Command,
        clusters: &[(&'static str, &ControlPlane, &User)],
    ) -> Result<Self> {
        let mark =
            |&(name, plane, user): &(_, &ControlPlane, &User)| (name, user.clone(), plane.audit());
        let clusters = Vec::from_iter(clusters.iter().map(mark));
        let planned = Self { plan: Plan::of(manager).await?, clusters };
        let unplanned = planned.lines("unplanned", ["name", "reason", "message"]);
        let is_unfinished = |it: &String| it.starts_with("the ") || it.starts_with("controller ");
        ensure!(!unplanned.iter().any(is_unfinished), "{unplanned:#?}\n{}", planned.log);
        for (name, user, audit) in &planned.clusters {
            audit.assert_stored_nothing(user).await.context(*name)?;
        }
        Ok(planned)
    }

    /// The effects outside Kubernetes that it skipped, as `controller key: effect`.
    pub fn skipped(&self) -> Vec<String> {
        self.lines("skippedEffects", ["by", "effect"])
    }

    fn lines<const N: usize>(&self, list: &str, fields: [&str; N]) -> Vec<String> {
        let line = |it: &Value| fields.map(|field| it[field].as_str().unwrap_or("")).join(": ");
        self.json[list].as_array().into_iter().flatten().map(line).collect()
    }

    /// Fails unless the manager has written what was planned, and no more.
    ///
    /// `allowed` has a pattern for each [difference](Plan::differences) that may be, with its
    /// reason. A `*` in a pattern is any text.
    pub async fn assert_made(&self, allowed: &[(&str, &str)]) -> Result<()> {
        let mut found = Vec::new();
        for (name, user, audit) in &self.clusters {
            found.extend(self.differences(name, audit, user).await?);
        }
        found.retain(|line| !allowed.iter().any(|(pattern, _reason)| fits(line, pattern)));
        let unplanned = self.lines("unplanned", ["name", "reason", "message"]);
        ensure!(found.is_empty(), "the run is not the plan: {found:#?}\nunplanned: {unplanned:#?}");
        Ok(())
    }
}

impl Deref for Planned {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// Whether a line starts like the pattern, in which `*` is any text.
pub fn fits(line: &str, pattern: &str) -> bool {
    let mut parts = pattern.split('*');
    let rest = line.strip_prefix(parts.next().unwrap_or_default());
    parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1)).is_some()
}
