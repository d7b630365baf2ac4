use std::{hash::BuildHasher, sync::Arc};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::tag;

/// Grows while tapes read it, and lives as long as one of them does.
#[derive(Default)]
pub(super) struct Words {
    /// The first keys, which are most of what a tape says and take one byte each.
    pub(super) keys: boxcar::Vec<Box<str>>,
    pub(super) strings: boxcar::Vec<Box<str>>,
    /// Maps and sequences that have no text of their own, as tapes.
    pub(super) groups: boxcar::Vec<Box<[u8]>>,
}

/// A place in [`Words`].
#[derive(Clone, Copy)]
pub(super) enum Word {
    Key(u8),
    String(u32),
    Group(u32),
}

/// What the packer has met.
#[derive(Clone, Copy)]
pub(super) enum Sort {
    Key,
    String,
    Group,
}

impl Words {
    #[inline]
    fn bytes(&self, word: Word) -> &[u8] {
        match word {
            Word::Key(number) => self.keys[number.into()].as_bytes(),
            Word::String(number) => self.strings[number as usize].as_bytes(),
            Word::Group(number) => &self.groups[number as usize],
        }
    }
}

const LONGEST_WORD: usize = 16 << 10;
/// A shorter group costs less than its number and its entry do.
const SHORTEST_GROUP: usize = 16;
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

/// Numbers the strings, maps and sequences that have turned up in more than one object.
pub(super) struct Dictionary {
    pub(super) words: Arc<Words>,
    /// Those of strings, and those of groups.
    tables: [HashTable<Word>; 2],
    hasher: RandomState,
    /// What was seen lately: 22 bits of its hash, in how many objects, and 8 bits of the last one.
    /// It keeps uids and other one-off strings out of the dictionary.
    sightings: Vec<u32>,
    /// The words of fields' names, by the names' addresses. Empty in a small watch.
    names: Vec<(&'static str, Word)>,
    objects: u32,
    pub(super) bytes: usize,
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self {
            words: Arc::default(),
            tables: Default::default(),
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
            self.names = vec![("", Word::Key(0)); NAMES];
        }
    }

    /// The word for a string or a group's tape, if it has or now earns one.
    #[inline]
    pub(super) fn word(&mut self, sort: Sort, bytes: &[u8]) -> Option<Word> {
        let is_group = matches!(sort, Sort::Group);
        if bytes.len() > LONGEST_WORD || is_group && bytes.len() < SHORTEST_GROUP {
            return None;
        }
        let (hash, table) = (self.hasher.hash_one(bytes), &self.tables[usize::from(is_group)]);
        let known = table.find(hash, |word| self.words.bytes(*word) == bytes).copied();
        known.or_else(|| self.admit(sort, hash, bytes))
    }

    /// The same for a name from the protobuf tables, without hashing it each time.
    #[inline]
    pub(super) fn name(&mut self, name: &'static str) -> Option<Word> {
        let at = name.as_ptr().addr() % NAMES;
        if let Some((_, word)) = self.names.get(at).filter(|it| std::ptr::eq(it.0, name)) {
            return Some(*word);
        }
        let word = self.word(Sort::Key, name.as_bytes())?;
        self.names.get_mut(at).into_iter().for_each(|it| *it = (name, word));
        Some(word)
    }

    /// Notes a sighting. `None` unless that earns an entry.
    fn admit(&mut self, sort: Sort, hash: u64, bytes: &[u8]) -> Option<Word> {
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
        let Self { words, tables, hasher, .. } = self;
        let table = &mut tables[usize::from(matches!(sort, Sort::Group))];
        if seen < SIGHTINGS_WANTED || table.len() >= MOST_WORDS {
            return None;
        }
        let text = || str::from_utf8(bytes).ok().map(Box::from);
        let word = match sort {
            Sort::Group => Word::Group(words.groups.push(bytes.into()) as u32),
            Sort::Key if words.keys.count() < tag::KEYS => {
                Word::Key(words.keys.push(text()?) as u8)
            }
            _ => Word::String(words.strings.push(text()?) as u32),
        };
        table.insert_unique(hash, word, |word| hasher.hash_one(words.bytes(*word)));
        self.bytes += bytes.len() + WORD_OVERHEAD;
        Some(word)
    }
}
