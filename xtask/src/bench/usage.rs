//! A process's CPU time and memory, from the kernel's accounting.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Pid;

/// User and system time of all threads, to the nanosecond.
///
/// `/proc/PID/stat` counts in ticks of 10 ms and `schedstat` forgets threads
/// that have ended, so this reads the process's CPU clock, which neither std
/// nor rustix offers for another process.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
pub(super) fn cpu(pid: Pid) -> Result<Duration> {
    let mut clock = 0;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: each call writes only to the local that it is given.
    let read = unsafe {
        libc::clock_getcpuclockid(pid.as_raw_pid(), &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    anyhow::ensure!(read, "cannot read the CPU clock of process {}", pid.as_raw_pid());
    Ok(Duration::new(time.tv_sec.try_into()?, time.tv_nsec.try_into()?))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn cpu(_: Pid) -> Result<Duration> {
    anyhow::bail!("reading another process's CPU clock needs Linux")
}

/// A memory field of `/proc/PID/status`, in bytes.
pub(super) fn memory(pid: Pid, field: &str) -> Result<f64> {
    let path = format!("/proc/{}/status", pid.as_raw_pid());
    let status = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let kib = status.lines().find_map(|line| {
        line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB")?.trim().parse::<f64>().ok()
    });
    Ok(kib.with_context(|| format!("{path} has no {field}"))? * 1024.0)
}

/// Copies a program, and gives its size. Linux caches a file in pieces as large as its reads or writes
/// were, and may map a whole piece for one byte. That would move `VmRSS` by megabytes from run to run.
pub(super) fn copy_by_pages(program: &Path, to: &Path) -> Result<usize> {
    let (bytes, mut copy) = (fs::read(program)?, fs::File::create(to)?);
    bytes.chunks(4096).try_for_each(|page| copy.write_all(page))?;
    copy.set_permissions(fs::metadata(program)?.permissions())?;
    Ok(bytes.len())
}

/// The bytes that a process has passed to `write`, which is how Go sends.
pub(super) fn written(pid: Pid) -> Result<f64> {
    let path = format!("/proc/{}/io", pid.as_raw_pid());
    let counts = fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    let bytes = counts.lines().find_map(|line| line.strip_prefix("wchar:")?.trim().parse().ok());
    bytes.with_context(|| format!("{path} has no wchar"))
}
