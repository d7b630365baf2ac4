//! Finds the callers in the copy of a stack, by the unwind tables of the loaded programs.

use std::{fs::File, ops::Range, os::unix::fs::FileExt};

use findshlibs::{Segment, SharedLibrary, TargetSharedLibrary};
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, UnwindRegsNative,
    Unwinder as _, UnwinderNative,
};

use super::sampler::{RED_ZONE, Registers};

const DEPTH_LIMIT: usize = 256;

pub(super) struct Unwinder {
    modules: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    code: Vec<Range<u64>>,
}

impl Unwinder {
    pub(super) fn new(memory: &File) -> Self {
        let (mut modules, mut code) = (UnwinderNative::new(), Vec::new());
        TargetSharedLibrary::each(|library| {
            if let Some(module) = module(library, memory) {
                code.push(module.avma_range());
                modules.add_module(module);
            }
        });
        Self { modules, cache: CacheNative::new(), code }
    }

    /// An address within each frame's current instruction, innermost first.
    pub(super) fn unwind(&mut self, registers: Registers, stack: &[u8]) -> Vec<u64> {
        let mut read = |address: u64| {
            let offset = address.checked_sub(registers.stack.saturating_sub(RED_ZONE));
            let word = offset.and_then(|at| stack.get(usize::try_from(at).ok()?..)?.first_chunk());
            word.map(|word| u64::from_ne_bytes(*word)).ok_or(())
        };
        let (start, cache) = (registers.instruction, &mut self.cache);
        let mut frames = self.modules.iter_frames(start, native(registers), cache, &mut read);
        let addresses = std::iter::from_fn(|| Some(frames.next().ok()??.address_for_lookup()));
        // A wrong table leads to an address outside all code.
        let is_code = |at: &u64| *at == start || self.code.iter().any(|code| code.contains(at));
        addresses.take_while(is_code).take(DEPTH_LIMIT).collect()
    }
}

#[cfg(target_arch = "x86_64")]
fn native(registers: Registers) -> UnwindRegsNative {
    UnwindRegsNative::new(registers.instruction, registers.stack, registers.frame)
}

#[cfg(target_arch = "aarch64")]
fn native(registers: Registers) -> UnwindRegsNative {
    // Above its 48 bits, a return address may carry a signature.
    let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
    UnwindRegsNative::new_with_ptr_auth_mask(mask, registers.link, registers.stack, registers.frame)
}

fn module(library: &TargetSharedLibrary<'_>, memory: &File) -> Option<Module<Vec<u8>>> {
    // Addresses are as the file states them, until the bias is added.
    let bias = library.virtual_memory_bias().0 as u64;
    let segments = |name| {
        library.segments().filter(move |it| it.name() == name).map(|segment| {
            let start = segment.stated_virtual_memory_address().0 as u64;
            start..start + segment.len() as u64
        })
    };
    let read = |range: &Range<u64>| {
        let mut bytes = vec![0; usize::try_from(range.end - range.start).ok()?];
        memory.read_exact_at(&mut bytes, range.start.wrapping_add(bias)).ok().map(|()| bytes)
    };

    let index_at = segments("GNU_EH_FRAME").next()?;
    let index = read(&index_at)?;
    // The index begins with a pointer to the tables, which linkers write as a relative `i32`.
    let [1, 0x1b, _, _, pointer @ ..] = *index.first_chunk::<8>()? else { return None };
    let start = (index_at.start + 4).checked_add_signed(i32::from_ne_bytes(pointer).into())?;
    let tables_at = start..segments("LOAD").find(|it| it.contains(&start))?.end;

    let whole = segments("LOAD").next()?.start..segments("LOAD").last()?.end;
    let sections = ExplicitModuleSectionInfo {
        eh_frame: Some(read(&tables_at)?),
        eh_frame_svma: Some(tables_at),
        eh_frame_hdr: Some(index),
        eh_frame_hdr_svma: Some(index_at),
        base_svma: whole.start,
        ..Default::default()
    };
    let loaded = whole.start.wrapping_add(bias)..whole.end.wrapping_add(bias);
    Some(Module::new(library.name().display().to_string(), loaded.clone(), loaded.start, sections))
}
