//! Functions whose cost can be the product of their arguments' sizes. They pay first.

use std::mem;

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators};
use cel::common::types::{CelBool, CelList, CelString};
use cel::common::value::{CowVal, Val};
use cel::{ExecutionError, FunctionContext};
use kube_manager_template::internal::translate_re2;
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

use crate::cel::instrument::synthetic;
use crate::cel::json::from_cel;
use crate::cel::meter::{ELEMENT, Meter, Outcome};

const METHODS: [&str; 7] = ["first", "last", "replace", "join", "split", "indexOf", "lastIndexOf"];
const MAX_PATTERN: usize = 1 << 10;
const MAX_COMPILED: usize = 512 << 10;

pub(crate) fn covers(call: &CallExpr) -> bool {
    let name = call.func_name.as_str();
    matches!(name, "matches" | "json.encode")
        || name.starts_with("sets.")
        || (call.target.is_some() && METHODS.contains(&name))
}

/// The arguments are the function's name, its target if it has one, and its own arguments.
pub(crate) fn call<'b, 'v>(
    meter: &Meter,
    call: &mut FunctionContext<'b, 'v>,
) -> Outcome<CowVal<'b, 'v>> {
    let mut args = mem::take(&mut call.args);
    let name = text(&args, 0).unwrap_or_default().to_owned();
    args.remove(0);
    let boolean = |value: bool| Ok(CowVal::owned(CelBool::from(value)));
    let cost = match (name.as_str(), text(&args, 0), text(&args, 1)) {
        ("matches", Some(subject), Some(pattern)) if args.len() == 2 => {
            return boolean(matches(meter, subject, pattern)?);
        }
        ("sets.contains" | "sets.equivalent" | "sets.intersects", ..) => {
            return match (list(&args, 0), list(&args, 1), args.len()) {
                (Some(left), Some(right), 2) => boolean(sets(meter, &name, left, right)?),
                _ => {
                    let types = args.iter().map(|arg| arg.get_type().name().to_owned());
                    Err(ExecutionError::no_such_overload(&name, types.collect()))
                }
            };
        }
        ("json.encode", ..) => {
            let value =
                args.first().filter(|_| args.len() == 1).and_then(|it| from_cel(it.as_ref()).ok());
            let text =
                value.ok_or_else(|| ExecutionError::function_error(&name, "no JSON"))?.to_string();
            return Ok(CowVal::owned(CelString::from(text)));
        }
        ("replace", Some(subject), Some(old)) => {
            subject.matches(old).count().saturating_mul(text(&args, 2).map_or(0, str::len))
        }
        ("split", Some(subject), Some(separator)) => subject.matches(separator).count() * ELEMENT,
        ("join", _, Some(separator)) => {
            list(&args, 0).map_or(0, <[_]>::len).saturating_mul(separator.len())
        }
        (_, Some(subject), Some(needle)) => subject.len().saturating_mul(4 + needle.len() / 16),
        _ => 0,
    };
    meter.bytes(cost)?;

    // The crate lacks these two of the optional library. They are `list[?index]`.
    let index = match (name.as_str(), list(&args, 0), args.len()) {
        ("first", Some(_), 1) => Some(0),
        ("last", Some(items), 1) => i64::try_from(items.len().saturating_sub(1)).ok(),
        _ => None,
    };
    let mut scope = call.ptx.new_inner_scope();
    let mut names = Vec::new();
    for (position, arg) in args.into_iter().enumerate() {
        scope.add_variable_as_val(format!("@{position}"), arg.into_owned());
        names.push(synthetic(Expr::Ident(format!("@{position}"))));
    }
    let (func_name, target) = match index {
        Some(index) => {
            names.push(synthetic(Expr::Literal(LiteralValue::Int(index.into()))));
            (operators::OPT_INDEX.to_owned(), None)
        }
        None => (name, (!names.is_empty()).then(|| Box::new(names.remove(0)))),
    };
    let method = synthetic(Expr::Call(CallExpr { func_name, target, args: names }));
    let result = cel::Value::resolve_val(&method, &scope)?.into_owned();
    Ok(CowVal::Owned(result))
}

type Items<'v> = [Box<dyn Val + 'v>];

fn text<'a>(args: &'a [CowVal<'_, '_>], position: usize) -> Option<&'a str> {
    Some(args.get(position)?.downcast_ref::<CelString>()?.inner())
}

fn list<'a, 'v>(args: &'a [CowVal<'_, 'v>], position: usize) -> Option<&'a Items<'v>> {
    Some(args.get(position)?.downcast_ref::<CelList>()?.inner())
}

fn sets(meter: &Meter, name: &str, left: &Items<'_>, right: &Items<'_>) -> Outcome<bool> {
    let shared = |haystack: &Items<'_>, needles: &Items<'_>| -> Outcome<usize> {
        let mut found = 0;
        for needle in needles {
            for item in haystack {
                meter.weigh(needle.as_ref(), 0)?;
                if item.equals(needle.as_ref()) {
                    found += 1;
                    break;
                }
            }
        }
        Ok(found)
    };
    let found = shared(left, right)?;
    Ok(match name {
        "sets.intersects" => found > 0,
        "sets.contains" => found == right.len(),
        _ => found == right.len() && shared(right, left)? == left.len(),
    })
}

fn matches(meter: &Meter, subject: &str, pattern: &str) -> Outcome<bool> {
    let too_large = || meter.refuse("a regular expression is too large".into());
    if pattern.len() > MAX_PATTERN {
        return Err(too_large());
    }
    meter.steps(20 + pattern.len())?;
    // Folding the case of a wide Unicode class takes milliseconds, however short its text.
    if pattern.contains("(?") {
        let wide = pattern.matches(|c: char| !c.is_ascii()).count()
            + [r"\p", r"\P", r"\x", r"\u", r"\U"]
                .map(|e| pattern.matches(e).count())
                .iter()
                .sum::<usize>();
        meter.steps(wide * 2_000)?;
    }
    let invalid = || ExecutionError::function_error("matches", "invalid pattern");
    let regex = Regex::builder()
        .configure(Regex::config().nfa_size_limit(Some(MAX_COMPILED)))
        .syntax(syntax::Config::new().nest_limit(50).octal(true))
        .build(&translate_re2(pattern).map_err(|_| invalid())?)
        .map_err(|error| match error.size_limit() {
            Some(_) => too_large(),
            None => invalid(),
        })?;
    // At worst every state of the automaton looks at every byte.
    let size = regex.memory_usage();
    meter.bytes(size.saturating_add(subject.len().saturating_mul(1 + size / 256)))?;
    Ok(regex.is_match(subject))
}
