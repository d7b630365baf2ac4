use std::{hash::BuildHasher, sync::Arc};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Grows while tapes read it, and lives as long as one of them does.
#[derive(Default)]
pub(super) struct Words {
    pub(super) strings: boxcar::Vec<Box<str>>,
    /// Tapes that have no text of their own.
    pub(super) maps: boxcar::Vec<Box<[u8]>>,
}

const LONGEST_WORD: usize = 16 << 10;
/// A shorter map costs less than its number and its entry do.
const SHORTEST_MAP: usize = 8;
const MOST_WORDS: usize = 1 << 22;
/// Bytes that a word costs besides its text.
const WORD_OVERHEAD: usize = 48;
/// Small watches, such as those of an idle pool cluster, keep a small table of sightings.
const FEW_SIGHTINGS: usize = 512;
const MANY_SIGHTINGS: usize = 16_384;
const NAMES: usize = 509;
const MANY_AFTER_OBJECTS: u32 = 32;
/// An entry pays only after some uses, and many strings are in just two or three objects.
const SIGHTINGS_WANTED: u32 = 2;

/// Numbers the strings and the maps that have turned up in more than one object.
pub(super) struct Dictionary {
    pub(super) words: Arc<Words>,
    strings: HashTable<u32>,
    maps: HashTable<u32>,
    hasher: RandomState,
    /// What was seen lately: 22 bits of its hash, in how many objects, and 8 bits of the last one.
    /// It keeps uids and other one-off strings out of the dictionary.
    sightings: Vec<u32>,
    /// The numbers of fields' names, by the names' addresses. Empty in a small watch.
    names: Vec<(&'static str, u32)>,
    objects: u32,
    pub(super) bytes: usize,
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self {
            words: Arc::default(),
            strings: HashTable::new(),
            maps: HashTable::new(),
            hasher: RandomState::default(),
            sightings: vec![0; FEW_SIGHTINGS],
            names: Vec::new(),
            objects: 0,
            bytes: 0,
        }
    }

    pub(super) fn next_object(&mut self) {
        self.objects = self.objects.wrapping_add(1);
        if self.objects == MANY_AFTER_OBJECTS {
            self.sightings = vec![0; MANY_SIGHTINGS];
            self.names = vec![("", 0); NAMES];
        }
    }

    /// The string's number, if it has or now earns one.
    #[inline]
    pub(super) fn number(&mut self, string: &str) -> Option<u32> {
        if string.len() > LONGEST_WORD {
            return None;
        }
        let (hash, known) = (self.hasher.hash_one(string), &self.words.strings);
        if let Some(number) = self.strings.find(hash, |it| &*known[*it as usize] == string) {
            return Some(*number);
        }
        self.admit(hash, string.len())?;
        let (known, hasher) = (&self.words.strings, &self.hasher);
        let number = known.push(string.into()) as u32;
        self.strings.insert_unique(hash, number, |it| hasher.hash_one(&*known[*it as usize]));
        Some(number)
    }

    /// The same for a name from the protobuf tables, without hashing it each time.
    #[inline]
    pub(super) fn name(&mut self, name: &'static str) -> Option<u32> {
        let at = name.as_ptr().addr() % NAMES;
        if let Some((_, number)) = self.names.get(at).filter(|it| std::ptr::eq(it.0, name)) {
            return Some(*number);
        }
        let number = self.number(name)?;
        self.names.get_mut(at).into_iter().for_each(|it| *it = (name, number));
        Some(number)
    }

    /// The same for a map's tape.
    pub(super) fn map(&mut self, tape: &[u8]) -> Option<u32> {
        if !(SHORTEST_MAP..=LONGEST_WORD).contains(&tape.len()) {
            return None;
        }
        let (hash, known) = (self.hasher.hash_one(tape), &self.words.maps);
        if let Some(number) = self.maps.find(hash, |it| &*known[*it as usize] == tape) {
            return Some(*number);
        }
        self.admit(hash, tape.len())?;
        let (known, hasher) = (&self.words.maps, &self.hasher);
        let number = known.push(tape.into()) as u32;
        self.maps.insert_unique(hash, number, |it| hasher.hash_one(&*known[*it as usize]));
        Some(number)
    }

    /// Notes a sighting. `None` unless that earns an entry.
    fn admit(&mut self, hash: u64, size: usize) -> Option<()> {
        let (print, object) = ((hash >> 32) as u32 & !0x3ff, self.objects & 0xff);
        let at = hash as usize & (self.sightings.len() - 1);
        let earlier = self.sightings[at];
        // Within one object the first string keeps the slot. Otherwise two that always
        // come together would push each other out for ever.
        if earlier & 0xff == object {
            return None;
        }
        let seen = if earlier & !0x3ff == print { (earlier >> 8 & 3) + 1 } else { 1 };
        self.sightings[at] = print | seen.min(3) << 8 | object;
        if seen < SIGHTINGS_WANTED || self.strings.len() + self.maps.len() >= MOST_WORDS {
            return None;
        }
        self.bytes += size + WORD_OVERHEAD;
        Some(())
    }
}
