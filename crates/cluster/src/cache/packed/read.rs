use std::fmt::{self, Write};

use serde::{
    de::{
        self, DeserializeSeed, Deserializer, Expected, MapAccess, SeqAccess, Unexpected, Visitor,
        value::{BorrowedStrDeserializer, MapAccessDeserializer},
    },
    forward_to_deserialize_any,
};

use super::{Packed, dictionary::Words, tag};

type Result<T, E = DecodeError> = std::result::Result<T, E>;

/// Reads a tape as serde_json reads the JSON that it was made from.
pub(super) struct Reader<'de> {
    tape: &'de [u8],
    /// The object's whole tape.
    whole: &'de [u8],
    words: Option<&'de Words>,
}

impl<'de> Reader<'de> {
    pub(super) fn new(packed: &'de Packed) -> Self {
        Self { tape: &packed.tape, whole: &packed.tape, words: packed.words.as_deref() }
    }

    /// Moves from the start of a map to the value of `key`.
    pub(super) fn descend(&mut self, key: &str) -> Option<()> {
        self.enter(tag::MAP)?;
        while self.peek() != tag::END {
            let first = self.byte();
            if self.string(first) == key {
                return Some(());
            }
            self.skip();
        }
        None
    }

    /// The group in the dictionary that is next, if one is, and the rest of this tape.
    #[inline]
    fn shared(&self) -> Option<(&'de [u8], &'de [u8])> {
        let low = self.peek().checked_sub(tag::GROUP).filter(|low| *low < tag::SPAN)?;
        let mut rest = self.tape.get(1..)?;
        Some((self.words?.groups.get(word(low, &mut rest))?, rest))
    }

    /// What the next value's tag is, or would be outside the dictionary.
    fn sort(&self) -> u8 {
        self.shared().and_then(|(group, _)| group.first().copied()).unwrap_or(self.peek())
    }

    /// Moves into the map or the sequence that is next, if it has this tag. Within one from the
    /// dictionary, also gives the rest of this tape.
    fn enter(&mut self, tag: u8) -> Option<Option<&'de [u8]>> {
        let (group, after) = self.shared().map_or((self.tape, None), |it| (it.0, Some(it.1)));
        self.tape = group.strip_prefix(&[tag])?;
        Some(after)
    }

    /// The entries of the map that is next, if one is.
    #[inline]
    fn entries(&mut self) -> Option<Entries<'_, 'de>> {
        let after = self.enter(tag::MAP)?;
        Some(Entries { reader: self, key: "", ended: false, after })
    }

    // Only `Packer` writes tapes, so they are well formed. The defaults below
    // are there to keep this hot path free of both panics and error plumbing.
    #[inline]
    fn peek(&self) -> u8 {
        self.tape.first().copied().unwrap_or(tag::END)
    }

    #[inline]
    fn byte(&mut self) -> u8 {
        self.tape.split_off_first().copied().unwrap_or(tag::END)
    }

    #[inline]
    fn number(&mut self) -> u64 {
        number(&mut self.tape)
    }

    #[inline]
    fn string(&mut self, first: u8) -> &'de str {
        let word = match first.checked_sub(tag::KEY) {
            Some(number) => self.words.and_then(|words| words.keys.get(number.into())),
            None => return self.long_string(first),
        };
        word.map_or("", |word| word)
    }

    fn long_string(&mut self, first: u8) -> &'de str {
        let text = match first {
            tag::LITERAL => literal(&mut self.tape),
            tag::AGAIN => {
                literal(&mut self.whole.get(self.number() as usize..).unwrap_or_default())
            }
            _ => {
                let number = word(first.wrapping_sub(tag::STRING), &mut self.tape);
                return self.words.and_then(|words| words.strings.get(number)).map_or("", |it| it);
            }
        };
        str::from_utf8(text).unwrap_or_default()
    }

    fn skip(&mut self) {
        let mut depth = 0_usize;
        loop {
            match self.byte() {
                tag::MAP => depth += 1,
                tag::SEQUENCE => {
                    self.byte();
                    depth += 1;
                }
                tag::END => depth = depth.saturating_sub(1),
                tag::LITERAL => drop(literal(&mut self.tape)),
                tag::UNSIGNED..tag::KEY => drop(self.number()),
                _ => {}
            }
            if depth == 0 {
                return;
            }
        }
    }

    #[inline]
    fn end(&mut self) -> Result<()> {
        match self.byte() {
            tag::END => Ok(()),
            _ => Err(de::Error::custom("more entries than the type has room for")),
        }
    }

    /// The error for a value that is not what `expected` wants.
    #[cold]
    fn mismatch(&self, expected: &dyn Expected) -> DecodeError {
        let found = match self.sort() {
            tag::NULL => Unexpected::Unit,
            tag::FALSE | tag::TRUE => Unexpected::Bool(false),
            tag::MAP => Unexpected::Map,
            tag::SEQUENCE => Unexpected::Seq,
            tag::UNSIGNED | tag::NEGATIVE | tag::FLOAT => Unexpected::Unsigned(0),
            _ => Unexpected::Str(""),
        };
        de::Error::invalid_type(found, expected)
    }
}

#[inline]
fn number(tape: &mut &[u8]) -> u64 {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = tape.split_off_first().copied().unwrap_or(0);
        number |= u64::from(byte & 0x7f).wrapping_shl(shift);
        if byte < 0x80 {
            return number;
        }
        shift += 7;
    }
}

/// A number in the dictionary, of which the tag had the `low` part.
#[inline]
fn word(low: u8, tape: &mut &[u8]) -> usize {
    number(tape) as usize * usize::from(tag::SPAN) + usize::from(low)
}

