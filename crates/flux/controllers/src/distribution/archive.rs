//! Reads a gzipped tar from a stranger, as a stream.

use std::{
    cell::Cell,
    io::{self, Read},
};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

const MAX_UNPACKED: u64 = 100 << 20;
/// The tar reader holds long names and extended headers in memory.
const MAX_HEADERS: u64 = 64 << 10;
const DAMAGED: &str = "the archive is damaged";

/// Shows `visit` each file: the segments of its path, and its content.
pub(crate) fn walk(
    gzip: &[u8],
    mut visit: impl FnMut(&[&str], &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let (read, limit) = (Cell::new(0), Cell::new(0));
    let mut archive =
        Archive::new(Metered { inner: MultiGzDecoder::new(gzip), read: &read, limit: &limit });
    let too_large = || format!("the archive unpacks to more than {} MiB", MAX_UNPACKED >> 20);
    let explained = |error: io::Error| match read.get() {
        read if read > MAX_UNPACKED => anyhow::Error::msg(too_large()),
        read if read > limit.get() => anyhow::Error::msg("an entry has over 64 KiB of headers"),
        // The tar reader may quote raw bytes.
        _ => anyhow::anyhow!("{DAMAGED}: {}", error.to_string().escape_debug()),
    };

    let mut entries = archive.entries().context(DAMAGED)?;
    loop {
        limit.set(MAX_UNPACKED.min(read.get() + MAX_HEADERS));
        let Some(mut entry) = entries.next().transpose().map_err(explained)? else { break };
        limit.set(MAX_UNPACKED);
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let shown = &path[..path.floor_char_boundary(200)];
        let segments: Vec<_> = path.split('/').filter(|it| !["", "."].contains(it)).collect();
        let escapes = path.starts_with(['/', '\\']) || path.split(['/', '\\']).any(|it| it == "..");
        ensure!(!escapes, "the entry {shown:?} leaves the archive");
        let end = read.get().saturating_add(entry.size());
        ensure!(end <= MAX_UNPACKED, "{}, at the entry {shown:?}", too_large());
        match entry.header().entry_type() {
            EntryType::Regular => visit(&segments, &mut entry)?,
            EntryType::Directory | EntryType::XGlobalHeader => {}
            EntryType::Symlink | EntryType::Link => bail!("the entry {shown:?} is a link"),
            _ => bail!("the entry {shown:?} is neither a file nor a directory"),
        }
        io::copy(&mut entry, &mut io::sink()).map_err(explained)?;
        ensure!(read.get() == end, "{DAMAGED}: the entry {shown:?} is cut short");
    }
    // The checksum comes after the end of the tar.
    limit.set(MAX_UNPACKED);
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(explained)
}

/// Fails once it has given more than `limit` bytes in all.
struct Metered<'a, R> {
    inner: R,
    read: &'a Cell<u64>,
    limit: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.read.set(self.read.get() + count as u64);
        if self.read.get() > self.limit.get() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(count)
    }
}
