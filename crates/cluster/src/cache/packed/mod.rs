//! JSON held as a tape of tokens, with repeated strings, maps and sequences in a shared dictionary.
//!
//! Objects of one kind repeat nearly all their keys and most of their values,
//! so a tape is a fraction of the JSON's size. Unlike compressed text it
//! decodes without being expanded or scanned for escapes.
//! The format lives in memory only.

mod dictionary;
mod from_protobuf;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use serde::{Deserialize, de::DeserializeOwned};

use self::{dictionary::Words, read::Reader};
pub(crate) use self::{
    read::DecodeError,
    write::{ObjectSeed, Packer},
};

/// Deeper objects are kept by name only, so that decoding cannot exhaust the stack.
pub(crate) const DEPTH_LIMIT: u8 = 100;

/// The first byte of each token. Numbers that follow are LEB128.
mod tag {
    pub(super) const NULL: u8 = 0;
    pub(super) const FALSE: u8 = 1;
    pub(super) const TRUE: u8 = 2;
    /// Closes a map or a sequence.
    pub(super) const END: u8 = 3;
    /// Then keys and values in turn.
    pub(super) const MAP: u8 = 4;
    /// Then the length as one saturating byte, and the items.
    pub(super) const SEQUENCE: u8 = 5;
    pub(super) const UNSIGNED: u8 = 6;
    /// Then the bitwise complement of the value.
    pub(super) const NEGATIVE: u8 = 7;
    /// Then the value's bits.
    pub(super) const FLOAT: u8 = 8;
    /// From here: a map or a sequence in the dictionary.
    pub(super) const GROUP: u8 = 9;
    /// This and all that follow are strings. A length and the text follow.
    pub(super) const LITERAL: u8 = GROUP + SPAN;
    /// An earlier literal of the same tape, by where its length is.
    pub(super) const AGAIN: u8 = LITERAL + 1;
    /// From here: a string in the dictionary.
    pub(super) const STRING: u8 = AGAIN + 1;
    /// From here: one of the dictionary's keys, with nothing to follow.
    pub(super) const KEY: u8 = STRING + SPAN;
    pub(super) const KEYS: usize = 256 - KEY as usize;
    /// The tag of a group or a string holds its number modulo this, and the quotient follows.
    pub(super) const SPAN: u8 = 32;
}

/// Decodes JSON as the cache does: an error gives a field's path and not its value.
pub fn decode<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    unpack(Packer::default().pack(&mut serde_json::Deserializer::from_str(json)))
}

/// [`decode`] for a value. `serde_json::from_value` would compile all of a type's decoder again.
pub fn from_value<T: DeserializeOwned>(json: &serde_json::Value) -> Result<T, String> {
    unpack(Packer::default().pack(json))
}

fn unpack<T: DeserializeOwned>(packed: serde_json::Result<Packed>) -> Result<T, String> {
    packed.map_err(|cause| cause.to_string())?.decode().map_err(|cause| cause.to_string())
}

/// One JSON value.
pub(crate) struct Packed {
    tape: Box<[u8]>,
    words: Option<Arc<Words>>,
    pub(super) flaw: Option<Flaw>,
}

/// Why a value is held only in part, and so does not decode.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    TooDeep,
    Malformed,
}

impl Packed {
    pub(crate) fn decode<'a, T: Deserialize<'a>>(&'a self) -> Result<T, DecodeError> {
        let cause = match self.flaw {
            None => return T::deserialize(&mut Reader::new(self)),
            Some(Flaw::TooDeep) => format!("it is nested more than {DEPTH_LIMIT} levels deep"),
            Some(Flaw::Malformed) => {
                "it holds text that is not Unicode, or too large a number".into()
            }
        };
        Err(serde::de::Error::custom(cause))
    }

    /// Decodes the value under a path of map keys, without reading what follows it.
    pub(crate) fn field<'a, T: Deserialize<'a>>(&'a self, path: &[&str]) -> Option<T> {
        let mut reader = Reader::new(self);
        for key in path {
            reader.descend(key)?;
        }
        T::deserialize(&mut reader).ok()
    }
}
