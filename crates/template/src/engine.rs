//! Renders templates, and reads and writes their YAML, from one budget.

use serde_json::{Map, Value as Json};

use crate::budget::Limits;
use crate::error::{Error, Place};
use crate::execute::execute;
use crate::functions::Runtime;
use crate::syntax::Template;
use crate::value::{Element, Origin, Value};
use crate::yaml;

/// One job's budget: make an engine for each, and drop it afterwards.
///
/// By default a rendering may take 2 million steps and handle 64 MiB, and all together
/// 20 million steps and 256 MiB. That can take seconds: in async code, use a blocking thread or
/// a [smaller budget](Self::within). Once a limit is passed, every later rendering fails.
#[derive(Default)]
pub struct Engine {
    runtime: Runtime,
    reader: yaml::Reader,
}

/// What a template is given. What one rendering `set`s in it, the engine's next one sees.
pub struct Data(Value);

impl Data {
    /// Whole numbers become `int64` and others `float64`, as when Kubernetes reads JSON.
    /// It fails beyond 100 levels of nesting.
    pub fn new(fields: &Map<String, Json>) -> Result<Self, Error> {
        Value::from_fields(fields, Origin::Input, 0).map(Self).map_err(Error::whole)
    }
}

impl Engine {
    /// An engine whose renderings together take at most so many steps and handle so many MiB.
    pub fn within(steps: usize, mebibytes: usize) -> Self {
        let mut engine = Self::default();
        engine.runtime.budget.limits = Limits::within(steps, mebibytes);
        engine
    }

    /// The template's output, of up to 8 MiB.
    pub fn render(&self, template: &Template<'_>, data: &Data) -> Result<String, Error> {
        execute(template, &data.0, &self.runtime)
    }
}

/// Has the text of each action pass through `escape`.
pub fn escaping(mut engine: Engine, escape: fn(&str) -> String) -> Engine {
    engine.runtime.escape = Some(escape);
    engine
}

/// Makes the maps under these keys, at any depth of maps, Go's `map[string]string` under
/// `missingkey=zero`: a key that they lack gives the empty string.
pub fn with_string_maps(mut data: Data, keys: &[&str]) -> Data {
    fn visit(value: &mut Value, is_chosen: bool, keys: &[&str]) {
        let Value::Map(map) = value else { return };
        let Some(map) = std::rc::Rc::get_mut(map) else { return };
        if is_chosen {
            map.element = Element::String;
        }
        for (key, item) in map.entries.get_mut() {
            visit(item, keys.contains(&&**key), keys);
        }
    }
    visit(&mut data.0, false, keys);
    data
}

/// A value as `sigs.k8s.io/yaml` lays it out, but with no line folded, so that the actions
/// in its strings stay whole. It counts as a rendering.
pub fn write_yaml(engine: &Engine, value: &Json) -> Result<String, Error> {
    engine.runtime.begin_rendering();
    Value::from_json(value, Origin::Item, 0)
        .and_then(|value| yaml::write(&value, &engine.runtime.budget))
        .map_err(Error::whole)
}

/// The documents that are not empty, as `sigs.k8s.io/yaml` reads them, each with the place
/// where it begins. It counts as part of the last rendering.
pub fn read_yaml(engine: &mut Engine, text: &str) -> Result<Vec<(Place, Json)>, Error> {
    engine.reader.read(text, &engine.runtime.budget)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Dialect;

    #[test]
    fn only_actions_are_escaped_and_only_chosen_maps_forgive_a_missing_key() {
        let data = Data::new(&serde_json::from_str(r#"{"a": {"m": {"k": "v"}}}"#).unwrap());
        let data = with_string_maps(data.unwrap(), &["m"]);
        let engine = escaping(Engine::default(), str::to_uppercase);
        let render = |source| engine.render(&Dialect::go().parse(source).unwrap(), &data);
        assert_eq!(render(r#"x{{ .a.m.k }}{{ .a.m.no }}{{ index .a.m "no" }}"#).unwrap(), "xV");
        assert!(render("{{ .a.no }}").is_err());
    }

    #[test]
    fn a_dialect_has_only_what_was_chosen() {
        let data =
            Data::new(&serde_json::from_str(r#"{"a": "text", "l": [1, 2]}"#).unwrap()).unwrap();
        let (go, long) = (Dialect::go(), Dialect::go().delimiters("[[[", ""));
        for (dialect, source, expected) in [
            (go, "a {{- .a -}} << b >>", "atext<< b >>"),
            (long, "a [[[- $.a }} {{", "atext {{"),
            (go, "{{ slice .a 1 3 }} {{ slice .a 2 }} {{ slice .l 1 }}", "ex xt [2]"),
            (go, "{{ slice .a 3 9 }}", "line 1: slice: the bounds are out of range"),
            (go, "{{ upper .a }}", "line 1: function \"upper\" not defined"),
            (go, "{{ empty .a }}", "line 1: function \"empty\" not defined"),
            (go.functions(&["upper"]), "{{ upper .a }}", "TEXT"),
            (go.all_functions(), "{{ inputs }}", "line 1: function \"inputs\" not defined"),
            (go.data_as_inputs(), "{{ inputs.a }} {{ not . }}", "text true"),
            (go, "{{ end }}", "line 1: unexpected {{ end }}"),
            (go, "{{ range 999 }}a{{ end }}", "line 1: the template takes more than 100 steps"),
        ] {
            let output =
                dialect.parse(source).and_then(|it| Engine::within(100, 1).render(&it, &data));
            assert_eq!(output.unwrap_or_else(|error| error.to_string()), expected);
        }
    }
}
