//! Tests of the engine below `render`, where a template's output is still text.

mod against_go;
mod properties;

use serde_json::Value as Json;

use crate::budget::Budget;
use crate::error::Fault;
use crate::functions::Runtime;
use crate::value::{Origin, Value};
use crate::{execute, syntax, yaml};

fn run(source: &str, input: &Json) -> Result<String, Fault> {
    let input = Value::from_json(input, Origin::Input, 0)?;
    execute::execute(&syntax::parse(source)?, &input, &Runtime::default())
}

fn read(text: &str) -> Result<Json, Fault> {
    let mut documents = yaml::Reader::default().read(text, &Budget::default())?;
    Ok(documents.pop().map_or(Json::Null, |(_, document)| document))
}
