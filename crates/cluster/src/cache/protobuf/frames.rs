//! Takes objects out of a list or a watch stream as its bytes arrive.

use super::wire::{self, MAGIC, Unknown};
use crate::{
    Result,
    cache::{
        Intake, Stored,
        frames::{EventType, ListMeta, Pending},
    },
    transport::OBJECT_LIMIT,
};

/// A key and a length take no more.
const LONGEST_HEAD: usize = 20;

/// Reads one page of a list: an envelope whose second field has the metadata and then the items.
#[derive(Default)]
pub(in crate::cache) struct PageReader {
    pending: Pending,
    has_magic: bool,
    /// How much of the list is still to come, once it has begun.
    left: Option<u64>,
    meta: ListMeta,
}

impl PageReader {
    pub(in crate::cache) fn push(
        &mut self,
        chunk: &[u8],
        intake: &mut Intake,
        item: &mut impl FnMut(Stored),
    ) -> Result<()> {
        self.pending.push(chunk)?;
        self.read(intake, item).map_err(|unknown| intake.give_up_protobuf(unknown))
    }

    pub(in crate::cache) fn finish(self) -> Result<ListMeta> {
        match self.left {
            Some(0) => Ok(self.meta),
            _ => Err(crate::Error::unavailable("the server's list is incomplete")),
        }
    }

    fn read(&mut self, intake: &mut Intake, item: &mut impl FnMut(Stored)) -> Result<(), Unknown> {
        if !self.has_magic {
            let Some(magic) = self.pending.take(MAGIC.len()) else { return Ok(()) };
            self.has_magic = Some(magic == MAGIC).filter(|is| *is).ok_or(Unknown)?;
        }
        while self.left != Some(0) {
            let mut rest = self.pending.rest();
            let (number, length) = match wire::head(&mut rest) {
                Ok((number, true, length)) => (number, length),
                Err(_) if self.pending.rest().len() < LONGEST_HEAD => break,
                _ => return Err(Unknown),
            };
            let head = self.pending.rest().len() - rest.len();
            if (self.left, number) == (None, 2) {
                self.pending.take(head);
                self.left = Some(length);
                continue;
            }
            let size = head + within_limit(length)?;
            let Some(record) = self.pending.take(size) else { break };
            let Some(left) = &mut self.left else { continue };
            *left = left.checked_sub(size as u64).ok_or(Unknown)?;
            match number {
                1 => self.meta = list_meta(&record[head..])?,
                2 => item(intake.read_protobuf(&record[head..])?),
                _ => return Err(Unknown),
            }
        }
        Ok(())
    }
}

fn within_limit(length: u64) -> Result<usize, Unknown> {
    usize::try_from(length).ok().filter(|it| *it <= OBJECT_LIMIT).ok_or(Unknown)
}

/// As in JSON, the fields that we have no use for are passed over.
fn list_meta(mut bytes: &[u8]) -> Result<ListMeta, Unknown> {
    let mut meta = ListMeta::default();
    while !bytes.is_empty() {
        let (field, record) = match wire::next(&mut bytes)? {
            (2, record) => (&mut meta.resource_version, record),
            (3, record) => (&mut meta.next_page, record),
            _ => continue,
        };
        *field = str::from_utf8(record.bytes()?).map_err(|_| Unknown)?.into();
    }
    Ok(meta)
}

/// Takes the next whole event off a watch stream, in which each has its length before it.
pub(in crate::cache) fn next_event(
    pending: &mut Pending,
    intake: &mut Intake,
) -> Result<Option<(EventType, Stored)>, Unknown> {
    let Some(length) = pending.rest().first_chunk() else { return Ok(None) };
    let size = within_limit(u32::from_be_bytes(*length).into())? + length.len();
    let Some(frame) = pending.take(size) else { return Ok(None) };
    let [what, object] = wire::parts(&frame[4..])?;
    let [envelope] = wire::parts(wire::bytes(object)?)?;
    let object = wire::unwrapped(wire::bytes(envelope)?)?;
    Ok(Some(match wire::bytes(what)? {
        b"ADDED" => (EventType::Added, intake.read_protobuf(object)?),
        b"MODIFIED" => (EventType::Modified, intake.read_protobuf(object)?),
        b"DELETED" => (EventType::Deleted, intake.read_protobuf(object)?),
        b"BOOKMARK" => (EventType::Bookmark, intake.read_protobuf(object)?),
        b"ERROR" => (EventType::Error, Intake::status(object)?),
        _ => return Err(Unknown),
    }))
}
