//! A finished plan, as text and as JSON.

use std::fmt::Write;

use kube_manager_cluster::internal::plan::Record;
use serde_json::json;

use super::{
    changes::{Action, Change},
    secrets::Veil,
};
use crate::controller::ledger::{Skipped, Unplanned};

pub(super) const INCOMPLETE: u8 = 2;

pub(super) struct Plan {
    objects: Vec<Change>,
    skipped: Vec<Skipped>,
    unplanned: Vec<Unplanned>,
}

impl Plan {
    pub(super) fn new(
        record: Record,
        mut skipped: Vec<Skipped>,
        mut unplanned: Vec<Unplanned>,
    ) -> Self {
        let mut veil = Veil::new(record.secrets);
        let mut objects =
            Vec::from_iter(record.objects.iter().map(|it| Change::new(it, &mut veil)));
        objects.sort_by_cached_key(|it| (it.action, it.title()));
        skipped
            .extend(record.skipped.into_iter().map(|effect| Skipped { by: String::new(), effect }));
        let refused = record.refused.into_iter();
        unplanned.extend(refused.map(|(object, cause)| Unplanned::new(object, "refused", cause)));
        skipped.iter_mut().for_each(|it| veil.text(&mut it.effect));
        unplanned.iter_mut().for_each(|it| veil.text(&mut it.message));
        Self { objects, skipped, unplanned }
    }

    fn has_changes(&self) -> bool {
        !self.skipped.is_empty() || self.objects.iter().any(|it| it.action.is_change())
    }

    pub(super) fn exit_code(&self) -> u8 {
        if self.unplanned.is_empty() { self.has_changes().into() } else { INCOMPLETE }
    }

    pub(super) fn json(&self) -> String {
        let Self { objects, skipped, unplanned } = self;
        let (complete, changes) = (unplanned.is_empty(), self.has_changes());
        let plan = json!({
            "complete": complete, "changes": changes,
            "objects": objects, "skippedEffects": skipped, "unplanned": unplanned,
        });
        format!("{plan:#}\n")
    }

    pub(super) fn text(&self) -> String {
        let changes = self.objects.iter().filter(|it| it.action.is_change());
        let diffs = changes.map(Change::diff).filter(|it| !it.is_empty());
        let mut text: String = diffs.map(|diff| diff + "\n").collect();

        let titles = |action, templates| {
            let all = self
                .objects
                .iter()
                .filter(|it| (it.action, it.changes_pod_template) == (action, templates));
            Vec::from_iter(all.map(Change::title))
        };
        let skipped = self.skipped.iter().map(|Skipped { by, effect }| match &**by {
            "" => effect.clone(),
            by => format!("{by}: {effect}"),
        });
        let unplanned = self.unplanned.iter().map(|Unplanned { name, reason, message }| {
            format!("{name}: {reason}{}{message}", if message.is_empty() { "" } else { ": " })
        });
        for (heading, lines) in [
            ("Deleted", titles(Action::Delete, false)),
            ("Deleted and created again", titles(Action::Recreate, false)),
            ("Pod templates changed", titles(Action::Update, true)),
            ("Outside effects, which the plan skipped", skipped.collect()),
            ("Not planned to the end", unplanned.collect()),
            ("Changed", titles(Action::Update, false)),
            ("Created", titles(Action::Create, false)),
            ("Written and then undone", titles(Action::Transient, false)),
        ] {
            if !lines.is_empty() {
                let _ = writeln!(text, "{heading} ({}):\n  {}", lines.len(), lines.join("\n  "));
            }
        }
        for (heading, action) in
            [("Status only", Action::Status), ("Field managers only", Action::FieldManagers)]
        {
            if let count @ 1.. = titles(action, false).len() {
                let _ = writeln!(text, "{heading}: {count}");
            }
        }
        text += match self.exit_code() {
            0 => "No change beyond status.\n",
            1 => "A run would make these changes.\n",
            _ => "The plan is incomplete: a run may change more.\n",
        };
        // An object's own text must not steer the terminal.
        text.replace(|it: char| it.is_control() && !matches!(it, '\n' | '\t'), "\u{fffd}")
    }
}
