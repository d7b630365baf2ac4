//! Renders the templates of a Flux ResourceSet to Kubernetes objects.
//!
//! ```
//! use serde_json::json;
//!
//! let item = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "<< inputs.team | slugify >>"}});
//! let input = serde_json::from_value(json!({"team": "R&D Zürich"}))?;
//! let objects = kube_manager_flux_controllers::template::render(&[item], None, &[input])?;
//! assert_eq!(objects[0]["metadata"]["name"], "randd-zurich");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The dialect is Go's `text/template` with the delimiters `<<` and `>>` and the hermetic
//! functions of slim-sprig. `docs/managers/flux-manager/templates.md` is its manual and lists the limits.
//!
//! `render` has the engine, `kube-manager-template`, lay an item out as text, run that as a
//! template, and read the output as YAML.

use std::{collections::HashMap, fmt};

use kube_manager_flux_api::{keys::RECONCILE, resource_set::Step};
use kube_manager_template::{Data, Dialect, Engine, Error as Fault, Place, internal};
use serde_json::{Map, Value as Json};

use crate::rendered::Rendered;

const DIALECT: Dialect =
    internal::data_as_inputs(Dialect::go().delimiters("<<", ">>").all_functions());
const MAX_OBJECTS: usize = 50_000;

/// Renders each of `resources` for every input, then `resources_template` for every input.
///
/// With no `inputs`, each renders once and `inputs` is an empty map. Lists are expanded,
/// objects annotated `fluxcd.controlplane.io/reconcile: disabled` are left out, and of two objects
/// with the same group, kind, namespace and name the first is kept. Of the `resources` of a set
/// without inputs, none is left out and the last is kept. Every object has an `apiVersion`, a `kind` and a name.
///
/// The work is bounded but can take seconds: in async code, call this on a blocking thread.
pub fn render(
    resources: &[Json],
    resources_template: Option<&str>,
    inputs: &[Map<String, Json>],
) -> Result<Vec<Json>, Error> {
    let (resources, resources_template) = (resources.into(), resources_template.map(Into::into));
    Ok(render_steps(&[Step { resources, resources_template, ..Step::default() }], inputs)?
        .into_iter()
        .flatten()
        .map(|object| object.get())
        .collect())
}

/// [Renders](render) each step with all inputs, under one budget. An object may be in one step only.
pub(crate) fn render_steps(
    steps: &[Step],
    inputs: &[Map<String, Json>],
) -> Result<Vec<Vec<Rendered>>, Error> {
    let mut renderer = Renderer::new(inputs)?;
    for Step { name, resources, resources_template, .. } in steps {
        let parent = if name.is_empty() { "spec.".into() } else { format!("step {name:?}: ") };
        renderer.steps.push((name.clone(), Vec::new()));
        for (index, item) in resources.iter().enumerate() {
            let field = format!("{parent}resources[{index}]");
            let error = |fault| Error { field: field.clone(), input: None, fault };
            let source = internal::write_yaml(&renderer.engine, item).map_err(error)?;
            renderer.render(&field, &source, Source::Item)?;
        }
        if let Some(source) = resources_template {
            let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            renderer.render(&format!("{parent}resourcesTemplate"), &source, Source::Stream)?;
        }
    }
    Ok(renderer.steps.into_iter().map(|(_, objects)| objects).collect())
}

/// Why a ResourceSet does not render: names the item, the input, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    field: String,
    input: Option<usize>,
    fault: Fault,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.field)?;
        if let Some(input) = self.input {
            write!(f, ", input {input}")?;
        }
        let separator = if self.fault.place() == Place::Whole { ':' } else { ',' };
        write!(f, "{separator} {}", self.fault)
    }
}

impl std::error::Error for Error {}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Item,
    Stream,
}

#[derive(Default)]
struct Renderer {
    /// Shared by all items, as in Go: what one item `set`s in an input, the next one sees.
    inputs: Vec<Data>,
    has_inputs: bool,
    engine: Engine,
    /// Each object's step, and its place in that.
    seen: HashMap<[String; 4], (usize, usize)>,
    /// The name and the objects of each so far.
    steps: Vec<(String, Vec<Rendered>)>,
}

