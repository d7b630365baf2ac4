//! Times and durations.

use kube_manager_flags::GoDuration;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::{Call, Function, function as f};
use crate::error::Result;
use crate::time::Time;
use crate::value::{IntType, Value};

const SECOND: i64 = 1_000_000_000;

pub(super) const FUNCTIONS: &[Function] = &[
    f(&["toDate"], "ss", |c| to_date(c).or_else(|_| wrap(Some(Time::ZERO)))),
    f(&["mustToDate"], "ss", to_date),
    f(&["unixEpoch"], "t", |c| c.text(time(c, 0).unix().to_string())),
    f(&["mustDateModify", "must_date_modify"], "st", |c| {
        wrap(time(c, 1).shifted(parse_duration(&c.str(0)).ok_or("invalid duration")?))
    }),
    f(&["duration"], "a", |c| {
        let counts = matches!(c.args[0], Value::Str(_) | Value::Int(_, IntType::Int64));
        c.text(format_seconds(if counts { c.int(0) } else { 0 }))
    }),
    f(&["ago"], "a", |c| {
        let nanoseconds = match &c.args[0] {
            Value::Time(time) => since(time.since_epoch()),
            Value::Int(unix, _) => since(SignedDuration::from_secs(*unix)),
            _ => 0,
        };
        c.text(format_seconds(nanoseconds.saturating_add(SECOND / 2).div_euclid(SECOND)))
    }),
    f(&["durationRound"], "a", duration_round),
];

const METHODS: &[Function] = &[
    f(&["Format"], "ts", |c| {
        c.budget.steps(c.bytes(1).len())?;
        c.text(time(c, 0).format(&c.str(1)))
    }),
    f(&["UTC"], "t", |c| wrap(time(c, 0).in_utc())),
    f(&["Unix"], "t", |c| Ok(Value::int64(time(c, 0).unix()))),
    f(&["Year"], "t", |c| Ok(Value::int(time(c, 0).wall.year().into()))),
    f(&["IsZero"], "t", |c| Ok(Value::Bool(time(c, 0).since_epoch() == Time::ZERO.since_epoch()))),
];

/// Only times have methods. The receiver is the first argument.
pub(crate) fn method(receiver: &Value, name: &str) -> Option<&'static Function> {
    let Value::Time(_) = receiver else { return None };
    METHODS.iter().find(|method| method.names[0] == name)
}

fn time(call: &Call<'_>, position: usize) -> Time {
    match &call.args[position] {
        Value::Time(time) => Time::clone(time),
        _ => Time::ZERO,
    }
}

fn wrap(time: Option<Time>) -> Result<Value> {
    Ok(Value::Time(Rc::new(time.ok_or("the time is out of range")?)))
}

fn to_date(call: &Call<'_>) -> Result<Value> {
    call.budget.steps(call.bytes(0).len())?;
    wrap(Some(Time::parse(&call.str(0), &call.str(1)).ok_or("the text does not fit the layout")?))
}

/// In nanoseconds, which hold 292 years.
fn since(then: SignedDuration) -> i64 {
    let passed = Timestamp::now().as_nanosecond() - then.as_nanos();
    passed.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

fn duration_round(call: &Call<'_>) -> Result<Value> {
    const DAY: i64 = 24 * 3600;
    let nanoseconds = match &call.args[0] {
        Value::Str(text) => parse_duration(text).unwrap_or(0),
        Value::Int(nanoseconds, IntType::Int64) => *nanoseconds,
        Value::Time(time) => since(time.since_epoch()),
        _ => 0,
    };
    let size = nanoseconds.saturating_abs();
    let units = [(365 * DAY, "y"), (30 * DAY, "mo"), (DAY, "d"), (3600, "h"), (60, "m"), (1, "s")];
    match units.into_iter().find(|(seconds, _)| size > seconds * SECOND) {
        Some((seconds, unit)) => call.text(format!("{}{unit}", size / (seconds * SECOND))),
        None => call.text("0s"),
    }
}

fn parse_duration(text: &str) -> Option<i64> {
    text.parse().ok().map(GoDuration::nanoseconds)
}

/// Past 292 years it wraps, as in Go.
fn format_seconds(seconds: i64) -> String {
    GoDuration::from_nanoseconds(seconds.wrapping_mul(SECOND)).to_string()
}
