//! The values of a running template. They keep Go's types, which templates can observe.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;

use crate::budget::{Budget, MAX_NESTING};
use crate::error::Result;
use crate::time::Time;

#[derive(Clone, Default)]
pub(crate) enum Value {
    #[default]
    Nil,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    Str(Rc<str>),
    /// A Go string that is not UTF-8: decoded binary data, or text cut inside a character.
    Bytes(Rc<[u8]>),
    List(Rc<List>),
    Map(Rc<Map>),
    Time(Rc<Time>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IntType {
    Int,
    Int64,
    Byte,
}

/// The static type of a collection's elements.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Element {
    Any,
    String,
    Int,
    List,
}

pub(crate) struct List {
    pub(crate) element: Element,
    pub(crate) items: Vec<Value>,
    /// Go's nil slice: empty, but `null` in JSON and YAML.
    pub(crate) nil: bool,
}

pub(crate) type Entries = BTreeMap<Rc<str>, Value>;

pub(crate) struct Map {
    pub(crate) element: Element,
    pub(crate) entries: RefCell<Entries>,
    pub(crate) in_input: bool,
}

impl Value {
    pub(crate) fn int(int: i64) -> Self {
        Self::Int(int, IntType::Int)
    }

    pub(crate) fn int64(int: i64) -> Self {
        Self::Int(int, IntType::Int64)
    }

    pub(crate) fn list(element: Element, items: Vec<Self>) -> Self {
        Self::List(Rc::new(List { element, items, nil: false }))
    }

    pub(crate) fn nil_list(element: Element) -> Self {
        Self::List(Rc::new(List { element, items: Vec::new(), nil: true }))
    }

    pub(crate) fn map(element: Element, entries: Entries) -> Self {
        Self::Map(Rc::new(Map { element, entries: entries.into(), in_input: false }))
    }

    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Bytes(bytes.into()), Self::from)
    }

    pub(crate) fn from_json(
        json: &serde_json::Value,
        origin: Origin,
        depth: usize,
    ) -> Result<Self> {
        use serde_json::Value as Json;
        if depth > MAX_NESTING {
            return Err(format!("a value nests deeper than {MAX_NESTING} levels"));
        }
        Ok(match json {
            Json::Null => Self::Nil,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(int) => Self::int64(int),
                None => Self::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => {
                let items = items.iter().map(|item| Self::from_json(item, origin, depth + 1));
                Self::list(Element::Any, items.collect::<Result<_>>()?)
            }
            Json::Object(fields) => Self::from_fields(fields, origin, depth)?,
        })
    }

    pub(crate) fn from_fields(
        fields: &serde_json::Map<String, serde_json::Value>,
        origin: Origin,
        depth: usize,
    ) -> Result<Self> {
        let mut entries = Entries::new();
        for (key, item) in fields {
            entries.insert(key.as_str().into(), Self::from_json(item, origin, depth + 1)?);
        }
        let in_input = origin == Origin::Input;
        Ok(Self::Map(Rc::new(Map { element: Element::Any, entries: entries.into(), in_input })))
    }

    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Str(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(crate) fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub(crate) fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(flag) => *flag,
            Self::Int(int, _) => *int != 0,
            Self::Float(float) => *float != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::List(list) => !list.items.is_empty(),
            Self::Map(map) => !map.entries.borrow().is_empty(),
            Self::Bytes(_) | Self::Time(_) => true,
        }
    }

    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::List(list) => match list.element {
                Element::Any => "[]interface {}",
                Element::String => "[]string",
                Element::Int => "[]int",
                Element::List => "[][]interface {}",
            },
            Self::Map(map) if map.element == Element::String => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            scalar => scalar.kind(),
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_, IntType::Int) => "int",
            Self::Int(_, IntType::Int64) => "int64",
            Self::Int(_, IntType::Byte) => "uint8",
            Self::Float(_) => "float64",
            Self::Str(_) | Self::Bytes(_) => "string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Time(_) => "struct",
        }
    }

    /// Go's `reflect.DeepEqual`: values of different types differ.
    pub(crate) fn deep_equal(&self, other: &Self, budget: &Budget, depth: usize) -> Result<bool> {
        budget.visit(depth)?;
        let same_bytes =
            |a: &[u8], b: &[u8]| budget.bytes(a.len().min(b.len()) / 16).map(|()| a == b);
        Ok(match (self, other) {
            (Self::Nil, Self::Nil) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a, a_type), Self::Int(b, b_type)) => a == b && a_type == b_type,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Str(a), Self::Str(b)) => same_bytes(a.as_bytes(), b.as_bytes())?,
            (Self::Bytes(a), Self::Bytes(b)) => same_bytes(a, b)?,
            (Self::Time(a), Self::Time(b)) => a == b,
            (Self::List(a), Self::List(b)) => {
                let mut same =
                    (a.element, a.nil, a.items.len()) == (b.element, b.nil, b.items.len());
                let mut pairs = a.items.iter().zip(&b.items);
                while same && let Some((a, b)) = pairs.next() {
                    same = a.deep_equal(b, budget, depth + 1)?;
                }
                same
            }
            (Self::Map(a), Self::Map(b)) => {
                let (left, right) = (a.entries.borrow(), b.entries.borrow());
                let mut same = a.element == b.element && left.len() == right.len();
                let mut pairs = left.iter().zip(right.iter());
                while same && let Some(((a_key, a), (b_key, b))) = pairs.next() {
                    same = same_bytes(a_key.as_bytes(), b_key.as_bytes())?
                        && a.deep_equal(b, budget, depth + 1)?;
                }
                same
            }
            _ => false,
        })
    }
}

/// Where JSON comes from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Input,
    Item,
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl Drop for List {
    fn drop(&mut self) {
        dismantle(mem::take(&mut self.items));
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        dismantle(mem::take(self.entries.get_mut()).into_values().collect());
    }
}

/// Drops without recursion: a loop can wrap a list in a list a million times.
fn dismantle(mut values: Vec<Value>) {
    while let Some(mut value) = values.pop() {
        if let Value::List(list) = &mut value
            && let Some(list) = Rc::get_mut(list)
        {
            values.append(&mut list.items);
        } else if let Value::Map(map) = value
            && let Some(mut map) = Rc::into_inner(map)
        {
            values.extend(mem::take(map.entries.get_mut()).into_values());
        }
    }
}
