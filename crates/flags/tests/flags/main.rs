//! The crate through its public API.
#![cfg(test)]

mod logging;
mod reloading;
mod syntax;
mod values;

use std::io;
use std::sync::{Arc, Mutex};

use kube_manager_flags::{LogLevel, Logging};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// What this thread logs while the guard lives.
struct Capture {
    written: Buffer,
    level: LogLevel,
    _guard: tracing::dispatcher::DefaultGuard,
    // With one subscriber alive, tracing asks the calling thread's about a new call site,
    // and another test's thread may have none.
    _second: tracing::Dispatch,
}

impl Capture {
    fn new(logging: Logging) -> Self {
        let written = Buffer::default();
        let writer = written.clone();
        let _second = Logging::new().build(io::sink).0;
        let (dispatch, level) = logging.build(move || writer.clone());
        Self { written, level, _guard: tracing::dispatcher::set_default(&dispatch), _second }
    }

    fn take(&self) -> String {
        String::from_utf8(std::mem::take(&mut self.written.0.lock().unwrap())).unwrap()
    }
}

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

impl io::Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
