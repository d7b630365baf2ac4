use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    DEPTH_LIMIT, Flaw, Packed,
    dictionary::{Dictionary, Sort, Word},
    read::{Reader, literal},
    tag,
};

/// Writes tapes. Those from one packer share its dictionary.
#[derive(Default)]
pub(crate) struct Packer {
    pub(super) tape: Vec<u8>,
    /// Where the length of each literal on the tape is, and where the last literal or repeat ends.
    literals: Vec<usize>,
    text_end: usize,
    dictionary: Option<Dictionary>,
    flaw: Option<Flaw>,
    /// Whether a field that is null is left out.
    drops_nulls: bool,
}

/// How many literals back a string is looked for, and how long it must be for that to pay.
const REPEATS: (usize, usize) = (24, 6);

/// Scratch space beyond this is given back, so that one huge object is not paid for for ever.
const SCRATCH_LIMIT: usize = 64 << 10;

impl Packer {
    /// A packer for many similar objects. The default one has no dictionary.
    pub(crate) fn sharing() -> Self {
        Self { dictionary: Some(Dictionary::new()), ..Self::default() }
    }

    pub(crate) fn dictionary_bytes(&self) -> usize {
        self.dictionary.as_ref().map_or(0, |dictionary| dictionary.bytes)
    }

    pub(crate) fn pack<'de, D: Deserializer<'de>>(&mut self, value: D) -> Result<Packed, D::Error> {
        self.begin();
        ValueSeed { packer: self, depth: 0 }.deserialize(value)?;
        Ok(self.finish())
    }

    /// The same value on this packer's dictionary.
    pub(crate) fn repack(&mut self, old: &Packed) -> Option<Packed> {
        let new = self.pack(&mut Reader::new(old)).ok()?;
        Some(Packed { flaw: old.flaw, ..new })
    }

    pub(super) fn begin(&mut self) {
        self.tape.clear();
        self.literals.clear();
        self.text_end = 0;
        (self.flaw, self.drops_nulls) = (None, false);
        if let Some(dictionary) = &mut self.dictionary {
            dictionary.next_object();
        }
    }

    pub(super) fn begin_object(&mut self, api_version: &str, kind: &str) {
        self.begin();
        self.tape.push(tag::MAP);
        self.type_meta(api_version, kind);
    }

    pub(super) fn type_meta(&mut self, api_version: &str, kind: &str) {
        for (name, value) in [("apiVersion", api_version), ("kind", kind)] {
            self.name(name);
            self.string(value);
        }
    }

    fn go_back(&mut self, to: usize) {
        self.tape.truncate(to);
        self.literals.truncate(self.literals.partition_point(|at| *at < to));
        self.text_end = self.text_end.min(to);
    }

    /// Opens a map or a sequence, and says where.
    pub(super) fn open(&mut self, tag: u8) -> usize {
        let start = self.tape.len();
        self.tape.push(tag);
        self.tape.extend((tag == tag::SEQUENCE).then_some(0));
        start
    }

    /// Counts an item of the sequence at `start`.
    pub(super) fn count(&mut self, start: usize) {
        self.tape[start + 1] = self.tape[start + 1].saturating_add(1);
    }

    /// Closes a map or a sequence, and puts its word in its place if other objects have the same.
    pub(super) fn close(&mut self, start: usize) -> Option<Word> {
        self.tape.push(tag::END);
        // One with text of its own has something that was seen only once.
        let dictionary = self.dictionary.as_mut().filter(|_| self.text_end <= start)?;
        let word = dictionary.word(Sort::Group, &self.tape[start..])?;
        self.tape.truncate(start);
        self.word(word);
        Some(word)
    }

    /// Packs the value of the key that starts at `key`.
    fn field<'de, A: MapAccess<'de>>(
        &mut self,
        key: usize,
        entries: &mut A,
        depth: u8,
    ) -> Result<(), A::Error> {
        let value = self.tape.len();
        entries.next_value_seed(ValueSeed { packer: self, depth })?;
        if self.drops_nulls && self.tape[value..] == [tag::NULL] {
            self.go_back(key);
        }
        Ok(())
    }

