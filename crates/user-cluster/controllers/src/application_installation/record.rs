//! Helm's record of a revision, in its Secret.

use std::{
    collections::BTreeMap,
    io::{BufReader, Read, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube_manager::{
    Overlay,
    internal::input::{self, Yaml},
};
use serde::Deserialize;
use serde_json::{
    Map, Value, json,
    value::{RawValue, to_raw_value},
};
use sha2::{Digest, Sha256};

use super::digest::Content;

/// The most that we unpack of one revision.
const LARGEST: u64 = 32 << 20;

/// What we need of it.
#[derive(Deserialize)]
pub(super) struct Record {
    pub(super) version: i64,
    pub(super) info: Value,
    #[serde(default)]
    pub(super) manifest: String,
    config: Option<Value>,
    #[serde(default)]
    chart: Chart,
}

/// It has no subcharts.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    metadata: Value,
    values: Value,
    templates: Option<Vec<File>>,
    files: Option<Vec<File>>,
}

#[derive(Deserialize)]
struct File {
    name: PathBuf,
    data: Option<ByteString>,
}

impl Record {
    pub(super) fn in_secret(secret: Secret) -> Option<Self> {
        let zipped = STANDARD.decode(secret.data?.remove("release")?.0).ok()?;
        serde_json::from_reader(BufReader::new(GzDecoder::new(&*zipped).take(LARGEST))).ok()
    }

    /// Makes the record in a Secret say that its revision has failed, and keeps the rest to the byte.
    pub(super) fn mark_failed(secret: &mut Secret) -> Option<()> {
        let stored = &mut secret.data.as_mut()?.get_mut("release")?.0;
        let zipped = STANDARD.decode(&*stored).ok()?;
        let mut record: BTreeMap<String, Box<RawValue>> =
            serde_json::from_reader(BufReader::new(GzDecoder::new(&*zipped).take(LARGEST))).ok()?;
        let mut info: Map<_, _> = serde_json::from_str(record.get("info")?.get()).ok()?;
        info.insert("status".into(), "failed".into());
        info.insert("description".into(), "Interrupted".into());
        record.insert("info".into(), to_raw_value(&info).ok()?);
        let mut zipper = GzEncoder::new(Vec::new(), Compression::default());
        zipper.write_all(&serde_json::to_vec(&record).ok()?).ok()?;
        *stored = STANDARD.encode(zipper.finish().ok()?).into();
        Some(())
    }

    /// Whether it was given these values. Numbers are compared by value.
    pub(super) fn has(&self, values: &Value) -> bool {
        as_floats(self.config.as_ref().unwrap_or(&json!({}))) == as_floats(values)
    }

    /// Whether it was made from this chart, as far as the record tells.
    pub(super) fn is_of(&self, content: &Content) -> bool {
        let Chart { metadata, values, templates, files } = &self.chart;
        let read = |name: &str| {
            let bytes = content.texts.get(Path::new(name)).map_or(&[][..], Vec::as_slice);
            let yaml = Yaml { last_key_wins: true, ..Yaml::KUBECTL };
            yaml.document::<Option<Value>>(&input::text(bytes).ok()?).ok()
        };
        let (Some(Some(ours)), Some(defaults)) = (read("Chart.yaml"), read("values.yaml")) else {
            return false;
        };
        // Helm takes a bare `1.0` for text.
        let text = |value: &Value| value.to_string().replace('"', "");
        let is_same = |file: &File| {
            let digest = Sha256::digest(file.data.as_ref().map_or(&[][..], |it| &it.0));
            content.files.get(&file.name).is_some_and(|it| *it == digest[..])
        };
        let our_templates = content.files.keys().filter(|it| it.starts_with("templates")).count();
        ["version", "appVersion"].iter().all(|it| text(&ours[it]) == text(&metadata[it]))
            && templates.iter().chain(files).flatten().all(is_same)
            && templates.iter().flatten().count() == our_templates
            // The recorded defaults have those of the subcharts among them.
            && !defaults.is_some_and(|it| Overlay::new().lay(&mut values.clone(), &it))
    }

    /// Whether this revision was installed to its end.
    pub(super) fn succeeded(&self) -> bool {
        let description = self.info["description"].as_str().unwrap_or_default();
        description.ends_with(" complete") || description.starts_with("Rollback to ")
    }
}

fn as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(as_floats).collect(),
        Value::Object(map) => map.iter().map(|(key, it)| (key, as_floats(it))).collect(),
        other => other.clone(),
    }
}
