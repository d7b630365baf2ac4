//! A cached object before any type has viewed it, so that a controller can tell what its type
//! leaves out.

use std::{fmt, hash::BuildHasher, sync::Arc};

use foldhash::quality::FixedState;
use kube::core::ObjectMeta;
use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use crate::{
    Cluster, Key, Kind, Object, Result, Watch,
    cache::{Informer, Stored, unreadable},
};

/// One version of one object of a watch.
pub struct Undecoded {
    informer: Arc<Informer>,
    object: Arc<Stored>,
}

impl Undecoded {
    /// Finds an object as [`Watch::get`] does.
    pub async fn get<K: Object>(watch: &Watch<K>, key: &Key) -> Result<Option<Self>> {
        let (informer, object) = watch.find(key.clone()).await?;
        Ok(object.map(|object| Self { informer: informer.clone(), object }))
    }

    /// Its kind.
    pub fn kind(&self) -> &Kind {
        &self.informer.selection.kind
    }

    /// The object as a type sees it. A failure shows in the log and the metrics.
    pub fn decode<K: DeserializeOwned>(&self) -> Result<K> {
        self.informer.decode(&self.object)
    }

    /// Its metadata, whatever the rest holds.
    pub fn metadata(&self) -> ObjectMeta {
        self.object.body.field(&["metadata"]).unwrap_or_default()
    }

    /// One field of its metadata, which is cheaper.
    pub fn meta<T: DeserializeOwned>(&self, field: &str) -> Option<T> {
        self.object.meta(field)
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.object.terminating
    }

    /// A hash of its uid.
    pub fn identity(&self) -> u64 {
        hash(self.object.uid())
    }

    /// A hash of its uid, its generation and its spec. The generation alone would not do: a
    /// CRD's new default, or a restored etcd, changes a spec under one generation.
    pub fn fingerprint(&self) -> u64 {
        let spec = self.object.body.field::<Digest>(&["spec"]).map(|digest| digest.0);
        hash((self.object.uid(), self.object.generation, spec))
    }
}

/// The `fieldsV1` of each of our field managers in an object. The cache keeps too few of them,
/// so the server is asked.
pub async fn our_managed_fields(cluster: &Cluster, kind: &Kind, key: Key) -> Result<Vec<Value>> {
    let json = cluster.fetch_json(kind, &cluster.resolve(kind, key)?).await?;
    let object: Value = serde_json::from_slice(&json).map_err(unreadable)?;
    let is_ours = |name: &str| cluster.shared.managers.role(name, "Apply").is_some();
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    let ours = entries.filter(|entry| entry["manager"].as_str().is_some_and(is_ours));
    Ok(ours.map(|entry| entry["fieldsV1"].clone()).collect())
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The hash of any JSON value, made without allocating.
struct Digest(u64);

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(Hashing).map(Self)
    }
}

struct Hashing;

impl<'de> Visitor<'de> for Hashing {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<u64, E> {
        Ok(0)
    }

    fn visit_bool<E>(self, value: bool) -> Result<u64, E> {
        Ok(hash(('b', value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<u64, E> {
        Ok(hash(('i', value)))
    }

    fn visit_u64<E>(self, value: u64) -> Result<u64, E> {
        Ok(hash(('u', value)))
    }

    fn visit_f64<E>(self, value: f64) -> Result<u64, E> {
        Ok(hash(('f', value.to_bits())))
    }

    fn visit_str<E>(self, value: &str) -> Result<u64, E> {
        Ok(hash(value))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<u64, A::Error> {
        let mut digest = 1;
        while let Some(Digest(item)) = items.next_element()? {
            digest = hash((digest, item));
        }
        Ok(digest)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<u64, A::Error> {
        let mut digest = 2;
        while let Some((Digest(key), Digest(value))) = entries.next_entry()? {
            digest = hash((digest, key, value));
        }
        Ok(digest)
    }
}
