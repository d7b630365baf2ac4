//! Rewrites a syntax tree so that evaluating it reports to the meter.
//!
//! A node `x` becomes `@weigh(@step(), x)`: the step is counted even if `x` fails, and its
//! value is weighed before anything uses it. No source can spell these names.

use std::collections::BTreeSet;
use std::mem;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};

use crate::cel::{Error, MAX_DEPTH, guarded, meter};

/// The variable in which macros gather their result.
const ACCUMULATOR: &str = "@result";
/// In `base64.encode(x)` the target is part of the function's name, not a value.
const NAMESPACES: [(&str, &[&str]); 5] = [
    ("base64", &["encode", "decode"]),
    ("json", &["encode"]),
    ("optional", &["of", "ofNonZeroValue", "none", "unwrap"]),
    ("sets", &["contains", "equivalent", "intersects"]),
    ("strings", &["quote"]),
];

/// Returns the field names and strings that the tree spells out.
pub(crate) fn instrument(tree: &mut IdedExpr) -> Result<BTreeSet<String>, Error> {
    let mut words = BTreeSet::new();
    visit(tree, true, 0, &[], &mut words)?;
    Ok(words)
}

fn visit(
    node: &mut IdedExpr,
    weigh: bool,
    depth: u16,
    locals: &[String],
    words: &mut BTreeSet<String>,
) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return Err(Error::new(format!("the expression nests deeper than {MAX_DEPTH} operations")));
    }
    if let Expr::Select(select) = &node.expr {
        words.insert(select.field.clone());
    } else if let Expr::Literal(LiteralValue::String(text)) = &node.expr {
        words.insert(text.inner().to_owned());
    }
    // The interpreter knows a macro's loop by its shape, and only then runs it in linear
    // time and absorbs errors. So the shape stays, and the user's parts in it are weighed.
    let gathers = gathers(node);
    let mut locals = locals.to_vec();
    if let Expr::Comprehension(fold) = &node.expr {
        locals.extend([fold.iter_var.clone(), fold.accu_var.clone()]);
    }
    let mut child =
        |node: &mut IdedExpr, weigh: bool| visit(node, weigh, depth + 1, &locals, words);
    match &mut node.expr {
        Expr::Call(call) => {
            let namespace = namespace(call);
            if let Some(target) = &mut call.target {
                child(target, namespace.is_none())?;
            }
            let indexes = call.func_name == operators::INDEX;
            for (position, arg) in call.args.iter_mut().enumerate() {
                let borrowed = indexes && position == 0 && is_path(arg, &locals);
                let appended = gathers && position == 1 && call.func_name == operators::ADD;
                child(arg, !borrowed && !appended)?;
            }
            if let Some(namespace @ ("json" | "sets")) = namespace {
                call.func_name = format!("{namespace}.{}", call.func_name);
                call.target = None;
            }
            if guarded::covers(call) {
                let name = mem::replace(&mut call.func_name, meter::GUARD.to_owned());
                let name = synthetic(Expr::Literal(LiteralValue::String(name.into())));
                let target = call.target.take().map(|target| *target);
                call.args.splice(..0, [name].into_iter().chain(target));
            }
        }
        Expr::Comprehension(fold) => {
            child(&mut fold.iter_range, true)?;
            child(&mut fold.accu_init, true)?;
            child(&mut fold.loop_step, true)?;
            child(&mut fold.result, true)?;
        }
        Expr::List(list) => list.elements.iter_mut().try_for_each(|item| child(item, true))?,
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    child(&mut entry.key, true)?;
                    child(&mut entry.value, true)?;
                }
            }
        }
        Expr::Select(select) => {
            let borrowed = is_path(&select.operand, &locals);
            child(&mut select.operand, !borrowed)?;
        }
        Expr::Struct(_) => return Err(Error::new("there are no message types to construct")),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => {}
    }
    if weigh && !gathers {
        *node = call(meter::WEIGH, vec![call(meter::STEP, Vec::new()), mem::take(node)]);
    }
    Ok(())
}

/// Whether the node is the accumulator, or a macro's operation on it.
fn gathers(node: &IdedExpr) -> bool {
    let is_accumulator = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(n) if n == ACCUMULATOR);
    is_accumulator(node) || matches!(&node.expr, Expr::Call(c) if c.args.iter().any(is_accumulator))
}

/// Whether the node is `a.b.c` in one of the caller's variables, which is read in place.
/// A macro's variable may hold an optional, and selecting from that copies.
fn is_path(mut node: &IdedExpr, locals: &[String]) -> bool {
    while let Expr::Select(select) = &node.expr {
        node = &select.operand;
    }
    matches!(&node.expr, Expr::Ident(name) if !locals.contains(name))
}

fn namespace(call: &CallExpr) -> Option<&'static str> {
    let Expr::Ident(target) = &call.target.as_ref()?.expr else { return None };
    let (name, functions) = NAMESPACES.into_iter().find(|(name, _)| name == target)?;
    functions.contains(&call.func_name.as_str()).then_some(name)
}

fn call(name: &str, args: Vec<IdedExpr>) -> IdedExpr {
    synthetic(Expr::Call(CallExpr { func_name: name.to_owned(), target: None, args }))
}

pub(crate) fn synthetic(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}
