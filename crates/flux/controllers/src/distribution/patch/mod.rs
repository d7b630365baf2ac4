//! Patches as kustomize 5.8 applies them, its oddities included: a running installation was
//! built with those, and any difference would restart its Pods.

#[cfg(test)]
mod against_kustomize;
mod merge;
mod operations;
mod target;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use kube_manager_flux_api::instance::Patch;
use serde_json::Value;

use self::target::Selection;
use crate::distribution::{
    object::{Object, require_identity, require_room, text},
    yaml,
};
use crate::json::weigh;

const MAX_PATCHES: usize = 500;
const MAX_PATCH: usize = 128 << 10;
/// The weight of all that patches read and write, which stands for time.
const MAX_WORK: usize = 1 << 30;

/// What the objects weigh, and what has been done to them.
struct Meter {
    weight: usize,
    work: usize,
}

impl Meter {
    fn works(&mut self, weight: usize) -> Result<()> {
        self.work += weight;
        ensure!(self.work <= MAX_WORK, "the patches take too much work; narrow their targets");
        Ok(())
    }

    /// To be called before the value is copied.
    fn grows(&mut self, by: &Value) -> Result<()> {
        let weight = weigh(by);
        self.weight += weight;
        require_room(self.weight).and(self.works(weight))
    }

    /// Runs one change, after which an object that is null has been deleted.
    fn change(
        &mut self,
        object: &mut Object,
        change: impl FnOnce(&mut Value, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let (name, own) = (object.to_string(), weigh(&object.value));
        let others = self.weight - own;
        self.works(own)?;
        change(&mut object.value, self).context(name.clone())?;
        if !object.value.is_null() {
            require_identity(&object.value).context(name)?;
            spell_out(&mut object.value, "annotations");
        }
        self.weight = others + if object.value.is_null() { 0 } else { weigh(&object.value) };
        Ok(())
    }
}

pub(crate) fn apply(objects: &mut Vec<Object>, patches: &[Patch]) -> Result<()> {
    ensure!(patches.len() <= MAX_PATCHES, "spec.kustomize has over {MAX_PATCHES} patches");
    let mut meter = Meter { weight: objects.iter().map(|it| weigh(&it.value)).sum(), work: 0 };
    for (index, patch) in patches.iter().enumerate() {
        apply_one(objects, patch, &mut meter)
            .with_context(|| format!("spec.kustomize.patches[{index}]"))?;
    }
    let mut seen = HashSet::new();
    for object in &*objects {
        let id = (object.group_and_version().0, object.kind(), object.name());
        ensure!(seen.insert(id), "there are two of {object}");
    }
    Ok(())
}

fn apply_one(objects: &mut Vec<Object>, patch: &Patch, meter: &mut Meter) -> Result<()> {
    ensure!(patch.patch.len() <= MAX_PATCH, "it has over {} KiB", MAX_PATCH >> 10);
    ensure!(!patch.patch.trim().is_empty(), "it is empty");
    let selection = patch.target.as_ref().map(Selection::new).transpose().context("target")?;
    let mut documents = yaml::documents(&patch.patch, yaml::V1_2)?;
    match (&mut documents[..], selection) {
        ([], _) => {}
        ([Value::Array(_)], None) => bail!("a list of operations needs a target"),
        ([Value::Array(_)], Some(selection)) => {
            let list = yaml::documents(&patch.patch, yaml::V1_1)?.pop().unwrap_or_default();
            let list = operations::parse(list)?;
            for object in objects.iter_mut().filter(|it| selection.matches(it)) {
                meter.change(object, |value, meter| operations::apply(value, &list, meter))?;
            }
        }
        ([document], Some(selection)) => {
            require_merge_patch(document)?;
            spell_out(document, "labels");
            spell_out(document, "annotations");
            for object in objects.iter_mut().filter(|it| selection.matches(it)) {
                meter.change(object, |value, meter| merge::apply(value, document, meter))?;
            }
        }
        (_, Some(_)) => bail!("a patch with a target must be one document"),
        (documents, None) => {
            for document in &*documents {
                require_merge_patch(document)?;
                let object = target::named_by(document, objects)?;
                meter.change(object, |value, meter| merge::apply(value, document, meter))?;
            }
        }
    }
    objects.retain(|object| !object.value.is_null());
    Ok(())
}

fn require_merge_patch(document: &Value) -> Result<()> {
    ensure!(
        !text(&document["kind"]).is_empty() && !text(&document["metadata"]["name"]).is_empty(),
        "expected a list of operations, or an object with kind and metadata.name"
    );
    Ok(())
}

/// Turns the values of the labels or the annotations into text, `null` too.
fn spell_out(object: &mut Value, map: &str) {
    let Some(Value::Object(metadata)) = object.get_mut("metadata") else { return };
    match metadata.get_mut(map) {
        Some(Value::Object(entries)) if !entries.is_empty() => {
            for value in entries.values_mut() {
                match value {
                    Value::String(_) => {}
                    Value::Array(_) | Value::Object(_) => *value = "".into(),
                    scalar => *scalar = scalar.to_string().into(),
                }
            }
        }
        _ => drop(metadata.remove(map)),
    }
}
