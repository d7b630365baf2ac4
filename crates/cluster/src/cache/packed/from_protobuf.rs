//! Packs protobuf as the same object's JSON would be packed, but for fields that are null.

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{Timestamp, fmt::temporal::DateTimePrinter};

use super::{DEPTH_LIMIT, Packed, Packer, dictionary::Sort, tag};
use crate::cache::protobuf::{
    tables::{Field, Message, Shape, Type},
    wire::{self, Record, Unknown},
};

type Result<T = ()> = std::result::Result<T, Unknown>;

/// The object's own metadata, whose `managedFields` are kept apart.
const METADATA_DEPTH: u8 = 1;

impl Packer {
    /// An object. `managed` gets each entry of its `managedFields`, unpacked.
    pub(crate) fn object<'a>(
        &mut self,
        (api_version, kind): (&str, &str),
        (message, bytes): (&Message, &'a [u8]),
        managed: &mut dyn FnMut(&'a [u8]),
    ) -> Result<Packed> {
        self.begin_object(api_version, kind);
        Transcoder { packer: self, managed }.fields(message, bytes, 0)?;
        self.tape.push(tag::END);
        Ok(self.finish())
    }

    /// A list of messages.
    pub(crate) fn list(&mut self, message: &'static Message, items: &[&[u8]]) -> Result<Packed> {
        self.begin();
        let items = items.iter().map(|item| Record::Bytes(item));
        let mut transcoder = Transcoder { packer: self, managed: &mut drop };
        transcoder.items(Type::Message(message), items, METADATA_DEPTH)?;
        Ok(self.finish())
    }
}

struct Transcoder<'p, 'a> {
    packer: &'p mut Packer,
    managed: &'p mut dyn FnMut(&'a [u8]),
}

