use std::{hash::BuildHasher, sync::Arc};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Grows while tapes read it, and lives as long as one of them does.
pub(super) type Words = boxcar::Vec<Box<str>>;

const LONGEST_WORD: usize = 16 << 10;
const MOST_WORDS: usize = 1 << 22;
/// Bytes that a word costs besides its text.
const WORD_OVERHEAD: usize = 48;
/// Small watches, such as those of an idle pool cluster, keep a small table of sightings.
const FEW_SIGHTINGS: usize = 512;
const MANY_SIGHTINGS: usize = 16_384;
const MANY_AFTER_OBJECTS: u32 = 32;

/// Numbers the strings that have turned up in more than one object.
pub(super) struct Dictionary {
    pub(super) words: Arc<Words>,
    numbers: HashTable<u32>,
    hasher: RandomState,
    /// Strings seen once lately: 24 bits of their hash, and 8 of the object they were in.
    /// It keeps uids and other one-off strings out of the dictionary.
    sightings: Vec<u32>,
    objects: u32,
    pub(super) bytes: usize,
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self {
            words: Arc::default(),
            numbers: HashTable::new(),
            hasher: RandomState::default(),
            sightings: vec![0; FEW_SIGHTINGS],
            objects: 0,
            bytes: 0,
        }
    }

    pub(super) fn next_object(&mut self) {
        self.objects = self.objects.wrapping_add(1);
        if self.objects == MANY_AFTER_OBJECTS {
            self.sightings = vec![0; MANY_SIGHTINGS];
        }
    }

    /// The string's number, if it has or now earns one.
    pub(super) fn number(&mut self, string: &str) -> Option<u32> {
        if string.len() > LONGEST_WORD {
            return None;
        }
        let Self { words, numbers, hasher, sightings, .. } = self;
        let hash = hasher.hash_one(string);
        if let Some(number) = numbers.find(hash, |number| &*words[*number as usize] == string) {
            return Some(*number);
        }

        let sighting = (hash >> 32) as u32 & !0xff | self.objects & 0xff;
        let slot = hash as usize & (sightings.len() - 1);
        let earlier = sightings[slot];
        // Within one object the first string keeps the slot. Otherwise two that always
        // come together would push each other out for ever.
        if earlier as u8 == sighting as u8 {
            return None;
        }
        sightings[slot] = sighting;
        if earlier >> 8 != sighting >> 8 || numbers.len() >= MOST_WORDS {
            return None;
        }

        let number = words.push(string.into()) as u32;
        numbers.insert_unique(hash, number, |number| hasher.hash_one(&*words[*number as usize]));
        self.bytes += string.len() + WORD_OVERHEAD;
        Some(number)
    }
}
