//! Arithmetic on 64 bits, which wraps as Go's does. What is no number counts as 0.

use super::{Call, Function, function as f};
use crate::error::Result;
use crate::go::print;
use crate::value::{Element, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["atoi"], "s", |c| {
        let clamp = |int: i128| int.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        Ok(Value::int(c.str(0).parse().map_or(0, clamp)))
    }),
    f(&["int"], "a", |c| Ok(Value::int(c.int(0)))),
    f(&["int64"], "a", |c| Ok(Value::int64(c.int(0)))),
    f(&["float64"], "a", |c| Ok(Value::Float(to_float(&c.args[0])))),
    f(&["toDecimal"], "a", |c| {
        Ok(Value::int64(
            i64::from_str_radix(&print::to_string(&c.args[0], c.budget)?, 8).unwrap_or(0),
        ))
    }),
    f(&["add"], "a*", |c| ints(c, i64::wrapping_add)),
    f(&["add1"], "a", |c| Ok(Value::int64(c.int(0).wrapping_add(1)))),
    f(&["sub"], "aa", |c| ints(c, i64::wrapping_sub)),
    f(&["mul"], "aa*", |c| ints(c, i64::wrapping_mul)),
    f(&["div"], "aa", |c| divide(c, i64::wrapping_div)),
    f(&["mod"], "aa", |c| divide(c, i64::wrapping_rem)),
    f(&["max", "biggest"], "aa*", |c| ints(c, i64::max)),
    f(&["min"], "aa*", |c| ints(c, i64::min)),
    f(&["maxf"], "aa*", |c| floats(c, f64::max)),
    f(&["minf"], "aa*", |c| floats(c, f64::min)),
    f(&["ceil"], "a", |c| Ok(Value::Float(to_float(&c.args[0]).ceil()))),
    f(&["floor"], "a", |c| Ok(Value::Float(to_float(&c.args[0]).floor()))),
    f(&["round"], "aif*", |c| {
        let scale = 10_f64.powf(c.int(1) as f64);
        let scaled = to_float(&c.args[0]) * scale;
        let up = scaled.fract() >= c.args.get(2).map_or(0.5, to_float);
        Ok(Value::Float(if up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    f(&["randInt"], "ii", |c| match c.int(0)..c.int(1) {
        range if range.is_empty() => Err("the range is empty".into()),
        range => Ok(Value::int(fastrand::i64(range))),
    }),
    f(&["until"], "i", |c| {
        c.list(Element::Int, count(0, c.int(0), c.int(0).signum()).map(Value::int))
    }),
    f(&["untilStep"], "iii", |c| {
        c.list(Element::Int, count(c.int(0), c.int(1), c.int(2)).map(Value::int))
    }),
    f(&["seq"], "i*", seq),
];

pub(super) fn to_int(value: &Value) -> i64 {
    match value {
        Value::Int(int, _) => *int,
        Value::Float(float) => *float as i64,
        Value::Bool(flag) => (*flag).into(),
        Value::Str(text) => text.parse().unwrap_or(0),
        _ => 0,
    }
}

fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(float) => *float,
        Value::Str(text) => {
            let in_range =
                |float: &f64| float.is_finite() || !text.contains(|c: char| c.is_ascii_digit());
            text.parse().ok().filter(in_range).unwrap_or(0.0)
        }
        other => to_int(other) as f64,
    }
}

fn ints(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    Ok(Value::int64(call.args.iter().map(to_int).reduce(combine).unwrap_or(0)))
}

fn floats(call: &Call<'_>, combine: fn(f64, f64) -> f64) -> Result<Value> {
    Ok(Value::Float(call.args.iter().map(to_float).reduce(combine).unwrap_or(0.0)))
}

fn divide(call: &Call<'_>, combine: fn(i64, i64) -> i64) -> Result<Value> {
    if call.int(1) == 0 { Err("division by zero".into()) } else { ints(call, combine) }
}

fn count(start: i64, stop: i64, step: i64) -> impl Iterator<Item = i64> {
    std::iter::successors(Some(start), move |n| n.checked_add(step))
        .take_while(move |&n| (step > 0 && n < stop) || (step < 0 && n > stop))
}

fn seq(call: &Call<'_>) -> Result<Value> {
    let (start, step, end) = match call.args.len() {
        1 => (1, None, call.int(0)),
        2 => (call.int(0), None, call.int(1)),
        3 => (call.int(0), Some(call.int(1)), call.int(2)),
        _ => return call.text(""),
    };
    let direction = if end < start { -1 } else { 1 };
    let mut out = call.buffer();
    for n in count(start, end.saturating_add(direction), step.unwrap_or(direction)) {
        out.push(if n == start { "" } else { " " })?;
        out.push(&n.to_string())?;
    }
    call.text(out.finish())
}
