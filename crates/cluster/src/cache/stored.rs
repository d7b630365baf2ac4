use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize, de::DeserializeSeed};
use serde_json::{Value, json, value::RawValue};

use super::{
    Selection,
    packed::{Flaw, ObjectSeed, Packed, Packer},
    protobuf::{
        MEDIA_TYPE,
        tables::Message,
        wire::{self, Unknown},
    },
};
use crate::{Error, ErrorKind, Key, Kind, Result, field_managers::FieldManagers, transport::JSON};

/// An object as the cache holds it: packed, with the little metadata that the cache itself needs.
pub(crate) struct Stored {
    pub(crate) key: Key,
    /// The resource version. Zero if it is no number, and so cannot be ordered.
    pub(crate) version: u64,
    pub(crate) generation: i64,
    pub(crate) terminating: bool,
    pub(crate) body: Packed,
    /// The `managedFields` entries of our field managers alone.
    pub(crate) managed: Option<Box<Packed>>,
}

impl Stored {
    fn new(body: Packed, managed: Option<Box<Packed>>) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Meta<'a> {
            name: &'a str,
            namespace: &'a str,
            resource_version: &'a str,
            generation: i64,
            deletion_timestamp: Option<&'a str>,
        }
        let meta: Meta<'_> = body.field(&["metadata"]).unwrap_or_default();
        Self {
            key: Key::new(meta.namespace, meta.name),
            version: meta.resource_version.parse().unwrap_or(0),
            generation: meta.generation,
            terminating: meta.deletion_timestamp.is_some(),
            managed,
            body,
        }
    }

    pub(crate) fn decode<'a, K: Deserialize<'a>>(&'a self, kind: &Kind) -> Result<K> {
        self.body.decode().map_err(|cause| {
            Error::new(
                ErrorKind::Undecodable,
                format!("{kind} {} does not decode: {cause}", self.key),
            )
        })
    }

    pub(crate) fn meta<'a, T: Deserialize<'a>>(&'a self, field: &str) -> Option<T> {
        self.body.field(&["metadata", field])
    }

    pub(crate) fn uid(&self) -> &str {
        self.meta("uid").unwrap_or_default()
    }

    pub(crate) fn same_revision(&self, other: &Self) -> bool {
        self.version != 0 && self.version == other.version && self.uid() == other.uid()
    }

    /// Like [`same_revision`](Self::same_revision), where versions prove nothing.
    pub(super) fn same_content(&self, other: &Self) -> bool {
        let content = |object: &Self| {
            let managed = object.managed.as_ref().and_then(|it| it.field::<Value>(&[]));
            (object.body.field::<Value>(&[]), object.body.flaw, managed)
        };
        self.version == other.version && content(self) == content(other)
    }

    /// The object on another dictionary.
    pub(super) fn repacked(&self, packer: &mut Packer) -> Option<Self> {
        let managed = match &self.managed {
            Some(managed) => Some(Box::new(packer.repack(managed)?)),
            None => None,
        };
        Some(self.with_body(packer.repack(&self.body)?, managed))
    }

    /// The object as a metadata-only watch would deliver it.
    pub(super) fn metadata_only(&self, kind: &Kind) -> Option<Self> {
        let metadata: Value = self.body.field(&["metadata"])?;
        let body =
            json!({"apiVersion": kind.api_version(), "kind": kind.name(), "metadata": metadata});
        Some(self.with_body(Packer::default().pack(body).ok()?, None))
    }

    fn with_body(&self, body: Packed, managed: Option<Box<Packed>>) -> Self {
        Self { key: self.key.clone(), body, managed, ..*self }
    }
}

/// Turns one kind's objects into [`Stored`], from either wire.
pub(crate) struct Intake {
    pub(super) packer: Packer,
    api_version: String,
    kind: Kind,
    managers: Arc<FieldManagers>,
    metadata_only: bool,
    /// What its objects are in protobuf, until one has had a field that this lacks.
    message: Option<&'static Message>,
}

impl Intake {
    /// Reads a single object, such as the response to a write.
    pub(crate) fn one(kind: &Kind, managers: &Arc<FieldManagers>, json: &[u8]) -> Result<Stored> {
        let mut intake = Self::new(kind, managers, Packer::default());
        let object = intake.deserialize(&mut serde_json::Deserializer::from_slice(json));
        object.or_else(|cause| intake.salvage(json).ok_or_else(|| unreadable(cause)))
    }

    /// Keeps the metadata of an object that Go accepts and serde_json does not. The server passes
    /// opaque fields on as it got them, with any lone surrogate, stray byte or huge number.
    #[cold]
    pub(super) fn salvage(&mut self, json: &[u8]) -> Option<Stored> {
        #[derive(Deserialize, Serialize)]
        struct Shell {
            metadata: BTreeMap<String, Box<RawValue>>,
        }
        let mut shell: Shell = serde_json::from_str(&String::from_utf8_lossy(json)).ok()?;
        shell.metadata.remove("managedFields");
        let shell = serde_json::to_string(&shell).ok()?;
        let mut object = self.deserialize(&mut serde_json::Deserializer::from_str(&shell)).ok()?;
        object.body.flaw = Some(Flaw::Malformed);
        Some(object)
    }

