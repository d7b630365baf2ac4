//! One profile, from the first sample to its bytes.

use std::{
    collections::HashMap,
    fs::File,
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result};

use super::{format, sampler::Sampler, unwind::Unwinder};

/// 99 a second: off the round number, so that it keeps no step with periodic work.
const PERIOD: Duration = Duration::from_micros(10_101);

/// Blocks for `length`, or until the sender of `abandoned` is dropped.
pub(super) fn record(length: Duration, abandoned: &Receiver<()>) -> Result<Vec<u8>> {
    // Through this file, a bad address is an error and not a fault.
    let memory = Arc::new(File::open("/proc/self/mem").context("cannot open /proc/self/mem")?);
    let (mut unwinder, mut stacks) = (Unwinder::new(&memory), HashMap::new());

    let sampler = Sampler::start(&memory, PERIOD).context("cannot start sampling")?;
    let (date, started) = (SystemTime::now(), Instant::now());
    while started.elapsed() < length {
        if abandoned.recv_timeout(PERIOD) != Err(RecvTimeoutError::Timeout) {
            return Ok(Vec::new());
        }
        sampler.drain(|registers, stack| {
            *stacks.entry(unwinder.unwind(registers, stack)).or_default() += 1;
        });
    }
    drop((sampler, unwinder));
    Ok(format::encode(&stacks, PERIOD, date, started.elapsed()))
}
