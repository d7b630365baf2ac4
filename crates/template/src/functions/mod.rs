//! The functions of the dialect: a table for each group, and what a call checks and pays.
//!
//! A call pays for reading its string arguments. A function pays for what it makes through
//! [`Call::text`], [`Call::list`] and [`Call::map`], or through a [`Text`] where the result
//! can be many times as large as the arguments.

mod collections;
mod language;
mod numbers;
mod paths;
mod regex;
mod strings;
mod time;
mod url;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::{Rc, Weak};

pub(crate) use self::language::SLICE;
pub(crate) use self::time::method;
use crate::budget::{Budget, MAP_BYTES, Text};
use crate::error::Result;
use crate::value::{Element, Entries, IntType, Map, Value};

/// What an entry of a map and an item of a list take in memory, roughly.
const ENTRY_BYTES: usize = 96;
const ITEM_BYTES: usize = 32;

pub(crate) const GROUPS: [&[Function]; 8] = [
    language::FUNCTIONS,
    strings::FUNCTIONS,
    numbers::FUNCTIONS,
    collections::FUNCTIONS,
    regex::FUNCTIONS,
    paths::FUNCTIONS,
    url::FUNCTIONS,
    time::FUNCTIONS,
];

pub(crate) fn find(name: &str) -> Option<&'static Function> {
    GROUPS.into_iter().flatten().find(|function| function.names.contains(&name))
}

/// What the renderings of one engine share.
#[derive(Default)]
pub(crate) struct Runtime {
    pub(crate) budget: Budget,
    /// What the text of each action passes through.
    pub(crate) escape: Option<fn(&str) -> String>,
    patterns: RefCell<HashMap<String, Rc<regex_automata::meta::Regex>>>,
    /// The maps that `set` has changed, by address. Only they can be part of a cycle.
    changed: RefCell<HashMap<*const Map, Weak<Map>>>,
}

impl Runtime {
    pub(crate) fn begin_rendering(&self) {
        if !self.budget.inputs_changed() {
            self.break_cycles();
        }
        self.budget.begin_rendering();
    }

    fn break_cycles(&self) {
        for map in self.changed.take().values().filter_map(Weak::upgrade) {
            drop(map.entries.take());
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.break_cycles();
    }
}

pub(crate) struct Function {
    pub(crate) names: &'static [&'static str],
    /// A letter for each parameter: `a`ny, `b`ool, `f`loat64, `i`nt, `m`ap, `s`tring, `t`ime.
    /// With a final `*`, the last one takes any number of arguments.
    signature: &'static str,
    run: fn(&Call<'_>) -> Result<Value>,
}

const fn function(
    names: &'static [&'static str],
    signature: &'static str,
    run: fn(&Call<'_>) -> Result<Value>,
) -> Function {
    Function { names, signature, run }
}

impl Function {
    pub(crate) fn check_count(&self, count: usize) -> Result<()> {
        let variadic = self.signature.ends_with('*');
        let fixed = self.signature.len() - if variadic { 2 } else { 0 };
        if count == fixed || (variadic && count > fixed) {
            return Ok(());
        }
        let bound = if variadic { "at least " } else { "" };
        Err(format!(
            "wrong number of arguments for {}: want {bound}{fixed}, got {count}",
            self.names[0]
        ))
    }

    /// Whether `and` or `or` has its result, and must not evaluate further arguments.
    pub(crate) fn is_decided_by(&self, arg: &Value) -> bool {
        self.names[0] == if arg.is_true() { "or" } else { "and" }
    }

    /// A number that is written out takes the type of its parameter.
    pub(crate) fn adapt_constant(&self, position: usize, constant: Value) -> Value {
        match (self.parameter(position), constant) {
            (b'i', Value::Float(float)) if float.fract() == 0.0 => Value::int(float as i64),
            (b'f', Value::Int(int, _)) => Value::Float(int as f64),
            (_, constant) => constant,
        }
    }

    fn parameter(&self, position: usize) -> u8 {
        let letters = self.signature.trim_end_matches('*').as_bytes();
        letters.get(position).or(letters.last()).copied().unwrap_or(b'a')
    }

    pub(crate) fn call(&self, args: Vec<Value>, input: &Value, runtime: &Runtime) -> Result<Value> {
        let budget = &runtime.budget;
        let name = self.names[0];
        for (position, arg) in args.iter().enumerate() {
            budget.bytes(arg.as_bytes().map_or(0, <[u8]>::len))?;
            let wanted = match (self.parameter(position), arg) {
                (b'a', _) | (b'i', Value::Int(_, IntType::Int)) | (b'm', Value::Nil) => continue,
                (b'm', Value::Map(map)) if map.element == Element::Any => continue,
                (b'b', _) => "bool",
                (b'f', _) => "float64",
                (b'i', _) => "int",
                (b'm', _) => "map[string]interface {}",
                (b't', _) => "time.Time",
                _ => "string",
            };
            if arg.type_name() != wanted {
                let (number, got) = (position + 1, arg.type_name());
                return Err(format!("{name}: argument {number} must be {wanted}, not {got}"));
            }
        }
        let result = (self.run)(&Call { args, input, runtime, budget });
        budget.steps(1).and(result).map_err(|cause| format!("{name}: {cause}"))
    }
}

/// The arguments fit the function's signature.
struct Call<'a> {
    args: Vec<Value>,
    input: &'a Value,
    runtime: &'a Runtime,
    budget: &'a Budget,
}

impl Call<'_> {
    fn bytes(&self, position: usize) -> &[u8] {
        self.args[position].as_bytes().unwrap_or_default()
    }

    fn str(&self, position: usize) -> Cow<'_, str> {
        match &self.args[position] {
            Value::Str(text) => Cow::Borrowed(text),
            _ => String::from_utf8_lossy(self.bytes(position)),
        }
    }

    fn int(&self, position: usize) -> i64 {
        numbers::to_int(&self.args[position])
    }

    /// A count of which a negative one means all.
    fn limit(&self, position: usize) -> usize {
        usize::try_from(self.int(position)).unwrap_or(usize::MAX)
    }

    fn buffer(&self) -> Text<'_> {
        Text::new(self.budget)
    }

    fn text(&self, text: impl AsRef<str>) -> Result<Value> {
        let text = text.as_ref();
        self.budget.fits(text.len())?;
        self.budget.bytes(text.len())?;
        Ok(text.into())
    }

    fn list(&self, element: Element, items: impl IntoIterator<Item = Value>) -> Result<Value> {
        self.try_list(element, items.into_iter().map(Ok))
    }

    fn try_list(
        &self,
        element: Element,
        items: impl Iterator<Item = Result<Value>>,
    ) -> Result<Value> {
        self.budget.bytes(2 * ITEM_BYTES)?;
        let items = items.map(|item| self.budget.bytes(ITEM_BYTES).and(item));
        Ok(Value::list(element, items.collect::<Result<_>>()?))
    }

    fn strings<'s>(&self, texts: impl Iterator<Item = &'s str>) -> Result<Value> {
        let item = |text| self.budget.bytes(ITEM_BYTES).and_then(|()| self.text(text));
        self.try_list(Element::String, texts.map(item))
    }

    fn map(
        &self,
        element: Element,
        pairs: impl Iterator<Item = (Rc<str>, Value)>,
    ) -> Result<Value> {
        self.budget.bytes(MAP_BYTES)?;
        let mut entries = Entries::new();
        for (key, value) in pairs {
            self.budget.bytes(ENTRY_BYTES + key.len())?;
            entries.insert(key, value);
        }
        Ok(Value::map(element, entries))
    }
}
