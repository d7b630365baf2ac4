//! Lists and watch streams in protobuf, which costs the API server a fraction of what JSON does.

mod frames;
pub(super) mod tables;
#[cfg(test)]
mod tests;
pub(super) mod wire;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;

pub(super) use self::frames::{PageReader, next_event};
use super::{Intake, Selection, Stored, frames::EventReader};
use crate::{Kind, field_managers::FieldManagers};

pub(crate) const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

/// Reads any bytes as a Pod, as a list of Pods and as a watch of them, and decodes what that gives.
/// It must not panic. For the fuzzer.
pub fn read_anything(bytes: &[u8]) {
    let managers = Arc::new(FieldManagers::new("us".into(), Vec::new()));
    let intake = || Intake::many(&Selection::all(Kind::of::<Pod>()), &managers);
    let mut check = |object: Stored| {
        let decoded = object.body.decode::<serde_json::Value>();
        assert!(decoded.is_ok() || object.body.flaw.is_some(), "the tape is malformed");
    };
    // The later times meet a dictionary.
    let mut shared = intake();
    (0..3).filter_map(|_| shared.read_protobuf(bytes).ok()).for_each(&mut check);
    let _ = PageReader::default().push(bytes, &mut intake(), &mut check);
    let mut events = EventReader::new(true);
    let _ = events.push(bytes);
    while let Ok(Some((_, object))) = events.next(&mut shared) {
        check(object);
    }
}