    /// Reads the objects of a list or a watch.
    pub(crate) fn many(selection: &Selection, managers: &Arc<FieldManagers>) -> Self {
        let Selection { kind, metadata_only, .. } = selection;
        let message = match metadata_only {
            true => Message::meta("PartialObjectMetadata"),
            false => Message::of(&kind.api_version(), kind.name()),
        };
        Self {
            metadata_only: *metadata_only,
            message,
            ..Self::new(kind, managers, Packer::sharing())
        }
    }

    fn new(kind: &Kind, managers: &Arc<FieldManagers>, packer: Packer) -> Self {
        let (kind, managers, api_version) = (kind.clone(), managers.clone(), kind.api_version());
        Self { packer, api_version, kind, managers, metadata_only: false, message: None }
    }

    pub(super) fn takes_protobuf(&self) -> bool {
        self.message.is_some()
    }

    /// The media types to ask for.
    pub(super) fn accept(&self, is_list: bool) -> String {
        let form = match (self.metadata_only, is_list) {
            (false, _) => "",
            (true, true) => ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
            (true, false) => ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1",
        };
        match self.takes_protobuf() {
            true => format!("{MEDIA_TYPE}{form},{JSON}{form}"),
            false => format!("{JSON}{form}"),
        }
    }

    /// From now on it asks for JSON, which loses no field.
    pub(super) fn give_up_protobuf(&mut self, _: Unknown) -> Error {
        self.message = None;
        tracing::debug!("{} has more than the protobuf tables know; asking for JSON", self.kind);
        Error::unavailable("the server's protobuf is not understood")
    }

    pub(super) fn read_protobuf(&mut self, object: &[u8]) -> Result<Stored, Unknown> {
        static ENTRY: LazyLock<Option<&Message>> =
            LazyLock::new(|| Message::meta("ManagedFieldsEntry"));
        let Self { packer, api_version, kind, managers, message, .. } = self;
        let mut ours = Vec::new();
        let mut note = |entry| {
            // The manager and the operation come first, and the rest of another's is skipped.
            let mut rest: &[u8] = entry;
            let mut text = || str::from_utf8(wire::next(&mut rest).ok()?.1.bytes().ok()?).ok();
            if text().zip(text()).is_some_and(|(name, verb)| managers.role(name, verb).is_some()) {
                ours.push(entry);
            }
        };
        let body = packer.object(
            (api_version, kind.name()),
            (message.ok_or(Unknown)?, object),
            &mut note,
        )?;
        let managed = match &ours[..] {
            [] => None,
            ours => Some(packer.list(ENTRY.ok_or(Unknown)?, ours)?.into()),
        };
        Ok(Stored::new(body, managed))
    }

    /// A failure, from protobuf.
    pub(super) fn status(status: &[u8]) -> Result<Stored, Unknown> {
        let message = Message::meta("Status").ok_or(Unknown)?;
        let body = Packer::default().object(("v1", "Status"), (message, status), &mut drop)?;
        Ok(Stored::new(body, None))
    }

    fn our_entries(&mut self, all: &RawValue) -> Option<Box<Packed>> {
        #[derive(Deserialize)]
        struct Entry {
            #[serde(default)]
            manager: String,
            #[serde(default)]
            operation: String,
        }
        if !self.managers.may_appear_in(all.get()) {
            return None;
        }
        let ours: Vec<&str> = serde_json::from_str::<Vec<&RawValue>>(all.get())
            .ok()?
            .into_iter()
            .map(RawValue::get)
            .filter(|entry| {
                serde_json::from_str(entry)
                    .is_ok_and(|e: Entry| self.managers.role(&e.manager, &e.operation).is_some())
            })
            .collect();
        if ours.is_empty() {
            return None;
        }
        let ours = format!("[{}]", ours.join(","));
        self.packer.pack(&mut serde_json::Deserializer::from_str(&ours)).ok().map(Box::new)
    }
}

impl<'de> DeserializeSeed<'de> for &mut Intake {
    type Value = Stored;

    fn deserialize<D: serde::Deserializer<'de>>(self, object: D) -> Result<Stored, D::Error> {
        let Intake { packer, api_version, kind, .. } = self;
        // As in protobuf, so that an object does not change with its wire or the server's version.
        let drops_nulls = !kind.can_hold_null();
        let (body, managed) = ObjectSeed { packer, api_version, kind: kind.name(), drops_nulls }
            .deserialize(object)?;
        Ok(Stored::new(body, managed.and_then(|all| self.our_entries(all))))
    }
}

/// serde_json's own message may quote what it read.
pub(crate) fn unreadable(cause: serde_json::Error) -> Error {
    Error::unavailable(format!("the server's response is malformed ({:?} error)", cause.classify()))
}