impl<'a> Transcoder<'_, 'a> {
    /// The keys and values of a map at `depth`.
    fn fields(&mut self, message: &Message, mut bytes: &'a [u8], depth: u8) -> Result {
        if depth >= DEPTH_LIMIT - 1 {
            return Err(Unknown);
        }
        let (fields, mut last) = (message.fields(), 0);
        while !bytes.is_empty() {
            let (number, record) = wire::next(&mut bytes)?;
            // Go writes fields in order, so no key can come twice.
            let field = fields.get(number).and_then(Option::as_ref).filter(|_| number > last);
            let field = field.ok_or(Unknown)?;
            last = number;
            match (field.shape, field.item) {
                (Shape::One, _) if field.omits_zero && record.is_zero() => {}
                (Shape::One, Type::Time | Type::MicroTime | Type::Json | Type::Strings)
                    if record.is_zero() => {}
                (Shape::One, Type::Message(inlined)) if field.name.is_empty() => {
                    self.fields(inlined, record.bytes()?, depth + 1)?;
                }
                (Shape::One, item) => {
                    self.packer.name(field.name);
                    self.value(item, record, depth + 1)?;
                }
                _ => self.repeated(field, (number, record), &mut bytes, depth)?,
            }
        }
        Ok(())
    }

    /// A list or a map, from its first record and those of the same number that follow in `rest`.
    fn repeated(
        &mut self,
        field: &Field,
        (number, first): (usize, Record<'a>),
        rest: &mut &'a [u8],
        depth: u8,
    ) -> Result {
        let following = std::iter::from_fn(|| {
            let mut ahead = *rest;
            let (_, record) = wire::next(&mut ahead).ok().filter(|next| next.0 == number)?;
            *rest = ahead;
            Some(record)
        });
        let mut records = std::iter::once(first).chain(following);
        if depth == METADATA_DEPTH && field.name == "managedFields" {
            return records.try_for_each(|entry| entry.bytes().map(&mut *self.managed));
        }
        self.packer.name(field.name);
        if field.shape == Shape::List {
            return self.items(field.item, records, depth + 1);
        }
        let start = self.packer.open(tag::MAP);
        for entry in records {
            let [key, value] = wire::parts(entry.bytes()?)?;
            text(self.packer, Sort::Key, wire::bytes(key)?);
            self.value(field.item, value.unwrap_or(Record::Bytes(&[])), depth + 2)?;
        }
        self.packer.close(start);
        Ok(())
    }

    fn items(
        &mut self,
        item: Type,
        records: impl Iterator<Item = Record<'a>>,
        depth: u8,
    ) -> Result {
        let start = self.packer.open(tag::SEQUENCE);
        for record in records {
            self.value(item, record, depth + 1)?;
            self.packer.count(start);
        }
        self.packer.close(start);
        Ok(())
    }

    fn value(&mut self, item: Type, record: Record<'a>, depth: u8) -> Result {
        let packer = &mut *self.packer;
        match item {
            Type::String => text(packer, Sort::String, record.bytes()?),
            Type::Message(message) => {
                let start = packer.open(tag::MAP);
                if message.is_claim() {
                    packer.type_meta("v1", "PersistentVolumeClaim");
                }
                self.fields(message, record.bytes()?, depth)?;
                self.packer.close(start);
            }
            Type::Int => packer.integer(record.number()?.cast_signed()),
            Type::Bool => {
                packer.tape.push(if record.number()? == 0 { tag::FALSE } else { tag::TRUE })
            }
            Type::Bytes => packer.string(&STANDARD.encode(record.bytes()?)),
            Type::Time | Type::MicroTime | Type::Json if record.is_zero() => {
                packer.tape.push(tag::NULL)
            }
            Type::Time => time(packer, record, 0)?,
            Type::MicroTime => time(packer, record, 6)?,
            Type::Quantity => {
                let [amount] = wire::parts(record.bytes()?)?;
                text(packer, Sort::String, amount.ok_or(Unknown)?.bytes()?);
            }
            Type::IntOrString => match wire::parts(record.bytes()?)? {
                [Some(Record::Number(0)), Some(int), _] => {
                    packer.integer(int.number()?.cast_signed())
                }
                [Some(Record::Number(1)), _, string] => {
                    text(packer, Sort::String, wire::bytes(string)?)
                }
                _ => return Err(Unknown),
            },
            Type::Json => {
                let [json] = wire::parts(record.bytes()?)?;
                packer.json(wire::bytes(json)?, depth).map_err(|_| Unknown)?;
            }
            Type::Strings => {
                let (mut bytes, mut strings) = (record.bytes()?, Vec::new());
                while !bytes.is_empty() {
                    strings
                        .push(wire::next(&mut bytes).ok().filter(|it| it.0 == 1).ok_or(Unknown)?.1);
                }
                self.items(Type::String, strings.into_iter(), depth)?;
            }
        }
        Ok(())
    }
}

fn time(packer: &mut Packer, record: Record<'_>, digits: u8) -> Result {
    let [seconds, nanos] = wire::parts(record.bytes()?)?.map(|it| it.map_or(Ok(0), Record::number));
    let nanos = i32::try_from(nanos?).ok().filter(|it| *it < 1_000_000_000).ok_or(Unknown)?;
    let time = Timestamp::new(seconds?.cast_signed(), nanos).map_err(|_| Unknown)?;
    let printer = DateTimePrinter::new().precision(Some(digits));
    packer.string(&printer.timestamp_to_string(&time));
    Ok(())
}

/// As Go puts a string into JSON: each byte that is not UTF-8 becomes a replacement character.
#[inline]
fn text(packer: &mut Packer, sort: Sort, bytes: &[u8]) {
    if packer.known(sort, bytes) {
        return;
    }
    if let Ok(text) = str::from_utf8(bytes) {
        return packer.literal(text);
    }
    let pieces =
        bytes.utf8_chunks().map(|it| [it.valid().into(), "\u{fffd}".repeat(it.invalid().len())]);
    packer.literal(&pieces.flatten().collect::<String>());
}