#[inline]
pub(super) fn literal<'a>(tape: &mut &'a [u8]) -> &'a [u8] {
    let length = number(tape) as usize;
    tape.split_off(..length).unwrap_or_default()
}

// Maps, sequences and strings have paths of their own, because `deserialize_any`
// would instantiate every branch for each of the hundreds of types in a Pod.
// None of them holds on to its result: a k8s-openapi struct is kilobytes to move.
impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = DecodeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.sort() {
            tag::MAP => self.deserialize_map(visitor),
            tag::SEQUENCE => self.deserialize_seq(visitor),
            _ => match self.byte() {
                tag::NULL => visitor.visit_unit(),
                tag::FALSE => visitor.visit_bool(false),
                tag::TRUE => visitor.visit_bool(true),
                tag::UNSIGNED => visitor.visit_u64(self.number()),
                tag::NEGATIVE => visitor.visit_i64(!self.number() as i64),
                tag::FLOAT => visitor.visit_f64(f64::from_bits(self.number())),
                first => visitor.visit_borrowed_str(self.string(first)),
            },
        }
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(entries) = self.entries() {
            return visitor.visit_map(entries);
        }
        Err(self.mismatch(&visitor))
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let Some(after) = self.enter(tag::SEQUENCE) else { return Err(self.mismatch(&visitor)) };
        let length = self.byte().into();
        let items = visitor.visit_seq(Items { reader: self, length, next: 0 })?;
        self.end()?;
        self.tape = after.unwrap_or(self.tape);
        Ok(items)
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() < tag::LITERAL {
            return Err(self.mismatch(&visitor));
        }
        let first = self.byte();
        visitor.visit_borrowed_str(self.string(first))
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.peek() != tag::NULL {
            return visitor.visit_some(self);
        }
        self.byte();
        visitor.visit_none()
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(entries) = self.entries() {
            return visitor.visit_enum(MapAccessDeserializer::new(entries));
        }
        match self.peek() {
            tag::LITERAL.. => {
                let first = self.byte();
                visitor.visit_enum(BorrowedStrDeserializer::new(self.string(first)))
            }
            _ => Err(self.mismatch(&visitor)),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.skip();
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf
        unit unit_struct tuple tuple_struct identifier
    }
}

struct Entries<'a, 'de> {
    reader: &'a mut Reader<'de>,
    key: &'de str,
    ended: bool,
    /// Where to go on after a map from the dictionary.
    after: Option<&'de [u8]>,
}

impl<'de> MapAccess<'de> for Entries<'_, 'de> {
    type Error = DecodeError;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let first = if self.ended { tag::END } else { self.reader.byte() };
        if first == tag::END {
            self.ended = true;
            return Ok(None);
        }
        self.key = self.reader.string(first);
        seed.deserialize(MapKey(self.key)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let mut value = seed.deserialize(&mut *self.reader);
        if let Err(error) = &mut value {
            error.within(&self.key);
        }
        value
    }
}

/// Leaves the reader behind the map even if the visitor stopped early, as an enum's does.
impl Drop for Entries<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(after) = self.after {
            self.reader.tape = after;
        } else if !self.ended {
            while self.reader.peek() != tag::END {
                self.reader.skip();
            }
            self.reader.byte();
        }
    }
}

struct Items<'a, 'de> {
    reader: &'a mut Reader<'de>,
    length: usize,
    next: usize,
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = DecodeError;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.reader.peek() == tag::END {
            return Ok(None);
        }
        self.next += 1;
        match seed.deserialize(&mut *self.reader) {
            Ok(item) => Ok(Some(item)),
            Err(mut error) => {
                error.within(&(self.next - 1));
                Err(error)
            }
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.length.saturating_sub(self.next))
    }
}

/// A key, which JSON keeps as a string also when the type wants a number.
struct MapKey<'de>(&'de str);

macro_rules! parsed_keys {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.0.parse() {
                Ok(key) => visitor.$visit(key),
                Err(_) => visitor.visit_borrowed_str(self.0),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for MapKey<'de> {
    type Error = DecodeError;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_borrowed_str(self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(BorrowedStrDeserializer::new(self.0))
    }

    parsed_keys! {
        deserialize_bool visit_bool
        deserialize_i8 visit_i8 deserialize_i16 visit_i16
        deserialize_i32 visit_i32 deserialize_i64 visit_i64
        deserialize_u8 visit_u8 deserialize_u16 visit_u16
        deserialize_u32 visit_u32 deserialize_u64 visit_u64
    }

    forward_to_deserialize_any! {
        i128 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}

/// Says where a value does not fit its type. Unlike serde's usual messages it
/// does not quote the value, which may be a secret.
#[derive(Debug)]
pub(crate) struct DecodeError(Box<Fault>);

#[derive(Debug)]
struct Fault {
    message: String,
    /// Innermost first.
    path: Vec<String>,
}

impl DecodeError {
    #[cold]
    fn within(&mut self, segment: &dyn fmt::Display) {
        self.0.path.push(segment.to_string());
    }
}

impl de::Error for DecodeError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Box::new(Fault { message: message.to_string(), path: Vec::new() }))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit | Unexpected::Option => "null",
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_) => "a number",
            Unexpected::Char(_) | Unexpected::Str(_) | Unexpected::Bytes(_) => "a string",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "something else",
        };
        Self::custom(format_args!("expected {expected}, found {found}"))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {expected}"))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(format_args!("expected one of {}", expected.join(", ")))
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, segment) in self.0.path.iter().enumerate().rev() {
            f.write_str(segment)?;
            if depth > 0 { f.write_char('.') } else { f.write_str(": ") }?;
        }
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for DecodeError {}
