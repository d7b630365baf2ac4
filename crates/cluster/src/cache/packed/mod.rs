//! JSON held as a tape of tokens, with repeated strings and maps in a shared dictionary.
//!
//! Objects of one kind repeat nearly all their keys and most of their values,
//! so a tape is a fraction of the JSON's size. Unlike compressed text it
//! decodes without being expanded, scanned for escapes or checked for UTF-8.
//! The format lives in memory only.

mod dictionary;
mod from_protobuf;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::sync::Arc;

use serde::Deserialize;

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
    /// Then the number of a map in the dictionary.
    pub(super) const SHARED: u8 = 9;
    /// Then the length of the next piece of the text.
    pub(super) const LITERAL: u8 = 10;
    /// Then a word's number in the dictionary.
    pub(super) const WORD: u8 = 11;
    /// From here up, the byte itself numbers one of the first words.
    pub(super) const FIRST_WORD: u8 = 12;
}

/// Decodes JSON as the cache does: an error gives a field's path and not its value.
pub fn decode<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, String> {
    let packed = Packer::default().pack(&mut serde_json::Deserializer::from_str(json));
    packed.map_err(|cause| cause.to_string())?.decode().map_err(|cause| cause.to_string())
}

/// One JSON value.
pub(crate) struct Packed {
    tape: Box<[u8]>,
    /// The strings that are not in the dictionary, end to end.
    text: Box<str>,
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
