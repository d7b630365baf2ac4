//! Lists, which never change, and maps, which `set` and `unset` change in place.

use std::rc::Rc;

use super::{Call, ENTRY_BYTES, Function, function as f, strings};
use crate::error::Result;
use crate::value::{Element, List, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["list", "tuple"], "a*", |c| copy(c, &c.args)),
    f(&["append", "push", "mustAppend", "mustPush"], "aa", |c| {
        copy(c, items(c)?.iter().chain(&c.args[1..]))
    }),
    f(&["prepend", "mustPrepend"], "aa", |c| copy(c, c.args[1..].iter().chain(items(c)?))),
    f(&["first", "mustFirst"], "a", |c| Ok(items(c)?.first().cloned().unwrap_or_default())),
    f(&["last", "mustLast"], "a", |c| Ok(items(c)?.last().cloned().unwrap_or_default())),
    f(&["rest", "mustRest"], "a", |c| others(c, items(c)?.split_first())),
    f(&["initial", "mustInitial"], "a", |c| others(c, items(c)?.split_last())),
    f(&["reverse", "mustReverse"], "a", |c| copy(c, items(c)?.iter().rev())),
    f(&["compact", "mustCompact"], "a", |c| keep(c, |item, _| Ok(item.is_true()))),
    f(&["uniq", "mustUniq"], "a", |c| keep(c, |item, kept| Ok(!holds(c, kept, item)?))),
    f(&["without", "mustWithout"], "aa*", |c| {
        keep(c, |item, _| Ok(!holds(c, &c.args[1..], item)?))
    }),
    f(&["has", "mustHas"], "aa", |c| {
        Ok(Value::Bool(!c.args[1].is_nil() && holds(c, &list(&c.args[1])?.items, &c.args[0])?))
    }),
    f(&["slice", "mustSlice"], "aa*", |c| {
        let List { element, items, .. } = list(&c.args[0])?;
        if items.is_empty() {
            return Ok(Value::Nil);
        }
        let bound = |position, otherwise| {
            if position < c.args.len() { c.limit(position) } else { otherwise }
        };
        let part =
            items.get(bound(1, 0)..bound(2, items.len())).ok_or("the bounds are out of range")?;
        c.list(*element, part.iter().cloned())
    }),
    f(&["chunk", "mustChunk"], "ia", |c| {
        if c.int(0) < 1 {
            return Err("the size must be positive".into());
        }
        c.try_list(
            Element::List,
            list(&c.args[1])?.items.chunks(c.limit(0)).map(|chunk| copy(c, chunk)),
        )
    }),
    f(&["concat"], "a*", |c| {
        let lists = c.args.iter().map(list).collect::<Result<Vec<_>>>()?;
        let joined = copy(c, lists.iter().flat_map(|list| &list.items))?;
        Ok(if joined.is_true() { joined } else { Value::nil_list(Element::Any) })
    }),
    f(&["dict"], "a*", |c| {
        let pairs = c.args.chunks(2).map(|pair| {
            let key = strings::to_string(c, &pair[0])?;
            let key = String::from_utf8_lossy(key.as_bytes().unwrap_or_default());
            Ok((Rc::from(key), pair.get(1).cloned().unwrap_or_else(|| "".into())))
        });
        c.map(Element::Any, pairs.collect::<Result<Vec<_>>>()?.into_iter())
    }),
    f(&["get"], "ms", |c| Ok(get(&c.args[0], &c.str(1)).unwrap_or_else(|| "".into()))),
    f(&["hasKey"], "ms", |c| Ok(Value::Bool(get(&c.args[0], &c.str(1)).is_some()))),
    f(&["set"], "msa", set),
    f(&["unset"], "ms", |c| {
        let Value::Map(map) = &c.args[0] else { return c.map(Element::Any, std::iter::empty()) };
        map.entries.borrow_mut().remove(&*c.str(1));
        Ok(c.args[0].clone())
    }),
    f(&["pluck"], "sm*", |c| {
        let key = c.str(0);
        c.budget.bytes(key.len().saturating_mul(c.args.len()))?;
        c.list(Element::Any, c.args[1..].iter().filter_map(|map| get(map, &key)))
    }),
    f(&["keys"], "m*", |c| {
        c.list(Element::String, c.args.iter().flat_map(entries).map(|(key, _)| Value::Str(key)))
    }),
    f(&["values"], "m", |c| {
        c.list(Element::Any, entries(&c.args[0]).into_iter().map(|(_, value)| value))
    }),
    f(&["pick"], "ms*", |c| {
        let keys = (1..c.args.len()).map(|position| c.str(position));
        c.map(
            Element::Any,
            keys.filter_map(|key| get(&c.args[0], &key).map(|value| (key.into(), value))),
        )
    }),
    f(&["omit"], "ms*", |c| {
        let rest = c.map(Element::Any, entries(&c.args[0]).into_iter())?;
        if let Value::Map(map) = &rest {
            for position in 1..c.args.len() {
                map.entries.borrow_mut().remove(&*c.str(position));
            }
        }
        Ok(rest)
    }),
    f(&["dig"], "aaaa*", dig),
];

fn list(value: &Value) -> Result<&List> {
    match value {
        Value::List(list) => Ok(list),
        other => Err(format!("needs a list, not {}", other.type_name())),
    }
}

fn items<'a>(call: &'a Call<'_>) -> Result<&'a [Value]> {
    Ok(&list(&call.args[0])?.items)
}

fn copy<'a>(call: &Call<'_>, items: impl IntoIterator<Item = &'a Value>) -> Result<Value> {
    call.list(Element::Any, items.into_iter().cloned())
}

fn others(call: &Call<'_>, split: Option<(&Value, &[Value])>) -> Result<Value> {
    split.map_or_else(|| Ok(Value::nil_list(Element::Any)), |(_, others)| copy(call, others))
}

fn keep(call: &Call<'_>, wanted: impl Fn(&Value, &[Value]) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in items(call)? {
        call.budget.steps(1)?;
        if wanted(item, &kept)? {
            kept.push(item.clone());
        }
    }
    call.list(Element::Any, kept)
}

fn holds(call: &Call<'_>, items: &[Value], needle: &Value) -> Result<bool> {
    for item in items {
        if item.deep_equal(needle, call.budget, 0)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn get(map: &Value, key: &str) -> Option<Value> {
    let Value::Map(map) = map else { return None };
    map.entries.borrow().get(key).cloned()
}

fn entries(map: &Value) -> Vec<(Rc<str>, Value)> {
    let Value::Map(map) = map else { return Vec::new() };
    map.entries.borrow().iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn set(call: &Call<'_>) -> Result<Value> {
    let Value::Map(map) = &call.args[0] else { return Err("the map is nil".into()) };
    call.budget.bytes(ENTRY_BYTES)?;
    if map.in_input {
        call.budget.note_changed_input();
    }
    call.runtime.changed.borrow_mut().insert(Rc::as_ptr(map), Rc::downgrade(map));
    map.entries.borrow_mut().insert(call.str(1).into(), call.args[2].clone());
    Ok(call.args[0].clone())
}

fn dig(call: &Call<'_>) -> Result<Value> {
    let (keys, rest) = call.args.split_at(call.args.len() - 2);
    let mut found = rest[1].clone();
    for key in keys {
        let (Value::Map(_), Value::Str(key)) = (&found, key) else {
            return Err(format!("cannot look up {} in {}", key.type_name(), found.type_name()));
        };
        let Some(next) = get(&found, key) else { return Ok(rest[0].clone()) };
        found = next;
    }
    Ok(found)
}