    /// Packs JSON text as a value within the one under way.
    pub(super) fn json(&mut self, json: &[u8], depth: u8) -> serde_json::Result<()> {
        let (start, mut reader) = (self.tape.len(), serde_json::Deserializer::from_slice(json));
        if (ValueSeed { packer: self, depth }).deserialize(&mut reader).is_ok() {
            return reader.end();
        }
        // Go passes on a lone surrogate, a stray byte or a huge number.
        serde_json::from_str::<IgnoredAny>(&String::from_utf8_lossy(json))?;
        self.go_back(start);
        self.tape.push(tag::NULL);
        self.flaw = Some(Flaw::Malformed);
        Ok(())
    }

    pub(super) fn integer(&mut self, value: i64) {
        match u64::try_from(value) {
            Ok(value) => self.number(tag::UNSIGNED, value),
            Err(_) => self.number(tag::NEGATIVE, !value as u64),
        }
    }

    pub(super) fn finish(&mut self) -> Packed {
        let packed = Packed {
            tape: self.tape.as_slice().into(),
            words: self.dictionary.as_ref().map(|dictionary| dictionary.words.clone()),
            flaw: self.flaw,
        };
        if self.tape.capacity() > SCRATCH_LIMIT {
            (self.tape, self.literals) = Default::default();
        }
        packed
    }

    fn number(&mut self, tag: u8, mut number: u64) {
        self.tape.push(tag);
        while number >= 0x80 {
            self.tape.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.tape.push(number as u8);
    }

    pub(super) fn string(&mut self, string: &str) {
        if !self.known(Sort::String, string.as_bytes()) {
            self.literal(string);
        }
    }

    fn key(&mut self, key: &str) {
        if !self.known(Sort::Key, key.as_bytes()) {
            self.literal(key);
        }
    }

    #[inline]
    pub(super) fn name(&mut self, name: &'static str) {
        match self.dictionary.as_mut().and_then(|dictionary| dictionary.name(name)) {
            Some(word) => self.word(word),
            None => self.literal(name),
        }
    }

    /// Packs a string, if the dictionary has it.
    pub(super) fn known(&mut self, sort: Sort, string: &[u8]) -> bool {
        let word = self.dictionary.as_mut().and_then(|dictionary| dictionary.word(sort, string));
        word.map(|word| self.word(word)).is_some()
    }

    #[inline]
    pub(super) fn word(&mut self, word: Word) {
        let (first, number) = match word {
            Word::Key(number) => return self.tape.push(tag::KEY + number),
            Word::String(number) => (tag::STRING, number),
            Word::Group(number) => (tag::GROUP, number),
        };
        let span = u32::from(tag::SPAN);
        self.number(first + (number % span) as u8, (number / span).into());
    }

    pub(super) fn literal(&mut self, string: &str) {
        // A tape without a dictionary is not kept.
        let reach =
            if self.dictionary.is_some() && string.len() >= REPEATS.1 { REPEATS.0 } else { 0 };
        let mut recent = self.literals.iter().rev().take(reach);
        match recent.find(|at| literal(&mut &self.tape[**at..]) == string.as_bytes()) {
            Some(at) => self.number(tag::AGAIN, *at as u64),
            None => {
                self.literals.extend((reach > 0).then_some(self.tape.len() + 1));
                self.number(tag::LITERAL, string.len() as u64);
                self.tape.extend_from_slice(string.as_bytes());
            }
        }
        self.text_end = self.tape.len();
    }
}

/// Packs any value.
struct ValueSeed<'a> {
    packer: &'a mut Packer,
    depth: u8,
}

impl ValueSeed<'_> {
    fn child(&mut self) -> ValueSeed<'_> {
        ValueSeed { packer: self.packer, depth: self.depth + 1 }
    }
}

impl<'de> DeserializeSeed<'de> for ValueSeed<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        if self.depth <= DEPTH_LIMIT {
            return value.deserialize_any(self);
        }
        // Skipping does not recurse, so the objects after this one can still be read.
        self.packer.flaw = Some(Flaw::TooDeep);
        self.packer.tape.push(tag::NULL);
        value.deserialize_ignored_any(IgnoredAny).map(drop)
    }
}

