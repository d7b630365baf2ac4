//! Builds JSON from a YAML parser's events, and pays for the memory as it goes.

use std::collections::HashMap;

use data_encoding::BASE64;
use serde_json::{Map, Value as Json};
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle, Tag};

use super::scalar::{self, Plain};
use crate::budget::{Budget, MAP_BYTES, MAX_DOCUMENT_MEMORY, MAX_NESTING, MAX_RESULT_MEMORY, MIB};
use crate::error::{Error, Place, Result};
use crate::go::strconv;

/// Estimates of what a value, and a map besides, take in memory.
const NODE_BYTES: usize = 48;

/// Reads all output of one call.
#[derive(Default)]
pub(crate) struct Reader {
    memory: usize,
    memory_before_document: usize,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
}

#[derive(Clone)]
struct Node {
    value: Json,
    memory: usize,
    height: usize,
}

/// A collection whose end has not come yet.
struct Open {
    value: Json,
    key: Option<Key>,
    anchor: usize,
    memory_before: usize,
    height: usize,
}

enum Key {
    Name(String),
    Merge,
}

impl Reader {
    /// The documents that are not empty, each with the place where it begins.
    pub(crate) fn read(
        &mut self,
        text: &str,
        budget: &Budget,
    ) -> Result<Vec<(Place, Json)>, Error> {
        let options = granit_parser::options! {
            emit_comments: false,
            block_scalar_eof_without_line_feed: true,
        };
        // The parser takes NUL for the end of the text, and would lose what follows.
        if let Some(at) = text.find('\0') {
            let place = Place::OutputLine(text[..=at].lines().count());
            return Err(Error { place, cause: "a NUL character is not allowed".into() });
        }
        let mut documents = Vec::new();
        let mut start = None;
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) = event.map_err(|error| Error {
                place: Place::OutputLine(error.marker().line()),
                cause: error.info(),
            })?;
            let place = Place::OutputLine(span.start.line());
            if event.is_node() {
                start.get_or_insert(place);
            }
            let document = budget.steps(1).and_then(|()| self.event(event));
            if let Some(document) = document.map_err(|cause| Error { place, cause })? {
                let place = start.take().unwrap_or(place);
                documents.extend((!document.is_null()).then_some((place, document)));
                self.anchors.clear();
                self.memory_before_document = self.memory;
            }
        }
        Ok(documents)
    }

    /// Returns the document if the event completes one.
    fn event(&mut self, event: Event<'_>) -> Result<Option<Json>> {
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let memory = NODE_BYTES + text.len();
                self.pay(memory)?;
                if let Some(Open { value: Json::Object(_), key: key @ None, .. }) =
                    self.open.last_mut()
                    && text == "<<"
                    && style == ScalarStyle::Plain
                {
                    *key = Some(Key::Merge);
                    return Ok(None);
                }
                (Node { value: scalar(&text, style, tag.as_deref())?, memory, height: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                self.pay(self.anchors.get(&anchor).map_or(0, |node| node.memory))?;
                (self.anchors.get(&anchor).ok_or("an anchor holds itself")?.clone(), 0)
            }
            Event::SequenceStart(_, anchor, _) => {
                return self.begin(Vec::<Json>::new().into(), anchor);
            }
            Event::MappingStart(_, anchor, _) => return self.begin(Map::new().into(), anchor),
            Event::SequenceEnd | Event::MappingEnd if let Some(open) = self.open.pop() => {
                let memory = self.memory - open.memory_before;
                (Node { value: open.value, memory, height: open.height }, open.anchor)
            }
            _ => return Ok(None),
        };
        self.check_depth(node.height)?;
        if anchor != 0 {
            self.pay(node.memory)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.add(node).map(|()| None),
            None => Ok(Some(node.value)),
        }
    }

    fn begin(&mut self, value: Json, anchor: usize) -> Result<Option<Json>> {
        self.check_depth(1)?;
        let memory_before = self.memory;
        self.pay(if value.is_object() { MAP_BYTES } else { 3 * NODE_BYTES })?;
        self.open.push(Open { value, key: None, anchor, memory_before, height: 1 });
        Ok(None)
    }

    fn check_depth(&self, height: usize) -> Result<()> {
        if self.open.len() + height > MAX_NESTING {
            return Err(format!("the document nests deeper than {MAX_NESTING} levels"));
        }
        Ok(())
    }

    fn pay(&mut self, bytes: usize) -> Result<()> {
        self.memory += bytes;
        if self.memory - self.memory_before_document > MAX_DOCUMENT_MEMORY {
            return Err(format!("the document takes more than {} MiB", MAX_DOCUMENT_MEMORY / MIB));
        }
        if self.memory > MAX_RESULT_MEMORY {
            return Err(format!(
                "the set's objects take more than {} MiB",
                MAX_RESULT_MEMORY / MIB
            ));
        }
        Ok(())
    }
}

impl Open {
    /// What comes later wins, be it a repeated key or a merge.
    fn add(&mut self, Node { value, height, .. }: Node) -> Result<()> {
        self.height = self.height.max(height + 1);
        match (&mut self.value, self.key.take()) {
            (Json::Array(items), _) => items.push(value),
            (Json::Object(map), Some(Key::Name(name))) => _ = map.insert(name, value),
            (Json::Object(map), Some(Key::Merge)) => {
                let sources = if let Json::Array(sources) = value { sources } else { vec![value] };
                for source in sources.into_iter().rev() {
                    let Json::Object(source) = source else {
                        return Err("only maps can be merged".into());
                    };
                    map.extend(source);
                }
            }
            _ => self.key = Some(Key::Name(key(value)?)),
        }
        Ok(())
    }
}

fn key(value: Json) -> Result<String> {
    match value {
        Json::String(text) => Ok(text),
        Json::Number(number)
            if number.is_f64()
                && let Some(float) = number.as_f64() =>
        {
            // Go shortens such a key to the digits of a 32-bit float.
            Ok(strconv::format_float(
                (float as f32).to_string().parse().unwrap_or(float),
                'g',
                None,
            ))
        }
        Json::Number(_) | Json::Bool(_) => Ok(value.to_string()),
        _ => Err("a key must be a string, number or boolean".into()),
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Json> {
    let meaning = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if style == ScalarStyle::Plain => scalar::resolve(text),
        Some(Some(tag)) => match (&*tag, scalar::resolve(text)) {
            ("binary", _) => {
                let bytes = BASE64.decode(text.replace(['\r', '\n'], "").as_bytes());
                return Ok(String::from_utf8_lossy(&bytes.map_err(|_| "invalid !!binary")?).into());
            }
            ("null", meaning @ Plain::Null)
            | ("bool", meaning @ Plain::Bool(_))
            | ("int" | "float", meaning @ Plain::Int(_))
            | ("float", meaning @ Plain::Float(_)) => meaning,
            ("null" | "bool" | "int" | "float", _) => {
                return Err(format!("the value is no !!{tag}"));
            }
            _ => Plain::Text,
        },
        _ => Plain::Text,
    };
    Ok(match meaning {
        Plain::Null => Json::Null,
        Plain::Bool(flag) => flag.into(),
        Plain::Text => text.into(),
        Plain::Int(int) => i64::try_from(int).map_or_else(|_| (int as f64).into(), Json::from),
        Plain::Float(float) if !float.is_finite() => {
            return Err(format!("{text} has no JSON form"));
        }
        // Go passes through JSON text, where `1e3` is `1000`.
        Plain::Float(float) => {
            float.to_string().parse::<i64>().map_or_else(|_| float.into(), Json::from)
        }
    })
}
