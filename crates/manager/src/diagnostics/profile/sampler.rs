//! Copies the registers and the stack of whichever thread is using the CPU.

#![expect(unsafe_code, reason = "signal handlers and timers have no safe interface")]

use std::{
    ffi::{c_int, c_void},
    fs::File,
    io,
    os::unix::fs::FileExt,
    ptr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// Callers that lie further up a stack are left out.
const STACK_BYTES: usize = 256 << 10;
/// x86-64 code may keep data this far below the stack pointer, and an epilogue does.
pub(super) const RED_ZONE: u64 = 128;

/// Samples on their way out of the handler. While all are full, further ones are dropped.
///
/// std's lock suits a handler: `try_lock` and unlocking are an atomic operation and at most a
/// `futex` call.
static SLOTS: [Mutex<Option<Slot>>; 32] = [const { Mutex::new(None) }; 32];

struct Slot {
    memory: Arc<File>,
    stack: Vec<u8>,
    /// With the number of bytes in `stack`.
    taken: Option<(Registers, usize)>,
}

#[derive(Clone, Copy)]
pub(super) struct Registers {
    pub(super) instruction: u64,
    pub(super) stack: u64,
    pub(super) frame: u64,
    #[cfg(target_arch = "aarch64")]
    pub(super) link: u64,
}

/// Samples until it is dropped. There may be one at a time.
pub(super) struct Sampler(());

impl Sampler {
    /// Takes a sample for each `period` of CPU time, which must be under a second.
    pub(super) fn start(memory: &Arc<File>, period: Duration) -> io::Result<Self> {
        let sampler = Self(());
        for mut slot in slots() {
            *slot = Some(Slot { memory: memory.clone(), stack: vec![0; STACK_BYTES], taken: None });
        }
        // The handler stays for good: by default, a signal that comes late would end the process.
        // SAFETY: all zeros are a valid `sigaction`, and the handler is async-signal-safe.
        check(unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGPROF, &action, ptr::null_mut())
        })?;
        set_timer(period)?;
        Ok(sampler)
    }

    /// Hands over the samples so far. Each stack starts [`RED_ZONE`] below its pointer.
    pub(super) fn drain(&self, mut each: impl FnMut(Registers, &[u8])) {
        for mut slot in slots() {
            if let Some(slot) = &mut *slot
                && let Some((registers, length)) = slot.taken.take()
            {
                each(registers, &slot.stack[..length]);
            }
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let _ = set_timer(Duration::ZERO);
        slots().for_each(|mut slot| *slot = None);
    }
}

fn slots() -> impl Iterator<Item = MutexGuard<'static, Option<Slot>>> {
    SLOTS.iter().map(|slot| {
        slot.clear_poison();
        slot.lock().unwrap_or_else(PoisonError::into_inner)
    })
}

fn set_timer(period: Duration) -> io::Result<()> {
    let period = libc::timeval { tv_sec: 0, tv_usec: period.subsec_micros().into() };
    let timer = libc::itimerval { it_interval: period, it_value: period };
    // SAFETY: the new value is valid, and the old one is not asked for.
    check(unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) })
}

fn check(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// It waits for nothing, allocates nothing, and follows no pointer of the interrupted code.
extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: with `SA_SIGINFO` the kernel passes a context, and every thread has an `errno`.
    let (registers, errno) =
        unsafe { (registers(&*context.cast::<libc::ucontext_t>()), *libc::__errno_location()) };
    for slot in &SLOTS {
        if let Ok(mut slot) = slot.try_lock()
            && let Some(slot @ Slot { taken: None, .. }) = &mut *slot
        {
            let start = registers.stack.saturating_sub(RED_ZONE);
            let length = slot.memory.read_at(&mut slot.stack, start).unwrap_or(0);
            slot.taken = Some((registers, length));
            break;
        }
    }
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::ucontext_t) -> Registers {
    let [instruction, stack, frame] = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]
        .map(|name| context.uc_mcontext.gregs[name as usize].cast_unsigned());
    Registers { instruction, stack, frame }
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::ucontext_t) -> Registers {
    let saved = &context.uc_mcontext;
    Registers { instruction: saved.pc, stack: saved.sp, frame: saved.regs[29], link: saved.regs[30] }
}
