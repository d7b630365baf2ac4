//! JSON patches (RFC 6902), with the liberties that kustomize takes.

use std::slice;

use anyhow::{Context, Result, anyhow, bail, ensure};
use json_patch::PatchOperation;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Meter;
use crate::{
    distribution::object::{MAX_DEPTH, field},
    json::depth,
};

#[derive(Deserialize)]
pub(super) struct Operation {
    op: Verb,
    path: String,
    from: Option<String>,
    #[serde(default)]
    value: Value,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}

pub(super) fn parse(list: Value) -> Result<Vec<Operation>> {
    let Value::Array(items) = list else { bail!("expected a list of operations") };
    let parsed = items.into_iter().enumerate().map(|(index, item)| {
        Operation::deserialize(item).with_context(|| format!("operation {index}"))
    });
    parsed.collect()
}

pub(super) fn apply(object: &mut Value, list: &[Operation], meter: &mut Meter) -> Result<()> {
    // kustomize keeps notes of its own there, so patches count on the map.
    let annotations = field(field(object, "metadata"), "annotations");
    if annotations.is_null() {
        *annotations = json!({});
    }
    for (index, operation) in list.iter().enumerate() {
        run(object, operation, meter)
            .with_context(|| format!("operation {index}, at {:.300}", operation.path))?;
    }
    ensure!(object.is_object(), "the result is no object");
    Ok(())
}

fn run(object: &mut Value, operation: &Operation, meter: &mut Meter) -> Result<()> {
    meter.works(1024 + operation.path.len())?;
    let path = &operation.path;
    let from = || operation.from.as_deref().context("it needs `from`");
    match operation.op {
        Verb::Add => put(object, "add", path, &operation.value, meter),
        Verb::Replace => {
            // A field that a map lacks can be replaced.
            let verb =
                if parent(object, path).is_some_and(Value::is_object) { "add" } else { "replace" };
            put(object, verb, path, &operation.value, meter)
        }
        Verb::Remove => standard(object, "remove", path, Value::Null),
        Verb::Test => {
            ensure!(*get(object, path)? == operation.value, "the test failed");
            Ok(())
        }
        Verb::Copy | Verb::Move => {
            let source = get(object, from()?).context("from")?;
            admit(path, source, meter)?;
            let value = source.clone();
            if matches!(operation.op, Verb::Move) {
                standard(object, "remove", from()?, Value::Null).context("from")?;
            }
            standard(object, "add", path, value)
        }
    }
}

fn put(object: &mut Value, verb: &str, path: &str, value: &Value, meter: &mut Meter) -> Result<()> {
    admit(path, value, meter)?;
    standard(object, verb, path, value.clone())
}

fn admit(path: &str, value: &Value, meter: &mut Meter) -> Result<()> {
    let levels = path.matches('/').count() + depth(value);
    ensure!(levels <= MAX_DEPTH, "the object would be over {MAX_DEPTH} levels deep");
    meter.grows(value)
}

/// Null for a field that its map lacks.
fn get<'a>(object: &'a Value, path: &str) -> Result<&'a Value> {
    let lacking = parent(object, path).filter(|it| it.is_object()).map(|_| &Value::Null);
    object.pointer(&absolute(object, path, 0)).or(lacking).context("there is no such path")
}

fn parent<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    object.pointer(&absolute(object, path.rsplit_once('/')?.0, 0))
}

/// Resolves each negative index, which counts from the end of its list. With `past` 1, the last
/// one counts from the place after the end.
fn absolute(object: &Value, path: &str, past: usize) -> String {
    let (mut segments, mut at) = (path.split('/').peekable(), Some(object));
    let mut resolved = segments.next().unwrap_or_default().to_owned();
    while let Some(segment) = segments.next() {
        let past = if segments.peek().is_none() { past } else { 0 };
        let index = at.and_then(Value::as_array).and_then(|list| {
            let back = segment.strip_prefix('-')?.parse().ok().filter(|back| *back > 0)?;
            (list.len() + past).checked_sub(back)
        });
        let step = index.map_or_else(|| format!("/{segment}"), |index| format!("/{index}"));
        at = at.and_then(|at| at.pointer(&step));
        resolved += &step;
    }
    resolved
}

fn standard(object: &mut Value, verb: &str, path: &str, value: Value) -> Result<()> {
    let mut operation =
        json!({"op": verb, "path": absolute(object, path, usize::from(verb == "add"))});
    operation["value"] = value;
    let operation = PatchOperation::deserialize(operation)?;
    // A failure ends the whole build, so there is nothing to undo.
    json_patch::patch_unsafe(object, slice::from_ref(&operation))
        .map_err(|_| anyhow!("there is no such path"))
}
