//! Names the sampled addresses, and writes the part of pprof's `profile.proto` that we need.

use std::{
    collections::{BTreeSet, HashMap},
    time::{Duration, SystemTime},
};

use prost::Message;

// Texts are indices into `strings`. No number here is negative, so `uint64` stands for `int64`.
#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "9")]
    time_nanos: u64,
    #[prost(uint64, tag = "10")]
    duration_nanos: u64,
    #[prost(message, optional, tag = "11")]
    period_type: Option<ValueType>,
    #[prost(uint64, tag = "12")]
    period: u64,
}

#[derive(Clone, Copy, Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    /// Inlined functions come before their callers.
    #[prost(message, repeated, tag = "4")]
    lines: Vec<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

/// `stacks` has the number of samples for each.
pub(super) fn encode(
    stacks: &HashMap<Vec<u64>, u64>,
    period: Duration,
    date: SystemTime,
    length: Duration,
) -> Vec<u8> {
    let nanos = |duration: Duration| u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
    let (mut strings, mut indices) = (Vec::new(), HashMap::new());
    let mut text = |text: &str| {
        *indices.entry(text.to_owned()).or_insert_with(|| {
            strings.push(text.to_owned());
            strings.len() as u64 - 1
        })
    };
    text("");
    let count = ValueType { name: text("samples"), unit: text("count") };
    let cpu = ValueType { name: text("cpu"), unit: text("nanoseconds") };

    let (mut locations, mut functions) = (Vec::new(), HashMap::new());
    for address in stacks.keys().flatten().copied().collect::<BTreeSet<_>>() {
        let lines = symbols(address).into_iter().map(|(name, file, line)| {
            let next = functions.len() as u64 + 1;
            Line { function: *functions.entry((text(&name), text(&file))).or_insert(next), line }
        });
        locations.push(Location { id: address, lines: lines.collect() });
    }
    backtrace::clear_symbol_cache();

    let samples = stacks.iter().map(|(stack, count)| Sample {
        locations: stack.clone(),
        values: vec![*count, count * nanos(period)],
    });
    let functions = functions.into_iter().map(|((name, file), id)| Function { id, name, file });
    let profile = Profile {
        sample_types: vec![count, cpu],
        samples: samples.collect(),
        locations,
        functions: functions.collect(),
        strings,
        time_nanos: date.duration_since(SystemTime::UNIX_EPOCH).map_or(0, nanos),
        duration_nanos: nanos(length),
        period_type: Some(cpu),
        period: nanos(period),
    };
    profile.encode_to_vec()
}

/// The function, file and line of an address, and of each call that was inlined there.
fn symbols(address: u64) -> Vec<(String, String, u32)> {
    let mut found = Vec::new();
    // It expects a return address, and looks one byte before it.
    backtrace::resolve(std::ptr::without_provenance_mut(address as usize + 1), |symbol| {
        let file = symbol.filename().map(|file| file.display().to_string()).unwrap_or_default();
        let line = symbol.lineno().unwrap_or_default();
        found.extend(symbol.name().map(|name| (format!("{name:#}"), file, line)));
    });
    if found.is_empty() {
        found.push(("[unknown]".into(), String::new(), 0));
    }
    found
}