impl Renderer {
    fn new(inputs: &[Map<String, Json>]) -> Result<Self, Error> {
        let has_inputs = !inputs.is_empty();
        let none = [Map::new()];
        let inputs = if has_inputs { inputs } else { &none };
        let inputs = inputs.iter().enumerate().map(|(index, input)| {
            Data::new(input).map_err(|fault| Error {
                field: "spec.inputs".into(),
                input: Some(index),
                fault,
            })
        });
        Ok(Self { inputs: inputs.collect::<Result<_, _>>()?, has_inputs, ..Self::default() })
    }

    fn render(&mut self, field: &str, text: &str, source: Source) -> Result<(), Error> {
        let error =
            |input: Option<usize>, fault: Fault| Error { field: field.into(), input, fault };
        let template = DIALECT.parse(text).map_err(|fault| error(None, fault))?;
        for index in 0..self.inputs.len() {
            self.engine
                .render(&template, &self.inputs[index])
                .and_then(|output| self.collect(&output, source))
                .map_err(|fault| error(self.has_inputs.then_some(index), fault))?;
        }
        Ok(())
    }

    fn collect(&mut self, output: &str, source: Source) -> Result<(), Fault> {
        let documents = internal::read_yaml(&mut self.engine, output)?;
        if source == Source::Item && documents.len() > 1 {
            return Err(internal::fault(
                Place::Whole,
                "the item renders to several YAML documents",
            ));
        }
        for (place, mut document) in documents {
            let added = match document.get_mut("items").and_then(Json::as_array_mut) {
                Some(items) => items.drain(..).try_for_each(|item| self.add(item, source)),
                None => self.add(document, source),
            };
            added.map_err(|cause| internal::fault(place, cause))?;
        }
        Ok(())
    }

    fn add(&mut self, object: Json, source: Source) -> Result<(), String> {
        if !object.is_object() {
            return Err("the document is not a map".into());
        }
        let metadata = &object["metadata"];
        let api_version = text(&object["apiVersion"], "apiVersion")?;
        let kind = text(&object["kind"], "kind")?;
        let name = text(&metadata["name"], "metadata.name")?;
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);

        let disabled = metadata["annotations"][RECONCILE] == "disabled"
            && (self.has_inputs || source == Source::Stream);
        let no_object = name.is_empty() || group == "kustomize.config.k8s.io";
        if disabled || (no_object && source == Source::Stream) {
            return Ok(());
        }
        for (value, field) in [(api_version, "apiVersion"), (kind, "kind"), (name, "metadata.name")]
        {
            if value.is_empty() {
                return Err(format!("the object has no {field}"));
            }
        }
        let namespace = text(&metadata["namespace"], "metadata.namespace")?;
        let (id, step) = ([group, kind, namespace, name].map(str::to_owned), self.steps.len() - 1);
        match self.seen.get(&id) {
            Some(&(other, _)) if other != step => {
                let [_, kind, namespace, name] = id;
                return Err(format!(
                    "{kind}/{namespace}/{name} is in step {:?} too",
                    self.steps[other].0
                ));
            }
            Some(&(_, at)) if !self.has_inputs && source == Source::Item => {
                self.steps[step].1[at] = Rendered::new(&object)
            }
            Some(_) => {}
            None if self.seen.len() == MAX_OBJECTS => {
                return Err(format!("the set has more than {MAX_OBJECTS} objects"));
            }
            None => {
                self.seen.insert(id, (step, self.steps[step].1.len()));
                self.steps[step].1.push(Rendered::new(&object));
            }
        }
        Ok(())
    }
}

fn text<'a>(value: &'a Json, field: &str) -> Result<&'a str, String> {
    match value {
        Json::Null => Ok(""),
        Json::String(text) => Ok(text),
        _ => Err(format!("{field} is not a string; pipe it through quote")),
    }
}