impl<'de> Visitor<'de> for ValueSeed<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.packer.tape.push(tag::NULL);
        Ok(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.packer.tape.push(if value { tag::TRUE } else { tag::FALSE });
        Ok(())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.packer.number(tag::UNSIGNED, value);
        Ok(())
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.packer.integer(value);
        Ok(())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.packer.number(tag::FLOAT, value.to_bits());
        Ok(())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.packer.string(value);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        let start = self.packer.open(tag::SEQUENCE);
        while items.next_element_seed(self.child())?.is_some() {
            self.packer.count(start);
        }
        self.packer.close(start);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let (packer, depth) = (self.packer, self.depth + 1);
        let start = packer.open(tag::MAP);
        while let (key, Some(_)) =
            (packer.tape.len(), entries.next_key_seed(KeySeed { packer, names: &[] })?)
        {
            packer.field(key, &mut entries, depth)?;
        }
        packer.close(start);
        Ok(())
    }
}

/// Packs a Kubernetes object out of JSON text, and hands back its `managedFields` unpacked.
///
/// It writes `apiVersion` and `kind` itself: list items lack them, and
/// metadata-only responses carry those of `PartialObjectMetadata`.
pub(crate) struct ObjectSeed<'a> {
    pub(crate) packer: &'a mut Packer,
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
    pub(crate) drops_nulls: bool,
}

impl<'de> DeserializeSeed<'de> for ObjectSeed<'_> {
    type Value = (Packed, Option<&'de RawValue>);

    fn deserialize<D: Deserializer<'de>>(self, object: D) -> Result<Self::Value, D::Error> {
        object.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for ObjectSeed<'_> {
    type Value = (Packed, Option<&'de RawValue>);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let Self { packer, api_version, kind, drops_nulls } = self;
        packer.begin_object(api_version, kind);
        packer.drops_nulls = drops_nulls;
        let mut managed_fields = None;
        let names = &["metadata", "apiVersion", "kind"];
        while let (key, Some(special)) =
            (packer.tape.len(), entries.next_key_seed(KeySeed { packer, names })?)
        {
            match special {
                Some("metadata") => managed_fields = entries.next_value_seed(Metadata(packer))?,
                Some(_) => drop(entries.next_value::<IgnoredAny>()?),
                None => packer.field(key, &mut entries, 1)?,
            }
        }
        packer.tape.push(tag::END);
        Ok((packer.finish(), managed_fields))
    }
}

struct Metadata<'a>(&'a mut Packer);

impl<'de> DeserializeSeed<'de> for Metadata<'_> {
    type Value = Option<&'de RawValue>;

    fn deserialize<D: Deserializer<'de>>(self, metadata: D) -> Result<Self::Value, D::Error> {
        metadata.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Metadata<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("object metadata")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let (packer, names) = (self.0, &["managedFields"]);
        packer.name("metadata");
        packer.tape.push(tag::MAP);
        let mut managed_fields = None;
        while let (key, Some(special)) =
            (packer.tape.len(), entries.next_key_seed(KeySeed { packer, names })?)
        {
            match special {
                Some(_) => managed_fields = Some(entries.next_value()?),
                None => packer.field(key, &mut entries, 2)?,
            }
        }
        packer.tape.push(tag::END);
        Ok(managed_fields)
    }
}

/// Packs a key, unless it is one of `names`: that one it returns instead.
struct KeySeed<'a> {
    packer: &'a mut Packer,
    names: &'static [&'static str],
}

impl<'de> DeserializeSeed<'de> for KeySeed<'_> {
    type Value = Option<&'static str>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl Visitor<'_> for KeySeed<'_> {
    type Value = Option<&'static str>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<Self::Value, E> {
        let special = self.names.iter().copied().find(|name| *name == key);
        if special.is_none() {
            self.packer.key(key);
        }
        Ok(special)
    }
}
