//! Reads lists and watch streams piece by piece, so that no page is ever in memory whole.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserialize,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Intake, Stored, stored::unreadable};
use crate::{Error, Result, transport::OBJECT_LIMIT};

/// Bytes that have arrived and are not yet consumed.
#[derive(Default)]
pub(super) struct Pending {
    bytes: Vec<u8>,
    start: usize,
}

impl Pending {
    pub(super) fn push(&mut self, chunk: &[u8]) -> Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        if self.bytes.is_empty() {
            self.bytes.shrink_to(64 << 10);
        }
        if self.bytes.len() > OBJECT_LIMIT {
            return Err(Error::unavailable("the server sent an object larger than 64 MiB"));
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    pub(super) fn rest(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Consumes so many bytes, if they have arrived.
    pub(super) fn take(&mut self, length: usize) -> Option<&[u8]> {
        let taken = self.bytes[self.start..].get(..length)?;
        self.start += length;
        Some(taken)
    }
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ListMeta {
    pub(super) resource_version: String,
    #[serde(rename = "continue")]
    pub(crate) next_page: String,
}

/// Reads one page of a list.
#[derive(Default)]
pub(super) struct PageReader {
    pending: Pending,
    place: Place,
    meta: ListMeta,
    has_items: bool,
    /// A cut-off object is read again from its start, so wait until that is worth it.
    wanted: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Key,
    Metadata,
    ItemsStart,
    Items,
    OtherValue,
    End,
}

const BATCH: usize = 96 << 10;

impl PageReader {
    pub(super) fn push(
        &mut self,
        chunk: &[u8],
        intake: &mut Intake,
        item: &mut impl FnMut(Stored),
    ) -> Result<()> {
        self.pending.push(chunk)?;
        if self.pending.rest().len() >= self.wanted {
            self.read(intake, item)?;
            self.wanted = BATCH.max(2 * self.pending.rest().len()).min(OBJECT_LIMIT);
        }
        Ok(())
    }

    pub(super) fn finish(
        mut self,
        intake: &mut Intake,
        item: &mut impl FnMut(Stored),
    ) -> Result<ListMeta> {
        self.read(intake, item)?;
        if self.place != Place::End || !self.has_items && self.meta.resource_version.is_empty() {
            return Err(Error::unavailable("the server's list is incomplete"));
        }
        Ok(self.meta)
    }

    /// Consumes every complete piece.
    fn read(&mut self, intake: &mut Intake, item: &mut impl FnMut(Stored)) -> Result<()> {
        while let Some(&next) = self.pending.rest().first() {
            let punctuation = match (self.place, next) {
                (place, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':') => Some(place),
                (Place::Start, b'{') | (Place::Items, b']') => Some(Place::Key),
                (Place::Key, b'}') => Some(Place::End),
                (Place::ItemsStart, b'[') => Some(Place::Items),
                _ => None,
            };
            if let Some(place) = punctuation {
                self.place = place;
                self.pending.start += 1;
                continue;
            }
            let place = match self.place {
                Place::Key => self.value(PhantomData::<String>)?.map(|key| match key.as_str() {
                    "metadata" => Place::Metadata,
                    "items" => Place::ItemsStart,
                    _ => Place::OtherValue,
                }),
                Place::Metadata => self.value(PhantomData)?.map(|meta| {
                    self.meta = meta;
                    Place::Key
                }),
                Place::Items => self.item(intake)?.map(&mut *item).map(|()| Place::Items),
                // Go writes an empty list's items as null.
                Place::ItemsStart => self.value(PhantomData::<()>)?.map(|()| Place::Key),
                Place::OtherValue => self.value(PhantomData::<IgnoredAny>)?.map(|_| Place::Key),
                Place::Start | Place::End => {
                    return Err(Error::unavailable("the server's response is not a list"));
                }
            };
            let Some(place) = place else { break };
            self.has_items |= place == Place::ItemsStart;
            self.place = place;
        }
        Ok(())
    }

    fn item(&mut self, intake: &mut Intake) -> Result<Option<Stored>> {
        let start = self.pending.start;
        self.value(&mut *intake).or_else(|error| match self.value(PhantomData::<IgnoredAny>)? {
            Some(_) => {
                let json = &self.pending.bytes[start..self.pending.start];
                intake.salvage(json).map(Some).ok_or(error)
            }
            None => Ok(None),
        })
    }

    /// The next value, or nothing if it has not all arrived.
    fn value<T>(
        &mut self,
        seed: impl for<'de> DeserializeSeed<'de, Value = T>,
    ) -> Result<Option<T>> {
        let rest = self.pending.rest();
        let mut json = serde_json::Deserializer::from_slice(rest);
        let value = seed.deserialize(&mut json);
        let length = json.into_iter::<IgnoredAny>().byte_offset();
        // A number that is cut off reads as a shorter one, or as a malformed one.
        // Something always follows a value within a page, so the end means "wait".
        match value {
            _ if length == rest.len() => Ok(None),
            Ok(value) => {
                self.pending.start += length;
                Ok(Some(value))
            }
            Err(cause) if cause.is_eof() => Ok(None),
            Err(cause) => Err(unreadable(cause)),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// Reads a watch stream. In JSON, that has one event on each line.
#[derive(Default)]
pub(super) struct EventReader {
    pending: Pending,
    /// How much of the pending bytes is known to hold no line break.
    searched: usize,
    is_protobuf: bool,
}

impl EventReader {
    pub(super) fn new(is_protobuf: bool) -> Self {
        Self { is_protobuf, ..Self::default() }
    }

    pub(super) fn push(&mut self, chunk: &[u8]) -> Result<()> {
        self.pending.push(chunk)
    }

    pub(super) fn next(&mut self, intake: &mut Intake) -> Result<Option<(EventType, Stored)>> {
        if self.is_protobuf {
            let event = super::protobuf::next_event(&mut self.pending, intake);
            return event.map_err(|unknown| intake.give_up_protobuf(unknown));
        }
        loop {
            let rest = self.pending.rest();
            let Some(offset) = memchr::memchr(b'\n', &rest[self.searched..]) else {
                self.searched = rest.len();
                return Ok(None);
            };
            let line = &rest[..std::mem::take(&mut self.searched) + offset];
            let event = (!line.trim_ascii().is_empty()).then(|| {
                let json = &mut serde_json::Deserializer::from_slice(line);
                de::Deserializer::deserialize_map(json, EventVisitor(intake))
                    .or_else(|cause| salvage_event(line, intake).ok_or(cause))
            });
            self.pending.start += line.len() + 1;
            if let Some(event) = event {
                return event.map(Some).map_err(unreadable);
            }
        }
    }
}

#[cold]
fn salvage_event(line: &[u8], intake: &mut Intake) -> Option<(EventType, Stored)> {
    #[derive(Deserialize)]
    struct Event {
        r#type: EventType,
        object: Box<RawValue>,
    }
    let event: Event = serde_json::from_str(&String::from_utf8_lossy(line)).ok()?;
    Some((event.r#type, intake.salvage(event.object.get().as_bytes())?))
}

struct EventVisitor<'a>(&'a mut Intake);

impl<'de> Visitor<'de> for EventVisitor<'_> {
    type Value = (EventType, Stored);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a watch event")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let (mut what, mut object) = (None, None);
        while let Some(key) = entries.next_key()? {
            match key {
                "type" => what = Some(entries.next_value()?),
                "object" => object = Some(entries.next_value_seed(&mut *self.0)?),
                _ => drop(entries.next_value::<IgnoredAny>()?),
            }
        }
        what.zip(object).ok_or_else(|| de::Error::custom("not a watch event"))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Kind,
        cache::Selection,
        field_managers::FieldManagers,
        testing::{any_json, seeded},
    };

    fn intake() -> Intake {
        let managers = Arc::new(FieldManagers::new("test".into(), vec![]));
        Intake::many(&Selection::all(Kind::new("example.com/v1", "A", "as")), &managers)
    }

    fn objects() -> impl Strategy<Value = Vec<Value>> {
        let object = any_json().prop_map(
            |spec| json!({"apiVersion": "example.com/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec}),
        );
        prop::collection::vec(object, 0..4)
    }

    fn read_page(text: &[u8], chunk: usize) -> Result<(Vec<Value>, ListMeta)> {
        let (mut reader, mut intake, mut items) = (PageReader::default(), intake(), Vec::new());
        let mut keep = |item: Stored| items.push(item.body.decode().unwrap());
        for chunk in text.chunks(chunk) {
            reader.wanted = 0;
            reader.push(chunk, &mut intake, &mut keep)?;
        }
        let meta = reader.finish(&mut intake, &mut keep)?;
        Ok((items, meta))
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_page_reads_the_same_however_it_is_cut(
            items in objects(), other in any_json(), chunk in 1..90_usize, pretty: bool,
        ) {
            let metadata = json!({"resourceVersion": "7", "continue": "next"});
            let page = json!({"a": other, "items": items, "metadata": metadata, "z": other});
            let text = if pretty { format!("{page:#}") } else { page.to_string() };
            let meta = ListMeta { resource_version: "7".into(), next_page: "next".into() };
            prop_assert_eq!(read_page(text.as_bytes(), chunk).unwrap(), (items, meta));
        }

        #[test]
        fn a_truncated_page_is_an_error(items in objects(), cut: prop::sample::Index) {
            let text = format!(r#"{{"metadata":{{"resourceVersion":"7"}},"items":{}}}"#, json!(items));
            prop_assert!(read_page(&text.as_bytes()[..cut.index(text.len())], 64).is_err());
        }

        #[test]
        fn noise_is_an_error(noise in "[{}\\[\\]\",:0a \n]{0,40}") {
            prop_assert!(read_page(noise.as_bytes(), 7).is_err());
            let mut events = EventReader::default();
            events.push(noise.as_bytes()).unwrap();
            prop_assert!(!matches!(events.next(&mut intake()), Ok(Some(_))));
        }

        #[test]
        fn events_read_the_same_however_they_are_cut(items in objects(), chunk in 1..90_usize) {
            let lines = items.iter().map(|item| json!({"type": "ADDED", "object": item}));
            let text: String = lines.map(|line| format!("{line}\r\n\n")).collect();
            let (mut reader, mut intake, mut seen) = (EventReader::default(), intake(), Vec::new());
            for chunk in text.as_bytes().chunks(chunk) {
                reader.push(chunk).unwrap();
                while let Some((what, object)) = reader.next(&mut intake).unwrap() {
                    prop_assert_eq!(what, EventType::Added);
                    seen.push(object.body.decode::<Value>().unwrap());
                }
            }
            prop_assert_eq!(seen, items);
        }
    }

    #[test]
    fn a_malformed_item_spoils_no_other_however_the_page_is_cut() {
        for bad in [&br#""hi \ud83d""#[..], br#"{"\udc00":1}"#, b"\"\xff\"", b"1e999"] {
            let item = [br#"{"spec":"#, bad, br#","metadata":{"name":"bad"}}"#].concat();
            let page = [br#"{"items":["#, &*item, br#",{"metadata":{"name":"good"}}]}"#].concat();
            for chunk in 1..page.len() {
                let (mut reader, mut intake, mut seen) = (PageReader::default(), intake(), vec![]);
                let mut keep = |it: Stored| {
                    seen.push(format!("{} {}", it.key, it.body.decode::<Value>().is_ok()));
                };
                for chunk in page.chunks(chunk) {
                    reader.wanted = 0;
                    reader.push(chunk, &mut intake, &mut keep).unwrap();
                }
                reader.finish(&mut intake, &mut keep).unwrap();
                assert_eq!(seen, ["bad false", "good true"]);
            }

            let mut events = EventReader::default();
            events.push(&[br#"{"type":"DELETED","object":"#, &*item, b"}\n"].concat()).unwrap();
            let (what, object) = events.next(&mut intake()).unwrap().unwrap();
            assert_eq!((what, object.key.name()), (EventType::Deleted, "bad"));
        }
    }

    #[test]
    fn null_items_are_none() {
        let page = br#"{"metadata":{"resourceVersion":"1"},"items":null}"#;
        assert!(read_page(page, 3).unwrap().0.is_empty());
    }
}
